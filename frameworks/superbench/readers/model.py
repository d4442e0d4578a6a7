"""What every reader returns: the plausible figures, and why it refused the others."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from rocmports.api import Case, Metric, Verdict, load_yaml

LIMITS = load_yaml(Path(__file__).with_name("limits.yaml"))
Lines = Sequence[tuple[int, str]]
"""Lines of a log, each with its number."""


class Refused(Exception):
    """A row is malformed, or its figures are impossible."""


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str
    higher_is_better: bool | None = True
    """None means that the better direction is not known, so that the figure is not compared."""


@dataclass
class Row:
    tool: str
    name: str
    """The same for the same problem, whichever version of the tool printed it."""
    figures: dict[str, Figure]
    columns: dict[str, str] = field(default_factory=dict)
    best: bool = True
    """False for a solution that another one of the same search beat."""

    def __str__(self) -> str:
        figures = (f"{key} {f.value:.10g} {f.unit}".strip() for key, f in self.figures.items())
        line = f"{self.name}: {', '.join(figures)}"
        return line if self.best else f"{line}  (a slower solution)"

    def document(self) -> dict[str, object]:
        scales = {"GFLOPS": 1, "TFLOPS": 1000}
        rates = (f.value * scales[f.unit] for f in self.figures.values() if f.unit in scales)
        return {"gflops": next(rates, None), **asdict(self)}


class Problem(NamedTuple):
    line: int
    name: str
    """The row or benchmark that fails because of it."""
    cause: str
    unfinished: bool = False
    """Whether SuperBench's benchmark failed or left no result, whatever its figures are."""

    def __str__(self) -> str:
        """Return what follows the file's name in a message."""
        place = f":{self.line}" if self.line else ""
        return f"{place}: {self.name}: {self.cause}"


@dataclass
class Reading:
    rows: list[Row] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def add(self, other: "Reading") -> None:
        self.rows += other.rows
        self.problems += other.problems

    def verdict(self, name: str = "") -> Verdict:
        """Return a test for each row or benchmark of SuperBench's, or just one called `name`."""
        cases: dict[str, Case] = {}
        metrics: dict[str, Metric] = {}
        for row in (row for row in self.rows if row.best):
            test = name or row.columns.get("benchmark", row.name)
            cases[test] = Case(test, "passed")
            for key, figure in row.figures.items():
                if figure.higher_is_better is None:
                    continue
                label = row.name if key == "value" else f"{row.name}/{key}"
                metric = Metric(label, [], figure.unit, figure.higher_is_better)
                metrics.setdefault(label, metric).values.append(figure.value)
        for problem in reversed(self.problems):
            test = name or problem.name
            cases[test] = Case(test, "failed", message=problem.cause)
        return Verdict(cases=[*cases.values()], metrics=[*metrics.values()])

    def endings(self) -> Verdict:
        """Return those tests and no figures, with only the unfinished benchmarks as failures."""
        cases = {case.name: Case(case.name, "passed") for case in self.verdict().cases}
        unfinished = Reading(problems=[problem for problem in self.problems if problem.unfinished])
        cases |= {case.name: case for case in unfinished.verdict().cases}
        return Verdict(cases=[*cases.values()])


def number(text: object, column: str, *, positive: bool = False) -> float:
    """Return a figure, which must be finite and not below zero."""
    try:
        value = float(str(text))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or value < 0 or (positive and not value):
        raise Refused(f"{column} is {str(text)[:40]!r}, which is not a possible value")
    return value


def by_name(header: list[str], values: list[str]) -> dict[str, str]:
    if len(values) != len(header):
        raise Refused(
            f"the row has {len(values)} values and its header {len(header)} names, "
            "so its columns cannot be told apart"
        )
    return dict(zip(header, values, strict=True))


def about(gfx: str) -> dict[str, str]:
    """Return the limits of a GPU. An unknown one gets the limits that hold for any."""
    rows = LIMITS["gpus"].items()
    return next(dict(row) for pattern, row in rows if fnmatchcase(gfx, pattern))


def check_rate(gflops: float, gfx: str = "", bits: int = 8) -> None:
    ceiling = float(about(gfx)[str(min(32, max(8, bits)))]) * 1000
    if gflops > ceiling:
        raise Refused(f"{gflops:g} GFLOPS is impossible on {gfx or 'any GPU'} for this type")
