"""Gathers the results of a cell's steps into the cell's own result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from functools import partial
from itertools import chain
from pathlib import Path
from typing import get_args

from rocmports.errors import worst
from rocmports.gpus import detection
from rocmports.plan.job import Job
from rocmports.plan.planner import Cell
from rocmports.plan.steps import Command, Step, walk
from rocmports.results import names, outcomes
from rocmports.results.model import (
    SANITIZED,
    STAND_IN,
    WHOLE_STEP,
    Case,
    CaseOutcome,
    CellResult,
    Verdict,
)
from rocmports.scheduler.runner import StepResult

Expect = Callable[[str, str, list[Case]], list[Case]]
"""Marks the expected failures among a cell's tests, given the cell's id and its ROCm version."""
_CASE_OUTCOMES = frozenset(get_args(CaseOutcome))


def judge(
    cell: Cell, results: Mapping[str, StepResult], folder: Path, expect: Expect
) -> CellResult:
    """Apply the rules below in this order. Each sees what the earlier ones have decided."""
    found = CellResult(id=cell.id, outcome="unsupported", needs_gpu=cell.gpu)
    if (job := cell.job) is None:
        found.outcome, found.reason = cell.outcome_without_job, cell.unsupported
        return found
    own = [results[key] for key in dict.fromkeys(step.key for step in cell.steps)]
    started = [r for step in walk(cell.steps) if (r := results.get(step.key)) and r.log]
    found.incremental = job.settings.incremental
    found.origin, found.rocm_version = job.described_origin, _rocm_version(cell, job, results)
    mark_expected = partial(expect, cell.id, found.rocm_version or job.release.version)

    for result in own:
        cases = mark_expected(_cases(result))
        # An expected failure may name a test as its runner does, or as the reports do.
        _add_step(found, result, mark_expected(cases) if names.mask_all(cases) else cases)
    _add_archives(found, own, started)
    _set_kind_of_gpu(found, started)
    _add_rehearsals(found, started)
    if _is_a_good_build(found, job, own):
        found.cases = mark_expected([Case(job.suite, "passed", found.seconds)])
    found.cases += _empty_readers(job, own)
    explains = _decide(found, own)
    if found.outcome == "not-run" and (refusals := [r.reason for r in started if r.unsupported]):
        found.outcome, found.reason, found.archives = "unsupported", refusals[0], []
    _say_why_no_test_ran(found, cell)
    _excuse_optional_gpus(found, cell, started)
    if job.tests:
        outcomes.narrow(found, job.tests)
    if explains:
        _explain(found, explains.cause or explains, folder)
    return found


def _explain(found: CellResult, result: StepResult, folder: Path) -> None:
    """Add what is known of the step that decided the cell's outcome."""
    step = result.step
    found.log = result.log.relative_to(folder).as_posix() if result.log else ""
    if found.status and result.status:
        found.excerpt = result.excerpt
    if found.status == 1 and result.status == 1 and step.outputs:
        found.failed_build = step.name


def _rocm_version(cell: Cell, job: Job, results: Mapping[str, StepResult]) -> str:
    """Return the version in the last image that the cell uses, since a layer may change ROCm."""
    *_, check = job.rocm.check, *job.rocm.layer_checks(cell.steps)
    return results[check.key].product.verdict.rocm_version if check.key in results else ""


def _add_step(found: CellResult, result: StepResult, cases: list[Case]) -> None:
    """Add a step's tests and findings. Each GPU command must give its own evidence."""
    step, verdict = result.step, result.product.verdict
    is_idle = isinstance(step, Command) and step.computes_on_gpus and not _used_gpu(verdict, cases)
    if division := deepcopy(verdict.division):
        division.lacks_evidence = is_idle
        found.divisions.append(division)
    if is_idle and not (division and division.is_partial):  # Another shard may have the evidence.
        outcomes.withdraw_passes(cases)
        if verdict.metrics and not cases:
            cases = [Case(WHOLE_STEP, "failed", message=outcomes.NO_EVIDENCE)]
    found.seconds += result.seconds
    found.cases += cases
    found.metrics += verdict.metrics
    found.notes |= verdict.notes
    found.gpu_evidence = found.gpu_evidence or verdict.gpu_evidence


def _used_gpu(verdict: Verdict, cases: Sequence[Case]) -> bool:
    """A kernel of a test that is skipped, or expected to fail, vouches for no other test."""
    excused = {case.name for case in cases if case.outcome == "expected-failure"}
    counting = (c for c in verdict.cases if c.outcome != "skipped" and c.name not in excused)
    by_a_test = not verdict.cases or any(case.used_gpu != "no" for case in counting)
    return bool(verdict.gpu_evidence) and by_a_test


def _add_archives(
    found: CellResult, own: Sequence[StepResult], started: Sequence[StepResult]
) -> None:
    """List the archives of the cell's own steps, and the products of the steps that those need."""
    keys = {result.step.key for result in own}
    for result in started:
        made = result.product.verdict.archives
        found.archives += [dict(a) for a in made if result.step.key in keys or "destination" in a]


def _set_kind_of_gpu(found: CellResult, started: Sequence[StepResult]) -> None:
    """An emulated GPU gives no metrics, and with no GPU a reader's evidence does not count."""
    commands = [result.step for result in started if isinstance(result.step, Command)]
    # What --keep-used emulates is not judged, and so gives no cell its kind.
    if emulations := [s.emulation for s in commands if s.emulation and s.emulation.judged]:
        found.gpu_kind, found.metrics = "emulated", []
        if any(emulation.sanitize for emulation in emulations):
            found.notes |= SANITIZED
    elif any(step.gpus for step in commands):
        found.gpu_kind = "hardware"
        if detection.stand_ins():
            found.notes |= STAND_IN
    else:
        found.gpu_evidence = ""


def _add_rehearsals(found: CellResult, started: Sequence[StepResult]) -> None:
    """Put together what the cell's rehearsals launched, loaded and read."""
    seen = [result.product.verdict.rehearsal for result in started if _is_reported(result.step)]
    if not seen:
        return
    found.rehearsal = {
        "kernels": _union(each.get("kernels", []) for each in seen),
        "code_objects": _union(each.get("code_objects", []) for each in seen),
        "files": _union(each.get("files", []) for each in seen),
        "launches": sum(each.get("launches", 0) for each in seen),
        "ending": next(filter(None, (each.get("ending") for each in seen)), ""),
    }
    found.gpu_kind, found.kernels = "virtual", len(found.rehearsal["kernels"])


def _is_reported(step: Step) -> bool:
    return isinstance(step, Command) and step.rehearsal is not None and step.rehearsal.reported


def _union(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(lists)))


def _is_a_good_build(found: CellResult, job: Job, own: Sequence[StepResult]) -> bool:
    """A build or an image has no tests, so its success counts as one."""
    succeeded = bool(own) and all(result.ok for result in own)
    return job.suite in ("image", "build") and succeeded and not found.cases


def _empty_readers(job: Job, own: Sequence[StepResult]) -> list[Case]:
    """Return a failure for each reader that found nothing, which other steps' tests would hide."""
    if job.tests or job.suite in ("image", "build") or len(own) < 2:
        return []
    return [
        Case(WHOLE_STEP, "failed", message=f"no test ran in {result.step.name}; check its filters")
        for result in own
        if result.ok and _has_an_empty_reader(result)
    ]


def _has_an_empty_reader(result: StepResult) -> bool:
    step, verdict = result.step, result.product.verdict
    has_reader = isinstance(step, Command) and step.read is not None and not step.outputs
    is_partial = verdict.division and verdict.division.is_partial
    return has_reader and not any(
        (verdict.cases, verdict.metrics, verdict.notes, verdict.rehearsal, is_partial)
    )


def _say_why_no_test_ran(found: CellResult, cell: Cell) -> None:
    lacks_readers = all(isinstance(step, Command) and not step.read for step in cell.steps)
    if found.outcome == "failed" and not cell.steps:
        found.reason = "no test ran, since the suite has no steps; return or yield at least one"
    elif found.outcome == "failed" and lacks_readers and not found.cases:
        found.reason = "no test ran, since no command has a reader; use run_program, or pass read="
    elif found.outcome == "not-run" and cell.not_emulated:
        found.reason += f", and {cell.not_emulated}"


def _excuse_optional_gpus(found: CellResult, cell: Cell, started: Sequence[StepResult]) -> None:
    """If virtual GPUs that the user did not ask for do not work here, the cell is `not-run`."""
    every = (step.virtual_gpus for step in walk(cell.steps) if isinstance(step, Command))
    tools = {path for gpus in every if gpus and gpus.optional for path in gpus.tools}
    if not tools or (found.status == 1 and _has_own_failure(found, started, tools)):
        return
    for result in started:
        reason = result.product.verdict.rehearsal.get("not_served")
        if result.status and tools.intersection(result.step.outputs):
            kind = "emulated" if cell.is_emulated else "virtual"
            reason = f"the {kind} GPU could not be built here: {result.reason}"
        if reason:
            outcomes.set_aside(found, reason)
            return


def _has_own_failure(found: CellResult, started: Sequence[StepResult], tools: set[Path]) -> bool:
    """Tell whether something went wrong that a faulty virtual GPU does not explain."""

    def may_be_ours(step: Step) -> bool:
        rehearsal = step.rehearsal if isinstance(step, Command) else None
        is_unchecked = rehearsal is not None and not rehearsal.checks_runtime
        return is_unchecked or bool(tools.intersection(step.outputs))

    failed = (result.step for result in started if result.status == 1)
    return found.outcome == "unexpected-pass" or not all(map(may_be_ours, failed))


def _cases(result: StepResult) -> list[Case]:
    """Return copies of the step's tests, and one for a failure that none explains."""
    cases = [copy(case) for case in result.product.verdict.cases]
    if result.outcome == "failed" and not result.product.failed:
        excerpt = result.excerpt if result.step.outputs else ""
        message = f"{result.reason}\n{excerpt}".strip()
        cases.append(Case(WHOLE_STEP, "failed", result.seconds, message))
    for case in cases:
        if case.outcome not in _CASE_OUTCOMES:
            case.outcome, case.message = "failed", f"unknown outcome {case.outcome!r}"
    return cases


def _decide(found: CellResult, own: Sequence[StepResult]) -> StepResult | None:
    """Set the outcome, and return the result that explains it."""
    if not any(case.outcome in outcomes.FAILING for case in found.cases):
        stopped = [result for result in own if result.outcome in ("infra", "blocked")]
        if stopped := [result for result in stopped if not _has_infra_tests(result)]:
            result = min(stopped, key=lambda result: result.status)
            found.outcome = "infra" if result.status == 3 else "blocked"
            found.status, found.reason = result.status, result.reason
            return result
        if idle := [result for result in own if result.outcome == "not-run"]:
            found.outcome, found.reason, found.cases = "not-run", idle[0].reason, []
            return None
    failures = [result for result in own if result.outcome == "failed"]
    lacking = [result for result in own if _has_infra_tests(result)]
    outcomes.decide(found)
    if found.outcome == "failed" and failures:
        found.status = worst(result.status for result in failures)  # Bad input is status 2.
    return next(iter(failures or lacking or own[::-1]), None)


def _has_infra_tests(result: StepResult) -> bool:
    """Tell whether a step ran to its end, with tests that the emulator or machine spoilt."""
    return any(case.outcome == "infra" for case in result.product.verdict.cases)
