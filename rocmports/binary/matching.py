"""Which GPU code runs on which GPU, by the rules of the HIP runtime."""

import re
from collections.abc import Iterable
from itertools import product

SPIRV = "amdgcnspirv"
GENERIC = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx10-1-generic": tuple(f"gfx101{last}" for last in range(4)),
    "gfx10-3-generic": tuple(f"gfx103{last}" for last in range(7)),
    "gfx11-generic": tuple(f"gfx11{middle}{last}" for middle in (0, 5) for last in range(4)),
    "gfx12-generic": ("gfx1200", "gfx1201"),
}
NOT_GENERIC_IN = {"libamdhip64.so.6": ("gfx1152", "gfx1153")}
"""The targets that a HIP runtime leaves out of its own table of generic targets."""
_MODES = list(product(("xnack+", "xnack-"), ("sramecc+", "sramecc-")))
_WITH_SRAMECC = ("gfx908", "gfx90a", "gfx942", "gfx950")
"""Their cards have it on. gfx906 is sold both ways."""
# MIOpen writes the count of compute units straight after the target: gfx90a68.db.
_IN_NAME = re.compile(r"gfx(?:[0-9]+(?:-[0-9])?-generic|1[0-9]{2}[0-9a-f]|[6-9][0-9][0-9a-f])")


def serves(target: str, gfx: str) -> bool:
    """Tell whether code for `target` runs on the processor `gfx`, in at least one of its modes."""
    return processor(target) in (gfx, SPIRV) or gfx in GENERIC.get(processor(target), ())


def runs(target: str, gpu: str) -> bool:
    """Tell whether code for `target` loads on a GPU, such as gfx90a or gfx90a:xnack+.

    A mode that `gpu` does not state is as cards have it by default.
    """
    gfx, *stated = gpu.split(":")
    usual = ["xnack-", *(["sramecc+"] if gfx in _WITH_SRAMECC else [])]
    modes = {mode[:-1]: mode for mode in (*usual, *stated)}
    needed = target.split(":")[1:]
    return serves(target, gfx) and all(modes.get(mode[:-1], mode) == mode for mode in needed)


def processor(target: str) -> str:
    return target.partition(":")[0]


def can_switch_xnack(gpu: str) -> bool:
    """From RDNA 2 on, the mode is fixed: off, except on gfx1250."""
    return gpu.startswith(("gfx8", "gfx9", "gfx101"))


def with_xnack(gpu: str) -> str:
    """Return the GPU as HSA_XNACK=1 leaves it, unless its mode is stated."""
    return f"{gpu}:xnack+" if can_switch_xnack(gpu) and "xnack" not in gpu else gpu


def kept(target: str, gpus: Iterable[str]) -> bool:
    """Tell whether a bundle for `gpus` keeps this code.

    It keeps generic code of unknown reach, and the -strict code of a processor's first revision.
    """
    name = processor(target).removesuffix("-strict")
    unknown = name.endswith("-generic") and name not in GENERIC
    return unknown or any(serves(name, gfx) for gfx in gpus)


def every_mode(targets: Iterable[str]) -> bool:
    """Tell whether these variants of one processor cover xnack and sramecc, on and off."""
    stated = [set(target.split(":")[1:]) for target in targets]
    return all(any(features <= set(mode) for features in stated) for mode in _MODES)


def in_name(name: str) -> list[str]:
    """Return the targets that the path of a kernel file names."""
    return _IN_NAME.findall(name)


def ordered(targets: Iterable[str]) -> list[str]:
    """Return each target once, oldest first."""
    return sorted(set(targets), key=lambda target: (not re.match("gfx[6-9]", target), target))
