"""What whisper's `transcribe` costs on an emulated gfx1100, and what a second thread gains."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import BIN, DEBIAN, Row, run
from rocmports.config.settings import Settings
from rocmports.gpus import evidence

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
            f"--tmpfs={step['cwd']}/{evidence.FOLDER}",  # HIP crashes if it cannot open its log.
        ),
        *(step["image"], "bash", "-c", _TIMED, "bash", *step["argv"]),
    ]


def timed(scratch: Path, command: list[str]) -> Times:
    wall, user, system = map(float, run(scratch, "docker", "run", *command).split())
    return Times(wall, user + system)


def transcribe(scratch: Path) -> Iterator[Row]:
    on_cpu, on_two = planned(scratch, "transcribe-cpu"), planned(scratch, "transcribe")
    on_one = [word.replace("VGPU_THREADS=2", "VGPU_THREADS=1") for word in on_two]
    turns = [[timed(scratch, each) for each in (on_cpu, on_two, on_one)] for _ in range(TURNS)]
    cpu, two, one = (Times(*map(min, zip(*side, strict=True))) for side in zip(*turns, strict=True))
    yield Row("CPU time, against the CPU backend", two.processor, cpu.processor, 10)
    yield Row("wall time with two threads, against one", two.wall, one.wall, 1 / 1.7)


MEASURES = (transcribe,)
