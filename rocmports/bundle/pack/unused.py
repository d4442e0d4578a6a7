"""Chooses what --keep-used drops from ROCm's libraries, given what its commands have loaded.

Libraries seldom check that a launch worked, so code that is merely absent could give a wrong
result. Dropped code is therefore replaced by a valid code object without its kernels: the HIP
runtime aborts the program when it cannot find a registered kernel there. Tensile's code goes
together with its table. Without the table the program crashes; without the code alone, rocBLAS
would only return a status.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from rocmports.binary import fatbin, matching
from rocmports.binary.blob import Edit, opened
from rocmports.binary.fatbin import Bundle
from rocmports.bundle.contents import policy, tensile
from rocmports.bundle.contents.binary import FATBIN, Binary
from rocmports.bundle.contents.gather import Gathered
from rocmports.bundle.contents.manifest import DroppedCode, KeptUsed
from rocmports.gpus.virtual.code_object import with_empty_kernel
from rocmports.results.model import Rehearsed


@dataclass(frozen=True)
class Usage:
    """What some commands loaded, on all the targets of one archive together."""

    commands: list[str]
    sizes: list[int]
    """The size of each code object. The runtime does not log which file a compressed one came
    from, so objects are recognised by size. At worst, an unused one of the same size is kept."""
    works: list[str]
    """The data types and operations for which kernel data was opened."""

    @staticmethod
    def of(commands: Iterable[str], rehearsals: Sequence[Rehearsed]) -> "Usage":
        loads = (name for seen in rehearsals for name in seen["code_objects"])
        sizes = {int(found[1]) for name in loads if (found := re.search(r"size=(\d+)$", name))}
        names = (PurePosixPath(path).name for seen in rehearsals for path in seen["files"])
        return Usage(list(commands), sorted(sizes), sorted({*map(tensile.work_of, names)} - {""}))


@dataclass
class Dropped:
    """What one library loses."""

    stand_ins: dict[int, Edit] = field(default_factory=dict)
    """What replaces each translation unit, by where the unit starts."""
    files: list[PurePosixPath] = field(default_factory=list)


def choose(found: Gathered, usage: Usage, targets: Sequence[str]) -> dict[Binary, Dropped]:
    chosen = {}
    for item in (item for item in found.binaries if item.stem in policy.ROCM):
        dropped = Dropped()
        if item.packs is None:
            dropped.stand_ins = {
                edit.offset: edit for edit in _stand_ins(found, item, {*usage.sizes}, targets)
            }
        for name in item.data.files if item.data else ():
            named = matching.in_name(str(name))
            is_ours = not named or any(matching.kept(target, targets) for target in named)
            if is_ours and tensile.work_of(name.name) not in ("", *usage.works):
                dropped.files.append(name)
        if dropped.stand_ins or dropped.files:
            chosen[item] = dropped
    return chosen


def describe(usage: Usage, chosen: dict[Binary, Dropped]) -> KeptUsed:
    dropped = [
        DroppedCode(
            library=item.path.name,
            code_objects=len(lost.stand_ins),
            of_code_objects=len(item.units),
            kernel_files=[name.name for name in lost.files],
        )
        for item, lost in chosen.items()
    ]
    return KeptUsed(commands=usage.commands, kernel_data_kept=usage.works, dropped=dropped)


def _stand_ins(
    found: Gathered, item: Binary, sizes: set[int], targets: Sequence[str]
) -> Iterator[Edit]:
    code = {gfx: with_empty_kernel(gfx) for gfx in targets}
    with opened(found.root.host(item.path), item) as file:
        section = item.elf.section(file, FATBIN)
        for bundle in fatbin.bundles(section) if section else ():
            if served := _unused_on(bundle, sizes, targets):
                yield from fatbin.replaced(bundle, {gfx: code[gfx] for gfx in served})


def _unused_on(bundle: Bundle, sizes: set[int], targets: Sequence[str]) -> list[str]:
    """Return the targets that a translation unit serves, or none if it must stay.

    A unit stays or goes whole. The variant for xnack+, which no virtual GPU loads, stays with it.
    """
    served = []
    for gfx in targets:
        entries = [e for e in bundle.entries if e.size and matching.serves(e.target, gfx)]
        if any(entry.size in sizes for entry in entries):
            return []
        if entries and all(entry.target == matching.SPIRV for entry in entries):
            return []  # It is compiled before it loads, so its use cannot be seen.
        if entries:
            served.append(gfx)
    return served
