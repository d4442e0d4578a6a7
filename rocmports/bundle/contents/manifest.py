"""The two documents that describe a bundle: its manifest, and a CycloneDX bill of materials."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rocmports import __version__
from rocmports.archive.extract import MAX_PEEK, peek
from rocmports.bundle.contents.licences import Package
from rocmports.errors import BadInput
from rocmports.plan.products import SIDE_FILES
from rocmports.system import files, stored
from rocmports.text import counted

MANIFEST, SBOM = SIDE_FILES["manifest"], SIDE_FILES["sbom"]
KIND, FORMAT = "rocm-ports bundle", 1


@dataclass(frozen=True, kw_only=True)
class DroppedCode:
    """What --keep-used took out of one library."""

    library: str
    code_objects: int
    of_code_objects: int = 0
    kernel_files: list[str]


@dataclass(frozen=True, kw_only=True)
class KeptUsed:
    commands: list[str]
    kernel_data_kept: list[str] = field(default_factory=list)
    dropped: list[DroppedCode]

    @property
    def kernel_files(self) -> list[str]:
        return [name for library in self.dropped for name in library.kernel_files]

    @property
    def warning(self) -> str:
        code = counted(sum(library.code_objects for library in self.dropped), "code object")
        data = counted(len(self.kernel_files), "file")
        commands = ", ".join(f"`{command}`" for command in self.commands)
        return (
            f"--keep-used dropped {code} and {data} of kernel files from ROCm's libraries. "
            f"A program that needs any of them will crash. The bundle was made for {commands}."
        )


@dataclass(frozen=True, kw_only=True)
class Carried:
    """A library that the programs use only where the machine's lacks the version `needed`."""

    needed: str
    files: list[str]


@dataclass(frozen=True, kw_only=True)
class RehearsalNote:
    archive_sha256: str
    kernels: int
    launches: int
    shows: str


@dataclass(frozen=True, kw_only=True)
class EmulationNote:
    archive_sha256: str
    tests: dict[str, list[str]]
    shows: str


@dataclass(frozen=True, kw_only=True)
class Label:
    """The part of a manifest that is known before the files are read."""

    name: str = ""
    source: str = ""
    commit: str = ""
    modified: bool | None = None
    """Whether the source differed from its commit. It is None where that is not known."""
    release: str
    rocm_version: str = ""
    family: str = ""
    targets: tuple[str, ...]
    thinned: bool = True
    tested: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Manifest(Label):
    """manifest.json, as docs/formats.md describes it. The defaults stand in for absent keys."""

    made_by: str = f"rocm-ports {__version__}"
    not_tested: tuple[str, ...] = ()
    self_contained: bool = False
    gpu_code: bool = True
    programs: tuple[str, ...]
    plugins: tuple[str, ...] = ()
    glibc: str = ""
    libstdcxx: str = ""
    processor: str = ""
    carried: dict[str, Carried] = field(default_factory=dict)
    to_link: dict[str, str] = field(default_factory=dict)
    no_licence_found: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    keep_used: KeptUsed | None = None
    system: str = "linux"
    vc_redistributable: tuple[str, ...] = ()
    signatures_removed: tuple[str, ...] = ()
    rehearsed: dict[str, RehearsalNote] = field(default_factory=dict)
    emulated: dict[str, EmulationNote] = field(default_factory=dict)

    def as_text(self) -> str:
        document = {"kind": KIND, "version": FORMAT, "made_by": self.made_by, **asdict(self)}
        optional = "carried", "to_link", "rehearsed", "emulated"
        absent = [key for key in optional if not document[key]]
        if self.system != "windows":
            absent += ["system", "vc_redistributable", "signatures_removed"]
        present = {key: value for key, value in document.items() if key not in absent}
        spelled = {"libstdc++" if key == "libstdcxx" else key: v for key, v in present.items()}
        return json.dumps(spelled, indent=2) + "\n"


@contextmanager
def amending(archive: Path) -> Iterator[Manifest]:
    """Yield the manifest that lies beside an archive, and then save the changes to it."""
    with files.replacing(path := Path(f"{archive}.{MANIFEST}")) as scratch:
        if not (described := parse(path.read_bytes())):
            raise BadInput(f"{path} is damaged. Delete it, and make the bundle again.")
        yield described
        scratch.write_text(described.as_text())


def bill_of_materials(label: Label, packages: Iterable[Package]) -> dict[str, Any]:
    components = []
    for package in packages:
        facts = [("file", path.name) for path in package.files]
        facts += [("licence-file", f"share/licenses/{place}") for place in package.licences]
        component: dict[str, Any] = {"type": "library", "name": package.name}
        if package.version:
            component["version"] = package.version
            release = f"{quote(package.name)}@{quote(package.version)}"
            component["purl"] = f"pkg:deb/{package.distribution}/{release}"
        components.append({**component, "properties": _properties(facts)})
    facts = [("source", label.source), ("rocm", label.rocm_version)]
    if label.commit:
        facts.append(("commit", label.commit))
    facts += [("target", gfx) for gfx in label.targets]
    tool = {"type": "application", "name": "rocm-ports", "version": __version__}
    subject = {"type": "application", "name": label.name, "properties": _properties(facts)}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"tools": {"components": [tool]}, "component": subject},
        "components": components,
    }


def read(folder: Path, shown: str = MANIFEST) -> Manifest | None:
    """Return the manifest in `folder`, or None if that is not one of our bundles."""
    path = folder / MANIFEST
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return parse(file.read(MAX_PEEK), shown)


def of_archive(archive: Path) -> Manifest | None:
    """Return the manifest in an archive, or None if that is not one of our bundles."""
    return next(filter(None, map(parse, peek(archive, MANIFEST))), None)


def parse(data: bytes, shown: str = MANIFEST) -> Manifest | None:
    if not re.search(rf'"kind"\s*:\s*"{KIND}"'.encode(), data):
        return None
    with stored.checking(f"the bundle's {shown}", "Make or fetch the bundle again."):
        document = stored.typed(json.loads(data), dict[str, Any])
        if (version := stored.typed(document.get("version"), int)) != FORMAT:
            raise BadInput(f"the bundle has format version {version}; upgrade rocm-ports.")
        found = stored.typed(document | {"libstdcxx": document.get("libstdc++", "")}, Manifest)
        if not found.targets:
            raise ValueError("it names no target")
    return found


def _properties(facts: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": f"rocm-ports:{name}", "value": value} for name, value in facts]
