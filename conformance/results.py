"""What became of each test, as it travels from a library's image to the port."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

Outcome = Literal["passed", "skipped", "failed", "unsupported", "too slow"]


@dataclass(frozen=True)
class Result:
    name: str
    outcome: Outcome
    launches: int = 0
    seconds: float = 0.0
    """Processor time."""
    words: str = ""
    """The last that it said."""


def write(path: Path, results: list[Result]) -> None:
    path.write_text(json.dumps([asdict(result) for result in results], indent=1))


def read(path: Path) -> list[Result]:
    return [Result(**fields) for fields in json.loads(path.read_text())]
