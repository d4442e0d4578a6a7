"""Finds gtest programs, has CTest run them, and reads their XML."""

import html
import mmap
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from rocmports.errors import BadInput, Failed
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.steps import HOUR, OUT, Arg, Command, Output, Runtime, Step, own_folder, walk
from rocmports.recipes import ctest
from rocmports.recipes.builds import folder_for
from rocmports.results import junit
from rocmports.results.model import Case, CaseOutcome, Verdict
from rocmports.system import files, streams
from rocmports.system.operating import native

# A flag's name where gtest is linked in, and the symbol that registers a test where it is not.
_MARKS = (b"gtest_list_tests", b"MakeAndRegisterTestInfo")
# A program with no test of its own has neither, if gtest's main function is a shared library.
_MARKS_OF_EMPTY = (b"libgtest_main.so",)
_NO_TEST = "the program holds no test"
_WORKING_FOLDERS = Path(__file__).with_name("working_folders.cmake")
_ORDERED_LOG = Path(__file__).with_name("ordered_log.sh")
_CWD = "GTEST_PROGRAMS_FOLDER"
"""The variable that tells CTest's list where the programs run."""
_LONGEST_ARGUMENT = 8000
_PROGRESS = re.compile(
    r"\[ +(?P<mark>RUN|OK|FAILED|SKIPPED|DISABLED) +\] (?P<test>[^\s,]+)"
    r"(?:.* \((?P<milliseconds>[0-9]+) ms\))?"
    r"|\[=+\] Running (?P<total>[0-9]+) tests? from"
    r"|^SUMMARY: (?P<sanitizer>AddressSanitizer)"
)
_A_TEST_FAILED = 1
"""The status by which gtest says so."""
_NAME_OR_STATUS = re.compile(r'<Name>(?P<name>.*)</Name>|"Exit Value">\s*<Value>(?P<status>-?\d+)')
_OUTCOMES: dict[str, CaseOutcome] = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}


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


def _filter(
    programs: GtestPrograms, tests: Sequence[str], name: str
) -> tuple[list[str], list[str]]:
    """Return what to run of a program and what to skip. A test that is named is never skipped."""
    if tests:  # A filter has no way to quote its separators.
        return [re.sub("[:-]", "?", test) for test in _within(name, tests)], []
    positive, _, negative = programs.filter.partition("-")
    return [positive or "*"], [*filter(None, [negative]), *_within(name, programs.skip)]


def discover(
    programs: GtestPrograms,
    tests: Sequence[str],
    path: Path,
    cmake_build: Path | None,
    working_folders: Path,
    each_test: Path,
    launcher: Path | None,
    runtime: Runtime,
) -> None:
    """Write CTest's list. The programs run where `cmake_build` runs them, if it is given.

    `launcher` is a shell script that starts each program.
    """
    folder, root = runtime.inside(programs.folder), runtime.root()
    paths = {name.removesuffix(".exe"): f"{folder}/{name}" for name in root.names(folder)}
    found = [name for name in filter(programs.covers, paths) if is_gtest(root.open(paths[name]))]
    for pattern in programs.include if programs.required else ():
        if not any(fnmatchcase(name, pattern) for name in found):
            raise Failed(f"{folder} has no gtest program {pattern}. Correct the name, or use run.")
    lines = [f'set(FOLDER "$ENV{{{_CWD}}}")']
    if cmake_build:
        lines = [f"set(BUILD {ctest.quoted(runtime.inside(cmake_build))})"]
        lines.append(working_folders.read_text())
    lines.append(each_test.read_text())
    start = []
    if launcher:
        files.write_text(copy := path.with_name(launcher.name), launcher.read_text())
        start = ["/bin/sh", runtime.inside(copy)]
    for number, name in enumerate(found):
        wanted, skipped = _filter(programs, tests, name)
        if not wanted:
            continue
        # A program may look for files beside itself, or act on the name that it is started by.
        real = root.real(paths[name])
        argv = [root.show(real) if paths[name].endswith(f"/{real.name}") else paths[name]]
        chosen = f"--gtest_filter={':'.join(wanted)}-{':'.join(skipped)}"
        if len(chosen) > _LONGEST_ARGUMENT:
            files.write_text(flags := path.with_name(f"{number}.flags"), f"{chosen}\n")
            argv.append(f"--gtest_flagfile={runtime.inside(flags)}")
        elif tests or skipped or wanted != ["*"]:  # Or else the program's own filter holds.
            argv.append(chosen)
        if cmake_build:
            lines.append(f"find_working_folder({ctest.quoted(argv[0])})")
        properties = f'WORKING_DIRECTORY "${{FOLDER}}" DISABLED {"*" in skipped}'
        lines.append(f"add_test({' '.join(map(ctest.quoted, [name, *start, *argv]))})")
        lines.append(f"set_tests_properties({ctest.quoted(name)} PROPERTIES {properties})")
        runtime.say(f"found {name}")
    files.write_text(path, "\n".join(lines) + "\n")
    files.write_text(path.with_name(ctest.DEFAULTS), "")


def _usual_place(needs: Sequence[Step]) -> tuple[Path, bool]:
    """Return the folder of the last build among `needs`, or `OUT`, and whether it is CMake's."""
    for step in reversed(list(walk(needs, stop=own_folder))):
        if isinstance(step, Command) and step.build:
            return Path(step.cwd), step.build.start is None
    return OUT, False


def run_gtest(
    job: Job,
    programs: GtestPrograms,
    *,
    needs: Iterable[Step] = (),
    env: Mapping[str, Arg] | None = None,
    cwd: Path | str | None = None,
    gpus: int = 0,
    on_wrong_results: OnWrongResults = "exits",
    program_timeout: float = 900.0,
    side_by_side: bool = False,
) -> Step:
    """Run gtest programs, one by one or `side_by_side`. Their tests are named PROGRAM/Suite.Test.

    Without `cwd`, a program of a CMake build runs where the project's CTest runs it, or else in its
    own folder. Those of another build run in the build folder, and the rest in `OUT`.
    """
    needs = list(needs)
    cwd, ask_cmake = _usual_place(needs) if cwd is None else (cwd, False)
    cmake_build = Path(cwd) if ask_cmake else None
    folder = folder_for(job, "gtest", programs, job.tests, cmake_build, job.gfx if gpus else "")
    path = folder / "CTestTestfile.cmake"
    launcher = _ORDERED_LOG if gpus and not job.rocm.on_windows else None
    scripts = _WORKING_FOLDERS, ctest.EACH_TEST, launcher
    listed = job.call(
        f"find the programs of {job.suite}",
        partial(discover, programs, job.tests, path, cmake_build, *scripts),
        needs=needs,
        outputs=(folder,),
    )
    overall_limit = max(6 * HOUR, 2 * program_timeout)
    at_once = min(job.jobs(gib_each=2), 4 if gpus else 64) if side_by_side else 1
    if gpus and job.emulated:  # One program takes every core.
        at_once = 1
        program_timeout *= job.slowdown
    command = job.command(
        job.suite,
        *("ctest", "--test-dir", folder, "--output-junit", OUT / "ctest.xml", "--verbose"),
        *("--parallel", str(at_once), "--timeout", f"{program_timeout:g}"),
        *("--test-output-size-failed", str(16 << 20)),
        *("--test-action", "Test", "--no-compress-output"),  # For the exit statuses.
        needs=[listed],
        env={**(env or {}), "GTEST_OUTPUT": ("xml:", OUT / "gtest", "/"), _CWD: cwd},
        cwd=cwd,
        gpus=gpus,
        on_wrong_results=on_wrong_results,
        heavy=not gpus,
        timeout=overall_limit,
        read=partial(read, dict(programs.skip), job.tests, why_empty=programs.why_empty),
    )
    command = replace(command, read_finished=read_finished)
    return replace(command, test_outputs=ctest.test_outputs, tool_checks=ctest.TOOL_CHECKS)


@dataclass
class _Progress:
    """What a program printed of its tests. gtest writes no XML when it is cut short."""

    total: int = 0
    ended: list[Case] = field(default_factory=list)
    disabled: list[Case] = field(default_factory=list)
    running: str = ""
    printed: str = ""
    """The end of what the running test has printed."""
    sanitizer: str = ""
    """AddressSanitizer, if it reported outside all tests. It exits as gtest does, with 1."""

    def add(self, line: str) -> None:
        found = _PROGRESS.search(line)
        if self.running:  # Other marks are those of a program that the test started.
            if found and found["test"] == self.running and found["mark"] in _OUTCOMES:
                outcome, seconds = _OUTCOMES[found["mark"]], int(found["milliseconds"] or 0) / 1000
                message = "" if outcome == "passed" else self.printed.strip()
                self.ended.append(Case(self.running, outcome, seconds, message))
                self.running = ""
            else:
                self.printed = f"{self.printed}{line.rstrip()}\n"[-junit.MAX_MESSAGE :]
        elif found and found["sanitizer"]:
            self.sanitizer = found["sanitizer"]
        elif found and found["total"]:
            self.total = int(found["total"])
        elif found and found["mark"] == "RUN":
            self.running, self.printed = found["test"], ""
        elif found and found["mark"] == "DISABLED":
            self.disabled.append(Case(found["test"], "skipped"))


def _progress(output: Output) -> Mapping[str, _Progress]:
    progress = defaultdict[str, _Progress](_Progress)
    for name, line in ctest.test_outputs(output):
        progress[name].add(line)
    return progress


def _statuses(output: Output) -> dict[str, int]:
    """Return the exit status of each program that failed. Only CTest's report for CDash has it."""
    statuses, name = {}, ""
    started_in = next((found[1] for found in output.matches(r"(?m)^Test project (.+)")), "")
    if started_in and (tag := output.to_host(started_in) / "Testing" / "TAG").exists():
        report = tag.parent / tag.read_text().split()[0] / "Test.xml"
        for found in streams.matches(_NAME_OR_STATUS, streams.pieces(report)):
            if found["status"]:
                statuses[name] = int(found["status"])
            else:
                name = html.unescape(found["name"])
    return statuses


def read_finished(output: Output) -> list[Case]:
    """Return the tests that the programs have printed the end of, and the programs that crashed."""
    cases = []
    programs, progress = {c.name: c for c in ctest.read_finished(output)}, _progress(output)
    for name in dict.fromkeys([*programs, *progress]):
        ended = junit.flatten([junit.Suite(name, progress[name].ended)], ())
        cases += [replace(case, name=f"{name}/{case.name}") for case in ended]
        is_explained = any(c.outcome == "failed" for c in ended) and not progress[name].running
        if name in programs and programs[name].outcome == "failed" and not is_explained:
            cases.append(programs[name])
    return cases


def read(
    skip: Mapping[str, str], tests: Sequence[str], output: Output, why_empty: str = _NO_TEST
) -> Verdict:
    """Return the programs' tests, named PROGRAM/Suite.Test. An empty program counts as skipped."""
    endings, progress, cases = ctest.endings(output), _progress(output), []
    statuses = _statuses(output) if output.status else {}
    for program in output.cases("ctest.xml"):
        report = output.folder / "gtest" / f"{program.name}.xml"
        ending, status = endings.get(program.name, ""), statuses.get(program.name)
        found = _cases(program, report, ending, status, progress[program.name])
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


def _cases(
    program: Case, report: Path, ending: str, status: int | None, progress: _Progress
) -> list[Case]:
    """Return a program's tests, and a failure with its log if they do not account for its end."""
    try:
        cases = junit.read(report)
    except BadInput:
        printed = junit.Suite(program.name, [*progress.ended, *progress.disabled])
        cases, ended = junit.flatten([printed], ()), False
    else:
        ended = True
    cases = [replace(case, name=f"{program.name}/{case.name}") for case in cases]
    if program.outcome == "skipped" and "***Not Run (Disabled)" in ending:
        return []
    exited = "***Failed" in ending and status is not None
    is_gtests_own = exited and status == _A_TEST_FAILED and not progress.sanitizer
    explained = is_gtests_own and any(case.outcome == "failed" for case in cases)
    if ended and (explained or program.outcome == "passed"):
        return cases
    name = f"{program.name}/{progress.running}" if progress.running else program.name
    cause = re.search(r"\*\*\*(?:Exception: *)?(.*?) +[\d.]+ sec", ending)
    said = f" ({cause[1]})" if cause and cause[1] else ""
    if exited:
        said = f" ({progress.sanitizer or f'status {status}'})"
    how = "failed after its tests" if ended else "ended early"
    message = f"{program.name} {how}{said}\n{program.message}"
    cases = [
        case for case in cases if case.name != name
    ]  # It may have passed in an earlier repeat.
    cases.append(Case(name, "failed", program.seconds, message))
    if progress.running and len(progress.ended) + 1 != progress.total:
        # Expecting that one test to fail must not excuse the loss of the others.
        lost = f"its later tests have no result, since it ended in {progress.running}"
        cases.append(Case(program.name, "failed", message=lost))
    return cases
