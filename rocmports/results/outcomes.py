"""Decides the outcome of a test from its attempts, and of a cell from its tests."""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from rocmports.errors import Infra
from rocmports.results.model import (
    NEEDS_GPU,
    REHEARSAL,
    WHOLE_STEP,
    Case,
    CaseOutcome,
    CellResult,
    Outcome,
    Record,
    split_id,
)
from rocmports.text import counted

NO_EVIDENCE = "nothing shows that the GPU did the work; it may have run on the CPU"
_GRAVEST_FIRST: tuple[Outcome, ...] = ("flaky", "expected-failure")
_RETRIED = "it passed only on a retry"


def withdraw_passes(cases: Iterable[Case]) -> None:
    """Fail the tests that passed with no sign of a GPU, or a comparison would count them."""
    for case in cases:
        if case.outcome in ("passed", "flaky", "unexpected-pass"):
            case.outcome, case.message = "failed", NO_EVIDENCE


def decide(cell: CellResult) -> None:
    """Set the outcome, reason and exit status of a cell from its tests and its GPU evidence."""
    if cell.gpu_kind == "virtual":  # Nothing was computed, so nothing has passed or been measured.
        cell.cases = [case for case in cell.cases if case.outcome in ("failed", "expected-failure")]
        cell.metrics, cell.gpu_evidence = [], ""
    elif cell.needs_gpu and not cell.gpu_evidence:
        withdraw_passes(cell.cases)
    outcomes = {case.outcome for case in cell.cases}
    cell.outcome, cell.status, cell.reason = "failed", 1, ""
    if "failed" in outcomes:
        cell.reason = _first_of([case for case in cell.cases if case.outcome == "failed"])
    elif cell.gpu_kind == "virtual" and not outcomes:
        cell.outcome, cell.status, cell.reason = "rehearsed", 0, _rehearsed(cell)
    elif not outcomes:
        cell.reason = "no test ran; check the suite's filters"
    elif outcomes == {"skipped"} and all(case.message == NEEDS_GPU for case in cell.cases):
        cell.outcome, cell.status, cell.reason = "not-run", 0, "each of its tests needs a GPU"
    elif outcomes == {"skipped"}:
        cell.reason = "every test was skipped; check the suite's filters"
    elif "unexpected-pass" in outcomes:
        name = next(case.name for case in cell.cases if case.outcome == "unexpected-pass")
        cell.outcome = "unexpected-pass"
        cell.reason = f"{name} passed; remove it from the expected failures"
    elif "infra" in outcomes:
        cell.outcome, cell.status = "infra", Infra.status
        cell.reason = _first_of([case for case in cell.cases if case.outcome == "infra"])
    else:
        success: Outcome = "emulated" if cell.gpu_kind == "emulated" else "passed"
        cell.outcome = next((name for name in _GRAVEST_FIRST if name in outcomes), success)
        cell.status = 0


def _rehearsed(cell: CellResult) -> str:
    count = cell.rehearsal["launches"]
    launches = "once" if count == 1 else f"{count:,} launches"
    reason = f"{counted(cell.kernels, 'kernel')} launched on a virtual GPU ({launches})"
    return "; ".join(filter(None, [reason, cell.rehearsal["ending"]]))


def set_aside(cell: CellResult, reason: str) -> None:
    """Make a cell `not-run`, unless something other than a rehearsal has failed."""
    if not any(case.outcome == "failed" and case.name != REHEARSAL for case in cell.cases):
        cell.outcome, cell.status, cell.reason, cell.cases = "not-run", 0, reason, []
        cell.gpu_kind, cell.kernels, cell.rehearsal = "", 0, {}


def _first_of(failures: list[Case]) -> str:
    if all(case.message == NO_EVIDENCE for case in failures):
        return NO_EVIDENCE
    first = next(case for case in failures if case.message != NO_EVIDENCE)
    reason = (first.message.strip() or "failed").splitlines()[0][:1000]
    if first.name not in (WHOLE_STEP, REHEARSAL):
        reason = f"{first.name}: {reason}"
    if len(failures) > 1:
        reason += f" (and {len(failures) - 1} more)"
    return reason


def require_named_tests(cells: Sequence[CellResult], names: Collection[str]) -> None:
    """Fail the first of `cells` for each of `names` that ran in none of them.

    Nothing is said if a cell could not run its tests, since the missing ones may be there.
    Cells in which no test ran have failed already.
    """
    cells = [cell for cell in cells if cell.outcome != "unsupported"]
    if not cells or not all(cell.ran and cell.gpu_kind != "virtual" for cell in cells):
        return
    ran = {case.name for cell in cells for case in cell.cases if case.outcome != "skipped"}
    missing = [name for name in names if name not in ran and name != WHOLE_STEP]
    if not missing or not ran or any(cell.crashed for cell in cells):
        return
    first = cells[0]
    first.cases = [case for case in first.cases if case.name not in missing]
    message = "it was named with --test, but was skipped or not found; check its name in a report"
    first.cases += [Case(name, "failed", message=message) for name in missing]
    decide(first)


def require_tests_of_run(record: Record) -> None:
    """Require each test that --test names to have run in some suite, on each release and GPU."""
    groups: dict[tuple[str, ...], list[CellResult]] = {}
    for cell in record.every_cell if record.settings.get("test") else ():
        groups.setdefault(split_id(cell.id)[1:3], []).append(cell)
    for cells in groups.values():
        require_named_tests(cells, record.settings["test"])


def amend(cell: CellResult, retry: CellResult, note: str) -> None:
    """Update a failed cell with what its retry found: a test that passes now is flaky."""
    if not retry.has_verdicts or retry.broken or cell.gpu_kind == "virtual":
        return
    if cell.broken:  # The whole suite ran again, and this time to its end.
        cell.cases, cell.metrics = retry.cases, retry.metrics
    cell.gpu_evidence = cell.gpu_evidence or retry.gpu_evidence
    passed = {case.name for case in retry.cases if case.outcome in ("passed", "flaky")}
    for case in cell.cases:
        if case.outcome == "failed" and case.name in passed:
            case.outcome, case.message = "flaky", f"{note}\n{case.message}".rstrip()
    decide(cell)
    if not cell.status:
        cell.outcome, cell.reason = "flaky", note


def joined_attempts(attempts: Sequence[Case]) -> list[Case]:
    """Return each test once, given all attempts in the order that they were made.

    pytest's plugins write an attempt that will be retried as if it had passed, so a test that is
    listed again has failed before.
    """
    cases: dict[str, Case] = {}
    for attempt in attempts:
        earlier = cases.setdefault(attempt.name, attempt)
        if earlier is attempt or (attempt.outcome == "skipped" and earlier.outcome == "failed"):
            continue
        if attempt.outcome == "passed" and earlier.outcome != "skipped":
            cases[attempt.name] = _flaky(attempt, earlier.message)
        elif not attempt.outcome == earlier.outcome == "failed":  # The second is its teardown's.
            cases[attempt.name] = attempt
    return list(cases.values())


def after_failures(final: Sequence[Case], failures: Iterable[Case]) -> list[Case]:
    """Return the tests of a last attempt, of which those that have failed before are flaky."""
    messages = {case.name: case.message for case in failures}
    return [
        _flaky(case, messages[case.name])
        if case.outcome == "passed" and case.name in messages
        else case
        for case in final
    ]


def counted_outcome(skip_message: str) -> CaseOutcome:
    """Return what a skipped test did. PyTorch skips one that it repeated, and gives the counts."""
    if skip_message.startswith("{") and "num_red" in skip_message:
        with suppress(ValueError, RecursionError):
            counts = json.loads(skip_message)
            if counts.get("num_red"):
                return "flaky" if counts.get("num_green") else "failed"
    return "skipped"


def _flaky(case: Case, message: str) -> Case:
    return replace(case, outcome="flaky", message=message or _RETRIED)
