"""Runs one program as one test."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.steps import HOUR, OUT, Arg, Command, Output, Step
from rocmports.results.model import Case, Metric, Verdict
from rocmports.system import patterns, process


@dataclass(frozen=True, kw_only=True)
class MetricPattern:
    """A number in a program's output. Each match is one value; over 100,000 are sampled."""

    name: str
    pattern: str
    """A regular expression whose one group is the number."""
    higher_is_better: bool
    unit: str = ""


def run_program(
    job: Job,
    *argv: Arg,
    needs: Iterable[Step] = (),
    expect: str = "",
    reject: str = "",
    metrics: Sequence[MetricPattern] = (),
    gpus: int = 0,
    evidence_run: bool = False,
    on_wrong_results: OnWrongResults = "ignores",
    env: Mapping[str, Arg] | None = None,
    cwd: Path | str = OUT,
    timeout: float = HOUR,
) -> Command:
    """Run a program as a test that is named after the suite.

    The program must exit with status 0. Its output must match the regular expression `expect`, must
    not match `reject`, and must hold each of `metrics`. Logging kernel launches would disturb
    timings. So with `metrics` or `evidence_run`, a GPU program runs twice: first logged, and then
    timed.
    """
    return job.command(
        job.suite,
        *argv,
        needs=needs,
        env=env,
        cwd=cwd,
        gpus=gpus,
        evidence_run=evidence_run or bool(metrics and gpus),
        on_wrong_results=on_wrong_results,
        timeout=timeout,
        failure_statuses=range(1, 126),  # From 126 on, it could not start or was killed.
        read=partial(read, job.suite, expect, tuple(metrics), reject=reject),
    )


def read(
    name: str, expect: str, wanted: Sequence[MetricPattern], output: Output, reject: str = ""
) -> Verdict:
    def failed(problem: str) -> Verdict:
        return Verdict(cases=[Case(name, "failed", message=problem)])

    if output.status:
        return failed(f"it exited with status {process.describe(output.status)}")
    if reject and patterns.apply(reject, [], output.log, output.start)[0]:
        return failed(f"it exited with status 0, but printed a match of reject: {reject}")
    found, numbers = patterns.apply(expect, [m.pattern for m in wanted], output.log, output.start)
    if not found:
        return failed(f"nothing that it printed matches {expect!r}")
    metrics = [
        Metric(each.name, values, each.unit, each.higher_is_better)
        for each, values in zip(wanted, numbers, strict=True)
    ]
    if lacking := next((metric.name for metric in metrics if not metric.values), ""):
        return failed(f"it printed no number for the metric {lacking}, or one that is not finite")
    return Verdict(cases=[Case(name, "passed")], metrics=metrics)
