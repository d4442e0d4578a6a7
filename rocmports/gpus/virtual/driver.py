"""A command's virtual GPUs, and how to compile and preload the library that plays their driver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from rocmports.gpus.detection import Gpu
from rocmports.gpus.virtual import driver

SOURCES = Path(__file__).parent / "c"

Word = str | Path | tuple[str | Path, ...]
OnWrongResults = Literal["ignores", "exits", "aborts", "waits"]
"""What a program does when a kernel's results are wrong, as they always are in a rehearsal.

One that `ignores` them must exit with status 0.
"""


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


@dataclass(frozen=True, kw_only=True)
class VirtualGpus:
    """The virtual GPUs of one command. They are its own, so it waits for no lease."""

    targets: tuple[str, ...]
    """The target of each GPU."""
    library: Path
    checker: Path
    """Our own program, which shows whether the virtual GPU serves a runtime."""
    machine: Path
    """The made-up /dev and /sys that `topology.write` made, and the checker's kernel."""
    emulators: Mapping[int, Path] = field(default_factory=dict)
    """The emulator for each size of wave."""
    rocm: Word = ""
    """The prefix of the installed ROCm. What its own files lack is not the program's failure."""
    optional: bool = False
    """The user did not ask for them, so if they do not work the cell is `not-run`."""

    @property
    def test_kernel(self) -> Path:
        return self.machine / "test-kernel.co"

    @property
    def tools(self) -> tuple[Path, ...]:
        """What is compiled for them."""
        return self.library, self.checker, *self.emulators.values()

    def variables(self, log: Path) -> dict[str, driver.Word]:
        """Return the variables that put a program and all that it starts on these GPUs.

        Every process appends to `log`, whose folder must exist. The dynamic loader cannot preload
        a path that holds a space or a colon.
        """
        emulators = {f"VGPU_EMULATOR_{lanes}": path for lanes, path in self.emulators.items()}
        return {"LD_PRELOAD": self.library, "VGPU_ROOT": self.machine, "VGPU_LOG": log, **emulators}


@dataclass(frozen=True, kw_only=True)
class Rehearsal(VirtualGpus):
    """Virtual GPUs that launch kernels, and compute nothing.

    An emulator, if there is one, runs only copies and fills that the library does not know.
    """

    on_wrong_results: OnWrongResults = "ignores"
    checks_runtime: bool = True
    """False if an earlier rehearsal has shown that the virtual GPU serves this runtime."""
    reported: bool = True
    """False to leave its kernels out of the cell's result."""
    advice: str = ""
    """What to do about an end that wrong results may explain, if not to emulate the program.
    `{}` in it stands for the value of `on_wrong_results` that would allow that end."""
    logs_inputs: bool = False
    """Whether to tell which files it read, and which it looked for in vain."""
    needs_right_output: bool = False
    """Whether an output that the command's reader rejects counts as an early end."""

    def variables(self, log: Path) -> dict[str, Word]:
        inputs = {"VGPU_INPUTS": "1"} if self.logs_inputs else {}
        return {**super().variables(log), "VGPU_REHEARSAL": "1", **inputs}


def gpus_of(targets: Sequence[str]) -> list[Gpu]:
    return [
        Gpu(index=index, gfx=gfx, render_node=Path(), identity=Path(), virtual=True)
        for index, gfx in enumerate(targets)
    ]
