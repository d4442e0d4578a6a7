"""Finds the first error in what a failed build printed.

A compiler, a linker and CMake mark their errors beyond doubt. But a build may try a compiler and
go on, so the one is the first error of the command that stopped the build. Ninja and Bazel name
that command, and make names its target; otherwise it is the last that printed an error. As that
is a guess, the other commands' errors are listed too.

Anything else, such as a traceback or a script's `error:`, may be harmless, and counts only if it
comes just before the build gives up. What make, Ninja, Bazel and pip then add says only that
something has failed.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import PurePath

from rocmports.results import build_lines, excerpts
from rocmports.results.excerpts import FirstError

OTHER_ERRORS = "It also printed:"
"""In an excerpt, this comes before `FirstError.others`."""
_OTHERS = 4
_WINDOW = 400
"""How many lines are kept on each side of an error."""
_WIDTH = 4000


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
        return (
            excerpts.of_cmake(self.lines)
            if self.is_cmake
            else excerpts.of_compiler(self.before, self.lines)
        )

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
        if self.remark is not None and (not line or excerpts.indent(line) > self.remark):
            return False
        self.remark = None
        text = (
            line.lstrip()
            if build_lines.MAY_MATTER.search(line) and not self._is_quoting(line)
            else ""
        )
        if (
            text
            and not self.opening
            and (build_lines.GOES_ON.match(text) or build_lines.OPENS.match(text))
        ):
            self.before.clear()  # All of that was harmless.
            self.commands.clear()
        if self.commands and len(self.commands[-1].lines) < _WINDOW:
            self.commands[-1].lines.append(line)
        if text and self._ends_at(line, text):
            return True
        self.before.append(line)
        if (
            text
            and build_lines.CERTAIN.match(text)
            and not (build_lines.SUMS_UP.match(text) or build_lines.OPENS.match(text))
        ):
            self._add_error(line)
        return False

    @property
    def _is_settled(self) -> bool:
        """Whether the latest command is known to have failed the build."""
        return bool(self.commands and (self.opening or self.commands[-1].is_cmake))

    def _is_quoting(self, line: str) -> bool:
        """Tell whether a line is part of an error of CMake's, as the output of its own trial is."""
        last = self.commands[-1] if self.commands else None
        return bool(
            last and last.is_cmake and excerpts.indent(line) > excerpts.indent(last.lines[0])
        )

    def _ends_at(self, line: str, text: str) -> bool:
        if build_lines.GIVES_UP.match(text):
            self.ending = line
            return True
        if self._is_settled:
            return False
        if build_lines.OPENS.match(text):
            if self.opening and excerpts.doubtful(list(self.before)):
                return True
            self.opening = self.opening or text
        elif build_lines.SUMS_UP.match(text) and self.commands:
            self.commands[-1].has_ended = True
        elif build_lines.CMAKE_REMARK.match(text):
            self.remark = excerpts.indent(line)
        elif folder := build_lines.FOLDER.match(text):
            if folder[1] == "Entering":
                self.folders = [folder[2], *self.folders[:_WINDOW]]
            elif folder[2] in self.folders:
                self.folders.remove(folder[2])
        return False

    def _add_error(self, line: str) -> None:
        if self._is_settled or (self.commands and build_lines.LACKS_AN_OBJECT.search(line)):
            return
        before = excerpts.own(self.before)[:-1]
        leading = list(takewhile(excerpts.may_lead_in, reversed(before)))
        files = {
            found[1]
            for each in (line, *leading)
            if (found := build_lines.SOURCE.match(each.lstrip()))
        }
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
            found = (excerpts.of_bazel(lines) if is_bazel else None) or excerpts.doubtful(lines)
            last = next(
                filter(build_lines.SUMS_UP.match, map(str.strip, lines)), self.ending.strip()
            )
            if not found and (headline := self.opening or last):
                found = FirstError(
                    headline, excerpts.dedented(excerpts.own(lines)[-excerpts.NEAR :])
                )
        if found and self.opening and self.opening not in found.lines:
            found = replace(found, lines=[self.opening, *found.lines])
        return found and replace(found, folders=self.folders)

    def _likeliest(self, end: Sequence[str]) -> FirstError:
        """Return the error of the target that make blames, or else the last command's first."""
        target = found[1] if (found := build_lines.TARGET.search(self.ending)) else ""
        blamed = next((each for each in self.commands if each.makes(target)), None)
        error = (blamed or self.commands[-1]).error
        others = [each.error.headline for each in self.commands]
        others += [] if self.commands[-1].files else [self.last_error]
        if complaint := excerpts.doubtful(
            [line for line in end if not build_lines.CERTAIN.match(line.lstrip())]
        ):
            others.append(complaint.headline)
            error = (
                error
                if blamed or build_lines.BLAMES_A_TOOL.search(complaint.headline)
                else complaint
            )
        elif self.ending and not blamed:  # A script may have failed in words of its own.
            others += [line.strip() for line in excerpts.own(end[:-1]) if not _is_compilers(line)][
                -2:
            ]
        return replace(error, others=[x for x in dict.fromkeys(others) if x != error.headline])


def _is_compilers(line: str) -> bool:
    patterns = (
        build_lines.GUTTER,
        build_lines.CARET,
        build_lines.NOTE,
        build_lines.LEADS_IN,
        build_lines.NEXT_MESSAGE,
        build_lines.SUMS_UP,
        build_lines.CERTAIN,
    )
    text = line.lstrip()
    return text in ("", "compilation terminated.") or any(each.match(text) for each in patterns)
