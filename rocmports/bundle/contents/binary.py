"""One program or library: what it needs, the GPU code that it holds, and its kernel data."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from rocmports.binary import elf, fatbin, kpack, matching, pe, x86
from rocmports.binary.blob import Blob, opened
from rocmports.bundle.contents import policy
from rocmports.gpus.virtual import code_object
from rocmports.system.root import Root

FATBIN = ".hip_fatbin"
_STAND_IN_SIZE = len(code_object.with_empty_kernel("gfx1100"))
_FOR_EVERY_PROCESSOR = re.compile(
    "|".join([*map(re.escape, policy.SYSTEM | policy.ROCM), "libLLVM.*", "libclang-cpp.*"])
)
"""These choose their code as they run, and are too large to be searched for that each time."""
_NEEDS: dict[tuple[int, ...], x86.Need] = {}
"""By the file's identity, since the audit and the archive of each family load the same files."""


@dataclass(frozen=True)
class KernelFolder:
    path: PurePosixPath
    relative: PurePosixPath
    """Its place, from the library's folder."""
    files: tuple[PurePosixPath, ...]
    targets: tuple[str, ...]


@dataclass(eq=False)
class Binary:
    path: PurePosixPath
    """Its real path in its root."""
    shown: str
    elf: elf.Elf
    units: list[tuple[str, ...]] = field(default_factory=list)
    """The targets of each translation unit that has GPU code."""
    stand_ins: int = 0
    """How many of those --keep-used has emptied."""
    compressed: bool = False
    packs: list[kpack.Pack] | None = None
    """The kpack archives that hold its code; None if it uses none."""
    data_places: tuple[str, ...] = ()
    """Where it looks for kernel data, from its own folder."""
    data: KernelFolder | None = None
    file: Path | None = None
    """Where it lies on the host."""

    def __str__(self) -> str:
        return self.shown

    def asking_for(self, versions: set[str]) -> "Binary":
        """Return the same file with other symbol versions."""
        twin = copy(self)  # It keeps what has been read of the file since it was loaded.
        twin.elf = replace(self.elf, versions=versions)
        return twin

    @property
    def stem(self) -> str:
        return policy.stem(self.elf.soname or self.path.name)

    @property
    def targets(self) -> list[str]:
        return matching.ordered(target for unit in self.units for target in unit)

    @property
    def has_code(self) -> bool:
        return bool(self.units) or self.packs is not None

    @cached_property
    def processor(self) -> x86.Need:
        """What it needs of the processor. The file is read when this is first asked."""
        is_x86 = self.elf.machine in (elf.X86_64, pe.X86_64)
        if not self.file or not is_x86 or _FOR_EVERY_PROCESSOR.fullmatch(self.stem):
            return x86.Need()
        with opened(self.file, self) as file:
            if (key := file.identity()) not in _NEEDS:
                _NEEDS[key] = x86.need(file, self.elf)
            return _NEEDS[key]

    @property
    def is_for_windows(self) -> bool:
        """It is a program or DLL for 64-bit Windows."""
        return isinstance(self.elf, pe.Pe) and self.elf.machine == pe.X86_64

    @property
    def is_signed(self) -> bool:
        return isinstance(self.elf, pe.Pe) and bool(self.elf.signature)

    @property
    def is_code_object(self) -> bool:
        """It is GPU code alone, which a program loads from its file."""
        return self.elf.machine == elf.AMDGPU


def main_name(root: Root, path: PurePosixPath) -> PurePosixPath:
    """Return the one path that stands for all of a library's names in its folder.

    In AMD's wheels those are hard links, of which the longest counts.
    """
    file = root.host(path := root.real(path))
    if ".so" not in path.name or not file.is_file() or file.stat().st_nlink == 1:
        return path
    related = (n for n in root.names(path.parent) if policy.stem(n) == policy.stem(path.name))
    same = (n for n in related if os.path.samestat(file.with_name(n).lstat(), file.stat()))
    return path.with_name(max(same, key=len))


def load(root: Root, path: PurePosixPath) -> Binary | None:
    """Return the binary that `path` leads to, or None for another kind of file."""
    path = root.real(path)
    if not root.host(path).is_file():
        return None
    with opened(root.host(path), root.show(path)) as file:
        is_bundle = file.peek(0, len(fatbin.PLAIN)).startswith((fatbin.PLAIN, fatbin.COMPRESSED))
        alone = elf.Elf(elf.AMDGPU, {FATBIN: (0, file.size)}) if is_bundle else None
        if not (facts := alone or elf.read(file) or pe.read(file)):
            return None
        if isinstance(facts, pe.Pe):  # Windows knows a module by the name of its file.
            facts.soname = path.name.lower()
        binary = Binary(path, root.show(path), facts, file=root.host(path))
        if reference := facts.section(file, kpack.SECTION):
            binary.packs = kpack.packs(root, path, reference)
            binary.units = _packed_units(binary.packs)
        elif section := facts.section(file, FATBIN):
            for bundle in fatbin.bundles(section):
                binary.units.append(bundle.targets)
                binary.stand_ins += _is_stand_in(bundle)
                binary.compressed |= bundle.packing is not None
        elif binary.is_code_object:
            binary.units = _stated_target(facts.section(file, ".note"))
        if kind := policy.KERNEL_DATA.get(binary.stem):
            binary.data_places = _data_places(kind, facts.section(file, ".rodata"))
            binary.data = _kernel_folder(root, path.parent, binary.data_places, kind.index)
    return binary


def code_objects(
    root: Root, binary: Binary, gpu: str, but: Collection[str] = ()
) -> Iterator[bytes]:
    """Yield the binary's code that loads on `gpu` in its mode, except that for `but`."""
    targets = {target for target in binary.targets if matching.runs(target, gpu)} - set(but)
    if not targets:
        return
    if binary.packs is not None:
        for pack in binary.packs:
            yield from kpack.code(root, pack, targets) if pack.targets & targets else ()
        return
    with opened(root.host(binary.path), binary) as file:
        if section := binary.elf.section(file, FATBIN):
            for bundle in fatbin.bundles(section):
                yield from (code for _, code in bundle.code(targets.__contains__))
        else:
            yield b"".join(file.chunks())


def constants(root: Root, item: Binary) -> bytes:
    """Return its read-only data, in which are the names of the files that it opens."""
    with opened(root.host(item.path), item) as file:
        section = item.elf.section(file, ".rodata")
        return b"".join(section.chunks()) if section else b""


def needed_libraries(path: Path) -> tuple[str, ...]:
    """Return the names of the libraries that an ELF file asks the loader for."""
    with opened(path, path.name) as blob:
        facts = elf.read(blob)
    return tuple(facts.needed) if facts else ()


def _is_stand_in(bundle: fatbin.Bundle) -> bool:
    if {entry.size for entry in bundle.entries if entry.target} != {_STAND_IN_SIZE}:
        return False
    return all(code_object.KERNEL.encode() in code for _, code in bundle.code(bool))


def _packed_units(packs: list[kpack.Pack]) -> list[tuple[str, ...]]:
    units: dict[str, tuple[str, ...]] = {}
    for pack in packs:
        for key, targets in pack.units.items():
            units[key] = (*units.get(key, ()), *targets)
    return list(units.values())


def _stated_target(notes: Blob | None) -> list[tuple[str, ...]]:
    pattern = rb"amdgcn-amd-amdhsa--(gfx[0-9a-z-]+(?::[a-z]+[+-])*)"
    found = notes and re.search(pattern, notes.read(0, notes.size, "the notes"))
    return [(found[1].decode(),)] if found else []


def _data_places(kind: policy.KernelData, constants: Blob | None) -> tuple[str, ...]:
    """Debian gives each version a folder of its own, which the library names in its constants."""
    versioned = next((folder for folder in kind.folders if "*" in folder), "")
    if not versioned or not constants:
        return kind.folders
    start, _, end = versioned.partition("*")
    pattern = f"/({start}[0-9.]+{end})\0".encode()
    if not (named := re.search(pattern, b"".join(constants.chunks()))):
        return kind.folders
    return named[1].decode(), *(folder for folder in kind.folders if not folder.startswith(start))


def _kernel_folder(
    root: Root, home: PurePosixPath, places: Sequence[str], index: str
) -> KernelFolder | None:
    for pattern in places:
        for relative in root.glob(home, pattern):
            if root.open(home / relative).is_dir():
                files = tuple(root.walk(home / relative))
                # A library looks for its index at the top, or in a folder named after the GPU.
                near = (f for f in files if len(f.parts) == 1 or matching.in_name(str(f.parent)))
                indexes = [f for f in near if re.fullmatch(index, f.name)] if index else files
                named = [target for name in indexes for target in matching.in_name(str(name))]
                if indexes and not named:  # One index serves every GPU that has code files.
                    named = matching.in_name(" ".join(map(str, files)))
                targets = tuple(matching.ordered(named))
                return KernelFolder(root.real(home / relative), relative, files, targets)
    return None
