"""What Windows' loader reads in a PE file, and what must follow a change to one.

pefile reads the headers. The two lists of DLLs are walked here, since pefile passes over a damaged
entry in silence, and gives up after 8,192 symbols. Either would hide a DLL that is needed.
"""

import mmap
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rocmports.binary.blob import Blob, Damaged, Edit, edited
from rocmports.binary.elf import Elf

X86_64 = 0x8664
_IMPORTS, _CERTIFICATES, _DELAY_IMPORTS = 1, 4, 13
_DESCRIPTORS = {_IMPORTS: "<12xI4x", _DELAY_IMPORTS: "<4xI24x"}
"""Where each kind of entry has the address of its DLL's name."""
_MAX_DLLS = 4096
_AS_IN_ELF = {".hip_fat": ".hip_fatbin", ".kpackrf": ".rocm_kpack_ref", ".rdata": ".rodata"}


@dataclass
class Pe(Elf):
    """A PE file in the terms of ELF, so that the same checks serve both.

    Sections have their ELF names. `needed` has the imports and delay imports, in lower case.
    """

    checksum_at: int = 0
    """Where the checksum is, or 0 if the linker wrote none."""
    signature: tuple[Edit, ...] = ()
    """The edits that remove its Authenticode signature, if it has one."""


def _is_pe(file: Blob) -> bool:
    start = file.peek(0, 64)
    if len(start) < 64 or not start.startswith(b"MZ"):
        return False
    return file.peek(min(int.from_bytes(start[60:], "little"), file.size), 4) == b"PE\0\0"


def read(file: Blob) -> Pe | None:
    """Return the facts of a PE file, or None for any other file."""
    if not _is_pe(file):
        return None
    import pefile  # type: ignore[import-untyped]

    try:
        with mmap.mmap(file.descriptor, 0, access=mmap.ACCESS_READ) as data:
            headers = pefile.PE(data=data, fast_load=True)
    except pefile.PEFormatError:
        raise Damaged("the PE header is cut short or malformed") from None
    coff, optional = headers.FILE_HEADER, headers.OPTIONAL_HEADER
    tables = dict(enumerate(optional.DATA_DIRECTORY))
    is_whole = len(tables) == min(optional.NumberOfRvaAndSizes, 16) and headers.PE_TYPE
    if not is_whole or len(headers.sections) != coff.NumberOfSections:
        raise Damaged("the PE header or its table of sections is cut short or malformed")
    pe = Pe(coff.Machine, is_library=coff.IMAGE_FILE_DLL)
    mapped: dict[int, Blob] = {}
    for section in (section for section in headers.sections if section.SizeOfRawData):
        name = _section_name(file, coff, section.Name)
        stored = file.part(section.PointerToRawData, section.SizeOfRawData, f"section {name!r}")
        size = min(section.Misc_VirtualSize or stored.size, stored.size)
        pe.sections[_AS_IN_ELF.get(name, name)] = stored.start, size
        mapped[section.VirtualAddress] = stored
    for number, layout in _DESCRIPTORS.items():
        if number in tables and tables[number].VirtualAddress:
            pe.needed += _dlls(mapped, tables[number].VirtualAddress, layout)
    pe.needed = list(dict.fromkeys(pe.needed))
    if optional.CheckSum:
        pe.checksum_at = optional.get_field_absolute_offset("CheckSum")
    if (entry := tables.get(_CERTIFICATES)) and entry.Size:
        # This one address is an offset in the file, after all of its sections.
        signature = file.part(entry.VirtualAddress, entry.Size, "the signature")
        if any(signature.start < part.start + part.size for part in mapped.values()):
            raise Damaged("the signature lies inside a section")
        pe.signature = Edit(entry.get_file_offset(), 8), Edit(signature.start, signature.size)
    return pe


def mended(pe: Pe, file: Blob, edits: Sequence[Edit]) -> list[Edit]:
    """Return `edits`, with those that remove the voided signature and correct the checksum."""
    edits = [*edits, *pe.signature]
    if not pe.checksum_at:
        return edits
    # It is the size, plus a sum of 16-bit words whose carries wrap around: a remainder of 0xFFFF.
    chunks = edited(file, [*edits, Edit(pe.checksum_at, 4)])
    total = sum(int.from_bytes(data, "little") % 0xFFFF << 8 * (at % 2) for at, data in chunks)
    checksum = (total % 0xFFFF or 0xFFFF) + file.size
    return [*edits, Edit(pe.checksum_at, 4, struct.pack("<I", checksum & 0xFFFFFFFF))]


def _section_name(file: Blob, coff: Any, stored: bytes) -> str:
    """MinGW's linker keeps a long name after the table of symbols, and writes its offset here."""
    if offset := re.fullmatch(rb"/([0-9]+)\0*", stored):
        at = coff.PointerToSymbolTable + 18 * coff.NumberOfSymbols + int(offset[1])
        stored = file.peek(min(at, file.size), 64)
    return stored.partition(b"\0")[0].decode("latin-1")


def _dlls(mapped: dict[int, Blob], address: int, layout: str) -> Iterator[str]:
    def from_address(address: int) -> Blob:
        for start, section in mapped.items():
            if 0 <= (offset := address - start) < section.size:
                return section.part(offset, section.size - offset, "a section")
        raise Damaged("the list of imports points outside the file")

    table = from_address(address)
    for number in range(_MAX_DLLS):
        (name_at,) = table.unpack(layout, number * struct.calcsize(layout), "the list of imports")
        if not name_at:
            return
        if not (name := re.match(rb"([^\0-\x1f/\\]+)\0", from_address(name_at).peek(0, 256))):
            raise Damaged("an imported DLL has no usable name")
        text = name[1].decode(errors="replace").lower()
        yield text if "." in text else f"{text}.dll"
    raise Damaged(f"it imports more than {_MAX_DLLS} DLLs")
