"""Emulated GPUs as a kind of GPU, and what a command carries that is to run on them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.gpus.detection import Machine
from rocmports.gpus.emulator.library import PROCESSOR_FEATURES, TARGETS
from rocmports.gpus.virtual.kind import Virtual, VirtualGpus

SLOWDOWN = 10
"""A time limit that was chosen for a card is this many times as long on an emulated GPU."""


@dataclass(frozen=True, kw_only=True)
class Emulation(VirtualGpus):
    """The emulated GPUs of one command: virtual GPUs with the emulator behind them."""

    emulators: Mapping[int, Path]
    """The emulator for each size of wave."""
    threads: int
    sanitize: bool = False
    judged: bool = True
    """False for a command of the user's, which gets no verdict and needs no evidence."""

    @property
    def tools(self) -> tuple[Path, ...]:
        return (*super().tools, *self.emulators.values())


class Emulated(Virtual):
    def machine(self, settings: Settings) -> Machine:
        """Return one GPU of each target that the emulator can be."""
        every = super().machine(settings)
        gpus = [replace(gpu, kind="emulated") for gpu in every.gpus if gpu.gfx in TARGETS]
        return replace(every, gpus=gpus)


def why_unsupported(gfx: str, system: str) -> str:
    """Return why that GPU cannot be emulated on that system, or nothing if it can."""
    if system == "windows":
        return "the emulator stands behind Linux's driver, so nothing is emulated on Windows"
    if gfx not in TARGETS:
        return (
            f"{gfx} cannot be emulated; rehearse it with the task rehearse or --gpu-policy "
            "virtual, or emulate another target, such as gfx1100 or gfx942"
        )
    return ""


@cache
def processor_lack() -> str:
    """Return why this machine's processor cannot run the emulator, or nothing if it can."""
    try:
        flags = re.search(r"(?m)^flags\s*:(.*)", Path("/proc/cpuinfo").read_text())
    except OSError:
        flags = None
    present = flags[1].split() if flags else ()
    if missing := [name for name in PROCESSOR_FEATURES if name not in present]:
        return f"the emulator needs an x86-64-v3 processor, and this one lacks {', '.join(missing)}"
    return ""
