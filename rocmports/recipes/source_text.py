"""Reads sources for the files that they use without the compiler recording it.

A compiler records no file that the assembler reads, and none whose presence a source asks about.
clang also records only the host's side of HIP, and so no header that only a GPU's code includes.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

WORTH_READING = 4 << 20
"""Sources are smaller than this, and libraries larger."""
_ASSEMBLER_READS = re.compile(rb'''incbin|INCBIN|\.include\s+\\?"''')
_INCLUDE = re.compile(rb"""#\s*(include_next|include|embed)\s*([<"])([^>"\n]+)""")
_DEFINES_A_PATH = re.compile(rb"""#\s*define\s+\w+\s+[<"]([^>"\n]+)""")
_INCLUDES_BY_MACRO = re.compile(rb"(?m)^\s*#\s*(?:include_next|include|embed)\s+[A-Za-z_]")
_PROBE = re.compile(
    rb"""(#\s*define\s+)?__has_(?:include|include_next|embed)\s*\(\s*(?:[<"]([^>"]+))?"""
)
_PROBE_ALIAS = re.compile(rb"#\s*define\s+\w+\s+__has_(?:include|include_next|embed)\b(?!\s*\()")


class Finder:
    """Tells which of a project's files a path may stand for, though it begins somewhere else."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_ending = defaultdict[tuple[str, ...], set[str]](set)
        for path in paths:
            for ending in _endings(path):
                self._by_ending[ending].add(path)

    def like(self, path: str) -> set[str]:
        """Return the files that share the longest ending with `path`."""
        return next(filter(None, map(self._by_ending.get, _endings(path))), set())


@dataclass(frozen=True)
class Uses:
    """What a source refers to, under any `#if`."""

    included: set[str]
    asked_about: set[str]
    """The paths given to `__has_include`. An empty one stands for a macro."""
    includes_by_macro: bool
    assembler_reads: bool


def uses(sources: Iterable[str], finder: Finder) -> dict[str, Uses]:
    """Read these files, and all that they include."""
    found: dict[str, Uses] = {}
    todo = set(sources)
    while todo:
        if (source := todo.pop()) not in found:
            found[source] = _read(Path(source), finder)
            todo |= found[source].included
    return found


def with_includers(paths: Iterable[str], sources: Mapping[str, Uses]) -> set[str]:
    """Return `paths`, and the sources that include one of them, directly or not."""
    includers = defaultdict[str, set[str]](set)
    for source, used in sources.items():
        for path in used.included:
            includers[path].add(source)
    return reached(paths, includers)


def reached(paths: Iterable[str], following: Mapping[str, set[str]]) -> set[str]:
    """Return `paths`, and all that follows one of them, directly or not."""
    found = set(paths)
    todo = set(found)
    while todo:
        more = following.get(todo.pop(), set()) - found
        found |= more
        todo |= more
    return found


def _endings(path: str) -> Iterable[tuple[str, ...]]:
    parts = tuple(os.path.normpath(path).split(os.sep))  # noqa: PTH206
    return (parts[start:] for start in range(len(parts)))


def asked_about(source: Path) -> set[str]:
    """Return the paths that a file gives to `__has_include`, as `Uses` has them."""
    return _asked_about(_text(source))


def _asked_about(text: bytes) -> set[str]:
    asked = {os.fsdecode(name) for defines, name in _PROBE.findall(text) if not defines}
    return asked | {""} if _PROBE_ALIAS.search(text) else asked


def _text(source: Path) -> bytes:
    try:
        with source.open("rb") as file:
            return file.read(WORTH_READING)
    except OSError:
        return b""


def _read(source: Path, finder: Finder) -> Uses:
    text = _text(source)
    included = set[str]()
    for word, quote, name in _INCLUDE.findall(text):
        header = os.fsdecode(name)
        beside = os.path.normpath(source.parent / header)
        looks_beside = quote == b'"' and word != b"include_next"
        is_beside = looks_beside and beside in finder.like(beside) and Path(beside).exists()
        included |= {beside} if is_beside else finder.like(header)
    for name in _DEFINES_A_PATH.findall(text):  # A system header may include it.
        included |= finder.like(os.fsdecode(name))
    by_macro, assembler_reads = _INCLUDES_BY_MACRO.search(text), _ASSEMBLER_READS.search(text)
    return Uses(included, _asked_about(text), bool(by_macro), bool(assembler_reads))
