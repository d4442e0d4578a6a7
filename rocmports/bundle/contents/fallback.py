"""The C library and the C++ runtime that a program's bundle carries for machines with older ones.

Both come from where it is packed. The launcher uses them only where it must.
"""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import PurePosixPath

from rocmports.binary import elf
from rocmports.binary.blob import Blob, opened
from rocmports.bundle.contents import binary, closure
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.gather import Gathered
from rocmports.bundle.contents.requirements import dotted, floor
from rocmports.errors import Failed
from rocmports.system.root import Root

OLDEST_GLIBC = 2, 28
"""Every program's bundle starts where there is this one."""
LOADER = PurePosixPath("/lib64/ld-linux-x86-64.so.2")
FOLDER = "fallback"
GLIBC_FOLDER, CXX_FOLDER = f"{FOLDER}/carried-glibc", f"{FOLDER}/carried-c++"
"""They are searched from $ORIGIN, in other programs too, so no one else may have such a folder."""

ESSENTIAL = LOADER.name, "libc.so.6"
_OF_GLIBC = (
    *ESSENTIAL,
    *("libm.so.6", "libmvec.so.1", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"),
    *("libanl.so.1", "libresolv.so.2", "libBrokenLocale.so.1", "libthread_db.so.1"),
    *("libnss_compat.so.2", "libnss_dns.so.2", "libnss_files.so.2"),
)
"""These call each other's private functions, so none may be the machine's, needed or not."""
_OF_CXX = {"libstdc++.so.6": ("GLIBCXX_", "CXXABI_"), "libgcc_s.so.1": ("GCC_",)}
"""With the starts of their symbol versions."""
_CXX_VERSIONS = tuple(chain(*_OF_CXX.values()))
_INTERP = 3


@dataclass(frozen=True)
class Fallback:
    """Libraries by the names under which they are asked for."""

    root: Root
    glibc: Mapping[str, Binary] = field(default_factory=dict)
    cxx: Mapping[str, Binary] = field(default_factory=dict)

    @property
    def binaries(self) -> list[Binary]:
        return [*self.glibc.values(), *self.cxx.values()]

    def without_carried_versions(self, item: Binary) -> Binary:
        """Return a file of the bundle with only the symbol versions that the machine must have."""
        versions = item.elf.versions
        if not self.cxx.keys().isdisjoint(item.elf.needed):
            versions = versions.union(*(each.elf.versions for each in self.cxx.values()))
            versions = {name for name in versions if not name.startswith(_CXX_VERSIONS)}
        if self.glibc and (late := set(filter(_is_late, versions))):
            versions = versions - late | {f"GLIBC_{dotted(OLDEST_GLIBC)}"}
        return item.asking_for(versions)

    def unmet_needs(self, binaries: Iterable[Binary]) -> dict[str, Binary]:
        """Return the libraries and symbol versions that it should have, each with a user."""
        starts = list[str]()
        if self.glibc:
            starts += "GLIBC_", *_OF_GLIBC
        if self.cxx:
            starts += *_CXX_VERSIONS, *_OF_CXX
        held = {*self.glibc, *self.cxx, *_versions_in(self.root, self.binaries)}
        return {
            name: item
            for item in (*self.binaries, *binaries)
            for name in (*item.elf.needed, *sorted(item.elf.versions))
            if name.startswith(tuple(starts)) and name not in held
        }


def find(found: Gathered, served: Sequence[Binary]) -> Fallback:
    """Return what to carry for `served`. A bundle with no launcher carries nothing."""
    if not found.programs:
        return Fallback(found.root)
    try:
        return _taken_from(found.root, found, served)
    except Failed:
        # A program of the host's may be newer than the image that gives it ROCm.
        with suppress(Failed):
            return _taken_from(Root(), found, served)
        raise


def _taken_from(root: Root, found: Gathered, served: Sequence[Binary]) -> Fallback:
    cxx: dict[str, Binary] = {}
    for name in _OF_CXX:  # The first needs the second.
        users = [item for item in (*served, *cxx.values()) if name in item.elf.needed]
        if users:
            cxx[name] = _cxx_library(root, found, name, users)
    every = [*served, *cxx.values()]
    late = [item for item in every if any(map(_is_late, item.elf.versions))]
    fallback = Fallback(root, _glibc(root, found, late[0]) if late else {}, cxx)
    if unmet := fallback.unmet_needs(served):
        name = next(iter(unmet))
        raise _not_here(name, unmet[name])
    return fallback


def in_bundle(
    root: Root, home: PurePosixPath, loaded: Mapping[PurePosixPath, Binary | None]
) -> Fallback:
    """Return what the unpacked bundle in `home` carries."""
    glibc, cxx = (
        {path.name: item for path, item in loaded.items() if item and path.parent == home / folder}
        for folder in (GLIBC_FOLDER, CXX_FOLDER)
    )
    return Fallback(root, glibc, cxx)


def witnesses(binaries: Sequence[Binary]) -> list[Binary]:
    """Return a few of them, such that all load on a machine on which these do."""
    starts = "GLIBC_", *_CXX_VERSIONS
    todo = {start + dotted(floor(binaries, start[:-1])) for start in starts} | {*_OF_CXX}
    asks = {item: {*item.elf.versions, *item.elf.needed} for item in binaries}
    todo |= {name for names in asks.values() for name in names if name.startswith("GLIBC_ABI_")}
    chosen = []
    while todo & asks[best := max(asks, key=lambda item: len(todo & asks[item]))]:
        chosen.append(best)
        todo -= asks[best]
    return chosen


def loader_named_in(file: Blob) -> tuple[Blob, PurePosixPath] | None:
    """Return where a program names glibc's loader, and that name."""
    table_at, count = file.unpack("<32xQ16xH", 0, "the ELF header")
    table = file.read(table_at, 56 * count, "the segment table")
    for kind, offset, size in struct.iter_unpack("<I4xQ16xQ16x", table):
        if kind == _INTERP:
            place = file.part(offset, size, "the loader's name")
            name = place.peek(0, 4096).partition(b"\0")[0].decode(errors="surrogateescape")
            return (place, PurePosixPath(name)) if name.endswith(f"/{LOADER.name}") else None
    return None


def _is_late(version: str) -> bool:
    """Tell whether the oldest glibc lacks a symbol version. It has none for a feature of ELF."""
    numbered = re.fullmatch(r"GLIBC_([0-9]{1,9})\.([0-9]{1,9})(?:\.[0-9]+)?", version)
    if numbered:
        return (int(numbered[1]), int(numbered[2])) > OLDEST_GLIBC
    return version.startswith("GLIBC_ABI_")


def _glibc(root: Root, found: Gathered, user: Binary) -> dict[str, Binary]:
    """Return the loader that the programs name, and the libraries that lie beside it."""
    for loader in (*_loaders(found), LOADER):
        loader = root.real(loader)
        paths = {name: loader.parent / name for name in _OF_GLIBC} | {LOADER.name: loader}
        held = {name: item for name, path in paths.items() if (item := binary.load(root, path))}
        if all(name in held and held[name].elf.machine == elf.X86_64 for name in ESSENTIAL):
            return held
    raise _not_here("glibc", user)


def _loaders(found: Gathered) -> Iterator[PurePosixPath]:
    for item in found.programs.values():
        with opened(found.root.host(item.path), item) as file:
            if named := loader_named_in(file):
                yield named[1]


def _cxx_library(root: Root, found: Gathered, name: str, users: Sequence[Binary]) -> Binary:
    """Return the first in the loader's search that serves all `users`, or else the first."""
    own = (
        closure.expanded(path.folders, item.path.parent)
        for item in (*found.own, *users)
        for path in item.elf.search
    )
    folders = dict.fromkeys([*found.search.first, *chain(*own), *found.search.last])
    loaded = (binary.load(root, PurePosixPath("/", folder, name)) for folder in folders)
    there = [item for item in loaded if item and item.elf.machine == elf.X86_64]
    if not there:
        raise _not_here(name, users[0])
    wanted = {
        each for user in users for each in user.elf.versions if each.startswith(_OF_CXX[name])
    }
    return next((item for item in there if wanted <= _versions_in(root, [item])), there[0])


def _versions_in(root: Root, libraries: Iterable[Binary]) -> set[str]:
    """Return the symbol versions that they name, less those that each asks of others."""
    found = set[str]()
    for item in libraries:
        with opened(root.host(item.path), item) as file:
            strings = item.elf.section(file, ".dynstr")
            text = b"".join(strings.chunks()).decode("latin-1") if strings else ""
        names = set(re.findall(r"(?<=\0)(?:GLIBC|GLIBCXX|CXXABI|GCC)_[\w.]+", text))
        is_glibcs = item.elf.soname in _OF_GLIBC  # Its parts have the versions that they ask for.
        found |= names if is_glibcs else names - item.elf.versions
    return found


def _not_here(name: str, user: Binary) -> Failed:
    return Failed(
        f"{user} needs {name}, which is not available here, so the bundle cannot carry it. "
        "Pack the program where it was built: on that machine, or with --rocm or --image."
    )
