"""Which instruction sets an x86-64 file needs of the processor.

Decoding a library would take Python minutes. So each set is searched for by the bytes of its
instructions, and only the code around a hit is decoded, to see whether an instruction starts there.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache

from rocmports.binary.blob import Blob
from rocmports.binary.elf import Elf
from rocmports.text import MIB


class Level(IntEnum):
    """Each processor that has one of these has all the lower ones."""

    BASELINE, SSE4, AVX, AVX2, AVX512 = range(5)

    def __str__(self) -> str:
        return ("x86-64", "SSE4", "AVX", "AVX2", "AVX-512")[self]


@dataclass(frozen=True)
class Need:
    level: Level = Level.BASELINE
    is_native: bool = False
    """The compiler has recorded -march=native in the file."""


def _where(bits: str) -> bytes:
    """Return the pattern of a byte that has these bits. A dot is either."""
    fitting = (byte for byte in range(256) if re.fullmatch(bits, f"{byte:08b}"))
    return b"[%b]" % b"".join(b"\\x%02x" % byte for byte in fitting)


_WIDE, _INTEGERS = _where(".....101"), rb"[\x60-\x6d\x70-\x76\xd1-\xd5\xd7-\xe5\xe8-\xfe]"
_SIGNS = {
    Level.AVX512: [rb"\x62" + _where("....00(01|1.)") + _where(".....1..") + _where("....1...")],
    Level.AVX2: [
        # Integers in 256 bits; then FMA, BMI, broadcasts, permutations and gathers.
        rb"\xc5%b%b" % (_WIDE, _INTEGERS),
        rb"\xc4(?:%b%b%b|%b%b[\x00-\x0b\x1c-\x2b\x30-\x40])"
        % (_where("...00001"), _WIDE, _INTEGERS, _where("...00010"), _WIDE),
        rb"\xc4(?:%b.[\x16\x36\x45-\x47\x58-\x5a\x78\x79\x8c\x8e\x90-\xbf\xf2-\xf7]"
        rb"|%b.[\x00-\x02\x38\x39\x46\xf0])" % (_where("...00010"), _where("...00011")),
    ],
    Level.AVX: [rb"\xc5[\xf8-\xff][\x10\x11\x28-\x2f\x51-\x5f\x6e\x6f\x77\x7e\x7f\xd6\xef]"],
    Level.SSE4: [rb"\x0f(?:\x38[\x00-\x41]|\x3a[\x08-\x42\x60-\x63]|\xb8)"],
}
_CPUID, _XGETBV = rb"\x0f\xa2", rb"\x0f\x01\xd0"
_ASKS_A_LIBRARY = re.compile(
    rb"[Cc][Pp][Uu]_?(?i:id|info|feature|flags|model|supports|cap)|ia32cap|_rtld_global_ro"
    rb"|hwy15GetChosenTarget|orc_target_"
)
"""The symbols by which glibc, OpenSSL, FFmpeg, Highway, Orc and their like tell what there is."""
_RATES_ITSELF = b"\0ggml_backend_score\0"
"""ggml asks each of its CPU backends whether this processor can run it."""
_EVERYDAY_SSE = "660fefc0 0f57c0 f30f6f f30f10 f20f10"
"""Zeroing and loading a register, as all compiled code does."""
_EVERYDAY_AVX = "c5f9efc0 c5f857c0 c5fa6f c5fe6f c5fa10 c5fb10"
_NATIVE = (b"-march=native", b"--param=l1-cache-line-size=", b"--param l1-cache-line-size=")
"""gcc records what `native` stood for, which includes the sizes of the caches."""
_NOTE = struct.pack("<II", 0xC0008002, 4)
"""GNU_PROPERTY_X86_ISA_1_NEEDED, which has one bit for each of x86-64's four levels."""
_BY_BIT = (Level.BASELINE, Level.BASELINE, Level.SSE4, Level.AVX2, Level.AVX512)
_LEAD, _TRAIL = 512, 64
"""A decoder that starts amid an instruction is in step long before it has read `_LEAD` bytes."""


def need(file: Blob, facts: Elf) -> Need:
    """Return what a file needs. Code that it runs only after asking the processor is no need."""

    def section(name: str) -> bytes:
        found = facts.section(file, name)
        return b"".join(found.chunks(256 * MIB)) if found else b""

    records = section(".GCC.command.line"), section(".debug_str")
    is_native = any(flag in record for record in records for flag in _NATIVE)
    code, symbols = section(".text"), section(".dynstr")
    imports = _imports(section(".dynsym"), symbols)
    level = _highest(code) if is_native else _unconditional(code, symbols, imports)
    return Need(max(level, _stated(section(".note.gnu.property"))), is_native)


def _imports(table: bytes, names: bytes) -> Iterator[bytes]:
    for start, section in struct.iter_unpack("<I2xH16x", table[: len(table) // 24 * 24]):
        if not section:
            yield names[start : names.find(b"\0", start)]


def _stated(notes: bytes) -> Level:
    bits = int.from_bytes(notes.partition(_NOTE)[2][:4], "little")
    return _BY_BIT[(bits & 0xF).bit_length()]


def _unconditional(code: bytes, symbols: bytes, imports: Iterable[bytes]) -> Level:
    """Whoever chooses AVX code must ask the system with xgetbv. cpuid has other uses too."""
    if _RATES_ITSELF in symbols:
        return Level.BASELINE
    if _holds(code, _XGETBV):
        return Level.AVX if _is_all_avx(code) else Level.BASELINE
    level = _highest(code)
    may_choose = level and (any(map(_ASKS_A_LIBRARY.search, imports)) or _holds(code, _CPUID))
    return Level.BASELINE if may_choose and not _is_all_avx(code) else level


def _is_all_avx(code: bytes) -> bool:
    """Tell whether even its everyday code was compiled for AVX, which leaves no way around it."""
    both = _EVERYDAY_AVX.split(), _EVERYDAY_SSE.split()
    avx, sse = (sum(code.count(bytes.fromhex(word)) for word in words) for words in both)
    return avx >= 20 and avx > 20 * sse


def _highest(code: bytes) -> Level:
    found = (level for level, signs in _SIGNS.items() if any(_holds(code, s) for s in signs))
    return next(found, Level.BASELINE)


def _holds(code: bytes, sign: bytes) -> bool:
    return any(_is_opcode(code, hit.start()) for hit in re.finditer(sign, code, re.DOTALL))


def _is_opcode(code: bytes, place: int) -> bool:
    """Tell whether an opcode starts there, amid valid instructions, and so not in a table."""
    decode, at, is_found = _instruction().match, max(0, place - _LEAD), False
    while at < min(place + _TRAIL, len(code) - 15) or at <= place:
        if found := decode(code, at):
            is_found |= found.start("opcode") == place
            at = found.end()
        elif at < place - _LEAD // 2:
            at += 1
        else:
            return False
    return is_found


@cache
def _instruction() -> re.Pattern[bytes]:
    """Return the pattern of one instruction in 64-bit mode."""
    operands = [
        rb"[\xc0-\xff]",
        _where("00...100") + b"(?:%b....|.)" % _where(".....101"),
        _where("00...101") + b"....",
        _where("01...100") + b"..",
        _where("10...100") + b".....",
        rb"[\x00-\x3f]|[\x40-\x7f].|[\x80-\xbf]....",
    ]
    parts = {
        b"operands": b"(?:%b)" % b"|".join(operands),
        b"constant": b"(?(short)..|....)",
        b"arithmetic": _where("00...0.."),
        b"with_al": _where("00...100"),
        b"with_eax": _where("00...101"),
        b"is_test": b"(?=%b)" % _where("..00...."),
        b"map1": rb"(?:\xc5.|\xc4%b.|\x62%b..)" % (_where("...00001"), _where("....0001")),
        b"map3": rb"(?:\xc4%b.|\x62%b..)" % (_where("...00011"), _where("....0011")),
        b"others": rb"(?:\xc4%b.|\x62%b..)" % (_where("...00010"), _where("....0(010|101|110)")),
    }
    pattern = rb"""
        (?: (?P<short>\x66) | [\x26\x2e\x36\x3e\x64\x65\x67\xf0\xf2\xf3] ){0,14}
        (?: (?P<long>[\x48-\x4f]) | [\x40-\x47] )?
        (?! \x00\x00 )  # It is valid, but only data looks so.
        (?P<opcode>
            (?: %(arithmetic)b | [\x63\x84-\x8f\xd0-\xd3\xd8-\xdf\xfe\xff] ) %(operands)b
          | [\x50-\x5f\x90-\x99\x9b-\x9f\xa4-\xa7\xaa-\xaf\xc3\xc9\xcc\xf4\xf5\xf8-\xfd]
          | (?: %(with_al)b | [\x6a\x70-\x7f\xa8\xb0-\xb7\xcd\xe0-\xe3\xeb] ) .
          | (?: %(with_eax)b | [\x68\xa9] ) %(constant)b
          | [\xe8\xe9] .... | \xc2 .. | [\xa0-\xa3] .{8}
          | [\xb8-\xbf] (?(long) .{8} | %(constant)b )
          | (?: [\x6b\x80\x83\xc0\xc1\xc6] | \xf6 %(is_test)b ) %(operands)b .
          | (?: [\x69\x81\xc7] | \xf7 %(is_test)b ) %(operands)b %(constant)b
          | [\xf6\xf7] %(operands)b
          | \x0f (?: [\x80-\x8f] .... | [\x05\x0b\x31\x77\xa2\xc8-\xcf]
                   | (?: [\x70-\x73\xa4\xac\xba\xc2\xc4-\xc6] | \x3a . ) %(operands)b .
                   | \x38? . %(operands)b )
          | %(map1)b (?: \x77 | [\x70-\x73\xc2\xc4-\xc6] %(operands)b . | . %(operands)b )
          | %(map3)b . %(operands)b .
          | %(others)b . %(operands)b
        )
    """
    return re.compile(pattern % parts, re.DOTALL | re.VERBOSE)
