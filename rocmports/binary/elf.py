"""What the loader reads in a 64-bit, little-endian ELF file, and where its sections are.

pyelftools takes 15 times as long over a closure, and gives no bounds for what a damaged file may
make it read. The tests compare this reader with it.
"""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from rocmports.binary.blob import Blob, Damaged, Edit

MAGIC = b"\x7fELF\x02\x01"
X86_64, AMDGPU = 62, 224
_LOAD, _DYNAMIC, _SHARED, _NOBITS = 1, 2, 3, 8
_INTERPRETER, _STACK, _EXECUTABLE = 3, 0x6474E551, 1
_FLAGS_1, _PIE = 0x6FFFFFFB, 0x8000000
_NEEDED, _STRTAB, _STRSZ, _SONAME, _RPATH, _RUNPATH = 1, 5, 10, 14, 15, 29
_VERNEED, _VERNEEDNUM, _IGNORED = 0x6FFFFFFE, 0x6FFFFFFF, 0x6FFFFDF8
_MAX_ITEMS = 4096


@dataclass(frozen=True)
class SearchPath:
    """An RPATH or a RUNPATH, and where the file keeps its tag and its text."""

    kind: str
    text: str
    tag_at: int
    text_at: int

    @property
    def folders(self) -> list[str]:
        return self.text.replace("${ORIGIN}", "$ORIGIN").split(":") if self.text else []

    @property
    def outside(self) -> list[str]:
        """The folders that do not move with the file. An empty one is the current folder."""
        return [folder or "." for folder in self.folders if not folder.startswith("$ORIGIN")]

    def replaced(self, text: str) -> Edit:
        """Return an edit that puts `text` in its place, or disables it if `text` does not fit.

        The rest of the old text stays, since a linker may share it with a symbol's name.
        """
        if len(text) <= len(self.text):
            return Edit(self.text_at, len(text) + 1, text.encode())
        return Edit(self.tag_at, 8, struct.pack("<Q", _IGNORED))


@dataclass
class Elf:
    machine: int
    sections: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The offset and size of each section that has bytes in the file."""
    is_library: bool = False
    """The loader can map it as a shared library: it is no object file, and has all its parts."""
    is_program: bool = False
    """It is started, and not loaded. Most programs can be mapped as libraries too."""
    has_executable_stack: bool = False
    """It asks for one, or does not say, which on x86-64 means the same."""
    soname: str = ""
    needed: list[str] = field(default_factory=list)
    search: list[SearchPath] = field(default_factory=list)
    versions: set[str] = field(default_factory=set)
    """The symbol versions that it asks for, such as GLIBC_2.38."""
    hides_gpu_code: bool = False
    """It registers a fat binary, and has no section table that tells where that is."""

    def section(self, file: Blob, name: str) -> Blob | None:
        if name not in self.sections:
            return None
        return file.part(*self.sections[name], f"section {name}")

    def folders(self, kind: str) -> list[str]:
        return [folder for path in self.search if path.kind == kind for folder in path.folders]


def read(file: Blob) -> Elf | None:
    """Return the facts of an ELF file, or None for any other file."""
    if file.peek(0, len(MAGIC)) != MAGIC:
        return None
    header = file.unpack("<16xHH12xQQ8xH2xHH", 0, "the ELF header")
    file_type, machine, segments_at, sections_at, segment_count, section_count, names_index = header
    elf = Elf(machine)
    table = file.read(sections_at, 64 * section_count, "the section table")
    sections = list(struct.iter_unpack("<II16xQQ24x", table))
    if 0 < names_index < len(sections):
        _, kind, offset, size = sections[names_index]
        if not kind:
            raise Damaged("the section table is blank, as after a copy that was cut short")
        names = file.part(offset, size, "the table of section names")
        for name, kind, offset, size in sections:
            if kind and kind != _NOBITS:
                elf.sections[_string(names, name)] = offset, size
    table = file.read(segments_at, 56 * segment_count, "the segment table")
    segments = list(struct.iter_unpack("<I4xQQ8xQ16x", table))
    for kind, offset, _, size in segments:
        if kind == _DYNAMIC and size:
            _read_dynamic(elf, file, file.part(offset, size, "the dynamic section"), segments)
            ends = (offset + size for kind, offset, _, size in segments if kind == _LOAD)
            elf.is_library = file_type == _SHARED and max(ends, default=0) <= file.size
            break
    flags = dict(struct.iter_unpack("<II48x", table))
    elf.is_program |= _INTERPRETER in flags and not elf.soname
    elf.has_executable_stack = machine == X86_64 and bool(flags.get(_STACK, -1) & _EXECUTABLE)
    return elf


def _read_dynamic(elf: Elf, file: Blob, dynamic: Blob, segments: list[tuple[int, ...]]) -> None:
    def position(address: int) -> int:
        for kind, offset, start, size in segments:
            if kind == _LOAD and start <= address < start + size:
                return offset + address - start
        raise Damaged("the dynamic section points outside the file")

    table = dynamic.peek(0, min(dynamic.size // 16, _MAX_ITEMS) * 16)
    entries = list(takewhile(lambda entry: entry[0], struct.iter_unpack("<QQ", table)))
    values = dict(entries)
    elf.is_program = bool(values.get(_FLAGS_1, 0) & _PIE)
    if _STRTAB not in values:
        return
    strings = file.part(position(values[_STRTAB]), values.get(_STRSZ, 0), "the string table")
    if not elf.sections:
        elf.hides_gpu_code = any(b"__hipRegisterFatBinary" in part for part in strings.chunks())
    for index, (tag, value) in enumerate(entries):
        if tag == _NEEDED:
            elf.needed.append(_string(strings, value))
        elif tag == _SONAME:
            elf.soname = _string(strings, value)
        elif tag in (_RPATH, _RUNPATH):
            kind, text = "RPATH" if tag == _RPATH else "RUNPATH", _string(strings, value)
            elf.search.append(
                SearchPath(kind, text, dynamic.start + 16 * index, strings.start + value)
            )
    if _VERNEED in values:
        names = _versions(file, position(values[_VERNEED]), values.get(_VERNEEDNUM, 0))
        elf.versions = {_string(strings, name) for name in names}


def _versions(file: Blob, at: int, libraries: int) -> Iterator[int]:
    total = libraries
    for _ in range(libraries):
        count, item, following = file.unpack("<2xH4xII", at, "the list of symbol versions")
        if (total := total + count) > _MAX_ITEMS:
            raise Damaged(f"it needs more than {_MAX_ITEMS} symbol versions")
        for _ in range(count):
            name, step = file.unpack("<8xII", at + item, "the list of symbol versions")
            item += step
            yield name
        at += following


def _string(table: Blob, offset: int) -> str:
    for size in (256, 1 << 18):
        text, end, _ = table.peek(min(offset, table.size), size).partition(b"\0")
        if end:
            return os.fsdecode(text)
    raise Damaged("a name lies outside its string table")
