"""Reads what a program printed in pieces, so that any amount of it takes little memory."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from rocmports.text import MIB, plain

PIECE = MIB
"""How many bytes are read at once, and how many characters the longest line has."""
REACH = 1 << 16
"""How many characters a pattern of `matches` may look at, from where its match starts."""


def pieces(path: Path, start: int = 0) -> Iterator[str]:
    """Yield a file from the byte `start`, with plain newlines and without colour codes."""
    with path.open("rb") as file:
        file.seek(start)
        yield from plain(
            codecs.iterdecode(iter(partial(file.read, PIECE), b""), "utf-8", "replace")
        )


def lines(texts: Iterable[str]) -> Iterator[str]:
    """Yield the lines of a text that comes in pieces. An enormous one comes in several parts."""
    unfinished = ""
    for text in texts:
        *finished, unfinished = (unfinished + text).split("\n")
        yield from finished
        if len(unfinished) > PIECE:
            yield unfinished[:PIECE]
            unfinished = unfinished[PIECE:]
    if unfinished:
        yield unfinished


def matches(pattern: re.Pattern[str], texts: Iterable[str]) -> Iterator[re.Match[str]]:
    """Yield what `finditer` would in the whole text, for a pattern that keeps within `REACH`."""
    window, position = "", 0
    for text in texts:
        window += text
        sure = len(window) - REACH  # A match that starts later may depend on the next piece.
        for match in pattern.finditer(window, position):
            if match.start() >= sure:
                break
            position = match.end()
            yield match
        position = max(position, sure)
        dropped = max(0, position - REACH)  # The rest stays for anchors and look-behinds.
        window, position = window[dropped:], position - dropped
    yield from pattern.finditer(window, position)
