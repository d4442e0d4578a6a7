"""How to compile the library that plays the GPU's driver, and how to preload it."""

from pathlib import Path

SOURCES = Path(__file__).parent / "c"

Word = str | Path | tuple[str | Path, ...]


def compile_arguments(output: Path) -> list[Word]:
    """Return the command that builds the library. It needs only glibc's headers."""
    return [
        "cc",
        "-std=gnu11",
        "-O1",
        "-shared",
        "-fPIC",
        "-nostdlib",
        "-fvisibility=hidden",
        "-fno-strict-aliasing",
        "-o",
        output,
        (SOURCES, "/virtual_gpu.c"),
    ]


def variables(library: Path, machine: Path, log: Path) -> dict[str, Word]:
    """Return the variables that put a program, and all that it starts, on the virtual GPUs.

    `machine` is a folder that `topology.write` made. Every process appends to `log`, whose folder
    must exist. The dynamic loader cannot preload a path that holds a space or a colon.
    """
    return {"LD_PRELOAD": library, "VGPU_ROOT": machine, "VGPU_LOG": log}
