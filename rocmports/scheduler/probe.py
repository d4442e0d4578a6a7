"""Runs the small kernel that GPUs must pass before a step gets them."""

import re
from collections.abc import Sequence

from rocmports.engines.base import Launch
from rocmports.gpus.detection import Gpu
from rocmports.system import process
from rocmports.system.activity import Activity, TimedOut
from rocmports.text import read_log, tail

LIMIT = 60.0


def first_failure(
    launch: Launch, activity: Activity, gpus: Sequence[Gpu], gfx: str
) -> tuple[Gpu, str] | None:
    """Return the first of `gpus` that fails, with a sentence on how."""
    log = activity.log
    with activity:
        activity.limit(LIMIT)
        try:
            status = process.run(launch.argv, activity, env=launch.env, cwd=launch.cwd)
            # ROCm may print a warning as it shuts down, after the probe's own complaint.
            complaints = re.findall(r"^probe: (?!ok ).*", read_log(log), re.M)
            said = complaints[-1] if complaints else tail(log, 1) or f"status {status}"
        except TimedOut:
            status, said = 1, f"it hung for {LIMIT:g} s"
    sound = len(re.findall(rf"^probe: ok {gfx}\b", read_log(log), re.M))
    if not status and sound == len(gpus):
        return None
    # They are tried in order, so the first that was not reported sound is at fault.
    gpu = gpus[min(sound, len(gpus) - 1)]
    return gpu, f"GPU {gpu.index} failed a test kernel for {gfx} ({said})"
