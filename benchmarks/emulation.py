"""What whisper's `transcribe` costs on an emulated gfx1100, and what a second thread gains."""

import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.overhead import BIN, DEBIAN, run
from rocmports.config.settings import Settings

COST_LIMIT = 10.0
LEAST_SPEED_UP = 1.7
TURNS = 3
_TIMED = 'TIMEFORMAT="%R %U %S"; { time "$@" &>/dev/null; } 2>&1'


class Times(NamedTuple):
    wall: float
    processor: float


def planned(scratch: Path, suite: str) -> list[str]:
    """Run a suite, which must succeed, and return a command that times its program alone."""
    task = BIN / "rocm-ports", "whisper.test", *DEBIAN, "--gfx", "gfx1100", "--suite", suite
    flags = "--gpu-policy", "emulated", "--jobs", "2"
    run(scratch, *task, *flags)
    step = json.loads(run(scratch, *task, *flags, "--dry-run", "--json"))["steps"][-1]
    return [
        *(f"--env={name}={value}" for name, value in step["env"].items()),
        *(
            "--rm",
            "--network=none",
            f"--volume={Settings().cache}:/cache",
            f"--tmpfs={step['cwd']}",
        ),
        *(step["image"], "bash", "-c", _TIMED, "bash", *step["argv"]),
    ]


def timed(scratch: Path, command: list[str]) -> Times:
    wall, user, system = map(float, run(scratch, "docker", "run", *command).split())
    return Times(wall, user + system)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        on_cpu, on_two = planned(scratch, "transcribe-cpu"), planned(scratch, "transcribe")
        on_one = [word.replace("VGPU_THREADS=2", "VGPU_THREADS=1") for word in on_two]
        turns = [[timed(scratch, each) for each in (on_cpu, on_two, on_one)] for _ in range(TURNS)]
    cpu, two, one = (Times(*map(min, zip(*side, strict=True))) for side in zip(*turns, strict=True))
    cost, speed_up = two.processor / cpu.processor, one.wall / two.wall
    met = cost <= COST_LIMIT, speed_up >= LEAST_SPEED_UP
    words = ["met" if each else "NOT MET" for each in met]
    print(
        f"processor time on an emulated gfx1100, against the CPU backend: {two.processor:.1f} s / "
        f"{cpu.processor:.1f} s = {cost:.2f}× (at most {COST_LIMIT:g}×: {words[0]})\n"
        f"wall time with one thread, against two: {one.wall:.1f} s / {two.wall:.1f} s = "
        f"{speed_up:.2f}× (at least {LEAST_SPEED_UP:g}×: {words[1]})"
    )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
