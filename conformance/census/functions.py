"""Finds the bodies of the GPU functions that a library or a file of kernels holds for a target."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rocmports.binary import blob, elf, fatbin, matching

SYMBOL_TABLE, DYNAMIC_SYMBOL_TABLE, FUNCTION = 2, 11, 2
PROPERTIES_IN_DESCRIPTOR, WAVE_OF_32 = 56, 1 << 10
PADDING = {bytes.fromhex(word) for word in ("00000000", "000080bf", "00009fbf")}
"""Zeros, s_nop and s_code_end, which fill the room between functions."""


@dataclass(frozen=True)
class Function:
    lanes: int
    code: bytes


@dataclass(frozen=True)
class Symbol:
    name: bytes
    is_function: bool
    offset: int
    """Where it starts in the file."""
    size: int
    section_end: int


def functions(path: Path, gfx: str) -> Iterator[Function]:
    for code_object in _code_objects(path, gfx):
        yield from _functions(code_object)


def _code_objects(path: Path, gfx: str) -> Iterator[bytes]:
    def wanted(target: str) -> bool:
        # The emulated GPUs have xnack off, and SPIR-V is not machine code.
        return matching.serves(target, gfx) and "xnack+" not in target and target != matching.SPIRV

    with blob.opened(path, path) as file:
        header = elf.read(file)
        if header and header.machine == elf.AMDGPU:
            yield b"".join(file.chunks())
        elif section := header.section(file, ".hip_fatbin") if header else file:
            decoder = fatbin.new_decoder()
            for bundle in fatbin.bundles(section):
                yield from (code for _, code in bundle.code(wanted, decoder) if code)


def _functions(code_object: bytes) -> Iterator[Function]:
    symbols = list(_symbols(code_object))
    lanes = {
        symbol.name.removesuffix(b".kd"): _lanes(code_object, symbol)
        for symbol in symbols
        if symbol.name.endswith(b".kd")
    }
    if not lanes:
        return
    # A function that is no kernel has the wave size of the kernels that call it.
    usual_lanes = next(iter(lanes.values()))
    by_start = {symbol.offset: symbol for symbol in symbols if symbol.is_function}
    starts = sorted(by_start)
    for start, following in zip(starts, [*starts[1:], len(code_object)], strict=False):
        symbol = by_start[start]
        end = start + symbol.size
        if not symbol.size:  # Tensile's kernels are written in assembly, and state no size.
            end = min(following, symbol.section_end)
            while end > start and code_object[end - 4 : end] in PADDING:
                end -= 4
        if end > start:
            yield Function(lanes.get(symbol.name, usual_lanes), code_object[start:end])


def _lanes(code_object: bytes, descriptor: Symbol) -> int:
    at = descriptor.offset + PROPERTIES_IN_DESCRIPTOR
    (properties,) = struct.unpack_from("<H", code_object, at)
    return 32 if properties & WAVE_OF_32 else 64


def _symbols(code_object: bytes) -> Iterator[Symbol]:
    table_at, count = struct.unpack_from("<Q12xH", code_object, 40)
    sections = list(struct.iter_unpack("<4xI8xQQQI20x", code_object[table_at:][: 64 * count]))
    for kind, _, offset, size, link in sections:
        if kind not in (SYMBOL_TABLE, DYNAMIC_SYMBOL_TABLE):
            continue
        names_at = sections[link][2]
        entries = struct.iter_unpack("<IBxHQQ", code_object[offset : offset + size])
        for name_at, info, index, address, symbol_size in entries:
            if 0 < index < count:
                _, section_address, section_at, section_size, _ = sections[index]
                start = names_at + name_at
                yield Symbol(
                    name=code_object[start : code_object.index(b"\0", start)],
                    is_function=info & 15 == FUNCTION,
                    offset=address - section_address + section_at,
                    size=symbol_size,
                    section_end=section_at + section_size,
                )
