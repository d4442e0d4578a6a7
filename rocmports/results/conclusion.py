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
from rocmports.system.activity import exit_status
from rocmports.text import counted, words

FORMAT = 1
NAME = "exit.json"
PASSED = "passed"
JOB_FINISHED = "job finished"
ONE_JOB = "This is one job of a matrix. matrix.merge gives the verdict on all of them."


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
    if comparison and comparison.stands_alone:
        return _of_report_diff(record, comparison)
    return _of_a_run(record, comparison)


def _of_a_run(record: Record, comparison: Comparison | None) -> Conclusion:
    if not (record.planned or record.cells):  # A matrix's build job, from an earlier version.
        return Conclusion(record.status, JOB_FINISHED, ONE_JOB, is_final=False)
    failing = failing_changes(record, comparison)
    status = worst([record.status, int(bool(failing))])
    is_final = set(record.planned) <= {cell.id for cell in record.cells}
    if status:
        reason = _sentences(_say_why_unfinished_or_idle(record), _say_found(comparison, failing))
    elif comparison and comparison.fail_on is None and "baseline" not in record.settings:
        # Earlier versions did not store whether changes between releases failed the command.
        reason = _say_found(comparison, comparison.failing(diff.FAIL_ON))
        is_final &= not reason
    else:
        reason = _say_tolerated(comparison)
    return Conclusion(status, verdict_of(status), reason, is_final)


def _of_report_diff(record: Record, comparison: Comparison) -> Conclusion:
    if failing := failing_changes(record, comparison):
        return Conclusion(1, verdict_of(1), _say_found(comparison, failing))
    found = _say_tolerated(comparison) or "No test regressed or vanished."
    return Conclusion(0, PASSED, _sentences(found, _say_ignored_failures(record, comparison)))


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
    status = exit_status(error)
    if isinstance(error, KeyboardInterrupt):
        reason = f"The command was stopped by {signal.Signals(status - 128).name}."
        return Conclusion(status, "interrupted", reason)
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


def _say_found(comparison: Comparison | None, kinds: Sequence[str]) -> str:
    if not (comparison and kinds):
        return ""
    counts = ", ".join(f"{len(comparison.changes[kind]):,} {kind}" for kind in kinds)
    return f"The comparison found {counts}."


def _say_tolerated(comparison: Comparison | None) -> str:
    found = _say_found(comparison, comparison.failing(diff.FAIL_ON)) if comparison else ""
    return found and f"{found} That does not fail this command."


def _say_ignored_failures(record: Record, comparison: Comparison) -> str:
    if not (suites := sum(bool(cell.status) for cell in record.every_cell)):
        return ""
    failed = sum(case.outcome == "failed" for cell in record.cells for case in cell.cases)
    what = counted(failed, "failed test") if failed else counted(suites, "unsuccessful suite")
    if added := sum(change.new == "failed" for change in comparison.changes["added"]):
        return f"The newer results have {what}, {added:,} of them added; see --fail-on added."
    return f"The newer results have {what}, but only changes count here."


def _say_why_unfinished_or_idle(record: Record) -> str:
    if unfinished := set(record.planned) - {cell.id for cell in record.cells}:
        return f"{counted(len(unfinished), 'suite')} did not finish."
    if not record.status or any(cell.status for cell in record.cells):
        return ""
    if any(cell.reason == NO_GPU_IN_SHARD for cell in record.cells):
        return "No test of this shard used the GPU, so only the merge can judge its suite."
    return "No suite ran."


def _sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
