"""The kernel data of rocBLAS, hipBLASLt and hipSPARSELt, all of which Tensile writes.

Each GPU has an index. A lazy index names one part for each data type and operation, and a part is
a table of solutions (`NAME.dat`) with their code (`NAME.co`, or `NAME_GFX.hsaco`). Any other index
holds its solutions itself, and the code of those in assembly is in `TensileLibrary_GFX.co`.
"""

import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import msgpack  # type: ignore[import-untyped]

from rocmports.binary import matching
from rocmports.binary.blob import MAX_READ, ChunkReader, inflated, opened
from rocmports.bundle.contents import binary, policy
from rocmports.bundle.contents.binary import KernelFolder
from rocmports.errors import Failed
from rocmports.system.root import Root
from rocmports.text import MIB

_HELPERS = "Kernels.so"
"""The file of kernels that all parts share, which no index names."""
_TABLE = re.compile(r"(Tensile.*)\.(?:dat|yaml)(?:\.zlib)?")
_CODE = re.compile(r"(.*?)(?:[-_]xnack[+-]?)?\.(?:co|hsaco)")
_SOLUTIONS = re.compile(r"TensileLibrary(?!.*Mapping).*")
"""The tables of solutions. The others only map numbers to names."""
_WORK = re.compile(r"_Type_([^_]+(?:_HPA)?)_(?:.*_)?(Contraction_l(?:_[A-D][a-z]+C?){4})")


@dataclass
class Faults:
    """What is wrong with the files for one GPU."""

    absent: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)


@dataclass
class _Table:
    parts: list[str] = field(default_factory=list)
    """The tables that a lazy index names."""
    has_solutions: bool = False


def work_of(name: str) -> str:
    """Return the data type and operation that a file serves, or nothing if it serves all.

    Files for other matrix sizes, counts of compute units or libraries give the same answer.
    """
    found = _WORK.search(name)
    return " ".join(found.groups()) if found else ""


def faults(root: Root, data: KernelFolder, gfx: str, dropped: Collection[str] = ()) -> Faults:
    """Read each file for `gfx`, and follow the indexes. Those in `dropped` are meant to be gone."""
    found, indexes = Faults(), []
    names = [name for name in data.files if _is_for(gfx, name)]
    for name in names:
        if _CODE.fullmatch(name.name) and not _is_code(root, data.path / name, gfx):
            found.damaged.append(f"{name} is not GPU code for it")
        elif _TABLE.fullmatch(name.name):
            is_index = bool(re.fullmatch(policy.TENSILE_INDEX, name.name))
            table = _read_table(root.open(data.path / name), is_index and "_lazy" in name.name)
            if table is None:
                found.damaged.append(f"{name} cannot be read")
            elif _SOLUTIONS.fullmatch(name.name) and not (table.parts or table.has_solutions):
                found.damaged.append(f"{name} holds no solution")
            elif is_index:
                indexes.append((name, list(dict.fromkeys(table.parts))))
    for index, parts in indexes:
        beside = [*(name.name for name in names if name.parent == index.parent), *dropped]
        found.absent += _absent(root.open(data.path / index), parts, beside, gfx)
    return found


def _absent(index: Path, parts: list[str], beside: list[str], gfx: str) -> Iterator[str]:
    """Yield the files that an index needs, and that are not among those `beside` it."""
    tables = {match[1] for match in map(_TABLE.fullmatch, beside) if match}
    code = {match[1] for match in map(_CODE.fullmatch, beside) if match}
    for part in parts:
        if part not in tables:
            yield f"{part}.dat"
        if code.isdisjoint((part, f"{part}_{gfx}")):
            is_shared = not matching.in_name(part)
            yield f"{part}_{gfx}.hsaco" if is_shared else f"{part}.co"
    if not any(name.startswith(_HELPERS) for name in code):
        yield f"{_HELPERS}-000-{gfx}.hsaco"
    may_lack_assembly = not parts and not any(name.endswith(".co") for name in beside)
    if may_lack_assembly and _names_assembly(index, gfx):
        yield f"TensileLibrary_{gfx}.co"


def _names_assembly(index: Path, gfx: str) -> bool:
    """Tell whether an index has solutions in assembly for a GPU, whose number is in their names."""
    mark = f"_ISA{gfx.partition(':')[0].removeprefix('gfx')}_".encode()
    return any(mark in chunk for chunk in _content(index))


def _is_for(gfx: str, name: PurePosixPath) -> bool:
    targets = matching.in_name(str(name))
    return not targets or any(matching.serves(target, gfx) for target in targets)


def _is_code(root: Root, path: PurePosixPath, gfx: str) -> bool:
    with suppress(Failed):
        if (item := binary.load(root, path)) and item.is_code_object:
            # Old code objects do not state their target, and a file may serve another GPU.
            if not item.targets or not matching.in_name(path.name):
                return True
            return any(matching.serves(target, gfx) for target in item.targets)
    return False


def _read_table(path: Path, is_lazy: bool) -> _Table | None:
    """Return what a table holds, or None if it is damaged."""
    if not path.is_file():
        return None
    with suppress(msgpack.UnpackException, ValueError, TypeError, zlib.error):
        return (_read_yaml if ".yaml" in path.name else _read_msgpack)(path, is_lazy)
    return None


def _read_yaml(path: Path, is_lazy: bool) -> _Table | None:
    """Only search the text's start, since parsing a large table would take minutes."""
    text = next(_content(path), b"")
    parts = re.findall(rb"value: *(TensileLibrary_[\w+-]+)", text) if is_lazy else []
    has_solutions = re.search(rb"(?:library|solutions):", text) and b"solutions: []" not in text
    return _Table([part.decode() for part in parts], bool(has_solutions)) if b":" in text else None


def _read_msgpack(path: Path, is_lazy: bool) -> _Table | None:
    table = _Table()

    def note(item: dict[Any, Any]) -> dict[Any, Any]:
        if item.get("type") == "Placeholder":
            table.parts.append(str(item.get("value")))
        return {}  # Its content is not kept, which bounds the memory.

    stream = ChunkReader(_content(path))
    unpacker = msgpack.Unpacker(
        stream, object_hook=note, strict_map_key=False, max_buffer_size=MAX_READ
    )
    if not _SOLUTIONS.fullmatch(path.name):
        # Damage may still be a whole value: any letter is a number in MessagePack.
        return table if isinstance(unpacker.unpack(), dict | list) else None
    for _ in range(unpacker.read_map_header()):
        if unpacker.unpack() == "solutions":
            for _ in range(unpacker.read_array_header()):
                unpacker.skip()
                table.has_solutions = True
        else:
            (unpacker.unpack if is_lazy else unpacker.skip)()
    return table


def _content(path: Path) -> Iterator[bytes]:
    with opened(path, path.name) as file:
        if path.suffix == ".zlib":
            yield from inflated(file.chunks(), 16 * MIB)
        else:
            yield from file.chunks(16 * MIB)
