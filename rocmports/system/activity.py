"""A step while it runs: its log, its progress, and the point at which it must stop."""

import gzip
import json
import os
import signal
import threading
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from urllib.parse import unquote

from rocmports.errors import Error, Failed
from rocmports.system import files
from rocmports.text import MIB, clean, hide_credentials, is_secret

HEAD = 48 * MIB
TAIL = 8 * MIB
LIMIT = 512 * MIB
"""More than this is neither kept nor judged."""
PROXY_VARIABLES = tuple(
    spelling
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
    for spelling in (name, name.upper())
)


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


def secrets(urls: Iterable[str] = (), env: Iterable[tuple[str, str]] = ()) -> list[bytes]:
    """Return the credentials in the proxy variables, in `urls` and in `env`, longest first."""
    found, urls = set[str](), list(urls)
    for name, value in env:
        if is_secret(name):  # A program may print the lines of a key apart.
            found |= {
                text for text in (value, *map(str.strip, value.splitlines())) if len(text) >= 6
            }
        urls += [word for word in value.split() if "://" in word]
    for url in (*(os.environ.get(name, "") for name in PROXY_VARIABLES), *urls):
        user = url.split("://")[-1].partition("/")[0].rpartition("@")[0]
        password = user.partition(":")[2]
        found |= {f"{user}@"} if user and user != "git" else set()
        found |= {text for text in (password, unquote(password)) if len(text) >= 6}
    found |= {escaped for text in found for escaped in _as_in_reports(text)}
    return sorted((os.fsencode(text) for text in found), key=len, reverse=True)


def _as_in_reports(text: str) -> set[str]:
    """Return the ways in which XML and JSON write a text."""
    plain = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    quoted = plain.replace('"', "&quot;")
    return {plain, quoted, quoted.replace("'", "&apos;"), json.dumps(text)[1:-1]}


@dataclass
class Activity:
    """A running step. Its log is open while it is used as a context manager."""

    name: str
    log: Path
    cancel: threading.Event = field(default_factory=threading.Event)
    secrets: list[bytes] = field(default_factory=secrets)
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
        self._writer, self._held = LogWriter(self.log), b""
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
        data = self._hidden(self._held + data)
        # The end of an unfinished line may be the start of a secret.
        unfinished = len(data) - data.rfind(b"\n") - 1
        cut = len(data) - min(unfinished, max(map(len, self.secrets), default=0))
        self._held = data[cut:]
        self._writer.write(data[:cut])
        if lines := data[-400:].strip().splitlines():
            self.status = lines[-1].decode(errors="replace")

    def hide_secrets_in(self, folder: Path) -> None:
        """Mask secrets in the text files that a step wrote, since users share a run's folder."""
        for path in folder.rglob("*") if self.secrets else ():
            with suppress(OSError):
                if path.is_file() and not path.is_symlink() and path.stat().st_size <= HEAD:
                    data = path.read_bytes()
                    if b"\0" not in data and (hidden := self._hidden(data)) != data:
                        with files.replacing(path) as scratch:  # It may be a hard link.
                            scratch.write_bytes(hidden)

    def _hidden(self, data: bytes) -> bytes:
        for secret in self.secrets:
            data = data.replace(secret, b"***@" if secret.endswith(b"@") else b"***")
        return data

    def flush(self) -> None:
        """Bring the log up to date, for a reader."""
        self._writer.write(self._held)
        self._held = b""
        self._writer.flush()
