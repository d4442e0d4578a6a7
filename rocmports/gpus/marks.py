"""Tells where in the HIP runtime's logs each test of one process starts and ends."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from rocmports.text import MIB

_GTEST_LINE = re.compile(
    rb"\[(?: +(?P<word>RUN|OK|FAILED|SKIPPED) +\] (?:\x1b\[m)?(?P<test>[^\r\n]+)"
    rb"|-{10}\] (?:\x1b\[m)?(?:[0-9]+ tests? from (?P<suite>[^\s,\x1b]+)|Global test environment))"
)


class Mark(msgspec.Struct):
    """What was logged since the last mark is the work of `test`, of `fixture`, or of neither."""

    sizes: dict[str, int]
    """The size of each log that has grown."""
    test: str = ""
    fixture: str = ""
    uses: list[str] = []
    """The shared fixtures that `test` uses."""


class JsonMarks:
    """The marks that a test runner writes to a file, as a line of JSON each."""

    def __init__(self, path: Path) -> None:
        self._path, self.position = path, 0

    def new(self) -> list[Mark]:
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            file.seek(self.position)
            lines, newline, _ = file.read().rpartition(b"\n")
        self.position += len(lines + newline)
        return msgspec.json.Decoder(Mark).decode_lines(lines)


class GtestMarks:
    """The marks in a log that also holds the output of a gtest program, in the order of writing.

    What happens between tests is a fixture of their suite, or else of the whole program.
    """

    def __init__(self, path: Path, program: str) -> None:
        self.path, self._program = path, program
        self._position, self._unfinished_line = 0, b""
        self._fixture, self._test = program, ""
        self.has_ended_a_test = False

    def new(self, end: int) -> Iterator[Mark]:
        with self.path.open("rb") as file:
            file.seek(self._position)
            while data := file.read(min(MIB, end - self._position)):
                start = self._position - len(self._unfinished_line)
                lines, _, rest = (self._unfinished_line + data).rpartition(b"\n")
                self._position, self._unfinished_line = self._position + len(data), rest[-MIB:]
                for found in _GTEST_LINE.finditer(lines):
                    yield from self._follow(found, start + found.start())

    def up_to(self, size: int) -> Mark:
        """Return the mark that ends what is running."""
        sizes = {self.path.name: size}
        return Mark(sizes, self._test, self._fixture, uses=[self._program, self._fixture])

    def _follow(self, line: re.Match[bytes], position: int) -> Iterator[Mark]:
        name = (line["test"] or line["suite"] or b"").decode(errors="replace")
        name = f"{self._program}/{name}" if name else self._program
        if self._test:  # Other lines are those of a program that the test started.
            rest = name.removeprefix(self._test)
            if rest != name and rest[:1] in ("", " ", ",") and line["word"] != b"RUN":
                yield self.up_to(position)
                self._test, self.has_ended_a_test = "", True
        elif line["word"] == b"RUN":
            yield self.up_to(position)
            self._test = name
        elif not line["word"]:
            yield self.up_to(position)
            self._fixture = name
