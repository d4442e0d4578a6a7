"""Emulated GPUs: which targets there are, how to compile the emulator, and how to turn it on."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rocmports.gpus.virtual import driver
from rocmports.gpus.virtual.driver import VirtualGpus, Word

SOURCES = Path(__file__).parent / "c"
TARGETS = (
    *("gfx90a", "gfx942"),
    *("gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"),
    *("gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"),
    *("gfx1200", "gfx1201"),
)
"""The GPUs that it can be. Each also runs code for its family's generic target."""
PROCESSOR_FEATURES = ("avx2", "bmi1", "bmi2", "f16c", "fma")
"""What it uses of x86-64-v3, by the names in /proc/cpuinfo."""
SLOWDOWN = 10
"""A time limit that was chosen for a card is this many times as long on an emulated GPU."""
_SEPARATE_ALLOCATIONS = {"HSA_DISABLE_FRAGMENT_ALLOCATOR": "1", "DEBUG_HIP_MEM_POOL_VMHEAP": "0"}
"""ROCr and HIP would cut allocations from larger ones, and the sanitizer miss their ends."""


def wave_sizes(target: str) -> tuple[int, ...]:
    """Return the lanes that a wave may have. Since gfx10, each kernel chooses for itself."""
    return (64,) if target.startswith("gfx9") else (32, 64)


def compile_arguments(lanes: int, output: Path) -> list[Word]:
    """Return the command that builds the emulator for waves of one size."""
    return [
        *("cc", "-std=gnu11", "-O3", "-shared", "-fPIC", "-fvisibility=hidden"),
        *("-mavx2", "-mbmi", "-mbmi2", "-mf16c", "-mfma"),
        # Registers hold any type, integers wrap, and each operation on floats rounds once.
        *("-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off"),
        *("-fno-math-errno", "-fno-trapping-math"),
        *("-D_GNU_SOURCE", f"-DLANES={lanes}", "-o", output),
        *("-iquote", driver.SOURCES, (SOURCES, "/emulator.c")),
        *("-lm", "-ldl", "-pthread"),
    ]


@dataclass(frozen=True, kw_only=True)
class Emulation(VirtualGpus):
    """The emulated GPUs of one command: virtual GPUs with the emulator behind them."""

    threads: int
    sanitize: bool = False
    judged: bool = True
    """False for a command of the user's, which gets no verdict and needs no evidence."""
    summarised: bool = False
    """Whether its verdict lists what it loaded and launched, as a rehearsal's does."""

    def variables(self, log: Path) -> dict[str, Word]:
        return {
            **super().variables(log),
            "VGPU_SANITIZE": "1" if self.sanitize else "",
            "VGPU_THREADS": str(self.threads),
            **(_SEPARATE_ALLOCATIONS if self.sanitize else {}),
        }


def why_unsupported(gfx: str, system: str) -> str:
    """Return why that GPU cannot be emulated on that system, or nothing if it can."""
    if system == "windows":
        return "the emulator replaces Linux's GPU driver, so nothing is emulated on Windows"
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
        return f"the emulator needs an x86-64-v3 CPU, and this one lacks {', '.join(missing)}"
    return ""
