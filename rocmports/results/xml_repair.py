"""Mends XML that was saved from a console or a CI log, or that holds a test's raw output."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from rocmports.text import MIB, clean_pieces, not_ending_in

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ILLEGAL_REFERENCE = re.compile(
    r"&#(?:x0*(?:[0-8bcef]|1[0-9a-f])|0*(?:[0-8]|1[124-9]|2\d|3[01]));", re.I
)
_UNFINISHED = re.compile(r"&#?\w*\Z|\]\]?\Z| [megas]*=?\Z")
"""The start of a reference, of the end of a CDATA section, or of the attribute `message`."""
LONGEST_MESSAGE = MIB


def repaired(chunks: Iterator[bytes]) -> Iterator[str]:
    """Yield the text of a file that is read in chunks, as an XML parser takes it."""
    first = next(chunks, b"")
    texts = codecs.iterdecode(chain([first], chunks), json.detect_encoding(first), "replace")
    has_begun = False
    for text in _without_huge_messages(not_ending_in(_UNFINISHED, clean_pieces(texts))):
        if not has_begun and text.strip():
            text, has_begun = re.sub(r"\A(\s*)<\?xml[^>]*>", r"\1", text), True
        yield _ILLEGAL_REFERENCE.sub(lambda match: "&amp;" + match[0][1:], spelled_out(text))


def _without_huge_messages(texts: Iterable[str]) -> Iterator[str]:
    """Leave out the middle of a `message` that spans pieces, since a parser holds a tag whole."""
    length: int | None = None  # How much has come of a message that has not ended.
    for text in texts:
        if length is not None and not _ends_a_message(text):
            length += len(text)
            if length > LONGEST_MESSAGE:
                continue
        else:
            _, found, rest = text.rpartition(' message="')
            length = len(rest) if found and not _ends_a_message(rest) else None
        yield text


def _ends_a_message(text: str) -> bool:
    """What looked like an attribute may have been in a test's output, which markup ends."""
    return any(mark in text for mark in ('"', "<", "]]>"))


def spelled_out(text: str) -> str:
    return _ILLEGAL.sub(lambda match: ascii(match[0])[1:-1], text)
