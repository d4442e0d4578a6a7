"""Reads the results of gtest programs: from their XML, or else from what they printed."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from rocmports.errors import BadInput, Failed
from rocmports.plan.steps import Output
from rocmports.recipes import ctest
from rocmports.results import junit
from rocmports.results.model import Case, CaseOutcome, Verdict
from rocmports.system import streams

NO_TEST = "the program holds no test"
LISTS = "gtest-lists"
"""In `OUT`, the folder of what the programs write for --gtest_list_tests."""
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


def filters_for(program: str, names: Iterable[str]) -> list[str]:
    """Return the gtest filters among `names` that apply to `program`; "*" stands for all of it."""
    pairs = (name.partition("/") for name in names)
    return [test or "*" for owner, _, test in pairs if fnmatchcase(program, owner)]


def listed(output: Output) -> dict[str, list[str]]:
    """Return each program's tests. One that lists none, as before gtest 1.8.1, stands for them."""
    programs = {}
    for name in sorted(ctest.endings(output)):
        report, tests = output.folder / LISTS / f"{name}.xml", []
        with suppress(BadInput):
            # A program that ignores its arguments has run its tests, and would ignore a filter.
            if b' classname="' not in (report.read_bytes() if report.exists() else b""):
                suites = junit.suites(report)
                tests = [f"{name}/{each.name}.{c.name}" for each in suites for c in each.cases]
        programs[name] = tests or [name]
    return programs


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
    skip: Mapping[str, str], tests: Sequence[str], output: Output, why_empty: str = NO_TEST
) -> Verdict:
    """Return the programs' tests, named PROGRAM/Suite.Test. An empty program counts as skipped."""
    endings, progress, cases = ctest.endings(output), _progress(output), []
    statuses = _statuses(output) if output.status else {}
    for program in output.cases("ctest.xml"):
        report = output.folder / "gtest" / f"{program.name}.xml"
        ending, status = endings.get(program.name, ""), statuses.get(program.name)
        found = _cases(program, report, ending, status, progress[program.name])
        for entry, reason in {} if tests else skip.items():
            for test in filters_for(program.name, [entry]):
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
    # It may have passed in an earlier repeat.
    cases = [case for case in cases if case.name != name]
    cases.append(Case(name, "failed", program.seconds, message))
    if progress.running and len(progress.ended) + 1 != progress.total:
        # Expecting that one test to fail must not excuse the loss of the others.
        lost = f"its later tests have no result, since it ended in {progress.running}"
        cases.append(Case(program.name, "failed", message=lost))
    return cases
