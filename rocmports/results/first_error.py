"""Finds the first error in what a failed build printed.

A compiler, a linker and CMake mark their errors beyond doubt. But a build may try a compiler and
go on, so the one is the first error of the command that stopped the build. Ninja and Bazel name
that command, and make names its target; otherwise it is the last that printed an error. As that
is a guess, the other commands' errors are listed too.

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
from pathlib import PurePath

OTHER_ERRORS = "It also printed:"
"""In an excerpt, this comes before `FirstError.others`."""
_OTHERS = 4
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
    r"|(?!.*warning:)[^\s|\"'][^|\"]*(?::\d+|\)): "
    r"(?:undefined reference to|multiple definition of) "
    r"|\S+:function .*: error: "
    r"|(?:\S*[/-])?ld(?:\.\w+)?: "
    r"(?!.*(?i:warning|note):|skipping |missing --end-group|.*in function .*:$)"
)
_OPENS = re.compile(rf"FAILED: \S|ERROR: (?:{_PLACE}): .* failed: \(")
"""Ninja and Bazel print this before the output of a command that has failed."""
_GIVES_UP = re.compile(rf"{_MAKE}: \*\*\* \[|ninja: build stopped|ERROR: Build did NOT complete")
_TARGET = re.compile(r"\*\*\* \[(?:.*: )?([^]]+)\]")
_SUMS_UP = re.compile(rf"{_TOOL}: error: (?:ld returned|\S+ command failed)")
_SOURCE = re.compile(
    rf"(?:In file included from |from )?({_FILE})(?:(?::\d+){{1,2}}[:,]|\(\d+(?:,\d+)?\) ?:)"
    r"(?: (?!undefined reference|multiple definition)|$)"
)
_LACKS_AN_OBJECT = re.compile(r"\.o: No such file|no such file or directory: '[^']*\.o'")
"""This follows from an earlier error, in a script that goes on after one."""
_BLAMES_A_TOOL = re.compile(r"(?i)fail|compil|exit")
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
_PIPS_ASIDE = "ERROR: Ignored the following"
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
    others: Sequence[str] = ()
    """What else may be the cause, a line for each."""


def find(printed: Iterable[str]) -> FirstError | None:
    """Return the first error among lines that have no colour codes, in little memory."""
    search = _Search()
    for line in printed:
        if search.add(line[:_WIDTH].rstrip()):
            break
    return search.result()


@dataclass
class _Command:
    """The errors that seem to come from one command."""

    before: list[str]
    lines: list[str]
    """Its first error, and the lines after it."""
    files: set[str]
    """The sources that its errors name. A linker's and a driver's name none."""
    has_ended: bool = False

    @property
    def is_cmake(self) -> bool:
        return self.lines[0].lstrip().startswith("CMake Error")

    @property
    def error(self) -> FirstError:
        return _of_cmake(self.lines) if self.is_cmake else _of_compiler(self.before, self.lines)

    def goes_on_with(self, files: set[str]) -> bool:
        """Tell whether an error that names these files is one more of this command's."""
        if not (files and self.files):
            return not (files or self.files or self.has_ended)
        echoed = {word for line in self.before[-1:] for word in line.split()}
        return not files.isdisjoint(self.files | echoed)

    def makes(self, target: str) -> bool:
        name = PurePath(target).name
        return any(name.startswith(f"{PurePath(file).stem}.") for file in self.files)


@dataclass
class _Search:
    before: deque[str] = field(default_factory=lambda: deque(maxlen=_WINDOW))
    """The lines since the last certain error."""
    commands: list[_Command] = field(default_factory=list)
    """The first command that printed a certain error, and the latest ones."""
    last_error: str = ""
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
        text = line.lstrip() if _MAY_MATTER.search(line) and not self._is_quoting(line) else ""
        if text and not self.opening and (_GOES_ON.match(text) or _OPENS.match(text)):
            self.before.clear()  # All of that was harmless.
            self.commands.clear()
        if self.commands and len(self.commands[-1].lines) < _WINDOW:
            self.commands[-1].lines.append(line)
        if text and self._ends_at(line, text):
            return True
        self.before.append(line)
        if text and _CERTAIN.match(text) and not (_SUMS_UP.match(text) or _OPENS.match(text)):
            self._add_error(line)
        return False

    @property
    def _is_settled(self) -> bool:
        """Whether the latest command is known to have failed the build."""
        return bool(self.commands and (self.opening or self.commands[-1].is_cmake))

    def _is_quoting(self, line: str) -> bool:
        """Tell whether a line is part of an error of CMake's, as the output of its own trial is."""
        last = self.commands[-1] if self.commands else None
        return bool(last and last.is_cmake and _indent(line) > _indent(last.lines[0]))

    def _ends_at(self, line: str, text: str) -> bool:
        if _GIVES_UP.match(text):
            self.ending = line
            return True
        if self._is_settled:
            return False
        if _OPENS.match(text):
            if self.opening and _doubtful(list(self.before)):
                return True
            self.opening = self.opening or text
        elif _SUMS_UP.match(text) and self.commands:
            self.commands[-1].has_ended = True
        elif _CMAKE_REMARK.match(text):
            self.remark = _indent(line)
        elif folder := _FOLDER.match(text):
            if folder[1] == "Entering":
                self.folders = [folder[2], *self.folders[:_WINDOW]]
            elif folder[2] in self.folders:
                self.folders.remove(folder[2])
        return False

    def _add_error(self, line: str) -> None:
        if self._is_settled or (self.commands and _LACKS_AN_OBJECT.search(line)):
            return
        before = _own(self.before)[:-1]
        leading = list(takewhile(_may_lead_in, reversed(before)))
        files = {found[1] for each in (line, *leading) if (found := _SOURCE.match(each.lstrip()))}
        new = _Command(before[-len(leading) - 1 :], [line], files)
        if self.commands and not new.is_cmake and self.commands[-1].goes_on_with(files):
            self.commands[-1].files |= files
        else:
            self.commands.append(new)
            del self.commands[1:-_OTHERS]
        self.last_error = line.strip()
        self.before.clear()

    def result(self) -> FirstError | None:
        lines = [*self.before, *filter(None, [self.ending])]
        if self._is_settled:
            found: FirstError | None = self.commands[-1].error
        elif self.commands:
            found = self._likeliest(lines)
        else:
            is_bazel = "ERROR: Build" in self.ending
            found = (_of_bazel(lines) if is_bazel else None) or _doubtful(lines)
            last = next(filter(_SUMS_UP.match, map(str.strip, lines)), self.ending.strip())
            if not found and (headline := self.opening or last):
                found = FirstError(headline, _dedented(_own(lines)[-_NEAR:]))
        if found and self.opening and self.opening not in found.lines:
            found = replace(found, lines=[self.opening, *found.lines])
        return found and replace(found, folders=self.folders)

    def _likeliest(self, end: Sequence[str]) -> FirstError:
        """Return the error of the target that make blames, or else the last command's first."""
        target = found[1] if (found := _TARGET.search(self.ending)) else ""
        blamed = next((each for each in self.commands if each.makes(target)), None)
        error = (blamed or self.commands[-1]).error
        others = [each.error.headline for each in self.commands]
        others += [] if self.commands[-1].files else [self.last_error]
        if complaint := _doubtful([line for line in end if not _CERTAIN.match(line.lstrip())]):
            others.append(complaint.headline)
            error = error if blamed or _BLAMES_A_TOOL.search(complaint.headline) else complaint
        elif self.ending and not blamed:  # A script may have failed in words of its own.
            others += [line.strip() for line in _own(end[:-1]) if not _is_compilers(line)][-2:]
        return replace(error, others=[x for x in dict.fromkeys(others) if x != error.headline])


def _is_compilers(line: str) -> bool:
    patterns = _GUTTER, _CARET, _NOTE, _LEADS_IN, _NEXT_MESSAGE, _SUMS_UP, _CERTAIN
    text = line.lstrip()
    return text in ("", "compilation terminated.") or any(each.match(text) for each in patterns)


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
        elif any(
            each.match(text) for each in (_CERTAIN, _NEXT_MESSAGE, _SUMS_UP, _GIVES_UP, _OPENS)
        ):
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
            shown = _dedented(_up_to_pip(lines[number:])[:_NEAR])
            headline = next((x for x in shown if x and not x.startswith(_PIPS_ASIDE)), shown[0])
            return FirstError(headline.strip(), shown)
        number, distance = start, distance + bool(text)
    return None


def _is_complaint(line: str) -> bool:
    text = line.lstrip()
    return bool(_DOUBTFUL.match(text)) and not (_SAYS_NOTHING.match(text) or _SUMS_UP.match(text))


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
