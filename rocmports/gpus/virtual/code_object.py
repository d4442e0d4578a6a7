"""Writes the smallest GPU code that the runtime will load and launch, with no compiler.

A bundle or a host may have ROCm's runtime and no way to compile for it. The file is a code object
of version 4, as LLVM's "User Guide for AMDGPU Backend" describes it, with one empty kernel.
"""

import struct

import msgpack  # type: ignore[import-untyped]

KERNEL = "rocm_ports_test_kernel"
MACHINE_NUMBERS = {
    "gfx803": 0x2A,
    "gfx900": 0x2C,
    "gfx906": 0x2F,
    "gfx908": 0x30,
    "gfx90a": 0x3F,
    "gfx90c": 0x32,
    "gfx942": 0x4C,
    "gfx950": 0x4F,
    "gfx1010": 0x33,
    "gfx1011": 0x34,
    "gfx1012": 0x35,
    "gfx1030": 0x36,
    "gfx1031": 0x37,
    "gfx1032": 0x38,
    "gfx1033": 0x39,
    "gfx1034": 0x3E,
    "gfx1035": 0x3D,
    "gfx1036": 0x45,
    "gfx1100": 0x41,
    "gfx1101": 0x46,
    "gfx1102": 0x47,
    "gfx1103": 0x44,
    "gfx1150": 0x43,
    "gfx1151": 0x4A,
    "gfx1152": 0x55,
    "gfx1153": 0x58,
    "gfx1200": 0x48,
    "gfx1201": 0x4E,
    "gfx1250": 0x49,
}
"""How an ELF header's flags name each target."""
TARGET_OF_MACHINE = {number: gfx for gfx, number in MACHINE_NUMBERS.items()} | {
    0x51: "gfx9-generic",
    0x52: "gfx10-1-generic",
    0x53: "gfx10-3-generic",
    0x54: "gfx11-generic",
    0x59: "gfx12-generic",
    0x5F: "gfx9-4-generic",
}

_SLOT = 1024
"""Each section has this much room, at the same place in the file and in memory."""
_SECTIONS = (
    ".note",
    ".dynsym",
    ".dynstr",
    ".rodata",
    ".text",
    ".dynamic",
    ".symtab",
    ".strtab",
    ".shstrtab",
)
_PLACE = {name: _SLOT * number for number, name in enumerate(_SECTIONS, 1)}
_NUMBER = {name: number for number, name in enumerate(_SECTIONS, 1)}
_PROGRAM_BITS, _SYMBOLS, _STRINGS, _DYNAMIC, _NOTE, _DYNAMIC_SYMBOLS = 1, 2, 3, 6, 7, 11
_NAMES_OF = {".dynsym": ".dynstr", ".symtab": ".strtab"}


def with_empty_kernel(gfx: str) -> bytes:
    names = f"\0{KERNEL}\0{KERNEL}.kd\0".encode()
    section_names = "\0".join(["", *_SECTIONS, ""]).encode()
    contents = {
        ".note": (_NOTE, _note(gfx)),
        ".dynsym": (_DYNAMIC_SYMBOLS, _symbols()),
        ".dynstr": (_STRINGS, names),
        ".rodata": (_PROGRAM_BITS, _descriptor(gfx)),
        ".text": (_PROGRAM_BITS, _end_of_program(gfx)),
        ".dynamic": (_DYNAMIC, _dynamic(len(names))),
        ".symtab": (_SYMBOLS, _symbols()),
        ".strtab": (_STRINGS, names),
        ".shstrtab": (_STRINGS, section_names),
    }
    size = _SLOT * (len(_SECTIONS) + 1)
    image = _headers(gfx, size, len(contents[".note"][1])).ljust(_SLOT, b"\0")
    table = bytes(64)
    for name, (kind, data) in contents.items():
        image += data.ljust(_SLOT, b"\0")
        flags = 6 if name == ".text" else 2  # Allocated, and the code also executable.
        link, first_global, entry = (
            (_NUMBER[_NAMES_OF[name]], 1, 24) if name in _NAMES_OF else (0, 0, 0)
        )
        start, place = section_names.index(f"{name}\0".encode()), _PLACE[name]
        fields = start, kind, flags, place, place, len(data), link, first_global, 4, entry
        table += struct.pack("<IIQQQQIIQQ", *fields)
    return image + table


def _headers(gfx: str, size: int, note_size: int) -> bytes:
    """Return the file's header and its segments: all of it, the note and the dynamic table."""
    identity = b"\x7fELF\x02\x01\x01\x40\x02"  # 64 bits, little-endian, HSA, version 4
    shared_object, amdgpu, count = 3, 224, len(_SECTIONS) + 1
    header = struct.pack("<16sHHIQQQ", identity, shared_object, amdgpu, 1, 0, 64, size)
    header += struct.pack("<I6H", MACHINE_NUMBERS[gfx], 64, 56, 3, 64, count, _NUMBER[".shstrtab"])
    note, dynamic = _PLACE[".note"], _PLACE[".dynamic"]
    header += struct.pack("<II6Q", 1, 5, 0, 0, 0, size, size, 4096)
    header += struct.pack("<II6Q", 4, 4, note, note, note, note_size, note_size, 4)
    return header + struct.pack("<II6Q", 2, 4, dynamic, dynamic, dynamic, 64, 64, 8)


def _dynamic(names_size: int) -> bytes:
    """Return the table that says where the symbols and their names are."""
    symbols, names, size_of_names, end = 6, 5, 10, 0
    entries = symbols, _PLACE[".dynsym"], names, _PLACE[".dynstr"], size_of_names, names_size
    return struct.pack("<8Q", *entries, end, 0)


def _has_short_waves(gfx: str) -> bool:
    return len(gfx) > len("gfx942")


def _note(gfx: str) -> bytes:
    kernel = {
        ".name": KERNEL,
        ".symbol": f"{KERNEL}.kd",
        ".args": [],
        ".kernarg_segment_size": 0,
        ".kernarg_segment_align": 8,
        ".group_segment_fixed_size": 0,
        ".private_segment_fixed_size": 0,
        ".max_flat_workgroup_size": 256,
        ".wavefront_size": 32 if _has_short_waves(gfx) else 64,
        ".sgpr_count": 8,
        ".vgpr_count": 4,
    }
    target = f"amdgcn-amd-amdhsa--{gfx}"
    data: bytes = msgpack.packb(
        {"amdhsa.version": [1, 1], "amdhsa.target": target, "amdhsa.kernels": [kernel]}
    )
    metadata = 32
    return struct.pack("<III8s", 7, len(data), metadata, b"AMDGPU") + data + bytes(-len(data) % 4)


def _symbols() -> bytes:
    function, data = 0x12, 0x11  # Both are global.
    code = struct.pack("<IBBHQQ", 1, function, 0, _NUMBER[".text"], _PLACE[".text"], 4)
    fields = len(KERNEL) + 2, data, 0, _NUMBER[".rodata"], _PLACE[".rodata"], 64
    return bytes(24) + code + struct.pack("<IBBHQQ", *fields)


def _descriptor(gfx: str) -> bytes:
    """Return the kernel's descriptor, which says where its code is and how wide its waves are."""
    properties = 1 << 10 if _has_short_waves(gfx) else 0
    return struct.pack("<16xq32xH6x", _PLACE[".text"] - _PLACE[".rodata"], properties)


def _end_of_program(gfx: str) -> bytes:
    return struct.pack("<I", 0xBFB00000 if gfx.startswith(("gfx11", "gfx12")) else 0xBF810000)
