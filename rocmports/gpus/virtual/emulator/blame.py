"""Finds the test in which the emulator reported something, and changes that test's outcome.

The virtual GPU's log lists every incident. Each is also printed, and so stands in the output of
its test, between gtest's marks if there are any. Under pytest, the log itself names the test.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from rocmports.gpus.virtual.trace import Incident
from rocmports.results.model import WHOLE_STEP, Case

LACKS = "the emulator cannot run this, so there is no result"
_SEPARATORS = ("/", "::")
"""What stands between a program's name and that of a test in it."""
_KINDS = {"unsupported": "unsupported", "fault": "fault", "sanitizer": "finding"}
_LINE = re.compile(
    rf"emulated GPU: (?P<kind>{'|'.join(_KINDS)}): (?P<message>.*)"
    r"|\[ +(?P<mark>RUN|OK|FAILED|SKIPPED) +\] (?P<test>[^\s,]+)"
)


class Place(NamedTuple):
    """Where an incident happened. With neither name, it was anywhere in the command."""

    program: str = ""
    """What the test runner started: one of CTest's tests, or one of Bazel's targets."""
    test: str = ""
    """The test within that program."""


class Placed(NamedTuple):
    kind: str
    message: str
    place: Place


def place(
    incidents: Sequence[Incident], outputs: Iterable[tuple[str, str]], tests: Iterable[str]
) -> list[Placed]:
    """Return each incident with its place, given each program's output and the tests' names.

    An incident that is logged more often than it is found also happened in an unknown place.
    """
    names = set(tests)
    by_pytest = Counter(
        Placed(each.kind, each.message.strip(), Place(test=name))
        for each in incidents
        if (name := junit_name(each.pytest_test)) in names and not _spoils_a_fixture(each)
    )
    logged = Counter((each.kind, each.message.strip()) for each in incidents)
    printed = Counter(each for each in _printed(outputs) if (each.kind, each.message) in logged)
    placed, lost = [], logged.copy()
    for each, count in (by_pytest | printed).items():
        if each.place != Place():
            placed.append(each)
            lost[each.kind, each.message] -= count
    return [*placed, *(Placed(kind, message, Place()) for kind, message in +lost)]


def _printed(outputs: Iterable[tuple[str, str]]) -> Iterator[Placed]:
    running: dict[str, str] = {}
    for program, text in outputs:
        for line in _LINE.finditer(text):
            if line["mark"]:
                running[program] = line["test"] if line["mark"] == "RUN" else ""
            else:
                where = Place(program, running.get(program, ""))
                yield Placed(_KINDS[line["kind"]], line["message"].strip(), where)


def _spoils_a_fixture(incident: Incident) -> bool:
    """Any other test may share a fixture, and its wrong results."""
    return incident.kind == "unsupported" and incident.pytest_test.endswith(" (setup)")


def junit_name(current_test: str) -> str:
    """Return the name that pytest's XML gives to `tests/test_a.py::Group::test_b[1] (call)`."""
    path, bracket, parameters = current_test.rpartition(" (")[0].partition("[")
    file, *inner = path.split("::")
    return ".".join([file.removesuffix(".py").replace("/", "."), *inner]) + bracket + parameters


def apply(incidents: Sequence[Placed], cases: list[Case]) -> None:
    """Change `cases`. Unsupported instructions come last, since they void a test's result."""
    by_name = {case.name: case for case in cases}
    faults, findings, lacks = (_first(incidents, k) for k in ("fault", "finding", "unsupported"))
    for place, message in faults.items():
        _fault(message, _at(place, by_name), cases)
    for place, message in findings.items():
        _finding(message, _at(place, by_name), cases)
    # If a program's output shows a fault, it would also show an unsupported instruction.
    guilty = {place.program for place in (*faults, *findings)} - {each.program for each in lacks}
    spared = {case.name for program in guilty - {""} for case in _within(program, cases)}
    for place, message in lacks.items():
        _unsupported(message, place, _at(place, by_name), cases, spared)


def _first(incidents: Sequence[Placed], kind: str) -> dict[Place, str]:
    """Return the first message of that kind in each place."""
    first: dict[Place, str] = {}
    for incident in incidents:
        if incident.kind == kind:
            first.setdefault(incident.place, incident.message)
    return first


def _at(place: Place, cases: dict[str, Case]) -> list[Case]:
    """Return the case of the test, and the one that stands for its program, where they exist."""
    program, test = place
    names = [f"{program}{between}{test}" for between in _SEPARATORS] if program else [test]
    return [cases[name] for name in (*names, program) if name in cases]


def _within(program: str, cases: Sequence[Case]) -> list[Case]:
    starts = tuple(program + between for between in _SEPARATORS) if program else ""
    return [case for case in cases if case.name == program or case.name.startswith(starts)]


def _lead_with(message: str, case: Case) -> None:
    case.message = f"{message}\n{case.message}".rstrip()


def _fault(message: str, found: list[Case], cases: list[Case]) -> None:
    """The process was ended, as on a card. That is no failure in a test that expects it."""
    if not found:
        found = cases if len(cases) == 1 else [case for case in cases if case.name == WHOLE_STEP]
    for case in found:
        if case.outcome == "failed":
            _lead_with(message, case)


def _finding(message: str, found: list[Case], cases: list[Case]) -> None:
    message = f"the sanitizer found {message}"
    if not (found := found or (cases if len(cases) == 1 else [])):
        cases.append(Case(WHOLE_STEP, "failed", message=message))
    for case in found:
        case.outcome = "failed"
        _lead_with(message, case)


def _unsupported(
    message: str, place: Place, found: list[Case], cases: list[Case], spared: Collection[str]
) -> None:
    """Outside any test, it may have spoiled every test of its program."""
    if not found or not place.test:
        found = [*found, *(c for c in _within(place.program, cases) if c.outcome != "skipped")]
    if not found:
        cases.append(Case(WHOLE_STEP, "failed"))
    # A crash or an early end of the command may follow from the wrong results too.
    for case in (*found, *(case for case in cases if case.name == WHOLE_STEP)):
        if case.outcome != "infra" and case.name not in spared:
            case.outcome, case.message = "infra", f"{LACKS}: {message}"
