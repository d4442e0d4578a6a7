"""The audit's checks of single kernels: that the wanted ones are there, and which only trap."""

import re
from collections.abc import Iterable, Sequence

from rocmports.binary import elf, matching, traps
from rocmports.bundle.audit.findings import CODE, Finding, some
from rocmports.bundle.contents import policy
from rocmports.bundle.contents.binary import Binary, code_objects
from rocmports.system.root import Root
from rocmports.text import counted

Traps = dict[Binary, dict[str, list[str]]]
"""The names of the kernels that only trap, by file and GPU."""


def check(
    root: Root, binaries: Sequence[Binary], gpus: Iterable[str], patterns: Sequence[str]
) -> tuple[list[Finding], Traps]:
    """Name the kernels that only trap. Each pattern must match another one, for each GPU.

    ROCm's own libraries are large, so they are read only while a pattern has no match.
    """
    findings, found = list[Finding](), Traps()
    for gpu in gpus:
        gfx = matching.processor(gpu)
        unmatched = {pattern: list[str]() for pattern in patterns}
        for item in sorted(binaries, key=lambda item: item.stem in policy.ROCM):
            if item.stem in policy.ROCM and not unmatched:
                break
            working, trapping = _kernels(root, item, gpu)
            for pattern in list(unmatched):
                unmatched[pattern] += filter(re.compile(pattern).search, trapping)
                if any(map(re.compile(pattern).search, working)):
                    del unmatched[pattern]
            if trapping:
                found.setdefault(item, {})[gpu] = trapping
                count = counted(len(trapping), "kernel")
                message = f"{item} has {count} that can only trap or do nothing on {gpu}"
                findings.append(Finding(CODE, f"{message}: {some(trapping)}.", fails=False))
        for pattern, stubs in unmatched.items():
            message = f"no kernel for {gpu} matches {pattern!r}."
            if stubs:
                message = (
                    f"each kernel for {gpu} that matches {pattern!r} only traps or asserts: "
                    f"{some(stubs)}. Give it a body for this target."
                )
            findings.append(Finding(f"kernel {pattern}", message, gfx=gfx))
    return findings, found


def _kernels(root: Root, item: Binary, gpu: str) -> tuple[set[str], list[str]]:
    """Return the names of a file's kernels for a GPU: those that may work, and those that trap."""
    gfx = matching.processor(gpu)
    working, trapping, uncompiled = set[str](), set[str](), set[str]()
    for code in code_objects(root, item, gpu):
        found = kernel_names(code)
        stubs = found & traps.trapping(code, gfx)
        trapping |= stubs
        (working if code.startswith(elf.MAGIC) else uncompiled).update(found - stubs)
    return working | (uncompiled - trapping), sorted(trapping - working)


def kernel_names(code_object: bytes) -> set[str]:
    """Every kernel has a descriptor, whose symbol is its name and `.kd`. SPIR-V has only names."""
    if b".kd\0" not in code_object and not code_object.startswith(elf.MAGIC):
        return {name.decode() for name in re.findall(rb"[\w.$]{2,}", code_object)}
    found, end = set(), 0
    while (end := code_object.find(b".kd\0", end + 1)) > 0:
        found.add(code_object[code_object.rfind(b"\0", 0, end) + 1 : end].decode("latin-1"))
    return found
