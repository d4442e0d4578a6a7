"""Replaces what patterns find, in streams and in files."""

import gzip
import os
import re
import shutil
import stat
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rocmports.system import files
from rocmports.text import MIB

MARK = b"***"
MARK_IN_FILE_NAMES = b"___"
_AROUND = 64
"""The bytes before and after a match that may decide on it."""


@dataclass(frozen=True)
class Pattern:
    """A regular expression that starts with the text `start`, and stays within one line.

    If it has a group, only that is masked.
    """

    start: bytes
    expression: bytes
    longest: int
    """The most bytes that a match takes."""

    @cached_property
    def compiled(self) -> re.Pattern[bytes]:
        return re.compile(self.expression, re.S)


def _spans(patterns: Collection[Pattern], data: bytes) -> list[tuple[int, int]]:
    """Return what the patterns find, in order. Spans that touch are joined."""
    likely = (pattern for pattern in patterns if pattern.start in data)
    matches = (match for pattern in likely for match in pattern.compiled.finditer(data))
    joined: list[tuple[int, int]] = []
    for start, end in sorted(match.span(match.lastindex or 0) for match in matches):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


class Stream:
    """Masks data that arrives in pieces, which may end in the middle of a secret.

    From the first zero byte on, the data counts as binary or UTF-16, and keeps its length.
    """

    def __init__(self, patterns: Collection[Pattern]) -> None:
        self.has_masked = False
        self._patterns = patterns
        self._reach = 2 * (max((pattern.longest for pattern in patterns), default=0) + _AROUND)
        self._passed, self._held, self._is_binary = b"", b"", False

    def feed(self, data: bytes) -> bytes:
        """Take the next piece, and return what can be stored so far."""
        if not self._patterns:
            return data
        data = self._passed + self._held + data
        end_of_line = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        return self._pass_on(data, max(end_of_line, len(data) - self._reach))

    def flush(self) -> bytes:
        """Return what was held back, once there is no more."""
        data = self._passed + self._held
        return self._pass_on(data, len(data))

    def _pass_on(self, data: bytes, end: int) -> bytes:
        """Return the masked data up to `end`, less what has been passed on before."""
        start = len(self._passed)
        end = max(start, end)
        self._is_binary = self._is_binary or b"\0" in data
        self._passed, self._held = data[max(0, end - self._reach) : end], data[end:]
        if self._is_binary:
            return self._overwritten(data, start, end)
        pieces, done = [], start
        for first, last in _spans(self._patterns, data):
            if first < end and last > start:
                self.has_masked = True
                if first >= start:  # Or its mask went out with the last piece.
                    pieces += [data[done:first], MARK]
                done = last
        return b"".join([*pieces, data[done:end]])

    def _overwritten(self, data: bytes, start: int, end: int) -> bytes:
        """UTF-16 of either byte order has a text's characters in every second byte."""
        masked = bytearray(data)
        for offset, step in ((0, 1), (0, 2), (1, 2)):
            for first, last in _spans(self._patterns, data[offset::step]):
                masked[offset + first * step : offset + last * step : step] = b"*" * (last - first)
        result = bytes(masked[start:end])
        self.has_masked = self.has_masked or result != data[start:end]
        return result


def mask_tree(path: Path, in_text: Collection[Pattern], elsewhere: Collection[Pattern]) -> None:
    """Mask a file, or all below a folder. A file that cannot be rewritten is removed.

    `elsewhere` are the patterns for binary files and for the names of files.
    """
    if not (found := files.state(path)):
        return
    mode = found.mode
    needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
    if mode & needed != needed:
        path.chmod(mode | needed)
    if stat.S_ISDIR(mode) and path.resolve().parent == path.parent.resolve():  # No junction.
        for child in [*path.iterdir()]:
            mask_tree(_renamed(child, elsewhere), in_text, elsewhere)
    elif stat.S_ISREG(mode):
        try:
            _mask_file(path, in_text, elsewhere)
        except OSError:  # Such as a full disk.
            files.remove(path)


def _renamed(path: Path, patterns: Collection[Pattern]) -> Path:
    name = os.fsencode(path.name)
    if not (spans := _spans(patterns, name)):
        return path
    for first, last in reversed(spans):
        name = name[:first] + MARK_IN_FILE_NAMES + name[last:]
    while os.path.lexists(masked := path.with_name(os.fsdecode(name))):
        name = b"_" + name
    return path.rename(masked)


def _mask_file(path: Path, in_text: Collection[Pattern], in_binary: Collection[Pattern]) -> None:
    patterns = in_binary if b"\0" in next(_pieces(path), b"") else in_text
    trial = Stream(patterns)
    if patterns and any(trial.has_masked for _ in _masked_pieces(path, trial)):
        with files.replacing(path) as scratch:  # It may be a hard link to one of the user's.
            with gzip.open(scratch, "wb") if _is_gzip(path) else scratch.open("wb") as file:
                file.writelines(_masked_pieces(path, Stream(patterns)))
            shutil.copymode(path, scratch)


def _masked_pieces(path: Path, stream: Stream) -> Iterator[bytes]:
    yield from map(stream.feed, _pieces(path))
    yield stream.flush()


def _pieces(path: Path) -> Iterator[bytes]:
    """Yield what a file holds. A damaged gzip file is read up to the damage."""
    with (
        gzip.open(path) if _is_gzip(path) else path.open("rb") as file,
        suppress(EOFError, zlib.error, gzip.BadGzipFile),
    ):
        while data := file.read1(MIB):
            yield data


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) == b"\x1f\x8b\x08"
