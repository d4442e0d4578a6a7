"""Reads the JUnit XML that Bazel, gtest, pytest, CTest and this tool write."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from math import inf
from pathlib import Path
from typing import get_args
from xml.parsers import expat

from rocmports.errors import BadInput
from rocmports.results import outcomes
from rocmports.results.model import Case, CaseOutcome, CellResult, GpuUse, Record
from rocmports.results.names import mask_all
from rocmports.results.record import FORMAT, verdict_from
from rocmports.results.redaction import Redactor
from rocmports.results.xml_repair import repaired
from rocmports.system import stored
from rocmports.text import MIB, counted, read_bytes

CHUNK = MIB
_MOST_FROM_A_PIPE = 512 * MIB
_LONGEST_TAG = 8 * MIB
MAX_DEPTH = 64
MAX_MESSAGE = 4000
CELL = "rocm-ports.cell"
"""The property of a merged file's suite that holds the rest of its cell, as JSON."""
EXACT_NAME = "rocm-ports.name"
USED_GPU = "rocm-ports.used_gpu"
PYTEST = "pytest"
"""The name that pytest gives its suite."""
_NOT_COLLECTED = "collection failure"
"""pytest's message for a file or a class whose tests it could not list."""


_STATUSES: dict[str, CaseOutcome] = {
    **dict.fromkeys(("notrun", "disabled", "skipped", "suppressed"), "skipped"),
    **dict.fromkeys(("fail", "failed", "failure", "error", "errored"), "failed"),
    **dict.fromkeys(("timeout", "timedout", "crashed", "aborted"), "failed"),
    "flaky": "flaky",
    "expected-failure": "expected-failure",
    "unexpected-pass": "unexpected-pass",
    "infra": "infra",
}
_CHILDREN: dict[str, CaseOutcome] = {
    **dict.fromkeys(("failure", "error", "rerunFailure", "rerunError"), "failed"),
    **dict.fromkeys(("flakyFailure", "flakyError", "rerun"), "flaky"),
    "skipped": "skipped",
}
CTEST_COULD_NOT_START = (
    "Unable to find executable",
    "Required Files Missing",
    "Fixture dependency failed",
    "Missing Configuration",
    "Failed to start",
    "Failed to change working directory",
    "Insufficient resources",
)
"""CTest counts these tests as failures, but writes them as skipped."""
_GPU_USES: dict[str, GpuUse] = {use: use for use in get_args(GpuUse)}
_WEIGHT = ("passed", "skipped", "flaky", "failed", "expected-failure", "unexpected-pass", "infra")


@dataclass
class Suite:
    name: str
    cases: list[Case] = field(default_factory=list)
    cell: str = ""
    timestamp: str = ""
    faults: list[str] = field(default_factory=list)
    """The names of the cases that stand for an error of the suite itself."""


class OtherXml(BadInput):
    """The file is XML, but of another kind than JUnit."""


def read(path: Path) -> list[Case]:
    """Return the tests of a file, each under a name of its own."""
    found = suites(path)
    return flatten(found, ambiguous(found))


def suites(path: Path) -> list[Suite]:
    """Return the tests of a file by suite, named `classname.name`."""
    try:
        # A file may have to be read twice, which a pipe cannot be.
        with (
            path.open("rb")
            if path.is_file()
            else BytesIO(read_bytes(path, _MOST_FROM_A_PIPE)) as file
        ):
            with suppress(expat.ExpatError, LookupError, ValueError):
                return _Reader(path).parse(iter(partial(file.read, CHUNK), b""))
            file.seek(0)
            reader = _Reader(path, is_repaired=True)
            return reader.parse(repaired(iter(partial(file.read, CHUNK), b"")))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except expat.ExpatError as error:
        cause = "the file is empty" if reader.is_blank else expat.ErrorString(error.code)
        raise BadInput(
            f"{path}:{error.lineno}: the XML is broken: {cause}. "
            "Check that it is a JUnit file, and that the tests ran to their end."
        ) from None


def ambiguous(found: Sequence[Suite]) -> set[str]:
    """Return the test names that suites of different names share."""
    names = [case.name for suite in found for case in suite.cases] if len(found) > 1 else []
    if len(set(names)) == len(names):
        return set()
    pairs = {(suite.name, case.name) for suite in found for case in suite.cases}
    return {name for name, count in Counter(name for _, name in pairs).items() if count > 1}


def flatten(found: Sequence[Suite], shared: Collection[str]) -> list[Case]:
    """Return each test once. A name that is in `shared` gets its suite's name in front."""
    every = [case for suite in found for case in suite.cases]
    if not shared and len({case.name for case in every}) == len(every):
        return every
    cases: dict[str, Case] = {}
    for suite in found:
        for case in suite.cases:
            if case.name in shared:
                case = replace(case, name=f"{suite.name}/{case.name}")
            first = cases.setdefault(case.name, case)
            if first is not case:
                cases[case.name] = max(first, case, key=_severity)
    return list(cases.values())


def _severity(case: Case) -> int:
    return -1 if case.outcome == "skipped" else _WEIGHT.index(case.outcome)


class _Reader:
    """One pass over a file that builds no tree and expands no entity."""

    def __init__(self, path: Path, *, is_repaired: bool = False) -> None:
        self.path, self.is_repaired, self.is_blank = path, is_repaired, True
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self.root
        self.parser.EndElementHandler = self.end
        self.parser.EntityDeclHandler = self.entity
        self.found = [Suite(path.stem)]
        self.open = self.found[:]
        self.case: Case | None = None
        self.depth = 0
        self.text: list[str] | None = None
        self.text_depth = 0
        self.by_pytest = False
        self.declared: list[tuple[int, int]] = []
        """For each open suite, the failures that it declares and its place in `found`."""

    def parse(self, pieces: Iterable[bytes | str]) -> list[Suite]:
        given = 0
        for piece in pieces:
            self.is_blank = self.is_blank and not piece.strip()
            self.parser.Parse(piece)
            given += len(piece)
            if given - self.parser.CurrentByteIndex > _LONGEST_TAG and not self.is_repaired:
                raise ValueError("a tag is huge, and needs repair")
        self.parser.Parse(b"", True)
        for suite in self.found:
            is_pytest = self.by_pytest or suite.name == PYTEST
            if is_pytest and len({case.name for case in suite.cases}) < len(suite.cases):
                suite.cases = outcomes.joined_attempts(suite.cases)
        return [suite for suite in self.found if suite.cases or suite.cell]

    def error(self, problem: str) -> BadInput:
        return BadInput(f"{self.path}:{self.parser.CurrentLineNumber}: {problem}")

    def entity(self, *declaration: object) -> None:
        raise self.error("entity declarations are not allowed. Remove the DOCTYPE.")

    def root(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in ("testsuites", "testsuite"):
            raise OtherXml(
                f"{self.path}:{self.parser.CurrentLineNumber}: <{tag[:40]}> is not the "
                "<testsuites> or <testsuite> of a JUnit file. Write one with --gtest_output=xml, "
                "pytest --junitxml or ctest --output-junit."
            )
        self.by_pytest = attributes.get("name") == "pytest tests"
        self.parser.StartElementHandler = self.start
        self.start(tag, attributes)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"nested more than {MAX_DEPTH} levels deep. Is it the right file?")
        if tag != "testcase":
            return self.other(tag, attributes)
        get = attributes.get
        name, group = get("name", "").strip(), get("classname", "").strip()
        if group and group != name:
            name = f"{group}.{name}" if name else group
        if self.is_repaired and "\ufffd" in name:
            raise self.error("a test's name is not UTF-8 text. Save the file as UTF-8.")
        try:
            seconds = float(get("time", 0))
        except ValueError:
            seconds = 0.0
        outcome: CaseOutcome = "passed"
        if "status" in attributes or "result" in attributes:
            status, result = get("status", "").lower(), get("result", "").lower()
            outcome = _STATUSES.get(status) or _STATUSES.get(result, outcome)
        suite = self.open[-1]
        self.case = Case(name or suite.name, outcome, seconds if 0 <= seconds < inf else 0.0)
        # gtest gives no name to a failure in the set-up of a suite or of the whole program.
        self.case.selectable = bool(get("name"))
        return suite.cases.append(self.case)

    def other(self, tag: str, attributes: dict[str, str]) -> None:
        case, suite, name = self.case, self.open[-1], attributes.get("name", "")
        if tag == "testsuite":
            counts = (attributes.get(key, "") for key in ("failures", "errors"))
            declared = sum(int(count) for count in counts if re.fullmatch("[0-9]{1,9}", count))
            self.declared.append((declared, len(self.found)))
            self.found.append(Suite(name or suite.name, timestamp=attributes.get("timestamp", "")))
            self.open.append(self.found[-1])
        elif tag == "property" and name == CELL:
            suite.cell = attributes.get("value", "")
        elif tag == "property" and name == EXACT_NAME and case:
            case.name = f"{suite.name}.{json.loads(attributes.get('value', ''))}"
        elif tag == "property" and name == USED_GPU and case:
            case.used_gpu = _GPU_USES.get(attributes.get("value", ""), "unknown")
        elif case and tag in _CHILDREN:
            message = attributes.get("message", "")
            outcome = outcomes.counted_outcome(message) if tag == "skipped" else _CHILDREN[tag]
            case.outcome = max(case.outcome, outcome, key=_WEIGHT.index)
            case.selectable = case.selectable and message != _NOT_COLLECTED
            self.collect(message)
        elif case and tag in ("system-out", "system-err") and case.outcome == "failed":
            self.collect("")
        elif _CHILDREN.get(tag) == "failed":
            self.fault(attributes.get("message", ""))

    def fault(self, message: str) -> None:
        """Note an error of the open suite, which belongs to none of its tests."""
        suite = self.open[-1]
        suite.cases.append(Case(suite.name, "failed", 0.0, message, selectable=False))
        suite.faults.append(suite.name)

    def close_suite(self) -> None:
        declared, place = self.declared.pop()
        cases = (case for suite in self.found[place:] for case in suite.cases)
        if declared and not any(case.outcome not in ("passed", "skipped") for case in cases):
            self.fault(f"the suite declares {counted(declared, 'failure')}, and names none")
        self.open.pop()

    def collect(self, headline: str) -> None:
        self.text, self.text_depth = [headline], self.depth
        self.parser.CharacterDataHandler = self.add_text

    def add_text(self, text: str) -> None:
        """Keep only the first and last pieces, which is all that a message shows."""
        assert self.text
        self.text.append(text)
        del self.text[5:-4]

    def end(self, tag: str) -> None:
        if tag == "testcase":
            self.case = None
        elif tag == "testsuite":
            self.close_suite()
        elif self.text and self.case and self.depth == self.text_depth:
            self.parser.CharacterDataHandler = None
            headline, body = self.text[0].strip(), "".join(self.text[1:]).strip()
            pieces = self.case.message, "" if headline in body else headline, body
            self.case.message = _shortened("\n".join(filter(None, pieces)))
            if self.case.outcome == "skipped" and headline in CTEST_COULD_NOT_START:
                self.case.outcome = "failed"
            self.text = None
        self.depth -= 1


def _shortened(text: str) -> str:
    half = MAX_MESSAGE // 2
    return text if len(text) <= MAX_MESSAGE else f"{text[:half]}\n[...]\n{text[-half:]}"


def as_record(path: Path, found: Sequence[Suite]) -> Record | None:
    """Return the run that these suites were written from, or None if another tool wrote them."""
    if not found or not all(suite.cell for suite in found):
        return None
    cells = []
    for suite in found:
        with stored.checking(f"{path}: {suite.name}", "Name the run's folder."):
            document = stored.typed(json.loads(suite.cell), dict[str, object])
            if (version := stored.typed(document.get("version"), int)) != FORMAT:
                raise BadInput(f"{path} has format version {version}; upgrade rocm-ports.")
            cell = verdict_from(document, CellResult)
            cell.cases = suite.cases[: stored.typed(document.get("count"), int)]
        for case in cell.cases:
            case.name = case.name[len(suite.name) + 1 :]
        mask_all(cell.cases)
        cells.append(Redactor().cell(cell))
    return Record(cells=cells, planned=[cell.id for cell in cells])
