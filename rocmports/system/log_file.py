"""The log of a step that is stored with the run. It is for people: no verdict is read from it."""

from pathlib import Path

from rocmports.system.files import write_all
from rocmports.text import MIB

HEAD = 48 * MIB
TAIL = 8 * MIB


class LogWriter:
    """A huge log keeps only its start and its end."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=0)
        self._tail, self._seen = bytearray(), 0

    def write(self, data: bytes) -> None:
        room = max(0, HEAD - self._seen)
        write_all(self._file, data[:room])
        self._tail += data[room:]
        del self._tail[:-TAIL]
        self._seen += len(data)

    def flush(self) -> None:
        """Write the end of a huge log, which is kept in memory until then."""
        if self._tail:
            self._file.truncate(HEAD)
            self._file.seek(HEAD)
            if left_out := self._seen - HEAD - len(self._tail):
                write_all(self._file, f"\n[{left_out} bytes of output left out]\n".encode())
            write_all(self._file, bytes(self._tail))

    def close(self) -> None:
        self._file.close()
