"""Text as people and tools save it: any BOM or line ending, colour codes, CI timestamps."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from rocmports.errors import BadInput

MIB = 1 << 20
"""A mebibyte in bytes."""
_COLOUR = re.compile(r"\x1b\[[0-?]{0,200}[ -/]{0,9}[@-~]")
_START_OF_COLOUR = re.compile(r"\x1b(?:\[[0-?]{0,200}[ -/]{0,9})?\Z")
_START_OF_NEWLINE = re.compile(r"\r{1,3}\Z")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
SECRET_NAME = re.compile(
    r"password|passwd|passphrase|secret|credential|(?:token|(?<!mon)key|signature|jwt)(?![a-z])"
    r"|(?:(?<!by|-R)pass|pwd|auth|authorization|bearer|(?<![a-z])(?:pat|pin))$",
    re.I,
)
"""Finds the word that marks the name of a variable, a flag or a URL's parameter as a secret's."""
USER_IN_URL = re.compile(r"(?<=://)(?!git@)[^/\s]+(?=@)")
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_MOMENT = rf"\d{{4}}-\d\d-\d\d[T ]{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
# GitHub Actions; GitLab, with its stream marker; Jenkins and others, in brackets or bare.
_TIMESTAMP = re.compile(
    rf"\n(?:{_MOMENT}(?: \d\d[OE][ +]| |$)|\[(?:{_MOMENT}|{_CLOCK})\] ?|{_CLOCK}(?: |$))", re.M
)
_START_OF_LINE = re.compile(r"\n.{0,80}\Z")


def decoded(data: bytes, errors: str = "replace") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a BOM, and `clean` the result."""
    return clean(data.decode(json.detect_encoding(data), errors))


def clean(text: str) -> str:
    """Return `text` with plain newlines, and without colour codes or a CI's timestamps."""
    return "".join(clean_pieces([text]))


def clean_pieces(pieces: Iterable[str]) -> Iterator[str]:
    """Do what `clean` does to a text that comes in pieces."""
    lines = not_ending_in(_START_OF_LINE, chain(["\n"], plain(pieces)))
    texts = filter(None, (_TIMESTAMP.sub("\n", text) for text in lines))
    yield next(texts).removeprefix("\n")
    yield from texts


def plain(pieces: Iterable[str]) -> Iterator[str]:
    """Yield a text that comes in pieces with plain newlines, and without colour codes."""
    colourless = (_COLOUR.sub("", text) for text in not_ending_in(_START_OF_COLOUR, pieces))
    for text in not_ending_in(_START_OF_NEWLINE, colourless):
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        yield text


def not_ending_in(unfinished: re.Pattern[str], pieces: Iterable[str]) -> Iterator[str]:
    """Move the end of a piece to the start of the next, if it matches `unfinished`."""
    held = ""
    for piece in pieces:
        text = held + piece
        found = unfinished.search(text, max(0, len(text) - 256))
        held = found[0] if found else ""
        yield text.removesuffix(held)
    yield held


def read_bytes(path: Path, limit: int) -> bytes:
    """Read a user's file, and refuse it if it is longer than `limit` bytes."""
    try:
        with path.open("rb") as file:
            too_long = os.fstat(file.fileno()).st_size > limit
            data = b"" if too_long else file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}. Check the path.") from None
    if too_long or len(data) > limit:
        raise BadInput(f"{path} is over the limit of {limit // MIB} MiB. Is it the right file?")
    return data


def read_text(path: Path, limit: int = 256 * MIB, *, strict: bool = False) -> str:
    """Read a user's file as clean text. Bad bytes are replaced, or with `strict` refused."""
    data = read_bytes(path, limit)
    try:
        return decoded(data, "strict" if strict else "replace")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}:{line}: this is not UTF-8 text. Save it as UTF-8.") from None


def read_log(path: Path, limit: int = 64 * MIB) -> str:
    """Return the last `limit` bytes of a log without colour codes, or nothing if it is absent."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - limit))
            return "".join(plain([file.read(limit).decode(errors="replace")]))
    except FileNotFoundError:
        return ""


def tail(path: Path, lines: int = 25) -> str:
    """Return the last lines of a log, safe to print."""
    last = read_log(path, 16_384).rstrip().split("\n")[-lines:]
    return printable("\n".join(line[:500] for line in last))


def printable(text: str) -> str:
    """Return `text` with control characters and stray surrogates spelled out."""
    text = text.encode(errors="backslashreplace").decode()
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def shown(text: str) -> str:
    """Return `text` as it is safe to print, with no credentials and no control characters."""
    return printable(hide_credentials(text))


def words(text: str) -> list[str]:
    """Return the items of a list written with commas, semicolons or spaces."""
    return [word for word in re.split(r"[,;\s]+", text) if word]


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a count with its noun: 1 test, 2 tests."""
    return f"{count} {noun}" if count == 1 else f"{count} {plural or noun + 's'}"


def abridged(names: Sequence[str]) -> str:
    """Join names with commas, leaving out the middle of a long list."""
    return ", ".join(names if len(names) <= 20 else [*names[:5], "...", *names[-5:]])


def slug(text: str) -> str:
    """Return `text` as a safe file name."""
    return re.sub(r"[^A-Za-z0-9._+]+", "-", text).strip("-.")[:120] or "unnamed"


def size(count: float) -> str:
    """Return a byte count as people read it."""
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.0f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def hide_credentials(text: str) -> str:
    """Return `text` without the user names, passwords and tokens of its URLs."""
    return re.sub(
        r"""([?&]([\w-]{1,60})=)[^\s&?"'\\]+""",
        lambda found: f"{found[1]}***" if SECRET_NAME.search(found[2]) else found[0],
        USER_IN_URL.sub("***", text),
    )
