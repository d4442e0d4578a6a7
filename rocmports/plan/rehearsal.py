"""Turns a command into a rehearsal."""

from collections.abc import Sequence
from dataclasses import replace

from rocmports.errors import Unsupported
from rocmports.gpus.virtual.kind import OnWrongResults, Rehearsal
from rocmports.plan import virtual_gpus, windows
from rocmports.plan.environment import Rocm
from rocmports.plan.steps import Command, Image

WAITING_LIMIT = 60.0
"""Seconds for a program that waits on results, and so would never end."""


def on_virtual_gpus(
    command: Command,
    rocm: Rocm,
    targets: Sequence[str],
    *,
    compiler: Image | None,
    on_wrong_results: OnWrongResults = "exits",
) -> Command:
    """Return `command` as a rehearsal on one virtual GPU for each of `targets`.

    The library is built in the image `compiler`, which must share the command's C library.
    """
    if rocm.on_windows:
        raise Unsupported(windows.NO_REHEARSALS)
    gpus, needs = virtual_gpus.make(rocm.settings, targets, compiler)
    timeout = command.timeout
    if on_wrong_results == "waits":
        timeout = rocm.settings.timeout or min(timeout, WAITING_LIMIT)
    return replace(
        command,
        needs=(*command.needs, *needs),
        rehearsal=Rehearsal(**vars(gpus), on_wrong_results=on_wrong_results),
        emulation=None,
        gpus=0,
        gfx=targets[0],
        probe=None,
        evidence_run=(),
        read=None,
        outputs=(),
        timeout=timeout,
    )
