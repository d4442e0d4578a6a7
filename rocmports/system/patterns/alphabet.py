"""Writes a text and its patterns with one byte for each character, so that a file can be searched.

Only patterns of bytes can search a mapped file. On UTF-8 they would lose their meaning: `.` would
match part of a letter, and `\\w` no accented one.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_TOKEN = re.compile(
    r"""
      (?P<comment> \(\?\# (?:\\.|[^\\)])* \) )
    | (?P<flags> \(\?[aimsux]+\) )
    | (?P<scope> \(\?[aimsux]*(?:-[imsx]+)?: )
    | (?P<open> \( (?: \? (?: P<\w+> | \(\w+\) | <?[=!] | > ) | (?!\?) ) )
    | (?P<close> \) )
    | (?P<boundary> \\[bB] )
    | (?P<syntax> [.^$|*+?] | \{(?:[0-9]+|[0-9]*,[0-9]*)\} | \\[AZz] | \(\?P=\w+\)
        | \\(?![0-7]{3})[1-9][0-9]? )
    | (?P<character> \[\^?\]?(?:\\.|[^\\\]])*\]
        | \\(?:x..|u.{4}|U.{8}|N\{.*?\}|[0-7]{1,3}|.) | . )
    """,
    re.S | re.X,
)
_BOUNDARIES = {
    r"\b": "(?:(?<={0})(?!{0})|(?<!{0})(?={0}))",
    r"\B": "(?:(?<={0})(?={0})|(?<!{0})(?!{0}))",
}
_WITH_A_BYTE_OF_THEIR_OWN = 32
"""Beyond that many characters, those that no part of a pattern tells apart share a byte."""


def _tokens(pattern: str) -> Iterator[tuple[str, re.Pattern[str] | None]]:
    """Yield a pattern's parts. One that tests a character comes with that test, flags included."""
    flags, position = re.compile(pattern).flags, 0
    groups: list[str] = []

    def in_place(part: str) -> re.Pattern[str]:
        return re.compile("".join(groups) + part + ")" * len(groups), flags)

    while token := _TOKEN.match(pattern, position):
        kind, text, position = token.lastgroup, token[0], token.end()
        if kind == "close":
            groups.pop()
        elif kind in ("open", "scope"):
            groups.append(text if kind == "scope" else "(?:")
        if kind == "comment":
            continue
        if text in " \t\n\r\v\f#" and in_place(" ").fullmatch(""):  # The pattern is verbose.
            position = f"{pattern}\n".index("\n", position) if text == "#" else position
        elif kind in ("character", "boundary"):
            yield text, in_place(r"\w" if kind == "boundary" else text)
        elif kind in ("flags", "scope"):  # The tests have applied those for ASCII and Unicode.
            yield re.sub("[au]", "", text).replace("(?)", ""), None
        else:  # A group's name must be ASCII.
            yield _NOT_ASCII.sub(lambda name: f"_{name[0].encode().hex()}", text), None


class Alphabet(dict[int, int]):
    """The byte of each character beyond ASCII. Encode all of the text before any pattern."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._tests = {test for each in patterns for _, test in _tokens(each) if test}
        self._characters = [chr(byte) for byte in range(128)]
        self._byte_of_kind: dict[object, int] = {}

    def __missing__(self, code: int) -> int:
        character = chr(code)
        passes = tuple(bool(test.match(character)) for test in self._tests)
        kind = passes, unicodedata.decimal(character, None), character.isspace()
        if len(self) < _WITH_A_BYTE_OF_THEIR_OWN or kind not in self._byte_of_kind:
            if len(self._characters) == 256:
                raise ValueError("the patterns name too many different letters for so long a text")
            self._byte_of_kind[kind] = len(self._characters)
            self._characters.append(character)
        return self.setdefault(code, self._byte_of_kind[kind])

    def encode(self, text: str) -> bytes:
        if not text.isascii():
            text = _NOT_ASCII.sub(lambda found: found[0].translate(self), text)
        return text.encode("latin-1")

    def decode(self, data: bytes) -> str:
        return data.decode("latin-1").translate(self._characters)

    def translate(self, pattern: str) -> bytes:
        """Return the pattern that matches in the encoded text where `pattern` does in the text."""
        parts = (
            _BOUNDARIES.get(text, "{0}").format(self._bytes_that_pass(test)) if test else text
            for text, test in _tokens(pattern)
        )
        return "".join(parts).encode()

    def _bytes_that_pass(self, test: re.Pattern[str]) -> str:
        """Return them as a set of ranges."""
        passes = "".join("y" if test.match(each) else "n" for each in self._characters)
        runs = ((run.start(), run.end() - 1) for run in re.finditer("y+", passes))
        ranges = (rf"\x{a:02x}" if a == z else rf"\x{a:02x}-\x{z:02x}" for a, z in runs)
        return f"[{''.join(ranges)}]" if "y" in passes else "(?:(?!).)"
