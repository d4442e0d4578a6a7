"""Finds gtest programs, and has CTest run them."""

import mmap
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from rocmports.errors import Failed
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.steps import (
    HOUR,
    OUT,
    Arg,
    Command,
    Output,
    Runtime,
    Step,
    join,
    own_folder,
    walk,
)
from rocmports.recipes import ctest
from rocmports.recipes.builds import folder_for
from rocmports.recipes.gtest_results import LISTS, NO_TEST, filters_for, listed, read, read_finished
from rocmports.results.division import Shard
from rocmports.results.model import Division
from rocmports.results.names import masked
from rocmports.system import files
from rocmports.system.operating import native

# A flag's name where gtest is linked in, and the symbol that registers a test where it is not.
_MARKS = (b"gtest_list_tests", b"MakeAndRegisterTestInfo")
# A program with no test of its own has neither, if gtest's main function is a shared library.
_MARKS_OF_EMPTY = (b"libgtest_main.so",)
_WORKING_FOLDERS = Path(__file__).with_name("working_folders.cmake")
_ORDERED_LOG = Path(__file__).with_name("ordered_log.sh")
_CWD = "GTEST_PROGRAMS_FOLDER"
"""The variable that tells CTest's list where the programs run."""
_LONGEST_ARGUMENT = 8000
_SHARD = "GTEST_PROGRAMS_SHARD"
"""The variable that names a script, which may set EVERY, and OWN_<digest> for single programs.
Those are further arguments."""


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
    why_empty: str = NO_TEST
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


def _filter(
    programs: GtestPrograms, tests: Sequence[str], name: str
) -> tuple[list[str], list[str]]:
    """Return what to run of a program and what to skip. A test that is named is never skipped."""
    if tests:
        return list(map(_as_filter, filters_for(name, tests))), []
    positive, _, negative = programs.filter.partition("-")
    return [positive or "*"], [*filter(None, [negative]), *filters_for(name, programs.skip)]


def _as_filter(test: str) -> str:
    return re.sub("[:-]", "?", test)  # A filter has no way to quote its separators.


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
    lines += [f"if(DEFINED ENV{{{_SHARD}}})", f'include("$ENV{{{_SHARD}}}")', "endif()"]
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
        words = " ".join(map(ctest.quoted, [name, *start, *argv]))
        lines.append(f"add_test({words} ${{EVERY}} ${{OWN_{ctest.digest(name)}}})")
        lines.append(f"set_tests_properties({ctest.quoted(name)} PROPERTIES {properties})")
        runtime.say(f"found {name}")
    files.write_text(path, "\n".join(lines) + "\n")
    files.write_text(path.with_name(ctest.DEFAULTS), "")


def _divide(shard: Shard, output: Output) -> Division:
    """Give each program a filter. gtest's own sharding would go by the order of registration."""
    programs = listed(output)
    division = shard.divide(name for names in programs.values() for name in names)
    own = set(division.own)
    taken = {each: [n for n in names if masked(n) in own] for each, names in programs.items()}
    lines = ctest.choosing([program for program, names in taken.items() if names])
    for program, names in taken.items():
        if tests := [_as_filter(name.partition("/")[2]) for name in names if name != program]:
            chosen, digest = f"--gtest_filter={':'.join(tests)}", ctest.digest(program)
            word = ctest.quoted(chosen)
            if len(chosen) > _LONGEST_ARGUMENT:
                files.write_text(output.folder / f"{digest}.flags", f"{chosen}\n")
                word = f'"--gtest_flagfile=${{CMAKE_CURRENT_LIST_DIR}}/{digest}.flags"'
            lines.append(f"set(OWN_{digest} {word})")
    files.write_text(output.folder / ctest.SHARD_SCRIPT, "\n".join(lines) + "\n")
    return division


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
    on_wrong_results: OnWrongResults = "ignores",
    program_timeout: float = 900.0,
    side_by_side: bool = False,
) -> Step:
    """Run gtest programs, one by one or `side_by_side`. Their tests are named PROGRAM/Suite.Test.

    Without `cwd`, a program of a CMake build runs where the project's CTest runs it, or else in its
    own folder. A program of any other build runs in the build folder. One that was not built runs
    in `OUT`.
    """
    needs = list(needs)
    cwd, ask_cmake = _usual_place(needs) if cwd is None else (cwd, False)
    cmake_build = Path(cwd) if ask_cmake else None
    folder = folder_for(job, "gtest", programs, job.tests, cmake_build, job.gfx if gpus else "")
    path = folder / "CTestTestfile.cmake"
    launcher = _ORDERED_LOG if gpus and not job.rocm.on_windows else None
    scripts = _WORKING_FOLDERS, ctest.EACH_TEST, launcher
    found = job.call(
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
    limits = "--parallel", str(at_once), "--timeout", f"{program_timeout:g}"
    command = job.command(
        job.suite,
        *("ctest", "--test-dir", folder, "--output-junit", OUT / "ctest.xml", "--verbose"),
        *(*limits, "--test-output-size-failed", str(16 << 20)),
        *("--test-action", "Test", "--no-compress-output"),  # For the exit statuses.
        needs=[found],
        env={**(env or {}), "GTEST_OUTPUT": ("xml:", OUT / "gtest", "/"), _CWD: cwd},
        cwd=cwd,
        gpus=gpus,
        on_wrong_results=on_wrong_results,
        heavy=not gpus,
        timeout=overall_limit,
        read=partial(read, dict(programs.skip), job.tests, why_empty=programs.why_empty),
    )
    command = replace(command, read_finished=read_finished)
    if job.shard and "GTEST_TOTAL_SHARDS" not in command.env:  # With that, it is a shard already.
        reports = join("GTEST_OUTPUT=xml:", OUT / LISTS, "/")
        command = replace(
            command,
            argv=(*command.argv, *ctest.ONLY_CHOSEN),
            env={**command.env, _SHARD: OUT / ctest.SHARD_SCRIPT},
            given_files={ctest.SHARD_SCRIPT: "set(EVERY --gtest_list_tests)\n"},
            list_tests=(*ctest.UNLOGGED, reports, "ctest", "--test-dir", folder, *limits),
            divide=partial(_divide, job.shard),
        )
    return replace(command, test_outputs=ctest.test_outputs, tool_checks=ctest.TOOL_CHECKS)
