"""Runs a CMake project's tests with CTest."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.steps import HOUR, OUT, TEST_FAILURE, Arg, Call, Command, Output, Runtime
from rocmports.recipes.builds import Build, folder_for
from rocmports.results import junit, outcomes
from rocmports.results.model import NEEDS_GPU, WHOLE_STEP, Case, Verdict
from rocmports.system import files
from rocmports.text import read_log

_RUNTIME_LOG = {"AMD_LOG_LEVEL": "3"}
"""With this, the HIP runtime speaks as soon as it is started, whether or not it finds a GPU."""
_RUNTIME_LINE = re.compile(r":[1-3]:[^:\n]*:\s*[0-9]+\s*: *[0-9]+ us")
_RESULT_LINE = re.compile(
    r"(?m)^ *(?:[0-9]+/(?P<total>[0-9]+) +)?Test +#(?P<number>[0-9]+): "
    r"(?P<name>.*) \.{3,}(?P<ending>.*)"
)
"""How one attempt at a test ended. With `--repeat`, only one of them has the total."""
_FAILED = re.compile(r"\*\*\*(Failed|Exception|Timeout)")
_TESTS, _CUSTOM, _DEFAULTS = "CTestTestfile.cmake", "CTestCustom.cmake", "DartConfiguration.tcl"
_LONGER_LIMITS = Path(__file__).with_name("longer_limits.cmake")


def run_ctest(
    job: Job,
    build: Build,
    *,
    arguments: Sequence[Arg] = (),
    env: Mapping[str, Arg] | None = None,
    gpus: int = 0,
    skip_gpu_tests: bool = False,
    on_wrong_results: OnWrongResults = "exits",
    timeout: float = HOUR,
) -> Command:
    """Run the tests of `build`. `arguments` are CTest's own, such as `--label-regex`.

    With `skip_gpu_tests`, a test that starts the HIP runtime is reported as skipped, whatever
    it made of finding no GPU. If all of them do, the suite is `not-run`.
    """
    only = ["--tests-regex", f"^({'|'.join(map(re.escape, job.tests))})$"] if job.tests else []
    # A named test that is absent must not look like a crash. The core fails a suite with no tests.
    if_empty = "ignore" if job.tests else "error"
    emulated = gpus > 0 and job.emulated
    listed = _with_longer_limits(job, build) if emulated else None
    folder = listed.outputs[0] if listed else build.folder
    command = job.command(
        job.suite,
        *("ctest", "--test-dir", folder, f"--no-tests={if_empty}"),
        "--verbose" if skip_gpu_tests or emulated else "--output-on-failure",
        *("--output-junit", OUT / "ctest.xml", *arguments, *only),
        needs=[listed or build.step],
        env={**(env or {}), **(_RUNTIME_LOG if skip_gpu_tests else {})},
        gpus=gpus,
        on_wrong_results=on_wrong_results,
        heavy=True,
        timeout=timeout,
        read=read,
    )
    review = skip_those_that_need_a_gpu if skip_gpu_tests else None
    return replace(command, review=review, test_outputs=test_outputs)


def _with_longer_limits(job: Job, build: Build) -> Call:
    """Return the step that makes a folder with the build's tests, and with longer time limits."""
    folder = folder_for(job, "ctest", build.folder)
    return job.call(
        "lengthen the tests' time limits",
        partial(_write_folder, folder, build.folder, job.slowdown, _LONGER_LIMITS),
        needs=[build.step],
        outputs=[folder],
    )


def _write_folder(folder: Path, build: Path, factor: int, script: Path, runtime: Runtime) -> None:
    """Write the three files that CTest reads from the folder that it starts in."""
    inside = runtime.inside(build)
    tests = f"set(SLOWDOWN {factor})\n{script.read_text()}subdirs({quoted(inside)})\n"
    files.write_text(folder / _TESTS, tests)
    files.write_text(folder / _CUSTOM, f"include({quoted(f'{inside}/{_CUSTOM}')} OPTIONAL)\n")
    limit = re.search(r"(?m)^TimeOut: *([0-9]+)", read_log(build / _DEFAULTS))
    files.write_text(folder / _DEFAULTS, f"TimeOut: {int(limit[1]) * factor}\n" if limit else "")


def quoted(text: str) -> str:
    """Return a text as one argument of a CMake command."""
    return '"' + re.sub(r'([\\"$;])', r"\\\1", text) + '"'


def read(output: Output) -> Verdict:
    """Return the tests. Only the log shows a retry, and that CTest stopped before the last test."""
    report = output.folder / "ctest.xml"
    suites = junit.suites(report) if report.exists() else []
    lines = list(_RESULT_LINE.finditer(output.printed))
    failures = (Case(line["name"], "failed") for line in lines if _FAILED.search(line["ending"]))
    cases = outcomes.after_failures(junit.flatten(suites, ()), failures)
    total = next((int(line["total"]) for line in lines if line["total"]), 0)
    listed = sum(len(suite.cases) for suite in suites)
    if listed < total and output.status in (0, *TEST_FAILURE):
        message = f"CTest stopped early, so {total - listed} of its {total} tests have no result"
        cases.append(Case(WHOLE_STEP, "failed", message=message))
    return Verdict(cases=cases)


def test_outputs(output: Output) -> Iterator[tuple[str, str]]:
    """Yield all that each test printed. With --verbose, each of its lines has its number."""
    printed, lines = output.printed, defaultdict(list)
    for number, _, text in (line.partition(": ") for line in printed.splitlines()):
        lines[number].append(text)
    names = {line["number"]: line["name"] for line in _RESULT_LINE.finditer(printed)}
    return ((name, "\n".join(lines[number])) for number, name in names.items())


def skip_those_that_need_a_gpu(output: Output, verdict: Verdict) -> Verdict:
    names = {name for name, printed in test_outputs(output) if _RUNTIME_LINE.search(printed)}
    for case in verdict.cases:
        if case.name in names:
            case.outcome, case.message = "skipped", NEEDS_GPU
    return verdict
