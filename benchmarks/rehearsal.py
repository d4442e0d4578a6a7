"""What `rehearse` adds, for each target, to the time that a program takes on a virtual GPU."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import BIN, REPOSITORY, Row, run, seconds

RELEASE = ("--rocm", "7.2-debian")
TARGETS = "gfx908,gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1101,gfx1151,gfx1200,gfx1201"
SECONDS_EACH = 3.0
_TIMED = 'start=$(date +%s.%N); ./saxpy >/dev/null; echo "$start $(date +%s.%N)"'


def ten_targets(scratch: Path) -> Iterator[Row]:
    folder = Path(shutil.copytree(REPOSITORY / "examples/saxpy", scratch / "saxpy"))
    tool, targets = partial(run, folder, BIN / "rocm-ports"), TARGETS.split(",")
    build = "saxpy.build", *RELEASE, "--gfx", TARGETS, "--source", "source"
    tool(*build)
    shutil.copy(json.loads(tool(*build, "--dry-run", "--json"))["steps"][-1]["outputs"][0], folder)
    rehearse = partial(tool, "rehearse", "./saxpy", *RELEASE, "--gfx", TARGETS, "--jobs", "1")
    rehearse()  # The virtual GPU is built once.
    ours, own = min(seconds(rehearse) for _ in range(3)), 0.0
    for gfx in targets:
        shell = "saxpy.exec", *RELEASE, "--gfx", gfx, "--gpu-policy", "virtual", "--source", "."
        start, end = map(float, tool(*shell, "--", "sh", "-c", _TIMED).split())
        own += end - start
    name = f"rehearse on {len(targets)} targets, against the program alone"
    yield Row(name, ours, own, 1, allowance=SECONDS_EACH * len(targets))


MEASURES = (ten_targets,)
