"""The program that searches a log for `expect` and for metrics.

A pattern always sees the whole text, since any part of it may decide a match, as in
`(?s)\\A(?!.*ERROR)`. A text that is too large for memory is searched in a mapped file.
"""

import json
import math
import mmap
import random
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rocmports.system import streams
from rocmports.system.operating import native
from rocmports.system.patterns.alphabet import Alphabet
from rocmports.text import MIB

IN_MEMORY = 16 * MIB
MOST_VALUES = 100_000
_LONGEST_NUMBER = 1000

Finder = Callable[[str], Iterator[str]]
"""Given a pattern, yields the group of each match, or the match if the pattern has no group."""


def search(
    expect: str, metrics: Sequence[str], log: Path, start: int
) -> tuple[bool, list[list[float]]]:
    """Return whether `expect` matches from the byte `start` on, and each metric's values."""
    with _finder([expect, *metrics], log, start) as find:
        return next(find(expect), None) is not None, [_numbers(find(each)) for each in metrics]


def _numbers(texts: Iterable[str]) -> list[float]:
    """Return none if any text is no finite number, and of too many a random sample, in order."""
    kept, chance = list[tuple[int, float]](), random.Random(0)
    for index, text in enumerate(texts):
        try:
            value = float(text)
        except ValueError:
            return []
        if not math.isfinite(value):
            return []
        if index < MOST_VALUES:
            kept.append((index, value))
        elif (place := int(chance.random() * (index + 1))) < MOST_VALUES:
            kept[place] = index, value
    return [value for _, value in sorted(kept)]


@contextmanager
def _finder(patterns: Sequence[str], log: Path, start: int) -> Iterator[Finder]:
    pieces = streams.pieces(log, start)
    if log.stat().st_size <= IN_MEMORY:
        yield _in_text("".join(pieces))
        return
    alphabet = Alphabet(patterns)
    with tempfile.TemporaryFile(dir=log.resolve().parent) as file:
        file.writelines(map(alphabet.encode, pieces))
        file.flush()
        if not file.tell():  # It held only colour codes, and an empty file cannot be mapped.
            yield _in_text("")
            return
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with _kept_out_of_memory(data):
            yield _in_mapped_file(data, alphabet)


def _in_text(text: str) -> Finder:
    def find(pattern: str) -> Iterator[str]:
        compiled = re.compile(pattern, re.M)
        group = min(1, compiled.groups)
        return (match[group] or "" for match in compiled.finditer(text))

    return find


def _in_mapped_file(data: mmap.mmap, alphabet: Alphabet) -> Finder:
    import regex  # Unlike `re`, it lets another thread run while it searches.

    def find(pattern: str) -> Iterator[str]:
        compiled = regex.compile(alphabet.translate(pattern), regex.M)
        group = min(1, compiled.groups)
        for match in compiled.finditer(data, concurrent=True):
            first, end = match.span(group)
            yield alphabet.decode(data[first:end]) if end - first <= _LONGEST_NUMBER else ""

    return find


@contextmanager
def _kept_out_of_memory(data: mmap.mmap) -> Iterator[None]:
    """Keep giving back the pages that the search has read."""
    done = threading.Event()

    def release() -> None:
        while not done.wait(0.005):
            native.release_pages(data)

    threading.Thread(target=release, daemon=True).start()
    try:
        yield
    finally:
        done.set()


if __name__ == "__main__":
    expect, metrics, log, start = json.loads(sys.argv[1])
    print(json.dumps(search(expect, metrics, Path(log), start)))
