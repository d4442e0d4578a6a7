"""Searches bytes for many texts at once, at a cost that hardly grows with their number."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Span = tuple[int, int]
_SIFTED_LENGTH = 7
"""Wherever a text of this length starts, it holds one whole aligned group of four bytes."""
_WORTH_SIFTING = 1 << 17
"""The bytes of data, times the number of patterns, from which sifting is the faster way."""
_HASH_BITS = 20


@dataclass(frozen=True, order=True)
class Pattern:
    """A regular expression that starts with the text `start`, and stays within one line.

    If it has a group, only that counts as found.
    """

    start: bytes
    expression: bytes
    longest: int
    """The most bytes that a match takes."""

    @cached_property
    def compiled(self) -> re.Pattern[bytes]:
        return re.compile(self.expression, re.S)


class Search:
    def __init__(self, patterns: Iterable[Pattern]) -> None:
        every = sorted(set(patterns), reverse=True)  # A text comes before its own beginning.
        self.longest = max((pattern.longest for pattern in every), default=0)
        self._long = [pattern for pattern in every if len(pattern.start) >= _SIFTED_LENGTH]
        short = [pattern for pattern in every if len(pattern.start) < _SIFTED_LENGTH]
        # `re` skips quickly to one first byte, and slowly to any of several.
        alike = groupby(short, lambda pattern: pattern.start[:1])
        self._short = [
            re.compile(b"|".join(pattern.expression for pattern in group), re.S)
            for _, group in alike
        ]

    def spans(self, data: bytes) -> list[Span]:
        """Return what the patterns find, in order. Spans that touch are joined."""
        likely: Iterable[Pattern] = self._long
        if len(self._long) > 2 and len(data) * len(self._long) > _WORTH_SIFTING:
            likely = self._sieve.passed_by(data)
        expressions = [*self._short, *(pattern.compiled for pattern in likely)]
        matches = (match for expression in expressions for match in expression.finditer(data))
        joined: list[Span] = []
        for start, end in sorted(match.span(match.lastindex or 0) for match in matches):
            if joined and start <= joined[-1][1]:
                joined[-1] = joined[-1][0], max(end, joined[-1][1])
            else:
                joined.append((start, end))
        return joined

    @cached_property
    def _sieve(self) -> "_Sieve":
        return _Sieve(self._long)


class _Sieve:
    """Rules most patterns out in one pass over the data, as a Bloom filter does.

    The data is cut into groups of four bytes. A text can lie across those in four ways, and it
    can be in the data only if, for one of the four, the data has all of its groups.
    """

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        import numpy as np  # Listing tasks should not wait for it.

        ways = [_hashes(pattern.start[skip:]) for pattern in patterns for skip in range(4)]
        self._patterns, self._hashes = patterns, np.concatenate(ways)
        self._starts = np.cumsum([0, *map(len, ways[:-1])])

    def passed_by(self, data: bytes) -> Iterator[Pattern]:
        import numpy as np

        present = np.zeros(1 << _HASH_BITS, bool)
        present[_hashes(data)] = True
        ways = np.logical_and.reduceat(present[self._hashes], self._starts)
        return compress(self._patterns, np.logical_or.reduce(ways.reshape(-1, 4), axis=1))


def _hashes(data: bytes) -> "NDArray[np.uint32]":
    import numpy as np

    hashes = np.frombuffer(data, np.uint32, len(data) // 4) * np.uint32(0x9E3779B1)
    hashes >>= 32 - _HASH_BITS
    return hashes
