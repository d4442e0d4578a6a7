"""Judges one step of a bisection as good, bad or unknown, and stores the results so far."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median
from typing import Literal

from rocmports.results.model import CellResult
from rocmports.system import files, stored
from rocmports.text import hide_credentials

FORMAT = 1
Answer = Literal["good", "bad", "unknown"]


@dataclass(frozen=True)
class Trial:
    """The result of running the cells on one release or commit."""

    answer: Answer
    reason: str = ""
    infra: bool = False
    """The machine was at fault, so a resumed search tries this one again."""
    cells: Sequence[str] = ()
    """The cells that gave this answer."""
    run_dir: str = ""
    command: Sequence[str] = ()
    value: float | None = None
    """The median of the metric, in a search with --metric."""
    higher_is_better: bool = True


def judge(cell: CellResult, test: str, folder: Path, gpu_policy: str = "auto") -> Trial:
    """Judge `test` in a cell, or with no test the whole suite."""
    outcomes = {case.name: case.outcome for case in cell.cases}
    if cell.is_rehearsal:
        test = ""  # A rehearsal has no test results.
    outcome: str = cell.outcome
    if test and cell.has_verdicts:
        outcome = outcomes.get(hide_credentials(test), outcome if not cell.ran else "absent")
    if outcome == "absent" and cell.crashed:
        outcome = "failed"  # The one test that it ran took the program down.
    answer: Answer = "unknown"
    if outcome == "failed" or (test and outcome == "expected-failure"):
        answer = "bad"
    elif outcome in ("passed", "emulated", "flaky", "unexpected-pass", "expected-failure"):
        answer = "bad" if cell.broken else "good"  # It may have passed on the CPU.
    elif outcome == "rehearsed" and gpu_policy == "virtual":
        answer = "good"
    needs_no_reason = not cell.broken and (cell.ran or (answer != "unknown" and bool(test)))
    reason = ": ".join(filter(None, [outcome, "" if needs_no_reason else cell.reason]))
    if cell.gpu_kind == "emulated" and outcome != "emulated":
        reason += ", on an emulated GPU"
    infra = outcome in ("infra", "not-run")
    return Trial(answer, reason, infra, [cell.id], str(folder), cell.command(test))


def measure(cell: CellResult, name: str, folder: Path) -> Trial:
    """Return a cell's value of a metric. `nearer_end` then decides whether it is good."""
    trial = replace(judge(cell, "", folder), answer="unknown")
    metric = next((m for m in cell.metrics if m.name == name and m.values), None)
    if metric and cell.ran and not cell.status:
        value = median(metric.values)
        reason = f"{value:.4g} {metric.unit}".strip()
        return replace(trial, reason=reason, value=value, higher_is_better=metric.higher_is_better)
    if cell.ran and not cell.status:
        names = ", ".join(metric.name for metric in cell.metrics) or "none"
        return replace(trial, reason=f"without the metric {name} (it has {names})")
    return trial


def nearer_end(trial: Trial, good: float, bad: float) -> Trial:
    """Return a measured trial with the answer of the end that its value lies nearer to."""
    if trial.value is None:
        return trial
    is_good = abs(trial.value - good) < abs(trial.value - bad)
    return replace(trial, answer="good" if is_good else "bad")


def save(path: Path, trials: Mapping[str, Trial]) -> None:
    kept = {name: asdict(trial) for name, trial in trials.items() if not trial.infra}
    files.write_json(path, {"version": FORMAT, "trials": kept})


def load(path: Path) -> dict[str, Trial]:
    """Return the trials of an unfinished search, by release or commit."""
    if not path.exists():
        return {}
    with stored.reading(path, "bisection", FORMAT, "Remove it to start again.") as document:
        trials = stored.typed(document.get("trials"), dict[str, Trial])
        if not all(trial.cells for trial in trials.values()):
            raise ValueError("an answer names no cell")
    return trials
