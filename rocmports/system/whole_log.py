"""Writes and reads a step's log.

A huge log file keeps only its start and its end. Everything after the start also goes to a gzip
file beside it, so that the verdict is still read from every line.
"""

import gzip
from pathlib import Path

from rocmports.errors import Failed
from rocmports.text import MIB, clean

HEAD = 48 * MIB
TAIL = 8 * MIB
LIMIT = 512 * MIB
"""More than this is neither kept nor judged."""


def rest_of(log: Path) -> Path:
    return log.with_name(f"{log.name}.rest.gz")


class LogWriter:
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
