"""Virtual GPUs as a kind of GPU, and what a command carries that is to run on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rocmports.config.settings import Settings
from rocmports.gpus import detection
from rocmports.gpus.detection import Gpu, Machine
from rocmports.gpus.grant import Grant
from rocmports.gpus.virtual import driver
from rocmports.rocm.targets import TARGETS

OnWrongResults = Literal["exits", "aborts", "waits"]
"""What a program does when a kernel's results are wrong, as they always are in a rehearsal."""


@dataclass(frozen=True, kw_only=True)
class VirtualGpus:
    """The virtual GPUs of one command. They are its own, so it waits for no lease."""

    targets: tuple[str, ...]
    """The target of each GPU."""
    library: Path
    checker: Path
    """Our own program, which shows whether the virtual GPU serves a runtime."""
    machine: Path
    """The made-up /dev and /sys, with the checker's kernel beside them."""
    optional: bool = False
    """Nobody asked for them, so the command is not run where they fall short."""

    @property
    def test_kernel(self) -> Path:
        return self.machine / "test-kernel.co"

    @property
    def tools(self) -> tuple[Path, ...]:
        """What is compiled for them."""
        return self.library, self.checker

    def variables(self, log: Path) -> dict[str, driver.Word]:
        """Return the variables that put a program on these GPUs."""
        return driver.variables(self.library, self.machine, log)


@dataclass(frozen=True, kw_only=True)
class Rehearsal(VirtualGpus):
    """Virtual GPUs that launch kernels, and compute nothing."""

    on_wrong_results: OnWrongResults = "exits"
    checks_runtime: bool = True
    """False if an earlier rehearsal has shown that the virtual GPU serves this runtime."""
    reported: bool = True
    """False if it only serves another rehearsal, so that its kernels are not the cell's."""


def gpus_of(targets: Sequence[str]) -> list[Gpu]:
    return [
        Gpu(index=index, gfx=gfx, render_node=Path(), identity=Path(), kind="virtual")
        for index, gfx in enumerate(targets)
    ]


class _VirtualMachine(Machine):
    def lack(self, gfx: str, count: int) -> str:
        return "this step wants a real GPU; make it with job.command to do without one"


class Virtual:
    def machine(self, settings: Settings) -> Machine:
        """Return one GPU of every target. The default target is still that of the real card."""
        return _VirtualMachine(gpus_of(list(TARGETS)), detection.default_gfx(detection.installed()))

    def grant(self, gpus: Sequence[Gpu], *, contained: bool) -> Grant:
        """Return no device and no mask: the preloaded library shows just these GPUs."""
        return Grant(variables={})
