"""A stretch of an open file, read by position and checked against its bounds."""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rocmports.errors import Failed
from rocmports.system.operating import native
from rocmports.text import MIB

MAX_READ = 256 * MIB
"""The largest table that is read at once."""


class Damaged(Failed):
    """A binary file contradicts its own format."""


@dataclass(frozen=True)
class Blob:
    descriptor: int
    start: int
    size: int

    def part(self, offset: int, size: int, what: str) -> "Blob":
        if min(offset, size) < 0 or offset + size > self.size:
            raise Damaged(f"{what} is cut short")
        return Blob(self.descriptor, self.start + offset, size)

    def read(self, offset: int, size: int, what: str) -> bytes:
        start = self.part(offset, size, what).start
        if size > MAX_READ:
            raise Damaged(f"{what} is over the limit of {MAX_READ // MIB} MiB")
        data = native.read_at(self.descriptor, size, start)
        if len(data) != size:
            raise Damaged(f"{what} shrank while it was read")
        return data

    def peek(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes."""
        return self.read(offset, min(size, self.size - offset), "the file")

    def unpack(self, layout: str, offset: int, what: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout), what))

    def identity(self) -> tuple[int, ...]:
        """Return what is the same whenever these very bytes of an unchanged file are opened."""
        file = os.fstat(self.descriptor)
        state = file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns
        return *state, self.start, self.size

    def chunks(self, size: int = MIB) -> Iterator[bytes]:
        return (self.peek(offset, size) for offset in range(0, self.size, size))


@contextmanager
def opened(path: Path, name: object) -> Iterator[Blob]:
    """Open all of a file. Damage that the block finds is reported under `name`."""
    try:
        with path.open("rb", buffering=0) as file:
            yield Blob(file.fileno(), 0, os.fstat(file.fileno()).st_size)
    except Damaged as error:
        raise Failed(f"{name} is damaged: {error}. Fetch or build it again.") from None


@dataclass(frozen=True)
class ChunkReader:
    """Chunks as a file, for a decoder that takes whatever amount each read gives it."""

    chunks: Iterator[bytes]

    def read(self, size: int) -> bytes:
        return next(self.chunks, b"")


def inflated(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """Yield what a zlib stream holds, in pieces of at most `size` bytes."""
    inflater = zlib.decompressobj()
    for chunk in chunks:
        while not inflater.eof and (data := inflater.decompress(chunk, size)):
            yield data
            chunk = inflater.unconsumed_tail


@dataclass(frozen=True, order=True)
class Edit:
    """`size` bytes of a file, from `offset`, become `data` and then zeros."""

    offset: int
    size: int
    data: bytes = b""
    is_compressed: bool = False
    """Compressing `data` again would gain nothing."""


def edited(file: Blob, edits: Iterable[Edit]) -> Iterator[tuple[int, bytes]]:
    """Yield the bytes of a changed file in chunks, each with its offset. Gaps are zeros."""
    position = 0
    for edit in (*sorted(edits), Edit(file.size, 0)):
        for chunk in file.part(position, edit.offset - position, "the GPU code").chunks():
            yield position, chunk
            position += len(chunk)
        yield edit.offset, edit.data
        position = edit.offset + edit.size
