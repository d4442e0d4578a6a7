"""A step while it runs: its log, its progress, and the point at which it must stop."""

import gzip
import signal
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType

from rocmports.errors import Error, Failed
from rocmports.system.secrets import Secrets
from rocmports.text import MIB, clean, hide_credentials

HEAD = 48 * MIB
TAIL = 8 * MIB
LIMIT = 512 * MIB
"""More than this is neither kept nor judged."""


def rest_of(log: Path) -> Path:
    return log.with_name(f"{log.name}.rest.gz")


class LogWriter:
    """A huge log file keeps only its start and its end.

    Everything after the start also goes to a gzip file beside it, so that the verdict is still
    read from every line.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("wb", buffering=0)
        self._rest: gzip.GzipFile | None = None
        self._tail, self._seen = bytearray(), 0
        rest_of(path).unlink(missing_ok=True)

    def write(self, data: bytes) -> None:
        room = max(0, HEAD - self._seen)
        self._write_all(data[:room])
        if beyond := data[room:]:
            if self._seen <= LIMIT:
                self._rest = self._rest or gzip.GzipFile(rest_of(self._path), "ab", 1)
                self._rest.write(beyond)
            self._tail += beyond
            del self._tail[:-TAIL]
        self._seen += len(data)

    def _write_all(self, data: bytes) -> None:
        view = memoryview(data)
        while view:
            view = view[self._file.write(view) :]

    def flush(self) -> None:
        """Bring both files up to date, for a reader."""
        if self._rest:
            self._rest.close()
            self._rest = None
        if self._tail:
            self._file.truncate(HEAD)
            self._file.seek(HEAD)
            if left_out := self._seen - HEAD - len(self._tail):
                note = f"{left_out} bytes of output left out; see {rest_of(self._path).name}"
                self._write_all(f"\n[{note}]\n".encode())
            self._write_all(bytes(self._tail))

    def close(self) -> None:
        if self._rest:
            self._rest.close()
        self._file.close()


def read_whole_log(path: Path, start: int = 0) -> str:
    """Return all of a log from the byte `start` as clean text, or nothing if there is no log."""
    if not path.exists():
        return ""
    with path.open("rb") as file:
        data = file.read(HEAD if rest_of(path).exists() else LIMIT + 1)
    if rest_of(path).exists():
        with gzip.open(rest_of(path)) as rest:
            data += rest.read(LIMIT + 1 - HEAD)
    if len(data) > LIMIT:
        raise Failed(
            f"it printed more than {LIMIT // MIB} MiB, which is too much to judge. "
            "Make it print less, or have it write its results to a file."
        )
    return clean(data[start:].decode(errors="replace"))


class Cancelled(BaseException):
    """The run is being interrupted. It is no `Exception`, so that no port's handler stops it."""


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP arrived. It is cleaned up after like Ctrl-C."""

    def __init__(self, number: int) -> None:
        self.number = number

    @property
    def hung_up(self) -> bool:
        return signal.Signals(self.number).name == "SIGHUP"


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
