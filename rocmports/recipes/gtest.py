"""Finds gtest programs, has CTest run them side by side, and reads their XML."""

import mmap
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from rocmports.errors import BadInput, Failed
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.steps import HOUR, OUT, Arg, Output, Runtime, Step
from rocmports.recipes import ctest
from rocmports.recipes.builds import folder_for
from rocmports.results import junit
from rocmports.results.model import Case, Verdict
from rocmports.system import files
from rocmports.system.operating import native

# A flag's name where gtest is linked in, and the symbol that registers a test where it is not.
_MARKS = (b"gtest_list_tests", b"MakeAndRegisterTestInfo")
# A program with no test of its own has neither, if gtest's main function is a shared library.
_MARKS_OF_EMPTY = (b"libgtest_main.so",)
_NO_TEST = "the program holds no test"


@dataclass(frozen=True, kw_only=True)
class GtestPrograms:
    """The gtest programs in a folder whose names match `include` and not `exclude`."""

    folder: Arg
    include: Sequence[str] = ("*",)
    exclude: Sequence[str] = ()
    required: bool = False
    """Whether each of `include` must match a gtest program."""
    filter: str = "*"
    """The tests to run in each program, as in --gtest_filter."""
    skip: Mapping[str, str] = field(default_factory=dict)
    """The reason for each skipped PROGRAM or PROGRAM/Suite.Test."""
    why_empty: str = _NO_TEST
    """The reason with which a program that has no test is reported as skipped."""

    def covers(self, name: str) -> bool:
        return _matches(name, self.include) and not _matches(name, self.exclude)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_gtest(path: Path) -> bool:
    """Tell whether it is a gtest program, without starting the tools that share its folder."""
    if not path.is_file() or not native.is_executable(path) or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        is_program = data[:4] == b"\x7fELF" or path.suffix == ".exe"
        return is_program and any(data.find(mark) >= 0 for mark in (*_MARKS, *_MARKS_OF_EMPTY))


def _within(program: str, names: Iterable[str]) -> list[str]:
    """Return the gtest filters among `names` that apply to `program`; "*" stands for all of it."""
    pairs = (name.partition("/") for name in names)
    return [test or "*" for owner, _, test in pairs if fnmatchcase(program, owner)]


def discover(programs: GtestPrograms, tests: Sequence[str], path: Path, runtime: Runtime) -> None:
    """Write CTest's list. A test that is asked for by name runs even if it is on the skip list."""
    folder, root, lines = runtime.inside(programs.folder), runtime.root(), []
    paths = {name.removesuffix(".exe"): f"{folder}/{name}" for name in root.names(folder)}
    found = [name for name in filter(programs.covers, paths) if is_gtest(root.open(paths[name]))]
    for pattern in programs.include if programs.required else ():
        if not any(fnmatchcase(name, pattern) for name in found):
            raise Failed(f"{folder} has no gtest program {pattern}. Correct the name, or use run.")
    positive, _, negative = programs.filter.partition("-")
    for name in found:
        wanted = _within(name, tests) if tests else [positive or "*"]
        if not wanted:
            continue
        skipped = [] if tests else [*filter(None, [negative]), *_within(name, programs.skip)]
        chosen = f"--gtest_filter={':'.join(wanted)}-{':'.join(skipped)}"
        lines.append(f"add_test({' '.join(map(ctest.quoted, [name, paths[name], chosen]))})\n")
        if "*" in skipped:
            lines.append(f"set_tests_properties({ctest.quoted(name)} PROPERTIES DISABLED ON)\n")
        runtime.say(f"found {name}")
    files.write_text(path, "".join(lines))


def run_gtest(
    job: Job,
    programs: GtestPrograms,
    *,
    needs: Iterable[Step] = (),
    env: Mapping[str, Arg] | None = None,
    gpus: int = 0,
    on_wrong_results: OnWrongResults = "exits",
    program_timeout: float = 900.0,
) -> Step:
    """Run gtest programs side by side. Their tests are named PROGRAM/Suite.Test."""
    folder = folder_for(job, "gtest", programs, job.tests, job.gfx if gpus else "")
    listed = job.call(
        f"find the programs of {job.suite}",
        partial(discover, programs, job.tests, folder / "CTestTestfile.cmake"),
        needs=needs,
        outputs=(folder,),
    )
    side_by_side, shown = min(job.jobs(gib_each=2), 4 if gpus else 64), "--output-on-failure"
    if gpus and job.emulated:  # One program takes every core, and any test's output may matter.
        side_by_side, shown = 1, "--verbose"
        program_timeout *= job.slowdown
    command = job.command(
        job.suite,
        *("ctest", "--test-dir", folder, "--output-junit", OUT / "ctest.xml"),
        *("--parallel", str(side_by_side), "--timeout", f"{program_timeout:g}", shown),
        *("--test-output-size-failed", str(16 << 20)),
        needs=[listed],
        env={**(env or {}), "GTEST_OUTPUT": ("xml:", OUT / "gtest", "/")},
        gpus=gpus,
        on_wrong_results=on_wrong_results,
        heavy=not gpus,
        timeout=6 * HOUR,
        read=partial(read, dict(programs.skip), job.tests, why_empty=programs.why_empty),
    )
    return replace(command, test_outputs=ctest.test_outputs)


def read(
    skip: Mapping[str, str], tests: Sequence[str], output: Output, why_empty: str = _NO_TEST
) -> Verdict:
    """Return the programs' tests, named PROGRAM/Suite.Test. An empty program counts as skipped."""
    log, cases = output.text, []
    for program in output.cases("ctest.xml"):
        found = _cases(program, output.folder / "gtest" / f"{program.name}.xml", log)
        for entry, reason in {} if tests else skip.items():
            for test in _within(program.name, [entry]):
                name = program.name if test == "*" else f"{program.name}/{test}"
                found.append(Case(name, "skipped", message=reason))
        if not found and (not tests or program.name in tests):
            found.append(Case(program.name, "skipped", message=why_empty))
        if program.name in tests and found and all(case.name != program.name for case in found):
            idle = all(case.outcome == "skipped" for case in found)
            found.append(replace(program, outcome="skipped") if idle else program)
        cases += found
    if not cases and not tests and not output.status:
        raise Failed("no test ran, since no gtest program was found; check the folder and names")
    return Verdict(cases=cases)


def _cases(program: Case, report: Path, log: str) -> list[Case]:
    """Return a program's tests, and a failure with its log if it ended badly though none failed."""
    line = re.search(rf"Test +#\d+: {re.escape(program.name)} .*", log)
    ending = line[0] if line else ""  # What CTest says of how the program ended.
    try:
        cases = junit.read(report)
    except BadInput:
        cases, ended = [], False
    else:
        ended = True
    cases = [replace(case, name=f"{program.name}/{case.name}") for case in cases]
    if program.outcome == "skipped" and "***Not Run (Disabled)" in ending:
        return []
    # A failed test accounts for a status, but not for a signal or a time-out after it.
    killed = re.search(r"\*\*\*(Exception|Timeout)", ending)
    explained = any(case.outcome == "failed" for case in cases) and not killed
    if explained or (ended and program.outcome == "passed"):
        return cases
    # gtest writes no XML when it is cut short, but its log names the test that it was in.
    last = re.findall(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]+)", program.message)[-1:]
    name = f"{program.name}/{last[0][1]}" if last and last[0][0] == "RUN" else program.name
    cause = re.search(r"\*\*\*(?:Exception: *)?(.*?) +[\d.]+ sec", ending)
    said = f" ({cause[1]})" if cause and cause[1] else ""
    how = "failed after its tests" if ended else "ended early"
    message = f"{program.name} {how}{said}\n{program.message}"
    cases.append(Case(name, "failed", program.seconds, message))
    if name != program.name and "Running 1 test from" not in program.message:
        # Expecting that one test to fail must not excuse the loss of the others.
        lost = f"its other tests have no result, since it ended in {last[0][1]}"
        cases.append(Case(program.name, "failed", message=lost))
    return cases
