"""Which package each bundled file came from, and the licences that go with it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from rocmports.bundle.contents import policy
from rocmports.rocm.installed import is_distribution
from rocmports.system.root import Root

_DPKG = PurePosixPath("/var/lib/dpkg")
# Not license.key or license.py, which are nobody's to hand on.
_LICENCE = re.compile(
    r"copyright|(?i:licen[cs]e|copying|notices?)(?:[-_.][A-Z][A-Z0-9.-]*)?(?i:\.txt|\.md|\.rst)?"
)
_COMMON = re.compile(r"/usr/share/common-licenses/[\w.+-]*\w")


@dataclass
class Package:
    name: str
    version: str = ""
    """Empty if no package manager knows the files."""
    distribution: str = ""
    """Whose package it is, if it has a version."""
    files: list[PurePosixPath] = field(default_factory=list)
    licences: dict[str, PurePosixPath] = field(default_factory=dict)
    """By their place in the bundle's folder of licences."""
    is_own: bool = False
    """It was built from the bundle's own source, whose licences the bundle has."""

    @property
    def is_licensed(self) -> bool:
        return self.is_own or bool(self.licences)


def is_licence(name: str) -> bool:
    return bool(_LICENCE.fullmatch(name))


def packages(root: Root, paths: Iterable[PurePosixPath], prefix: str) -> list[Package]:
    """Group real `paths` by dpkg's packages. For the others, look in ROCm's `prefix` and nearby."""
    todo = {_merged(str(path)): path for path in paths}
    found, status = [], _text(root, _DPKG / "status")
    info = root.open(_DPKG / "info")
    for listing in (name for name in root.names(_DPKG / "info") if name.endswith(".list")):
        lines = (info / listing).read_text(errors="replace").replace("\n/usr/", "\n/").split("\n")
        if owned := sorted(todo.keys() & lines):
            name = listing.removesuffix(".list").partition(":")[0]
            version = re.search(rf"Package: {re.escape(name)}\n(?:.+\n)*?Version: (.+)", status)
            package = Package(name, version[1] if version else "", _distribution(root))
            package.files = [todo.pop(path) for path in owned]
            listed = (info / listing).read_text(errors="replace").split("\n")
            _add(root, package, [f"/usr/share/doc/{name}/copyright", *listed])
            found.append(package)
    for path in sorted(todo.values()):
        name = path.stem if path.suffix.lower() in policy.PE_ENDINGS else policy.stem(path.name)
        found.append(package := Package(name, files=[path]))
        _add(root, package, map(str, _nearby(root, path, root.real(prefix))))
    return found


def _add(root: Root, package: Package, candidates: Iterable[str]) -> None:
    for name in candidates:
        if is_licence(name.rpartition("/")[2]) and root.open(name).is_file():
            path = root.real(name)
            owner = path.parent.name if "share" in path.parts[:-2] else package.name
            package.licences.setdefault(f"{owner}/{path.name}", path)
            for common in map(PurePosixPath, sorted(set(_COMMON.findall(_text(root, path))))):
                if root.open(common).is_file():
                    package.licences[f"common-licenses/{common.name}"] = root.real(common)


def _nearby(root: Root, path: PurePosixPath, prefix: PurePosixPath) -> Iterator[PurePosixPath]:
    """Yield all the licences of a ROCm that was unpacked, or the nearest ones above a build."""
    if path.is_relative_to(prefix) and len(prefix.parts) > 1 and not is_distribution(str(prefix)):
        for pattern in ("share/doc/*/*", "share/licenses/*/*", "lib/*/share/doc/*/*"):
            yield from (prefix / found for found in root.glob(prefix, pattern))
        return
    for folder in [parent for parent in path.parents if len(parent.parts) > 2][:3]:
        if names := [name for name in root.names(folder) if is_licence(name)]:
            yield from (folder / name for name in names)
            return


def _distribution(root: Root) -> str:
    named = re.search(r'(?m)^ID="?([\w.-]+)', _text(root, PurePosixPath("/etc/os-release")))
    return named[1] if named else "debian"


def _merged(path: str) -> str:
    """Return one spelling for /lib and /usr/lib, which are the same folder."""
    return path.removeprefix("/usr")


def _text(root: Root, path: PurePosixPath) -> str:
    return root.open(path).read_text("utf-8", "replace") if root.open(path).is_file() else ""
