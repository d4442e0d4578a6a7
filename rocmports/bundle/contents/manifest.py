"""The two documents that describe a bundle: its manifest, and a CycloneDX bill of materials."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rocmports import __version__
from rocmports.archive.extract import MAX_PEEK, peek
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.licences import Package
from rocmports.bundle.contents.requirements import dotted, floor, redistributable
from rocmports.errors import BadInput
from rocmports.system import files, stored
from rocmports.text import counted

MANIFEST, SBOM = "manifest.json", "sbom.cdx.json"
KIND, FORMAT = "rocm-ports bundle", 1


@dataclass(frozen=True, kw_only=True)
class Label:
    """What a bundle is, and is for."""

    name: str
    source: str
    commit: str = ""
    modified: bool | None = None
    """Whether the source differed from its commit. It is None where that is not known."""
    release: str
    rocm_version: str = ""
    family: str
    targets: tuple[str, ...]
    thinned: bool = True
    tested: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _Dropped:
    library: str
    code_objects: int
    kernel_files: list[str]


@dataclass(frozen=True, kw_only=True)
class _KeptUsed:
    commands: list[str]
    dropped: list[_Dropped]


@dataclass(frozen=True, kw_only=True)
class _Used:
    """The keys of a manifest that this tool acts on."""

    release: str
    targets: list[str]
    programs: list[str]
    plugins: list[str] = field(default_factory=list)
    system: str = "linux"
    self_contained: bool = False
    gpu_code: bool = True
    keep_used: _KeptUsed | None = None


def describe(
    label: Label,
    programs: Iterable[str],
    binaries: Sequence[Binary],
    packages: Iterable[Package],
    warnings: Iterable[str],
    keep_used: dict[str, Any] | None = None,
    plugins: Iterable[str] = (),
) -> dict[str, Any]:
    return {
        "kind": KIND,
        "version": FORMAT,
        "made_by": f"rocm-ports {__version__}",
        **vars(label),
        "tested": ["audit: GPU code, kernel data and libraries for each target", *label.tested],
        "not_tested": ["this archive had not run, on a GPU or without one, when it was written"],
        "self_contained": True,
        "gpu_code": any(item.has_code for item in binaries),
        "programs": list(programs),
        "plugins": list(plugins),
        "glibc": dotted(floor(binaries)),
        "libstdc++": dotted(floor(binaries, "GLIBCXX")),
        "no_licence_found": sorted({item.name for item in packages if not item.is_licensed}),
        "warnings": list(warnings),
        "keep_used": keep_used,
    }


def of_windows(binaries: Sequence[Binary], unsigned: Iterable[str]) -> dict[str, Any]:
    """Return the keys that only the manifest of a Windows bundle has."""
    return {
        "system": "windows",
        "vc_redistributable": redistributable(binaries),
        "signatures_removed": list(unsigned),
    }


def risk(keep_used: dict[str, Any]) -> str:
    """Return what --keep-used has dropped, and what follows from that."""
    code = sum(library["code_objects"] for library in keep_used["dropped"])
    data = sum(len(library["kernel_files"]) for library in keep_used["dropped"])
    commands = ", ".join(f"`{command}`" for command in keep_used["commands"])
    return (
        f"--keep-used dropped {counted(code, 'code object')} and {counted(data, 'file')} of kernel "
        f"data from ROCm's libraries. Work that needs one is stopped. It was made for {commands}."
    )


def with_rehearsal(
    described: dict[str, Any], gfx: str, *, sha256: str, kernels: int, launches: int, shows: str
) -> dict[str, Any]:
    """Return a manifest that also records a rehearsal of the archive whose checksum is given."""
    rehearsal = {
        "archive_sha256": sha256,
        "kernels": kernels,
        "launches": launches,
        "shows": shows,
    }
    return described | {"rehearsed": {**described.get("rehearsed", {}), gfx: rehearsal}}


@contextmanager
def amending(archive: Path) -> Iterator[dict[str, Any]]:
    """Yield the manifest that lies beside an archive, and write it again as it then is."""
    with files.replacing(path := Path(f"{archive}.{MANIFEST}")) as scratch:
        yield (described := json.loads(path.read_bytes()))
        scratch.write_text(json.dumps(described, indent=2) + "\n")


def bill_of_materials(label: Label, packages: Iterable[Package], system: str) -> dict[str, Any]:
    """Return the SBOM. `system` is the distribution whose packages these are."""
    components = []
    for package in packages:
        facts = [("file", path.name) for path in package.files]
        facts += [("licence-file", f"share/licenses/{place}") for place in package.licences]
        component: dict[str, Any] = {"type": "library", "name": package.name}
        if package.version:
            component["version"] = package.version
            component["purl"] = f"pkg:deb/{system}/{quote(package.name)}@{quote(package.version)}"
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


def read(folder: Path, shown: str = MANIFEST) -> dict[str, Any]:
    """Return the manifest of the bundle in `folder`, which is empty if it is not one of ours."""
    path = folder / MANIFEST
    if path.is_symlink() or not path.is_file():
        return {}
    with path.open("rb") as file:
        return parse(file.read(MAX_PEEK), shown)


def of_archive(archive: Path) -> dict[str, Any]:
    """Return the manifest of a bundle, in whatever order it was packed. Others have none."""
    return next(filter(None, map(parse, peek(archive, MANIFEST))), {})


def parse(data: bytes, shown: str = MANIFEST) -> dict[str, Any]:
    if not re.search(rf'"kind"\s*:\s*"{KIND}"'.encode(), data):
        return {}
    with stored.checking(f"the bundle's {shown}", "Make or fetch the bundle again."):
        found = stored.typed(json.loads(data), dict[str, Any])
        if (version := stored.typed(found.get("version"), int)) != FORMAT:
            raise BadInput(f"the bundle has format version {version}; upgrade rocm-ports.")
        if not stored.typed(found, _Used).targets:
            raise ValueError("it names no target")
    return found


def _properties(facts: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": f"rocm-ports:{name}", "value": value} for name, value in facts]
