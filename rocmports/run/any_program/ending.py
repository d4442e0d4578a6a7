"""Tells what really ended a process. An error that it only printed may have been handled."""

import re
from pathlib import Path

from rocmports.gpus.virtual import printed
from rocmports.plan.steps import OUT, Arg, Output
from rocmports.text import read_log

_NOTE = "exception.txt"
_HOOK = Path(__file__).with_name("hook")
_WITH_THE_HOOK = (
    'export PYTHONPATH="$0${PYTHONPATH:+:$PYTHONPATH}" ROCMPORTS_ENDING="$1"; shift; exec "$@"'
)
NOTING: tuple[Arg, ...] = "sh", "-c", _WITH_THE_HOOK, _HOOK, OUT / _NOTE
"""Goes before a Python's command, so that `exception_in` finds what ended it."""
_NOT_STARTED = 127
_OF_THE_LOADER = re.compile(r".*: error while loading shared libraries: .*")


def exception_in(folder: Path) -> str:
    """Return the exception that ended the Python of a step, unless it was an assertion."""
    return read_log(folder / _NOTE)


def cause(output: Output, *, is_pytest: bool) -> str:
    """Return that exception, pytest's report of one, or the loader's refusal to start a program."""
    said = printed.excerpt(output.log, output.start, ())
    if is_pytest:
        return printed.raised_in_pytest(said)
    last = "".join(printed.last_lines(said)[-1:])
    is_refused = output.status == _NOT_STARTED and _OF_THE_LOADER.fullmatch(last)
    return last if is_refused else exception_in(output.folder)
