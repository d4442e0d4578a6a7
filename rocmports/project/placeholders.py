"""The words in braces, such as {build}, that stand for a job's folders and targets."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from rocmports.errors import BadInput, unknown

BEFORE_THE_BUILD = ("source", "rocm", "gfx", "targets")
ALL = (*BEFORE_THE_BUILD, "build", "out")
_PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_]+\})\}|(?<!\$)\{([A-Za-z_]+)\}")
"""Matches {{name}}, which is the text {name}, and {name} unless it is a shell's ${name}."""
Pieces = tuple[str | Path, ...]


def used_in(*texts: str) -> set[str]:
    return {found[2] for text in texts for found in _PLACEHOLDER.finditer(text) if found[2]}


def checked(text: str, allowed: Collection[str] = ALL) -> str:
    if "\0" in text:
        raise BadInput("a command cannot hold the character \\0. Remove it.")
    for name in sorted(used_in(text).difference(allowed)):
        if name in ALL:
            raise BadInput(f"{{{name}}} is not known before the build. Use it in a suite.")
        raise BadInput(f"{unknown('placeholder', name, ALL)} For the text, write {{{{{name}}}}}.")
    return str(text)


def expand(text: str, values: Mapping[str, str | Path | Pieces]) -> str | Path | Pieces:
    """Return `text` as one word of a command, in which folders are still paths."""
    pieces: list[str | Path] = []
    end = 0
    for found in _PLACEHOLDER.finditer(text):
        value = found[1] or values[found[2]]
        pieces += [text[end : found.start()], *(value if isinstance(value, tuple) else [value])]
        end = found.end()
    pieces = [piece for piece in (*pieces, text[end:]) if piece != ""]
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(map(str, pieces))
    return pieces[0] if len(pieces) == 1 else tuple(pieces)
