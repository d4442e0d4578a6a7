"""A step while it runs: its log, its progress, and the point at which it must stop."""

import signal
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType

from rocmports.errors import Error, Infra
from rocmports.system.log_file import LogWriter
from rocmports.system.secrets import Secrets
from rocmports.text import hide_credentials


class Cancelled(BaseException):
    """The run is being interrupted. It is no `Exception`, so that no port's handler stops it."""


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP arrived. It is cleaned up after like Ctrl-C."""

    def __init__(self, number: int) -> None:
        self.number = number

    @property
    def hung_up(self) -> bool:
        return signal.Signals(self.number).name == "SIGHUP"


def exit_status(error: Error | OSError | KeyboardInterrupt) -> int:
    """Return the status with which the command exits when `error` stops it."""
    if isinstance(error, KeyboardInterrupt):
        return 128 + (error.number if isinstance(error, Terminated) else signal.SIGINT)
    if isinstance(error, BrokenPipeError):
        return 141  # As a shell reports SIGPIPE.
    return error.status if isinstance(error, Error) else Infra.status


class TimedOut(Error):
    """A step ran past its time limit."""


@dataclass
class Activity:
    """A running step. Its log is open while it is used as a context manager."""

    name: str
    log: Path
    cancel: threading.Event = field(default_factory=threading.Event)
    secrets: Secrets = field(default_factory=Secrets)
    status: str = ""
    """The latest line, for the progress display."""
    done: int = 0
    total: int = 0
    """Bytes, for a step that can tell."""
    waited: float = 0.0
    """The seconds spent waiting for locks and GPUs."""
    _asked: float = field(default_factory=time.monotonic)

    def __enter__(self) -> "Activity":
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self._writer, self._hiding = LogWriter(self.log), self.secrets.stream()
        self.limit(float("inf"))
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with closing(self._writer):
            if error is None:
                self.flush()

    def limit(self, seconds: float) -> None:
        """Set the time limit, counted from now."""
        self._seconds, self._deadline = seconds, time.monotonic() + seconds

    def check(self) -> None:
        if self.cancel.is_set():
            raise Cancelled
        if time.monotonic() > self._deadline:
            raise TimedOut(f"timed out after {self._seconds:g} s; see the log, or raise --timeout")

    def sleep(self, seconds: float) -> None:
        self.cancel.wait(seconds)
        self.check()

    def waiting(self, status: str) -> None:
        """Show what the step waits for. Time between two such calls does not count to its limit."""
        now = time.monotonic()
        if status == self.status:
            self.waited += now - self._asked
            self._deadline += now - self._asked
        self.status, self._asked = status, now
        self.check()

    def say(self, line: str) -> None:
        self.check()
        self.write(hide_credentials(line).encode(errors="backslashreplace") + b"\n")

    def write(self, data: bytes) -> None:
        data = self._hiding.feed(data)
        self._writer.write(data)
        if lines := data[-400:].strip().splitlines():
            self.status = lines[-1].decode(errors="replace")

    def flush(self) -> None:
        """Bring the log up to date, for a reader."""
        self._writer.write(self._hiding.flush())
        self._writer.flush()
