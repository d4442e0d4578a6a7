"""Runs Python tests with pytest."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.steps import HOUR, OUT, TEST_FAILURE, Arg, Command, Output, Step, join
from rocmports.results import expected, names
from rocmports.results.junit import PYTEST
from rocmports.results.model import WHOLE_STEP, Case, Division, Verdict
from rocmports.system import process

_HAS_PYTEST = 'import importlib.util as u; assert u.find_spec("pytest")'
_UNFINISHED = "pytest's process ended in this test"
_LAUNCHER = Path(__file__).with_name("pytest_launcher")


def run_pytest(
    job: Job,
    *arguments: Arg,
    cwd: Path | str,
    needs: Iterable[Step] = (),
    python: Arg = "python3",
    env: Mapping[str, Arg] | None = None,
    gpus: int = 0,
    on_wrong_results: OnWrongResults = "ignores",
    installed: bool = False,
    network: bool = True,
    timeout: float = HOUR,
) -> Command:
    """Run pytest in `cwd` with `arguments`. An import error stops only its own file.

    The virtual environment of `python`, if it has one, is activated. With `installed`, `cwd` is not
    on Python's path.
    """
    plugins = [
        "session",
        "journal",
        *(["gpu_use"] if gpus else []),
        *(["shard"] if job.shard else []),
    ]
    command = job.command(
        job.suite,
        *(python, _LAUNCHER),
        *(word for name in plugins for word in ("-p", f"rocmports_pytest.{name}")),
        join("--rocmports-folder=", OUT),
        *(["--rocmports-installed"] if installed else []),
        *([f"--rocmports-shard={job.shard}"] if job.shard else []),
        "--continue-on-collection-errors",
        join("--junitxml=", OUT / "pytest.xml"),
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
    entries = expected.load(job.settings.expected_failures).entries
    known = [entry.glob for entry in entries if entry.applies(job.id, job.release.version)]
    request = json.dumps(
        {"tests": job.tests, "patterns": names.patterns(job.tests), "expected": known}
    )
    # A Python that is named by its path was set up by an earlier step.
    checks = [(python, "-c", _HAS_PYTEST)] if isinstance(python, str) else []
    command = replace(command, read_finished=_finished, divide=_division if job.shard else None)
    return replace(command, given_files={"request.json": request}, tool_checks=checks)


def read(output: Output) -> Verdict:
    """Return the tests, and a failure if something is wrong with the run as a whole."""
    if not (output.folder / "pytest.xml").exists() and (cases := _journal(output)):
        crash = f"pytest exited with status {process.describe(output.status)} before its end"
        # The core reports any other status.
        if output.status in (0, *TEST_FAILURE):
            cases.append(Case(WHOLE_STEP, "failed", message=crash))
        return Verdict(cases=cases)
    # The test in which pytest was stopped is written with no name, as if it had passed.
    cases = [c for c in output.cases("pytest.xml") if (c.name, c.outcome) != (PYTEST, "passed")]
    # The core reports any other status.
    if output.status in (0, *TEST_FAILURE) and (problem := next(_problems(output, cases), "")):
        cases.append(Case(WHOLE_STEP, "failed", message=problem))
    return Verdict(cases=cases)


def _division(output: Output) -> Division | None:
    if not (path := output.folder / "division.json").exists():
        return None
    found = json.loads(path.read_bytes())
    listed, own = (list(dict.fromkeys(map(names.masked, found[key]))) for key in ("listed", "own"))
    return Division(listed=listed, own=own)


def _journal(output: Output) -> list[Case]:
    """Return the tests that our plugin noted before pytest's process ended."""
    if not (path := output.folder / "journal.jsonl").exists():
        return []
    with path.open(encoding="ascii") as lines:
        noted = (Case(*json.loads(line)) for line in lines if line.endswith("\n"))
        return list({case.name: case for case in noted}.values())


def _finished(output: Output) -> list[Case]:
    """The journal has the test that was running as a failure, in case it crashes pytest."""
    return [case for case in _journal(output) if case.message != _UNFINISHED]


def _problems(output: Output, cases: list[Case]) -> Iterator[str]:
    """Yield what our plugins found wrong."""
    if not (record := output.folder / "session.json").exists():
        return
    session = json.loads(record.read_text(encoding="utf-8"))
    if session["stopped"]:
        yield f"pytest stopped early ({session['stopped']}), so its later tests have no result"
    if session["shared_failure"]:
        yield session["shared_failure"]
    a_test_failed = any(case.outcome == "failed" for case in cases)
    if output.status and a_test_failed and not session["unexpected_failures"]:
        yield (
            f"pytest exited with status {output.status} for a cause other than the expected "
            "failures, such as a coverage gate or a hook; see the end of its log"
        )
