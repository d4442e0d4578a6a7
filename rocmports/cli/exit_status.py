"""Turns the errors that users can cause into one message and an exit status."""

import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rocmports.errors import Error
from rocmports.system.activity import Terminated
from rocmports.system.operating import native
from rocmports.text import hide_credentials, printable

BROKEN_PIPE = 141
"""What a shell reports for a program that SIGPIPE ended."""


def guarded(action: Callable[[], int]) -> int:
    """Return the exit status of `action`, with any expected error printed as one message."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Test names may not fit the terminal's encoding.
            stream.reconfigure(encoding=native.OUTPUT_ENCODING, errors="backslashreplace")
    try:
        with _raising_on_signals():
            status = action()
            sys.stdout.flush()  # A closed pipe is found here, and not as Python exits.
            return status
    except Error as error:
        message, status = str(error), error.status
    except KeyboardInterrupt as interrupt:
        number = interrupt.number if isinstance(interrupt, Terminated) else signal.SIGINT
        message, status = "interrupted.", 128 + number
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Drop what is unwritten.
        return BROKEN_PIPE
    except OSError as error:
        message, status = f"{error}. Check the free space and your permissions there.", 3
    print("error:", printable(hide_credentials(message)), file=sys.stderr)
    return status


@contextmanager
def _raising_on_signals() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM and SIGHUP, unless the caller has them ignored."""

    def handler(number: int, frame: object) -> None:
        raise Terminated(number)

    wanted = (number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP"))
    numbers = [number for number in wanted if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
