"""How to compile the emulator, and how to put it behind the virtual GPU's library."""

from collections.abc import Mapping
from pathlib import Path

from rocmports.gpus.virtual import library as virtual
from rocmports.gpus.virtual.library import Word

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
        *("-iquote", virtual.SOURCES, (SOURCES, "/emulator.c")),
        *("-lm", "-ldl", "-pthread"),
    ]


def variables(libraries: Mapping[int, Path], *, sanitize: bool, threads: int) -> dict[str, Word]:
    """Return what makes virtual GPUs compute, given the emulator for each wave size."""
    return {
        **{f"VGPU_EMULATOR_{lanes}": path for lanes, path in libraries.items()},
        "VGPU_SANITIZE": "1" if sanitize else "",
        "VGPU_THREADS": str(threads),
        **(_SEPARATE_ALLOCATIONS if sanitize else {}),
    }
