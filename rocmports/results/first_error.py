"""Finds the first error in what a failed build printed.

A compiler, a linker and CMake mark their errors beyond doubt, so the first of those is the one.
Anything else, such as a traceback or a script's `error:`, may be harmless, and counts only if it
comes just before the build gives up. What make, Ninja, Bazel and pip then add says only that
something has failed.
"""

import re
import textwrap
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile, takewhile

_WINDOW = 400
"""How many lines are kept on each side of an error."""
_WIDTH = 4000
_NOTES = 40
"""The most lines of a compiler's error."""
_CMAKE_SAYS = 170
"""How many characters of CMake's message are in a headline."""
_NEAR = 25
"""How many lines before the end of a build a doubtful error may be."""

_FILE = r"""(?:[A-Za-z]:)?[^\s:|"'][^:|"]*"""
_PLACE = rf"{_FILE}(?::\d+){{1,2}}|{_FILE}\(\d+(?:,\d+)?\) ?"
_TOOL = r"""(?:[A-Za-z]:)?[^\s:|"']+"""
_BUILD_TOOL = (
    r"(?:\S*[/\\-])?(?:\w*(?:cc|[cg]\+\+|clang|flang|fortran)|cc1\w*|l?ld|lto1|llvm|ninja)"
    r"(?:[-+.][-+.\w]*)?"
)
_MAKE = r"\S*make(?:\.exe)?(?:\[\d+\])?"
_MAY_MATTER = re.compile(
    r"rror|ERROR|FAILED|\*\*\*|ld\b|reference|definition|CMake|make|ninja|extension"
)
_CERTAIN = re.compile(
    rf"(?:{_PLACE}): (?:fatal error|error|Error|ERROR|internal compiler error)(?: \w+)?:"
    rf"|(?:{_BUILD_TOOL}|<command[ -]line>): (?:fatal )?error:"
    r"|CMake Error(?::| at | in | \(dev\))"
    rf"|(?:{_MAKE}|{_PLACE}): \*\*\* .*(?:Stop\.|No rule to make target.*)$"
    rf"|ERROR: (?:{_PLACE}): "
    rf"|(?!.*warning:)(?:{_TOOL}: ?)*(?:{_FILE}:)?(?:\d+|\(\S+\)):(?:\(\S+\):)? "
    r"(?:undefined reference to|multiple definition of) "
    r"|\S+:function .*: error: "
    r"|(?:\S*[/-])?ld(?:\.\w+)?: (?!.*(?i:warning|note):|skipping |.*in function .*:$)"
)
_OPENS = re.compile(rf"FAILED: \S|ERROR: (?:{_PLACE}): .* failed: \(")
"""Ninja and Bazel print this before the output of a command that has failed."""
_GIVES_UP = re.compile(
    rf"{_MAKE}: \*\*\* \[|ninja: build stopped|ERROR: Build did NOT complete"
    rf"|{_TOOL}: error: (?:ld returned|\S+ command failed)"
)
_GOES_ON = re.compile(rf"{_MAKE}: \[.*\(ignored\)$|building '.*' extension$")
"""Errors before this were those of a trial, as when setup.py tries a compiler's flag."""
_FOLDER = re.compile(rf"(?:{_MAKE}|ninja): (Entering|Leaving) directory [`'](.*)'$")
_CMAKE_REMARK = re.compile(r"CMake (?:\w+ )?Warning\b")

_NOT_FOUND = re.compile(
    rf"{_TOOL}: .*: (?:(?:command )?not found|No such file or directory|Permission denied)$"
)
_DOUBTFUL = re.compile(
    rf"(?!warning:|note:){_TOOL}: error: |"
    r"(?i:(?:fatal )?error|fatal)(?:\[\w+\])?(?::| in \w+:) |[\w.]*(?:Error|Exception): "
    rf"|{_NOT_FOUND.pattern}"
)
_SAYS_NOTHING = re.compile(
    r"error: (?:[a-z]+(?:-[a-z]+)+$|command .* failed with exit)|[\w.]*CalledProcessError: "
    r"|ERROR: (?:Failed (?:building wheel|to build)|.* exited with \d+$)"
)
_FRAME = re.compile(r'File ".*", line \d+')
_OTHER_WORK = re.compile(rf"\[ *\d+%\] |\[[\d,]+ ?/ ?[\d,]+\] |{_MAKE}: (?!\*\*\*)|INFO: ")
_LEADS_IN = re.compile(
    r"In file included from |from \S.*:\d+[:,]$|inlined from "
    r"|(?:.*: )?(?:[Ii]n (?:\w+ ){0,3}(?:function|instantiation|substitution|\w+structor)\b.*"
    r"|At (?:global scope|top level))[:,]$"
    rf"|(?:{_PLACE}):  +(?:recursively )?(?:required|in) "
)
_GUTTER = re.compile(r"(?:\d+|\+\+\+)? *\|")
_CARET = re.compile(r"[ ~]*\^[ ~^]*$")
_NOTE = re.compile(rf"(?:{_PLACE}|{_TOOL}): note: |>>> ")
_NEXT_MESSAGE = re.compile(rf"(?:{_PLACE}|{_TOOL}): warning: |\d+ (?:error|warning)s? .*generated")


@dataclass(frozen=True)
class FirstError:
    headline: str
    """The error in one line."""
    lines: Sequence[str]
    """It with what belongs to it: notes, lines of source, a call stack."""
    folders: Sequence[str] = ()
    """Where make or Ninja had said that it was working, the latest first."""


def find(printed: Iterable[str]) -> FirstError | None:
    """Return the first error among lines that have no colour codes, in little memory."""
    search = _Search()
    for line in printed:
        if search.add(line[:_WIDTH].rstrip()):
            break
    return search.result()


@dataclass
class _Search:
    before: deque[str] = field(default_factory=lambda: deque(maxlen=_WINDOW))
    certain: list[str] = field(default_factory=list)
    """The first certain error, and the lines after it."""
    folders: list[str] = field(default_factory=list)
    opening: str = ""
    ending: str = ""
    remark: int | None = None
    """The indent of a warning of CMake's that is still going on. It may quote errors."""

    def add(self, line: str) -> bool:
        """Take the next line, and tell whether that is enough."""
        if self.remark is not None and (not line or _indent(line) > self.remark):
            return False
        self.remark = None
        text = line.lstrip() if _MAY_MATTER.search(line) else ""
        starts_anew = text and (_GOES_ON.match(text) or _OPENS.match(text))
        if starts_anew and not (self.opening or self._is_quoting(line)):
            self.before.clear()  # All of that was harmless.
            self.certain.clear()
        if self.certain:
            if len(self.certain) < _WINDOW:
                self.certain.append(line)
            return bool(_GIVES_UP.match(text)) and not self._is_quoting(line)
        if text and self._ends_at(line, text):
            return True
        if not self.certain:
            self.before.append(line)
        return False

    def _is_quoting(self, line: str) -> bool:
        """Tell whether a line is part of an error of CMake's, as the output of its own trial is."""
        first = self.certain[0] if self.certain else ""
        return first.lstrip().startswith("CMake Error") and _indent(line) > _indent(first)

    def _ends_at(self, line: str, text: str) -> bool:
        if _OPENS.match(text):
            if self.opening and _doubtful(list(self.before)):
                return True
            self.opening = self.opening or text
        elif _GIVES_UP.match(text):
            self.ending = line
            return True
        elif _CERTAIN.match(text):
            self.certain.append(line)
        elif _CMAKE_REMARK.match(text):
            self.remark = _indent(line)
        elif folder := _FOLDER.match(text):
            if folder[1] == "Entering":
                self.folders = [folder[2], *self.folders[:_WINDOW]]
            elif folder[2] in self.folders:
                self.folders.remove(folder[2])
        return False

    def result(self) -> FirstError | None:
        before = list(self.before)
        if self.certain and self.certain[0].lstrip().startswith("CMake Error"):
            found: FirstError | None = _of_cmake(self.certain)
        elif self.certain:
            found = _of_compiler(before, self.certain)
        else:
            lines = [*before, *filter(None, [self.ending])]
            found = (_of_bazel(lines) if "ERROR: Build" in self.ending else None) or _doubtful(
                lines
            )
            if not found and (headline := self.opening or self.ending.strip()):
                found = FirstError(headline, _dedented(_own(lines)[-_NEAR:]))
        if found and self.opening and self.opening not in found.lines:
            found = replace(found, lines=[self.opening, *found.lines])
        return found and replace(found, folders=self.folders)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _dedented(lines: Sequence[str]) -> list[str]:
    """Return lines without the margin that pip gives them, and with no blank ones at the end."""
    margin = min((_indent(line) for line in lines if line), default=0)
    return "\n".join(line[margin:] for line in lines).rstrip().split("\n")


def _own(lines: Iterable[str]) -> list[str]:
    """Leave out the progress of the other jobs of a parallel build."""
    return [line for line in lines if not _OTHER_WORK.match(line.lstrip()) or _is_missing(line)]


def _is_missing(line: str) -> bool:
    return bool(_NOT_FOUND.match(line.lstrip()))


def _of_cmake(lines: Sequence[str]) -> FirstError:
    first, *rest = lines

    def belongs(line: str) -> bool:
        return not line or _indent(line) > _indent(first) or line.lstrip().startswith("Call Stack")

    whole = _dedented([first, *takewhile(belongs, rest)])
    said = takewhile(lambda line: not line.startswith("Call Stack"), whole)
    width = len(whole[0]) + _CMAKE_SAYS
    headline = textwrap.shorten(" ".join(said), width, placeholder=" ...", break_on_hyphens=False)
    return FirstError(headline, whole)


def _of_compiler(before: Sequence[str], lines: Sequence[str]) -> FirstError:
    first, *rest = _own(lines)
    leading: list[str] = []
    for line in takewhile(_may_lead_in, reversed(_own(before))):
        leading.insert(0, line)
    while leading and not _LEADS_IN.match(leading[0].lstrip()):
        del leading[0]  # These are an earlier warning's lines of source.
    following = list(_notes(rest))
    while following and _LEADS_IN.match(following[-1].lstrip()):
        del following[-1]
    return FirstError(first.strip(), _dedented([*leading[-_NOTES:], first, *following[:_NOTES]]))


def _may_lead_in(line: str) -> bool:
    return bool(_LEADS_IN.match(line.lstrip()) or _GUTTER.match(line.lstrip()))


def _notes(lines: Sequence[str]) -> Iterator[str]:
    """Yield the notes and the source that follow an error, among what other jobs have printed."""
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        text = line.lstrip()
        is_source = _GUTTER.match(text) or _CARET.match(text) or _CARET.match(following)
        if is_source or _NOTE.match(text) or _LEADS_IN.match(text):
            yield line
        elif any(each.match(text) for each in (_CERTAIN, _NEXT_MESSAGE, _GIVES_UP, _OPENS)):
            return


def _of_bazel(lines: Sequence[str]) -> FirstError | None:
    """Return Bazel's first error, from which the others follow, unless it is a command's."""
    errors = list(dropwhile(lambda line: not line.startswith("ERROR: "), _dedented(_own(lines))))
    is_own = errors and not _OPENS.match(errors[0])
    return FirstError(errors[0], errors[:_NEAR]) if is_own else None


def _doubtful(lines: Sequence[str]) -> FirstError | None:
    """Return the complaint that comes last before the end, or the first of several in a row."""
    lines = _own(lines)
    number, distance = len(lines), 0
    while number and distance < _NEAR:
        number -= 1
        start, text = _traceback_above(lines, number), lines[number].strip()
        if start < number and not _SAYS_NOTHING.match(text):
            return _of_python(lines, number)
        if _is_complaint(text):
            while (
                number and _is_complaint(lines[number - 1]) and not _is_missing(lines[number - 1])
            ):
                number -= 1
            return FirstError(lines[number].strip(), _dedented(_up_to_pip(lines[number:])[:_NEAR]))
        number, distance = start, distance + bool(text)
    return None


def _is_complaint(line: str) -> bool:
    return bool(_DOUBTFUL.match(line.lstrip())) and not _SAYS_NOTHING.match(line.lstrip())


def _up_to_pip(lines: Sequence[str]) -> list[str]:
    """Return the first line, and those after it that come before what pip makes of them."""

    def belongs(line: str) -> bool:
        is_outside = line and _indent(line) < _indent(lines[0])
        return not (is_outside or _SAYS_NOTHING.match(line.lstrip()))

    return [lines[0], *takewhile(belongs, lines[1:])]


def _traceback_above(lines: Sequence[str], number: int) -> int:
    """Return where the traceback starts whose exception is at `number`, or else that number."""
    start, margin = number, _indent(lines[number])
    while lines[number] and start and lines[start - 1] and _indent(lines[start - 1]) > margin:
        start -= 1
    if not any(_FRAME.match(line, margin + 2) for line in lines[start:number]):
        return number
    return start - bool(start and "Traceback (most" in lines[start - 1])


def _of_python(lines: Sequence[str], number: int) -> FirstError:
    frames = lines[_traceback_above(lines, number) : number]
    shown = frames if len(frames) <= _NOTES else [frames[0], *frames[-_NOTES:]]
    message = list(takewhile(bool, _up_to_pip(lines[number:])[:_NEAR]))
    return FirstError(lines[number].strip(), _dedented([*shown, *message]))
