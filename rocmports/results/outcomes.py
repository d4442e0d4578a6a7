"""Decides the outcome of a test from its attempts, and of a cell from its tests."""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from rocmports.errors import Infra
from rocmports.results.model import (
    NEEDS_GPU,
    NO_GPU_IN_SHARD,
    NONE_IN_SHARD,
    REHEARSAL,
    REHEARSED,
    WHOLE_STEP,
    Case,
    CaseOutcome,
    CellResult,
    Outcome,
    Record,
    split_id,
)
from rocmports.results.names import as_stored, masked, unnumbered
from rocmports.text import counted

NO_EVIDENCE = "nothing shows that the GPU did the work; it may have run on the CPU"
NOT_FOUND = "it was named with --test, but was skipped or not found; check its name in a report"
NONE_NAMED = "none of the tests that --test names ran in it"
FAILING = ("failed", "unexpected-pass")
"""The outcomes of a test that fail its cell."""
_WORST_LAST = ("skipped", "passed", "flaky", "expected-failure", "infra", *reversed(FAILING))
_GRAVEST_FIRST: tuple[Outcome, ...] = ("flaky", "expected-failure")
_IN_A_REHEARSAL = ("failed", "expected-failure", "skipped")
_RETRIED = "it passed only on a retry"


def withdraw_passes(cases: Iterable[Case]) -> None:
    """Fail the tests that passed with no sign of a GPU, or a comparison would count them."""
    for case in cases:
        if case.outcome in ("passed", "flaky", "unexpected-pass"):
            case.outcome, case.message = "failed", NO_EVIDENCE


def decide(cell: CellResult) -> None:
    """Set the outcome, reason and exit status of a cell from its tests and its GPU evidence."""
    is_partial = any(division.is_partial for division in cell.divisions)
    owes_results = any({*division.own} - {*division.exempt} for division in cell.divisions)
    lacks_evidence = cell.needs_gpu and not cell.gpu_evidence
    if cell.gpu_kind == "virtual":  # Nothing was computed, so nothing has passed or been measured.
        cell.cases = [case for case in cell.cases if case.outcome in _IN_A_REHEARSAL]
        cell.metrics, cell.gpu_evidence = [], ""
    elif lacks_evidence and not is_partial:
        withdraw_passes(cell.cases)
    outcomes = {case.outcome for case in cell.cases}
    cell.outcome, cell.status, cell.reason = "failed", 1, ""
    if "failed" in outcomes:
        cell.reason = _first_of([case for case in cell.cases if case.outcome == "failed"])
    elif cell.gpu_kind == "virtual" and all(case.name != REHEARSAL for case in cell.cases):
        cell.outcome, cell.status, cell.reason = "rehearsed", 0, _rehearsed(cell)
    elif is_partial and (outcomes == {"skipped"} or not (outcomes or owes_results)):
        cell.outcome, cell.status, cell.reason = "not-run", 0, NONE_IN_SHARD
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
    elif is_partial and (lacks_evidence or any(d.own and d.lacks_evidence for d in cell.divisions)):
        cell.outcome, cell.status, cell.reason = "not-run", 0, NO_GPU_IN_SHARD
    else:
        success: Outcome = "emulated" if cell.gpu_kind == "emulated" else "passed"
        cell.outcome = next((name for name in _GRAVEST_FIRST if name in outcomes), success)
        cell.status = 0


def _rehearsed(cell: CellResult) -> str:
    count = cell.rehearsal["launches"]
    launches = "once" if count == 1 else f"{count:,} launches"
    reason = f"{counted(cell.kernels, 'kernel')} launched on a virtual GPU ({launches})"
    tests = [c for c in cell.cases if c.outcome != "skipped" or c.message.startswith(REHEARSED)]
    if tests and all(case.used_gpu in ("yes", "no", "fixture") for case in tests):
        launched = sum(case.used_gpu == "yes" for case in tests)
        reason += f", by {launched} of {counted(len(tests), 'test')}"
    return "; ".join(filter(None, [reason, cell.rehearsal["ending"]]))


def set_aside(cell: CellResult, reason: str) -> None:
    """Make a cell `not-run`, since the virtual GPU that it was given does not work."""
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


def by_name(cases: Iterable[Case]) -> dict[str, Case]:
    """Return tests by name. Of several with one name, as two steps may give, the worst counts."""
    found: dict[str, Case] = {}
    for case in cases:
        first = found.setdefault(case.name, case)
        if first is not case and _WORST_LAST.index(case.outcome) > _WORST_LAST.index(first.outcome):
            found[case.name] = case
    return found


def narrow(cell: CellResult, names: Collection[str]) -> None:
    """Apply --test to a cell that has been judged by all that ran in it.

    Other tests leave the list only if they passed or were skipped. A suite in which no test ran is
    not at fault, since the named ones may be elsewhere: `require_named_tests` sees to that.
    """
    named, ran = set(map(masked, names)), _names_that_ran([cell])
    if named & ran:
        cell.cases = [
            case
            for case in cell.cases
            if named & {case.name, unnumbered(case.name)}
            or case.outcome not in ("passed", "skipped")
        ]
    elif cell.outcome == "failed" and not ran:
        cell.outcome, cell.status, cell.reason = "not-run", 0, NONE_NAMED


def _names_that_ran(cells: Iterable[CellResult]) -> set[str]:
    ran = {case.name for cell in cells for case in cell.cases if case.outcome != "skipped"}
    return ran | set(map(unnumbered, ran))


def require_named_tests(record: Record) -> None:
    """Fail a cell for each test that --test names and that did not run, on each release and GPU.

    A test may be in a suite that could not run. That is excused if the suite fails the run itself,
    or if it ran the test on another release or GPU.
    """
    names = record.settings.get("test", [])
    if not names or {WHOLE_STEP, REHEARSAL}.intersection(names):
        return
    is_rehearsal = "virtual" in map(str.lower, record.settings.get("gpu-policy", ()))
    groups: dict[tuple[str, ...], list[CellResult]] = {}
    for cell in sorted(record.every_cell, key=lambda cell: cell.id):
        groups.setdefault(split_id(cell.id)[1:3], []).append(cell)
    for cells in groups.values():
        searched = [cell for cell in cells if _lists_its_tests(cell)]
        others = [cell for cell in cells if not _lists_its_tests(cell)]
        # A rehearsal runs tests, and has no result for any of them.
        if not searched or any(c.status or (is_rehearsal and c.is_rehearsal) for c in others):
            continue
        unknown = set(map(_port_and_suite, others))
        ran = _names_that_ran([*cells, *(c for c in record.cells if _port_and_suite(c) in unknown)])
        absent = (name for name in map(masked, names) if as_stored(name, ran) not in ran)
        if missing := dict.fromkeys(absent):
            cell = max(searched, key=lambda c: (any(t.name in missing for t in c.cases), c.ran))
            cell.cases = [case for case in cell.cases if case.name not in missing]
            cell.cases += [Case(name, "failed", message=NOT_FOUND) for name in missing]
            decide(cell)


def _port_and_suite(cell: CellResult) -> tuple[str, str]:
    port, _, _, suite = split_id(cell.id)
    return port, suite


def _lists_its_tests(cell: CellResult) -> bool:
    """Tell whether a test that is not among the cell's results is known not to have run in it."""
    if cell.outcome == "not-run":
        return cell.reason == NONE_NAMED
    return cell.has_verdicts and not cell.is_rehearsal and not cell.crashed


def amend(cell: CellResult, retry: CellResult, note: str) -> None:
    """Update a failed cell with another run of its whole suite.

    A test that passes now is flaky, and one that fails now has failed, whatever it did before.
    So the cell stops failing only once a whole run of it has no failure.
    """
    if not retry.has_verdicts or retry.broken or cell.gpu_kind == "virtual":
        return
    if cell.broken:
        cell.metrics = retry.metrics
    cell.gpu_evidence = cell.gpu_evidence or retry.gpu_evidence
    cases = by_name(cell.cases)
    later = by_name(case for case in retry.cases if case.message != NOT_FOUND)
    if cell.crashed:  # This time it ran to its end.
        later.setdefault(WHOLE_STEP, Case(WHOLE_STEP, "passed"))
    for name, now in later.items():
        before = cases.setdefault(name, now)
        if before.outcome == "failed" and now.outcome in ("passed", "flaky"):
            cases[name] = _flaky(now, f"{note}\n{before.message}".rstrip())
        elif now.outcome in FAILING and before.outcome not in FAILING:
            cases[name] = now
    cell.cases = list(cases.values())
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
        elif attempt.outcome == earlier.outcome == "failed":  # The second is its teardown's.
            message = f"{earlier.message}\n{attempt.message}".strip()
            cases[attempt.name] = replace(earlier, message=message)
        else:
            cases[attempt.name] = attempt
    return list(cases.values())


def after_failures(final: Sequence[Case], failures: Iterable[Case]) -> list[Case]:
    """Return the tests of a last attempt. A pass makes a failure flaky, and a skip keeps it."""
    earlier = {case.name: case for case in failures}

    def judged(case: Case) -> Case:
        failure = earlier.get(case.name)
        if failure and case.outcome == "passed":
            return _flaky(case, failure.message)
        return failure if failure and case.outcome == "skipped" else case

    return list(map(judged, final))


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
