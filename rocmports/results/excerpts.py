"""Cuts an error out of a build's output, with the lines that belong to it."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from rocmports.results import build_lines

_NOTES = 40
"""The most lines of a compiler's error."""
_CMAKE_SAYS = 170
"""How many characters of CMake's message are in a headline."""
NEAR = 25
"""How many lines before the end of a build a doubtful error may be."""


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


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def dedented(lines: Sequence[str]) -> list[str]:
    """Return lines without the margin that pip gives them, and with no blank ones at the end."""
    margin = min((indent(line) for line in lines if line), default=0)
    return "\n".join(line[margin:] for line in lines).rstrip().split("\n")


def own(lines: Iterable[str]) -> list[str]:
    """Leave out the progress of the other jobs of a parallel build."""
    return [
        line
        for line in lines
        if not build_lines.OTHER_WORK.match(line.lstrip()) or _is_missing(line)
    ]


def _is_missing(line: str) -> bool:
    return bool(build_lines.NOT_FOUND.match(line.lstrip()))


def of_cmake(lines: Sequence[str]) -> FirstError:
    first, *rest = lines

    def belongs(line: str) -> bool:
        return not line or indent(line) > indent(first) or line.lstrip().startswith("Call Stack")

    whole = dedented([first, *takewhile(belongs, rest)])
    said = takewhile(lambda line: not line.startswith("Call Stack"), whole)
    width = len(whole[0]) + _CMAKE_SAYS
    headline = textwrap.shorten(" ".join(said), width, placeholder=" ...", break_on_hyphens=False)
    return FirstError(headline, whole)


def of_compiler(before: Sequence[str], lines: Sequence[str]) -> FirstError:
    first, *rest = own(lines)
    leading: list[str] = []
    for line in takewhile(may_lead_in, reversed(own(before))):
        leading.insert(0, line)
    while leading and not build_lines.LEADS_IN.match(leading[0].lstrip()):
        del leading[0]  # These are an earlier warning's lines of source.
    following = list(_notes(rest))
    while following and build_lines.LEADS_IN.match(following[-1].lstrip()):
        del following[-1]
    return FirstError(first.strip(), dedented([*leading[-_NOTES:], first, *following[:_NOTES]]))


def may_lead_in(line: str) -> bool:
    return bool(
        build_lines.LEADS_IN.match(line.lstrip()) or build_lines.GUTTER.match(line.lstrip())
    )


def _notes(lines: Sequence[str]) -> Iterator[str]:
    """Yield the notes and the source that follow an error, among what other jobs have printed."""
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        text = line.lstrip()
        is_source = (
            build_lines.GUTTER.match(text)
            or build_lines.CARET.match(text)
            or build_lines.CARET.match(following)
        )
        if is_source or build_lines.NOTE.match(text) or build_lines.LEADS_IN.match(text):
            yield line
        elif any(
            each.match(text)
            for each in (
                build_lines.CERTAIN,
                build_lines.NEXT_MESSAGE,
                build_lines.SUMS_UP,
                build_lines.GIVES_UP,
                build_lines.OPENS,
            )
        ):
            return


def of_bazel(lines: Sequence[str]) -> FirstError | None:
    """Return Bazel's first error, from which the others follow, unless it is a command's."""
    errors = list(dropwhile(lambda line: not line.startswith("ERROR: "), dedented(own(lines))))
    is_own = errors and not build_lines.OPENS.match(errors[0])
    return FirstError(errors[0], errors[:NEAR]) if is_own else None


def doubtful(lines: Sequence[str]) -> FirstError | None:
    """Return the complaint that comes last before the end, or the first of several in a row."""
    lines = own(lines)
    number, distance = len(lines), 0
    while number and distance < NEAR:
        number -= 1
        start, text = _traceback_above(lines, number), lines[number].strip()
        if start < number and not build_lines.SAYS_NOTHING.match(text):
            return _of_python(lines, number)
        if _is_complaint(text):
            while (
                number and _is_complaint(lines[number - 1]) and not _is_missing(lines[number - 1])
            ):
                number -= 1
            shown = dedented(_up_to_pip(lines[number:])[:NEAR])
            headline = next(
                (x for x in shown if x and not x.startswith(build_lines.PIPS_ASIDE)), shown[0]
            )
            return FirstError(headline.strip(), shown)
        number, distance = start, distance + bool(text)
    return None


def _is_complaint(line: str) -> bool:
    text = line.lstrip()
    return bool(build_lines.DOUBTFUL.match(text)) and not (
        build_lines.SAYS_NOTHING.match(text) or build_lines.SUMS_UP.match(text)
    )


def _up_to_pip(lines: Sequence[str]) -> list[str]:
    """Return the first line, and those after it that come before what pip makes of them."""

    def belongs(line: str) -> bool:
        is_outside = line and indent(line) < indent(lines[0])
        return not (is_outside or build_lines.SAYS_NOTHING.match(line.lstrip()))

    return [lines[0], *takewhile(belongs, lines[1:])]


def _traceback_above(lines: Sequence[str], number: int) -> int:
    """Return where the traceback starts whose exception is at `number`, or else that number."""
    start, margin = number, indent(lines[number])
    while lines[number] and start and lines[start - 1] and indent(lines[start - 1]) > margin:
        start -= 1
    if not any(build_lines.FRAME.match(line, margin + 2) for line in lines[start:number]):
        return number
    return start - bool(start and "Traceback (most" in lines[start - 1])


def _of_python(lines: Sequence[str], number: int) -> FirstError:
    frames = lines[_traceback_above(lines, number) : number]
    shown = frames if len(frames) <= _NOTES else [frames[0], *frames[-_NOTES:]]
    message = list(takewhile(bool, _up_to_pip(lines[number:])[:NEAR]))
    return FirstError(lines[number].strip(), dedented([*shown, *message]))
