"""Reads what a program said of its own end: its last words, and Python's exceptions."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from rocmports.system import streams
from rocmports.text import MIB, plain

_END = 4 * MIB
_LAST_LINES = 5
_NOISE = re.compile(
    r"amdgpu\.ids|NUMA node"  # libdrm and TensorFlow complain of these, and carry on.
    r"|Resource leak detected by SharedSignalPool"  # ROCm 7 says so at most exits.
    r"|^\W*$|^(?:Aborted|Killed|Segmentation fault)\b"
)
NVIDIAS = r"lib(?:cuda|cudart|nvidia-ml|nvrtc)\.so"
"""Many programs look for these first, and say so."""
_COMPLAINT = re.compile(
    r"(?i)\b(?:\w*error|fatal|failed|cannot|could not|no such file|not found)\b"
)
_EXCEPTION = re.compile(r"(?:[\w<>]+\.)*(?P<type>[A-Za-z_]\w*)(?:: .*|:)?")
_PYTEST_SUMMARY = re.compile(r"(?:FAILED|ERROR) \S.*? - (?P<said>\w[\w.]*(?:Error|Exception)\b.*)")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_START = re.compile(r'Traceback \(most recent call last\):$|  File ".*", line [0-9]+$')
"""Python writes no header before a syntax error in the script itself."""
_GROUP_MARGIN = re.compile(r"^ *[|+] (?:Exception Group )?")
_OF_A_PROBE = ("ImportError", "ModuleNotFoundError", "OSError")
_ASSERTION = re.compile(r"\w*Assertion\w*|Failed|SkipTest|Skipped")
"""pytest raises Failed for `pytest.fail`, and for a check such as `pytest.raises`."""


def excerpt(log: Path, start: int, complaints: Iterable[str]) -> str:
    """Return the end of an output, and if it is huge, the first match of each of `complaints`."""
    end = max(start, log.stat().st_size - _END)
    searches = (
        streams.matches(re.compile(pattern, re.M), streams.pieces(log, start))
        for pattern in (complaints if end > start else ())
    )
    first = [found[0] for search in searches for found in islice(search, 1)]
    return "\n".join([*first, "".join(streams.pieces(log, end))])


def _lines(printed: str) -> Iterator[str]:
    return (line[:1000].rstrip() for line in "".join(plain([printed])).splitlines())


def last_lines(printed: str) -> list[str]:
    kept = [line for line in _lines(printed[-100_000:]) if not _NOISE.search(line)]
    return kept[-_LAST_LINES:]


def last_words(printed: str) -> str:
    """Return the line that best says why a program stopped.

    That need not be the very last, since a program's buffered output comes after its errors.
    """
    lines = last_lines(printed)
    complaints = [
        line for line in lines if _COMPLAINT.search(line) and not re.search(NVIDIAS, line)
    ]
    return exception(printed) or (complaints or lines or [""])[-1].strip()


def raised_in_pytest(report: str) -> str:
    """Return the last exception that pytest reports, with any that it names as the cause.

    An assertion does not count, nor does a traceback that a test has only printed.
    """
    said: list[str] = []
    is_caused, previous = False, ""
    for line in _lines(report):
        if line.startswith("E  ") and not previous.startswith("E"):
            said, is_caused = [*(said if is_caused else []), "", line], False
        elif said and line.startswith("E  "):
            said.append(line)
        is_caused, previous = is_caused or line.startswith(_CHAINED[1]), line
    last = "\n".join(said).rpartition("\n\n")[2]
    return "\n".join(said) if exception(last) else ""


def exception(printed: str) -> str:
    """Return the last exception that Python or pytest showed, and that is no assertion."""
    others = (found[0] for found in _exceptions(printed) if not _ASSERTION.fullmatch(found["type"]))
    return ["", *others][-1]


def _exceptions(printed: str) -> list[re.Match[str]]:
    """Leave out those that were handled: all but the last of a chain, and one that was logged in
    a search for an optional library, as a later traceback shows."""
    found: list[re.Match[str] | None] = []
    indent, previous, before_start, probe = None, "", "", None
    for line in (_GROUP_MARGIN.sub("", line) for line in _lines(printed)):
        if line.lstrip().startswith(_CHAINED):
            del found[-1:]
        elif indent is None and (start := _START.search(line)):
            indent, before_start = start.start(), previous  # A test runner may put text in front.
            found = [each for each in found if each is not probe]
        elif indent is not None and (said := _EXCEPTION.fullmatch(line[indent:])):
            found.append(said)
            is_a_tests = before_start.endswith("-" * 20)  # As unittest lists them.
            indent, probe = None, said if said["type"] in _OF_A_PROBE and not is_a_tests else None
        elif line.startswith("E   ") and previous[:2] not in ("E", "E "):
            found.append(_EXCEPTION.fullmatch(line[1:].strip()))
        elif summary := _PYTEST_SUMMARY.fullmatch(line):
            found.append(_EXCEPTION.fullmatch(summary["said"]))
        previous = line
    return [each for each in found if each]
