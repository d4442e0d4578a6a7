"""Writes a small shared library that lets one `-l` flag stand for several libraries.

A linker script does that too, but `dlopen` cannot load one. This file suits both, and takes no
compiler to make. The linker reads its symbol table, and so accepts calls of the functions that it
lists. The loader looks symbols up in its hash table, which is empty, and so goes on to the
libraries that it needs.
"""

import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

from rocmports.binary import elf
from rocmports.binary.blob import opened

_HEADER, _SEGMENT, _SECTION, _SYMBOL = "<16sHHIQQQIHHHHHH", "<IIQQQQQQ", "<IIQQQQIIQQ", "<IBBHQQ"
_FUNCTION, _GLOBAL_FUNCTION = 2, 0x12
_LOAD, _DYNAMIC, _STACK, _READ_WRITE = 1, 2, 0x6474E551, 6
_TAGS = {
    "NEEDED": 1,
    "HASH": 4,
    "STRTAB": 5,
    "SYMTAB": 6,
    "STRSZ": 10,
    "SYMENT": 11,
    "SONAME": 14,
    "RUNPATH": 29,
}
_SECTIONS = {
    # The type, the flags, the number of the section that it refers to, and the size of an entry.
    ".dynstr": (3, 2, 0, 0),
    ".text": (1, 6, 0, 0),
    ".dynsym": (11, 2, 1, 24),
    ".hash": (5, 2, 3, 4),
    ".dynamic": (6, 3, 1, 16),
    ".shstrtab": (3, 0, 0, 0),
}
_TEXT = list(_SECTIONS).index(".text") + 1


def exported_functions(path: Path, prefixes: Sequence[str]) -> set[str]:
    """Return the functions that a shared library defines and whose names have one of `prefixes`."""
    with opened(path, path.name) as file:
        facts = elf.read(file)
        tables = [facts.section(file, name) if facts else None for name in (".dynsym", ".dynstr")]
        symbols, names = (
            table.read(0, table.size, "a table") if table else b"" for table in tables
        )
    wanted = tuple(prefix.encode() for prefix in prefixes)
    whole = symbols[: len(symbols) - len(symbols) % struct.calcsize(_SYMBOL)]
    return {
        names[at : names.find(b"\0", at)].decode(errors="replace")
        for at, kind, _, section, _, _ in struct.iter_unpack(_SYMBOL, whole)
        if section and kind & 0xF == _FUNCTION and names.startswith(wanted, at)
    }


def write_forwarder(
    path: Path, soname: str, libraries: Sequence[str], functions: Iterable[str]
) -> None:
    """Write an x86-64 library that exports `functions`, which `libraries` beside it define."""
    listed = sorted(functions)
    strings, string_at = _string_table([soname, "$ORIGIN", *libraries, *listed])
    section_names, section_name_at = _string_table(_SECTIONS)
    body = bytearray(struct.calcsize(_HEADER) + 3 * struct.calcsize(_SEGMENT))
    places: dict[str, tuple[int, int]] = {}

    def add(name: str, content: bytes) -> int:
        """Append a section, and return its offset, which is also its address."""
        places[name] = len(body), len(content)
        body.extend(content + bytes(-len(content) % 8))
        return places[name][0]

    entries = [("NEEDED", string_at[name]) for name in libraries]
    entries += [("SONAME", string_at[soname]), ("RUNPATH", string_at["$ORIGIN"])]
    entries += [("STRTAB", add(".dynstr", strings)), ("STRSZ", len(strings))]
    # Each function has an address of its own, or a linker would take them for aliases.
    code = add(".text", b"\xcc" * max(1, len(listed)))
    symbols = bytes(struct.calcsize(_SYMBOL)) + b"".join(
        struct.pack(_SYMBOL, string_at[name], _GLOBAL_FUNCTION, 0, _TEXT, code + index, 1)
        for index, name in enumerate(listed)
    )
    entries += [("SYMTAB", add(".dynsym", symbols)), ("SYMENT", struct.calcsize(_SYMBOL))]
    count = len(listed) + 1
    entries += [("HASH", add(".hash", struct.pack("<II", 1, count) + bytes(4 * (1 + count))))]
    dynamic = b"".join(struct.pack("<QQ", _TAGS[tag], value) for tag, value in entries)
    add(".dynamic", dynamic + bytes(16))
    loaded = len(body)
    add(".shstrtab", section_names)

    sections = bytes(struct.calcsize(_SECTION))
    for name, (kind, flags, link, entry_size) in _SECTIONS.items():
        offset, size = places[name]
        address, first_global = offset if flags else 0, int(name == ".dynsym")
        fields = kind, flags, address, offset, size, link, first_global, 8, entry_size
        sections += struct.pack(_SECTION, section_name_at[name], *fields)
    start = _header(len(body)) + _segment(_LOAD, 0, loaded, 4096)
    start += _segment(_DYNAMIC, *places[".dynamic"], 8) + _segment(_STACK, 0, 0, 16)
    path.write_bytes(start + body[len(start) :] + sections)
    path.chmod(0o755)


def _string_table(names: Iterable[str]) -> tuple[bytes, dict[str, int]]:
    table, offsets = bytearray(1), {}
    for name in names:
        offsets[name] = len(table)
        table += name.encode() + b"\0"
    return bytes(table), offsets


def _header(sections_at: int) -> bytes:
    """Return the header of a shared object, which its three segments follow."""
    size, segment, section = map(struct.calcsize, (_HEADER, _SEGMENT, _SECTION))
    kind = elf.MAGIC + b"\x01", 3, elf.X86_64, 1
    tables = segment, 3, section, len(_SECTIONS) + 1, len(_SECTIONS)
    return struct.pack(_HEADER, *kind, 0, size, sections_at, 0, size, *tables)


def _segment(kind: int, offset: int, size: int, alignment: int) -> bytes:
    return struct.pack(_SEGMENT, kind, _READ_WRITE, offset, offset, offset, size, size, alignment)
