"""Reads which of ROCm's libraries and headers some files link, open by name or compile against."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from rocmports.binary import elf
from rocmports.binary.blob import Blob, opened
from rocmports.bundle.contents import closure, policy
from rocmports.errors import Error
from rocmports.rocm import libraries
from rocmports.run.any_program import stand_ins

_SOURCES = (".py", ".h", ".hpp", ".cuh", ".cu", ".hip")
_SONAME = re.compile(rb"lib[\w+-]{3,40}\.so(?:\.[0-9]+)*")
_FOUND_BY_CTYPES = re.compile(rb"find_library\(\s*[\"']([\w+-]{3,40})[\"']")
_HEADER = re.compile(rb"include\s*[<\"]([\w./-]{3,100})[>\"]")
"""A kernel that is compiled as the program runs is text in its files."""


@dataclass
class Needs:
    """What files ask of ROCm, and do not bring themselves."""

    linked: dict[str, str] = field(default_factory=dict)
    """Each soname, with the name of one file or Python package that links it."""
    named: set[str] = field(default_factory=set)
    """The sonames in their text, which they may open as they run."""
    headers: set[str] = field(default_factory=set)
    symbols: set[str] = field(default_factory=set)
    """The functions and symbol versions that they ask of a profiler."""

    def __bool__(self) -> bool:
        return bool(self.linked or self.named or self.headers)

    def add(self, paths: Iterable[Path]) -> None:
        own = set()
        for path in paths:
            own.add(policy.stem(path.name) if policy.LIBRARY.fullmatch(path.name) else "")
            with suppress(Error, OSError):  # It is the loader's business to refuse a damaged file.
                self._read(path)
        self.linked = {n: user for n, user in self.linked.items() if policy.stem(n) not in own}
        self.named = {name for name in self.named if policy.stem(name) not in own}

    def _read(self, path: Path) -> None:
        with opened(path, path.name) as file:
            if facts := elf.read(file):
                self._read_binary(file, facts, _package_of(path) or path.name)
            elif path.suffix in _SOURCES:
                self._read_text(file)

    def _read_binary(self, file: Blob, facts: elf.Elf, user: str) -> None:
        for soname in filter(libraries.by_soname, facts.needed):
            self.linked.setdefault(soname, user)
        if any(map(stand_ins.is_a_profiler, facts.needed)):
            self.symbols |= stand_ins.asked_for(file, facts)
        is_rocms = libraries.by_soname(facts.soname)  # It names all that it can work with.
        if not is_rocms and (constants := facts.section(file, ".rodata")):
            self._read_text(constants)

    def _read_text(self, text: Blob) -> None:
        tail = b""
        for chunk in text.chunks():
            data, tail = tail + chunk, chunk[-200:]
            names = [
                *_SONAME.findall(data),
                *(b"lib%s.so" % n for n in _FOUND_BY_CTYPES.findall(data)),
            ]
            self.named.update(filter(libraries.by_soname, map(bytes.decode, set(names))))
            headers = map(bytes.decode, set(_HEADER.findall(data)))
            self.headers.update(filter(libraries.by_header, headers))


def _package_of(path: Path) -> str:
    return str(path).partition("/site-packages/")[2].partition("/")[0].partition(".")[0]


def files_in(folder: Path) -> Iterator[Path]:
    for place, _, names in os.walk(folder):
        paths = (Path(place, name) for name in names if not name.endswith(".pyc"))
        yield from sorted(filter(Path.is_file, paths))


def with_own_libraries(program: Path) -> list[Path]:
    """Return a program, and the libraries that it finds from its own place."""
    found = [program]
    folders: list[str] = []
    for path in found:
        with suppress(Error, OSError), opened(path, path.name) as file:
            if facts := elf.read(file):
                own = (f for each in facts.search for f in each.folders if f.startswith("$ORIGIN"))
                folders += closure.expanded(own, PurePosixPath(path.parent))
                places = (Path(folder, name) for name in facts.needed for folder in folders)
                wanted = (Path(os.path.normpath(place)) for place in places if place.is_file())
                found += [library for library in dict.fromkeys(wanted) if library not in found]
    return found
