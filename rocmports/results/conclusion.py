"""Decides a command's exit status, and with it the verdict that the reports show."""

import signal
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rocmports.errors import Error, Infra, worst
from rocmports.results import diff
from rocmports.results.diff import Comparison
from rocmports.results.model import NO_GPU_IN_SHARD, Record
from rocmports.system import files, stored
from rocmports.system.activity import Terminated
from rocmports.text import counted, words

FORMAT = 1
NAME = "exit.json"
PASSED = "passed"


@dataclass(frozen=True)
class Conclusion:
    status: int
    """The exit status."""
    verdict: str
    reason: str = ""
    """Empty where the list of failures is the reason."""
    is_final: bool = True
    """False if the command has not exited with `status`: it was killed, or it went on."""


def of(record: Record, comparison: Comparison | None) -> Conclusion:
    """Return what follows from a run's results, and from its comparison if it has one."""
    failing = failing_changes(record, comparison)
    changed = _changes(comparison, failing) if comparison and failing else ""
    allowed = _allowed(comparison) if comparison else ""
    if comparison and comparison.stands_alone:
        status = int(bool(failing))
        reason = changed or _sentences(allowed or _no_changes(comparison), _left_out(record))
        return Conclusion(status, verdict_of(status), reason)
    status = worst([record.status, int(bool(failing))])
    reason = _sentences(_beyond_failures(record), changed) if status else allowed
    is_final = set(record.planned) <= {cell.id for cell in record.cells}
    return Conclusion(status, verdict_of(status), reason, is_final)


def failing_changes(record: Record, comparison: Comparison | None) -> list[str]:
    """Return the kinds of change that fail the command."""
    if not comparison:
        return []
    if comparison.fail_on is not None:
        return comparison.failing(comparison.fail_on)
    stored_flag = words(" ".join(record.settings.get("fail-on", ())).lower())
    return comparison.failing(stored_flag) if "baseline" in record.settings else []


def of_error(error: Error | OSError | KeyboardInterrupt) -> Conclusion:
    """Return how a command ends when `error` stops it."""
    if isinstance(error, KeyboardInterrupt):
        number = error.number if isinstance(error, Terminated) else signal.SIGINT
        reason = f"The command was stopped by {signal.Signals(number).name}."
        return Conclusion(128 + number, "interrupted", reason)
    status = error.status if isinstance(error, Error) else Infra.status
    return Conclusion(status, verdict_of(status), f"The command stopped with an error: {error}")


def verdict_of(status: int) -> str:
    return {0: PASSED, Infra.status: "incomplete"}.get(status, "failed")


def as_a_step(record: Record, reason: str) -> Conclusion:
    """Return the conclusion of a run that is one of several, and has no exit status of its own."""
    return replace(of(record, None), reason=reason, is_final=False)


def save(folder: Path, conclusion: Conclusion | None) -> None:
    """Store a conclusion that does not follow from the results, or remove an earlier one."""
    if conclusion:
        files.write_json(folder / NAME, {"version": FORMAT, **asdict(conclusion)})
    else:
        files.remove(folder / NAME)


def load(folder: Path) -> Conclusion | None:
    if not (folder / NAME).exists():
        return None
    with stored.reading(folder / NAME, "exit status", FORMAT, "Remove it.") as document:
        return stored.typed(document, Conclusion)


def _changes(comparison: Comparison, kinds: Sequence[str]) -> str:
    counts = ", ".join(f"{len(comparison.changes[kind]):,} {kind}" for kind in kinds)
    return f"The comparison found {counts}."


def _allowed(comparison: Comparison) -> str:
    kinds = comparison.failing(diff.FAIL_ON)
    return f"{_changes(comparison, kinds)} That does not fail this command." if kinds else ""


def _no_changes(comparison: Comparison) -> str:
    kinds = [kind for kind in diff.KINDS if kind in (*diff.FAIL_ON, *(comparison.fail_on or ()))]
    return f"The comparison found {', '.join(f'0 {kind}' for kind in kinds)}."


def _left_out(record: Record) -> str:
    failed = sum(case.outcome == "failed" for cell in record.cells for case in cell.cases)
    suites = sum(bool(cell.status) for cell in record.every_cell)
    what = counted(failed, "failed test") if failed else counted(suites, "unsuccessful suite")
    return f"The newer results have {what}, but only changes count here." if suites else ""


def _beyond_failures(record: Record) -> str:
    """Return why a run has not passed, if no failed entry says so."""
    if unfinished := set(record.planned) - {cell.id for cell in record.cells}:
        return f"{counted(len(unfinished), 'suite')} did not finish."
    if not record.status or any(cell.status for cell in record.cells):
        return ""
    if any(cell.reason == NO_GPU_IN_SHARD for cell in record.cells):
        return f"N{NO_GPU_IN_SHARD[1:]}."
    return "No suite ran."


def _sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
