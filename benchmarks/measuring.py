"""What the benchmarks share: running the command, timing it, and a row for each ratio."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
DEBIAN = ("--rocm", "6.4-debian")


@dataclass(frozen=True)
class Row:
    name: str
    ours: float
    baseline: float
    limit: float = float("inf")
    allowance: float = 0.0
    """What may be added to the limit's multiple of the baseline."""
    unit: str = "s"

    @property
    def met(self) -> bool:
        return self.ours <= self.baseline * self.limit + self.allowance

    def __str__(self) -> str:
        figures = f"{self.ours:8.3f} / {self.baseline:8.3f} {self.unit:3}"
        more = f" plus {self.allowance:g} {self.unit}" if self.allowance else ""
        verdict = f"at most {self.limit:.3g}×{more}: {'met' if self.met else 'NOT MET'}"
        row = f"{self.name:56}{figures} = {self.ours / self.baseline:6.3f}×"
        return row if self.limit == float("inf") else f"{row}  ({verdict})"


def run(cwd: Path, *argv: object) -> str:
    env = {name: text for name, text in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    done = subprocess.run([*map(str, argv)], cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{argv} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def best(ours: Callable[[], object], theirs: Callable[[], object], times: int) -> list[float]:
    """Return the best time of each, taking turns so that both meet the same machine."""
    pairs = [(seconds(ours), seconds(theirs)) for _ in range(times)]
    return [min(side) for side in zip(*pairs, strict=True)]
