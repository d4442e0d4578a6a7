"""Puts a command on emulated GPUs, with the steps that build the emulator."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from rocmports.errors import Unsupported
from rocmports.gpus.emulator import library
from rocmports.gpus.emulator.kind import SLOWDOWN, Emulation, why_unsupported
from rocmports.plan import virtual_gpus
from rocmports.plan.environment import Rocm
from rocmports.plan.steps import Command, Image, content
from rocmports.system import files


def on_emulated_gpus(
    command: Command, rocm: Rocm, targets: Sequence[str], *, compiler: Image | None
) -> Command:
    """Return `command` on one emulated GPU for each of `targets`.

    The emulator is built in the image `compiler`, which must share the command's C library.
    """
    settings = rocm.settings
    for gfx in targets:
        if reason := why_unsupported(gfx, settings.system):
            raise Unsupported(reason)
    gpus, needs = virtual_gpus.make(settings, targets, compiler)
    # It includes the headers of the virtual GPU's library, whose folder is named by them.
    name = files.digest(gpus.library.parent.name, _sources())
    emulators = {}
    for lanes in sorted({lanes for gfx in targets for lanes in library.wave_sizes(gfx)}):
        # A folder is locked while it is written, so with one each they are built side by side.
        path = settings.cache / "builds" / f"emulator-{lanes}-{name}" / "libemulator.so"
        argv = library.compile_arguments(lanes, path)
        needs.append(virtual_gpus.compiling(f"emulator for wave{lanes}", argv, path, compiler))
        emulators[lanes] = path
    emulation = Emulation(
        **vars(replace(gpus, optional=settings.gpu_policy != "emulated")),
        emulators=emulators,
        threads=settings.cores,
        sanitize=settings.sanitize,
    )
    return replace(
        command,
        needs=(*command.needs, *needs),
        emulation=emulation,
        gpus=0,
        gfx=targets[0],
        probe=None,
        evidence_run=(),  # Nothing is measured, so the command itself is logged.
        heavy=True,
        timeout=settings.timeout or command.timeout * SLOWDOWN,
    )


@cache
def _sources() -> object:
    return content(library.SOURCES)
