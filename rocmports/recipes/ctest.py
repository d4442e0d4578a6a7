"""Runs a CMake project's tests with CTest."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.steps import HOUR, OUT, TEST_FAILURE, Arg, Command, Output, Runtime, join
from rocmports.recipes import ctest_shards
from rocmports.recipes.builds import Build, folder_for
from rocmports.results import junit, names, outcomes
from rocmports.results.division import Shard
from rocmports.results.model import NEEDS_GPU, WHOLE_STEP, Case, Division, Verdict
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
_START_LINE = re.compile(r"(?m)^ +Start +(?P<number>[0-9]+): (?P<name>.*)")
_FAILED = re.compile(r"\*\*\*(Failed|Exception|Timeout)")
_COULD_NOT_START = re.compile(r"\*\*\*Not Run(?! \(Disabled)")
"""CTest counts such a test as a failure, whatever the cause, but its XML calls it skipped."""
DEFAULTS = "DartConfiguration.tcl"
_ADD_INCLUDE = Path(__file__).with_name("add_include.cmake")
_LONGER_LIMITS = Path(__file__).with_name("longer_limits.cmake")
EACH_TEST = Path(__file__).with_name("each_test.cmake")
TOOL_CHECKS = (("ctest", "--version"),)
_LABEL = "~"
"""It has no word, which a suite's own `--label-regex` or `--label-exclude` could match."""
ONLY_CHOSEN = ("--label-regex", f"^{_LABEL}$")
_UNDIVIDED = {"-I", "--tests-information", "-U", "--union", "--rerun-failed"}
"""With these, CTest chooses by other means than our label, or beside it."""
SCRIPT_VARIABLE = "ROCMPORTS_CTEST_SCRIPT"
SHARD_SCRIPT = "shard.cmake"
"""In `OUT`, the script that chooses a shard's tests, once they have been listed."""
UNLOGGED = ("cmake", "-E", "env", "--unset=AMD_LOG_LEVEL", "--unset=AMD_LOG_LEVEL_FILE")
"""Starts a listing of tests. A kernel that it launches is no evidence for any of them."""


def run_ctest(
    job: Job,
    build: Build,
    *,
    arguments: Sequence[Arg] = (),
    env: Mapping[str, Arg] | None = None,
    gpus: int = 0,
    skip_gpu_tests: bool = False,
    on_wrong_results: OnWrongResults = "ignores",
    timeout: float = HOUR,
) -> Command:
    """Run the tests of `build`. `arguments` are CTest's own, such as `--label-regex`.

    With `skip_gpu_tests`, a test that starts the HIP runtime is reported as skipped, whether it
    then passes or fails. If all of them do, the suite is `not-run`.
    """
    skip_gpu_tests = skip_gpu_tests and not gpus  # With a GPU, such a test's failure is real.
    options = {str(word).partition("=")[0] for word in arguments}
    shard = None if options & _UNDIVIDED else job.shard
    only = ONLY_CHOSEN if job.tests or shard else ()
    # A named test that is absent, or a shard of disabled tests, must not look like a crash.
    # The core fails a suite with no tests.
    if_empty = "ignore" if job.tests or shard else "error"
    emulated = gpus > 0 and job.emulated
    slowdown = job.slowdown if emulated else 1
    env = {**(env or {}), **(_RUNTIME_LOG if skip_gpu_tests else {})}
    has_limit = "--timeout" in options
    defaults = None if has_limit else build.folder / DEFAULTS
    text = partial(_script_text, slowdown, defaults, _LONGER_LIMITS, EACH_TEST)
    script = None
    if shard:
        env[SCRIPT_VARIABLE] = OUT / SHARD_SCRIPT
    elif gpus or job.tests:
        folder = folder_for(job, "ctest", build.folder, job.tests, slowdown, has_limit)
        env[SCRIPT_VARIABLE] = path = folder / "tests.cmake"
        script = job.call(
            "choose the tests" if job.tests else "list the tests",
            partial(_write_script, path, text, job.tests),
            needs=[build.step],
            outputs=[path],
        )
    command = job.command(
        job.suite,
        *("ctest", "--test-dir", build.folder, f"--no-tests={if_empty}"),
        "--verbose" if skip_gpu_tests or emulated else "--output-on-failure",
        *("--output-junit", OUT / "ctest.xml", *arguments, *only),
        needs=[script or build.step],
        env=env,
        gpus=gpus,
        on_wrong_results=on_wrong_results,
        heavy=True,
        timeout=timeout,
        read=read,
    )
    review = skip_those_that_need_a_gpu if skip_gpu_tests else None
    setup = [("cmake", join("-DBUILD=", build.folder), "-P", _ADD_INCLUDE)]
    command = replace(command, setup=setup if script or shard else ())
    command = replace(command, read_finished=read_finished, review=review)
    if shard:
        listing = "ctest", "--test-dir", build.folder, "--show-only=json-v1", *arguments
        command = replace(
            command,
            given_files={SHARD_SCRIPT: ""},
            list_tests=(*UNLOGGED, *listing),
            divide=partial(_divide, shard, text),
        )
    return replace(command, test_outputs=test_outputs, tool_checks=TOOL_CHECKS)


def _write_script(
    path: Path, text: Callable[[Sequence[str]], str], tests: Sequence[str], runtime: Runtime
) -> None:
    files.write_text(path, text(tests))


def _divide(shard: Shard, text: Callable[[Sequence[str]], str], output: Output) -> Division:
    division = ctest_shards.divide(shard, ctest_shards.read_tests(output))
    files.write_text(output.folder / SHARD_SCRIPT, text(division.own))
    return division


def _script_text(
    slowdown: int, defaults: Path | None, longer_limits: Path, each_test: Path, tests: Sequence[str]
) -> str:
    """Return the script which CTest reads before the build's tests.

    With it, the time limits are `slowdown` times as long, each test has its own log of GPU work,
    and `tests` are chosen.
    """
    lines = choosing(tests)
    if slowdown != 1:
        lines += [f"set(SLOWDOWN {slowdown})", longer_limits.read_text()]
        if defaults and (limit := re.search(r"(?m)^TimeOut: *([0-9]+)", read_log(defaults))):
            lines.append(f"set(DEFAULT_TIMEOUT {limit[1]})")
    return "\n".join([*lines, each_test.read_text()]) + "\n"


def choosing(tests: Sequence[str]) -> list[str]:
    """Return the lines that make `EACH_TEST` give these tests the label of `ONLY_CHOSEN`.

    A regular expression of their names would be too long for CTest and for a command line.
    """
    patterns = names.patterns(tests)
    lines = [f"set(LABEL {_LABEL})", f"set(PATTERNS {len(patterns)})"]
    lines += (f"set(NAMED_{digest(name)} TRUE)" for name in tests)
    lines += (f"set(PATTERN_{n} {quoted(pattern)})" for n, pattern in enumerate(patterns, 1))
    return lines


def digest(name: str) -> str:
    """Return what stands for a test's name in that of a variable."""
    return hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()


def quoted(text: str) -> str:
    """Return a text as one argument of a CMake command."""
    return '"' + re.sub(r'([\\"$])', r"\\\1", text) + '"'


def read(output: Output) -> Verdict:
    """Return the tests. Only the log shows a retry, and that CTest stopped before the last test."""
    report = output.folder / "ctest.xml"
    suites = junit.suites(report) if report.exists() else []
    lines = [line.groupdict() for line in output.matches(_RESULT_LINE)]
    failures = (Case(line["name"], "failed") for line in lines if _FAILED.search(line["ending"]))
    cases = outcomes.after_failures(junit.flatten(suites, ()), failures)
    unstarted = {line["name"] for line in lines if _COULD_NOT_START.search(line["ending"])}
    cases = [replace(c, outcome="failed") if c.name in unstarted else c for c in cases]
    for case in cases:  # CMake's gtest_discover_tests puts this in the place of a program's tests.
        case.selectable = not re.search(r"_NOT_BUILT(-[0-9a-f]+)?$", case.name)
    total = next((int(line["total"]) for line in lines if line["total"]), 0)
    listed = sum(len(suite.cases) for suite in suites)
    if listed < total and output.status in (0, *TEST_FAILURE):
        message = f"CTest stopped early, so {total - listed} of its {total} tests have no result"
        cases.append(Case(WHOLE_STEP, "failed", message=message))
    return Verdict(cases=cases)


def read_finished(output: Output) -> list[Case]:
    """Return the tests that CTest has printed the end of. It writes its XML only after the last."""
    cases = []
    for name, ending in endings(output).items():
        if _FAILED.search(ending) or _COULD_NOT_START.search(ending):
            cases.append(Case(name, "failed", message=" ".join(ending.lstrip("* ").split())))
        else:
            cases.append(Case(name, "skipped" if "***" in ending else "passed"))
    return cases


def endings(output: Output) -> dict[str, str]:
    """Return what CTest says of how each test ended, such as `***Timeout 5.01 sec`."""
    return {line["name"]: line["ending"] for line in output.matches(_RESULT_LINE)}


def test_outputs(output: Output) -> Iterator[tuple[str, str]]:
    """Yield each line that a test printed. With --verbose, each starts with its test's number."""
    tests = {line["number"]: line["name"] for line in output.matches(_START_LINE)}
    for line in output.lines():
        number, _, text = line.partition(": ")
        if number in tests:
            yield tests[number], text


def skip_those_that_need_a_gpu(output: Output, verdict: Verdict) -> Verdict:
    started = {name for name, line in test_outputs(output) if _RUNTIME_LINE.search(line)}
    for case in verdict.cases:
        if case.name in started:
            case.outcome, case.message = "skipped", NEEDS_GPU
    return verdict
