"""gzip and zstd on several cores. The bytes that come out do not depend on how many."""

import os
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import TypeVar

import deflate
import zstandard

from rocmports.binary.blob import Blob
from rocmports.text import MIB

T = TypeVar("T")
R = TypeVar("R")
GZIP_LEVEL, GZIP_BLOCK, GZIP_THREADS = 4, 2 * MIB, 64
ZSTD_LEVEL, ZSTD_JOB, ZSTD_THREADS = 6, 8 * MIB, 12
"""The counts of threads are limits, which keep memory under 500 MB on any machine."""
GZIP_LONG = 64 * 1024


@dataclass(frozen=True)
class Compressed:
    """Bytes that gzip would not shrink, and so only stores."""

    data: bytes


Piece = bytes | Blob | Compressed


class Spool:
    """Compressed blocks by key, kept in a temporary file for the other archives of one run."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - `close` closes it.
        self._places: dict[Hashable, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places

    def __getitem__(self, key: Hashable) -> bytes:
        size, offset = self._places[key]
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def __setitem__(self, key: Hashable, data: bytes) -> None:
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._places[key] = len(data), offset

    def close(self) -> None:
        self._places.clear()
        self._file.close()


def in_order(
    function: Callable[[T], R], items: Iterable[T], threads: int, spare: int = 2
) -> Iterator[R]:
    """Do as `map` does, on threads. Only `spare` more items than threads are read ahead."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads + spare:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def gzip(pieces: Iterable[Piece], cores: int, spool: Spool | None = None) -> Iterator[bytes]:
    """Compress to a series of gzip members, which every gzip reads as one stream.

    A long stretch of a file has members of its own, which `spool` keeps for the next archive.
    """
    threads = min(cores, GZIP_THREADS)
    return in_order(lambda job: job(), _gzip_jobs(pieces, spool), threads)


def _gzip_jobs(pieces: Iterable[Piece], spool: Spool | None) -> Iterator[Callable[[], bytes]]:
    """Yield what makes each member. Files are read here, since they close as `pieces` moves on."""

    def member(block: bytes, level: int, key: Hashable = None) -> bytes:
        made = bytes(deflate.gzip_compress(block, level))
        if spool and key:
            spool[key] = made
        return made

    for kind, group in groupby(pieces, _kind):
        if kind != "file":
            level = 0 if kind == "compressed" else GZIP_LEVEL
            yield from (partial(member, block, level) for block in _blocks(group, GZIP_BLOCK))
            continue
        for piece in group:
            assert isinstance(piece, Blob)
            for start in range(0, piece.size, GZIP_BLOCK):
                part = piece.part(start, min(GZIP_BLOCK, piece.size - start), "the file")
                key = part.identity()
                if spool and key in spool:
                    yield partial(spool.__getitem__, key)
                else:
                    yield partial(member, part.peek(0, part.size), GZIP_LEVEL, key)


def _kind(piece: Piece) -> str:
    if isinstance(piece, Blob):
        return "file" if piece.size >= GZIP_LONG else "short"
    return (
        "compressed" if isinstance(piece, Compressed) and len(piece.data) >= GZIP_LONG else "short"
    )


def zstd(pieces: Iterable[Piece], cores: int, spool: Spool | None = None) -> Iterator[bytes]:
    """Compress to one frame. Its window of 128 MiB is the largest that zstd reads unasked."""
    parameters = zstandard.ZstdCompressionParameters(
        compression_level=ZSTD_LEVEL,
        window_log=27,
        enable_ldm=True,
        write_checksum=True,
        job_size=ZSTD_JOB,
        threads=min(cores, ZSTD_THREADS),
    )
    encoder = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    yield from map(encoder.compress, _blocks(pieces, MIB))
    yield encoder.flush()


def _chunks(piece: Piece) -> Iterable[bytes]:
    if isinstance(piece, Blob):
        return piece.chunks()
    return [piece.data if isinstance(piece, Compressed) else piece]


def _blocks(content: Iterable[Piece], size: int) -> Iterator[bytes]:
    pieces: list[memoryview] = []
    room = size
    for chunk in chain.from_iterable(map(_chunks, content)):
        rest = memoryview(chunk)
        while len(rest) >= room:
            yield b"".join([*pieces, rest[:room]])
            pieces, rest, room = [], rest[room:], size
        pieces.append(rest)
        room -= len(rest)
    if room < size:
        yield b"".join(pieces)
