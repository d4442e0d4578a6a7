"""Runs Python tests with pytest."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.steps import HOUR, OUT, TEST_FAILURE, Arg, Command, Output, Step, join
from rocmports.results.junit import PYTEST
from rocmports.results.model import WHOLE_STEP, Case, Verdict

_STOPPED = re.compile(
    r"(?m)^[!=]+ (?:[\w.]+: )?"
    r"(stopping after [0-9]+ failures|(?<=\.Exit: ).*"
    r"|maximum crashed workers.*|worker .* restarting disabled) [!=]+$"
)
"""What pytest and xdist say when they leave tests unrun. Their XML and status do not show it."""
_NOTHING_SELECTED = 5


def run_pytest(
    job: Job,
    *arguments: Arg,
    cwd: Path | str,
    needs: Iterable[Step] = (),
    python: Arg = "python3",
    env: Mapping[str, Arg] | None = None,
    gpus: int = 0,
    on_wrong_results: OnWrongResults = "exits",
    installed: bool = False,
    network: bool = True,
    timeout: float = HOUR,
) -> Command:
    """Run pytest in `cwd` with `arguments`. A file that cannot be imported stops no other.

    With `installed`, `cwd` is not on Python's path, so that the tests import what was installed.
    """
    names = (name.partition("[")[0].rpartition(".")[2] for name in job.tests)
    command = job.command(
        job.suite,
        *(python, *(["-I", "-B"] if installed else [])),
        *("-m", "pytest", "-p", "no:cacheprovider", "--continue-on-collection-errors"),
        join("--junitxml=", OUT / "pytest.xml"),
        *(["-k", " or ".join(names)] if job.tests else []),
        *arguments,
        needs=needs,
        env=env,
        cwd=cwd,
        gpus=gpus,
        on_wrong_results=on_wrong_results,
        network=network,
        timeout=timeout,
        read=read,
    )
    return replace(command, read=_read_named, review=_without_a_crash) if job.tests else command


def _read_named(output: Output) -> Verdict:
    """Give a run that found no named test a case, so that it reaches `_without_a_crash`."""
    if output.status == _NOTHING_SELECTED:
        return Verdict(cases=[Case(WHOLE_STEP, "skipped")])
    return read(output)


def _without_a_crash(output: Output, verdict: Verdict) -> Verdict:
    """A named test that is absent is no crash. The core fails a suite with no tests."""
    if output.status == _NOTHING_SELECTED:
        verdict.cases = [case for case in verdict.cases if case.name != WHOLE_STEP]
    return verdict


def read(output: Output) -> Verdict:
    """Return the tests, and a failure if pytest stopped before the last of them."""
    # The test in which pytest was stopped is written with no name, as if it had passed.
    cases = [c for c in output.cases("pytest.xml") if (c.name, c.outcome) != (PYTEST, "passed")]
    if output.status in (0, *TEST_FAILURE) and (stop := _STOPPED.search(output.printed)):
        message = f"pytest stopped early ({stop[1]}), so its later tests have no result"
        cases.append(Case(WHOLE_STEP, "failed", message=message))
    return Verdict(cases=cases)
