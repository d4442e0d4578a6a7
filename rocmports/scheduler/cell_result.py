"""Gathers the results of a cell's steps into the cell's own result."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import get_args

from rocmports.errors import worst
from rocmports.gpus import detection
from rocmports.gpus.virtual.kind import Rehearsal
from rocmports.plan.job import Job
from rocmports.plan.planner import Cell
from rocmports.plan.steps import Command, Step, walk
from rocmports.results import outcomes
from rocmports.results.model import (
    REHEARSAL,
    SANITIZED,
    STAND_IN,
    WHOLE_STEP,
    Case,
    CaseOutcome,
    CellResult,
)
from rocmports.scheduler.runner import StepResult
from rocmports.scheduler.virtual_runs import NOT_SERVED

Expect = Callable[[str, str, list[Case]], list[Case]]
"""Marks the expected failures among a cell's tests, given the cell's id and its ROCm version."""
_CASE_OUTCOMES = frozenset(get_args(CaseOutcome))
_WITHOUT_TESTS = ("image", "build")
_NOTHING_READ = "its reader found no test"


def judge(
    cell: Cell, results: Mapping[str, StepResult], folder: Path, expect: Expect
) -> CellResult:
    found = CellResult(id=cell.id, outcome="unsupported", needs_gpu=cell.gpu)
    if (job := cell.job) is None:
        found.reason = cell.unsupported
        return found
    own = [results[key] for key in dict.fromkeys(step.key for step in cell.steps)]
    found.origin, found.seconds = job.described_origin, sum(result.seconds for result in own)
    checks = [job.rocm.check, *job.rocm.layer_checks(cell.steps)]
    if checked := results.get(checks[-1].key):
        found.rocm_version = checked.product.verdict.notes.get("rocm_version", "")
    version = found.rocm_version or job.release.version

    for result in own:
        verdict = result.product.verdict
        cases = expect(cell.id, version, _cases(result, job))
        if cell.gpu and _uses_gpus(result.step) and not verdict.gpu_evidence:
            outcomes.withdraw_passes(cases)  # One command's kernel says nothing of another.
        found.cases += cases
        found.metrics += verdict.metrics
        found.archives += verdict.archives
        found.notes |= verdict.notes
        found.gpu_evidence = found.gpu_evidence or verdict.gpu_evidence
    started = [r for step in walk(cell.steps) if (r := results.get(step.key)) and r.log]
    commands = [result.step for result in started if isinstance(result.step, Command)]
    if emulations := [step.emulation for step in commands if step.emulation]:
        found.gpu_kind, found.metrics = "emulated", []
        if any(emulation.sanitize for emulation in emulations):
            found.notes |= SANITIZED
    elif any(step.gpus for step in commands):
        found.gpu_kind = "hardware"
        if detection.stand_ins():
            found.notes |= STAND_IN
    else:
        found.gpu_evidence = ""  # No step was given a GPU, whatever its reader says.
    if rehearsals := [r for r in started if (each := _rehearsal_of(r.step)) and each.reported]:
        _gather_rehearsals(found, rehearsals)
    if job.suite in _WITHOUT_TESTS and not found.cases and own and all(r.ok for r in own):
        found.cases = expect(cell.id, version, [Case(job.suite, "passed", found.seconds)])

    explains = _decide(found, own)
    if found.ran and found.cases and not job.tests:
        for name in (result.step.name for result in own if _read_nothing(result)):
            found.cases.append(Case(name, "skipped", message=_NOTHING_READ))
            found.reason = found.reason or f"{name}: {_NOTHING_READ}"
    if found.outcome == "failed" and not cell.steps:
        found.reason = "no test ran, since the suite has no steps; return or yield at least one"
    elif found.outcome == "failed" and not (found.cases or any(map(_can_give_tests, cell.steps))):
        found.reason = "no test ran, since no command has a reader; use run_program, or pass read="
    if found.outcome == "not-run" and cell.not_emulated:
        found.reason += f", and {cell.not_emulated}"
    if reason := _why_not_served(cell, started):
        outcomes.set_aside(found, reason)
    if job.tests != job.settings.test:  # They were chosen for this cell alone.
        outcomes.require_named_tests([found], job.tests)
    if explains and (log := (explains.cause or explains).log):
        found.log = log.relative_to(folder).as_posix()
    return found


def _can_give_tests(step: Step) -> bool:
    return not isinstance(step, Command) or step.read is not None


def _read_nothing(result: StepResult) -> bool:
    """Tell whether a test's reader came back empty, which another step's tests would hide.

    That is shown and does not fail, since a reader may only be there to raise on a fault.
    """
    step, verdict = result.step, result.product.verdict
    has_reader = isinstance(step, Command) and step.read is not None and not step.outputs
    return has_reader and result.ok and not (verdict.cases or verdict.metrics or verdict.notes)


def _uses_gpus(step: Step) -> bool:
    return isinstance(step, Command) and step.computes_on_gpus


def _rehearsal_of(step: Step) -> Rehearsal | None:
    return step.rehearsal if isinstance(step, Command) else None


def _gather_rehearsals(found: CellResult, results: Sequence[StepResult]) -> None:
    """Put together what the cell's rehearsals launched, loaded and read."""
    seen = [result.product.verdict.rehearsal for result in results]
    found.rehearsal = {
        key: list(dict.fromkeys(item for each in seen for item in each.get(key, ())))
        for key in ("kernels", "code_objects", "files")
    }
    found.rehearsal["launches"] = sum(each.get("launches", 0) for each in seen)
    found.rehearsal["ending"] = next(filter(None, (each.get("ending") for each in seen)), "")
    found.gpu_kind, found.kernels = "virtual", len(found.rehearsal["kernels"])


def _why_not_served(cell: Cell, started: Sequence[StepResult]) -> str:
    """Return why virtual or emulated GPUs that nobody asked for could not be had, if that is so."""
    every = (step.virtual_gpus for step in walk(cell.steps) if isinstance(step, Command))
    optional = [gpus for gpus in every if gpus and gpus.optional]
    tools = {path for gpus in optional for path in gpus.tools}
    for result in started if optional else ():
        if result.status and tools.intersection(result.step.outputs):
            kind = "emulated" if cell.is_emulated else "virtual"
            return f"the {kind} GPU could not be built here: {result.reason}"
        if reason := result.product.verdict.rehearsal.get(NOT_SERVED):
            return str(reason)
    return ""


def _cases(result: StepResult, job: Job) -> list[Case]:
    """Return copies of the step's tests that count, and one for a failure that none explains."""
    named = {*job.tests, WHOLE_STEP, REHEARSAL}
    cases = [copy(c) for c in result.product.verdict.cases if not job.tests or c.name in named]
    if result.outcome == "failed" and not result.product.failed:
        cases.append(Case(WHOLE_STEP, "failed", result.seconds, result.reason))
    for case in cases:
        if case.outcome not in _CASE_OUTCOMES:
            case.outcome, case.message = "failed", f"unknown outcome {case.outcome!r}"
    return cases


def _decide(found: CellResult, own: Sequence[StepResult]) -> StepResult | None:
    """Set the outcome, and return the result that explains it."""
    if not outcomes.has_failure(found):
        stopped = [result for result in own if result.outcome in ("infra", "blocked")]
        if stopped := [result for result in stopped if not _cases_tell_why(result)]:
            result = min(stopped, key=lambda result: result.status)
            found.outcome = "infra" if result.status == 3 else "blocked"
            found.status, found.reason = result.status, result.reason
            return result
        if idle := [result for result in own if result.outcome == "not-run"]:
            found.outcome, found.reason, found.cases = "not-run", idle[0].reason, []
            return None
    failures = [result for result in own if result.outcome == "failed"]
    lacking = [result for result in own if _cases_tell_why(result)]
    outcomes.decide(found)
    if found.outcome == "failed" and failures:
        found.status = worst(result.status for result in failures)  # Bad input is status 2.
    return next(iter(failures or lacking or own[::-1]), None)


def _cases_tell_why(result: StepResult) -> bool:
    """Tell whether a step ran to its end, and only some of its tests were stopped."""
    return any(case.outcome == "infra" for case in result.product.verdict.cases)
