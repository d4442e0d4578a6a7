"""What the emulator reports of a launch, and in which test that happened.

The virtual GPU's log lists every incident. Each is also printed, and so stands in the output of
its test, between gtest's marks if there are any. Under pytest, the log itself names the test.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rocmports.gpus.virtual.trace import Incident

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
        if (name := _junit_name(each.pytest_test)) in names and not _spoils_a_fixture(each)
    )
    logged = Counter((each.kind, each.message.strip()) for each in incidents)
    printed = Counter(each for output in outputs for each in _printed(*output))
    placed, lost = [], logged.copy()
    for each, count in (by_pytest | printed).items():
        if each.place != Place() and (each.kind, each.message) in logged:
            placed.append(each)
            lost[each.kind, each.message] -= count
    return [*placed, *(Placed(kind, message, Place()) for kind, message in +lost)]


def _printed(program: str, output: str) -> Iterator[Placed]:
    test = ""
    for line in _LINE.finditer(output):
        if line["mark"]:
            test = line["test"] if line["mark"] == "RUN" else ""
        else:
            yield Placed(_KINDS[line["kind"]], line["message"].strip(), Place(program, test))


def _spoils_a_fixture(incident: Incident) -> bool:
    """Any other test may share a fixture, and its wrong results."""
    return incident.kind == "unsupported" and incident.pytest_test.endswith(" (setup)")


def _junit_name(current_test: str) -> str:
    """Return the name that pytest's XML gives to `tests/test_a.py::Group::test_b[1] (call)`."""
    path, bracket, parameters = current_test.rpartition(" (")[0].partition("[")
    file, *inner = path.split("::")
    return ".".join([file.removesuffix(".py").replace("/", "."), *inner]) + bracket + parameters
