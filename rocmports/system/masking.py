"""Replaces what a `Search` finds, in streams and files, and leaves their format intact."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from rocmports.system import files
from rocmports.system.search import Search
from rocmports.text import MIB

MARK = b"***"
MARK_IN_NAMES = b"___"
"""For the names of XML's elements and of files, which cannot hold a star."""
_AROUND = 64
"""The bytes before and after a match that may decide on it, or on its mask."""


class Stream:
    """Masks data that arrives in pieces, which may end in the middle of a secret.

    From the first zero byte on, the data counts as binary or UTF-16, and keeps its length.
    """

    def __init__(self, search: Search) -> None:
        self.has_masked = False
        self._search, self._reach = search, 2 * (search.longest + _AROUND)
        self._passed, self._held, self._is_binary = b"", b"", False

    def feed(self, data: bytes) -> bytes:
        """Take the next piece, and return what can be stored so far."""
        if not self._search.longest:
            return data
        data = self._passed + self._held + data
        return self._pass_on(data, max(data.rfind(b"\n") + 1, len(data) - self._reach))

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
        for first, last in self._search.spans(data):
            if first < end and last > start:
                self.has_masked = True
                if first >= start:  # Or its mask went out with the last piece.
                    pieces += [self._plain(data[done:first]), self._mask(data, first, last)]
                done = last
        return b"".join([*pieces, self._plain(data[done:end])])

    def _overwritten(self, data: bytes, start: int, end: int) -> bytes:
        """UTF-16 of either byte order has a text's characters in every second byte."""
        masked = bytearray(data)
        for offset, step in ((0, 1), (0, 2), (1, 2)):
            for first, last in self._search.spans(data[offset::step]):
                masked[offset + first * step : offset + last * step : step] = b"*" * (last - first)
        result = bytes(masked[start:end])
        self.has_masked = self.has_masked or result != data[start:end]
        return result

    def _plain(self, text: bytes) -> bytes:
        return text

    def _mask(self, data: bytes, first: int, last: int) -> bytes:
        return MARK


class JsonStream(Stream):
    """Keeps quotes, escapes and brackets. A masked number or `true` becomes a string."""

    _in_string = _in_escape = False

    def _plain(self, text: bytes) -> bytes:
        if text:
            bare = (b"\\" * self._in_escape + text).replace(b"\\\\", b"")
            self._in_string ^= (bare.count(b'"') - bare.count(b'\\"')) % 2 == 1
            self._in_escape = bare.endswith(b"\\")
        return text

    def _mask(self, data: bytes, first: int, last: int) -> bytes:
        pieces = [self._plain(data[first : first + self._in_escape])]
        scalar = b"0" if data[first - 1 : first] in (b"-", b"+") else b'"%s"' % MARK
        for piece in re.findall(rb'"|(?:\\.|[^"\\])+|\\', data[first + len(pieces[0]) : last]):
            if piece in (b'"', b"\\"):
                pieces.append(self._plain(piece))
            else:
                pieces.append(MARK if self._in_string else re.sub(rb"[^][{},:\s]+", scalar, piece))
        return b"".join(pieces)


class XmlStream(Stream):
    """Keeps the declaration, entities and markup, and gives masked names a valid spelling."""

    def _mask(self, data: bytes, first: int, last: int) -> bytes:
        before, after = data[max(0, first - _AROUND) : first], data[last : last + _AROUND]
        text = data[first:last]
        is_entity = re.search(rb"&#?\Z", before) and re.fullmatch(rb"\w+;", text + after[:1])
        if is_entity or re.search(rb"<\?xml [^>]*\Z", before):
            return text
        is_name = re.search(rb"</?[\w:.-]*\Z", before) or re.match(rb"[\w:.-]*=[\"']", after)
        if is_name or re.search(rb'[<>"]', text):
            return re.sub(rb"&#?\w+;|[\w.\x80-\xff-]+", MARK_IN_NAMES, text)
        return MARK


_FORMATS = {".json": JsonStream, ".jsonl": JsonStream, ".xml": XmlStream}


def mask_tree(path: Path, in_content: Search, in_names: Search) -> None:
    """Mask a file, or all below a folder. A file that cannot be rewritten is removed."""
    if not (found := files.state(path)):
        return
    mode = found.mode
    needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
    if mode & needed != needed:
        path.chmod(mode | needed)
    if stat.S_ISDIR(mode) and path.resolve().parent == path.parent.resolve():  # No junction.
        for child in [*path.iterdir()]:
            mask_tree(_renamed(child, in_names), in_content, in_names)
    elif stat.S_ISREG(mode):
        try:
            _mask_file(path, in_content)
        except OSError:  # Such as a full disk.
            files.remove(path)


def _renamed(path: Path, search: Search) -> Path:
    name = os.fsencode(path.name)
    if not (spans := search.spans(name)):
        return path
    for first, last in reversed(spans):
        name = name[:first] + MARK_IN_NAMES + name[last:]
    while os.path.lexists(masked := path.with_name(os.fsdecode(name))):
        name = b"_" + name
    return path.rename(masked)


def _mask_file(path: Path, search: Search) -> None:
    kind = _FORMATS.get(path.suffix.lower(), Stream)
    trial = kind(search)
    if any(trial.has_masked for _ in _masked_pieces(path, trial)):
        with files.replacing(path) as scratch:  # It may be a hard link to one of the user's.
            with scratch.open("wb") as file:
                file.writelines(_masked_pieces(path, kind(search)))
            shutil.copymode(path, scratch)


def _masked_pieces(path: Path, stream: Stream) -> Iterator[bytes]:
    with path.open("rb") as file:
        while data := file.read(MIB):
            yield stream.feed(data)
    yield stream.flush()
