"""Turns the paths that a command printed into those that the user's editor can open.

A file is named in the user's checkout if it has the same content there. One that was generated or
patched keeps its place in the cache, as the host sees it: its line numbers are true only there.
"""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from rocmports.engines.base import Layout
from rocmports.plan.steps import Command, Copy, product_of, walk
from rocmports.text import read_log

_NAME = r"""[^\s:"'`()\[\]<>,;=]"""
_WORDS = rf"{_NAME}{{1,500}}(?: {_NAME}{{1,200}}){{0,4}}"
"""A path, perhaps with spaces in it, and perhaps with words before or after it."""
_LINE_NUMBER = r'(?::|\(|", line )(?P<line>\d{1,9})'


@dataclass
class CheckoutPaths:
    step: Command
    layout: Layout
    snapshots: Mapping[str, Path]
    """The folders that are read in place of the user's, by the path of each of those."""

    def translate(self, text: str, folders: Sequence[str] = ()) -> str:
        """Return `text` with its paths changed. Relative ones may start from `folders` too."""
        cache = self.layout.cache
        top = self.layout.inside(cache) if self.step.image else cache.as_posix()
        starts = [self._on_host(self._cwd / name) for name in folders] + self._starts

        def changed(found: re.Match[str]) -> str:
            if found["absolute"]:
                return self._absolute(found["absolute"]) or found[0]
            words = found["relative"].split(" ")
            for count in range(len(words)):
                name = " ".join(words[count:])
                if path := self._relative(name, starts, int(found["line"]), text):
                    return " ".join([*words[:count], str(self._in_checkout(path))])
            return found[0]

        absolute = rf"{re.escape(top)}/(?:(?! {re.escape(top)}/)[^\n:\"'`()\[\]<>,;]){{1,500}}"
        relative = rf"(?!/)(?![^\n:]{{0,500}} {re.escape(top)}/){_WORDS}"
        pattern = rf"(?:(?<!{_NAME})|(?<=-[IL]))(?P<absolute>{absolute})"
        pattern += rf"|(?<!{_NAME})(?P<relative>{relative})(?={_LINE_NUMBER})"
        return re.sub(pattern, changed, text)

    def _on_host(self, path: Path) -> Path:
        name = os.path.normpath(path)
        return self.layout.to_host(name) if self.step.image else Path(name)

    def _absolute(self, text: str) -> str:
        """Return a text that starts with a path, which ends at one of its spaces or at its end."""
        ends = [len(text), *(n for n in reversed(range(len(text))) if text[n] == " ")]
        for end in ends:
            if _is_file(path := self._on_host(Path(text[:end]))):
                return f"{self._in_checkout(path)}{text[end:]}"
        if not self.step.image:
            return text
        return self.layout.cache.as_posix() + text.removeprefix(
            self.layout.inside(self.layout.cache)
        )

    def _relative(self, name: str, starts: Sequence[Path], line: int, text: str) -> Path | None:
        """Return the file that is meant. Of several, it is the one whose line `text` quotes."""
        if name.startswith("/"):
            return None
        near = [path for start in starts if _is_file(path := Path(os.path.normpath(start / name)))]
        near = [path for path in near if self.layout.cache in path.parents]
        found = list(dict.fromkeys([*near, *self._ending_in(name)]))
        if len(found) > 1 and (quoted := [path for path in found if _is_quoted(path, line, text)]):
            near, found = [path for path in near if path in quoted], quoted
        is_clear = near or len(set(map(self._in_checkout, found))) == 1
        return (near or found)[0] if is_clear else None

    @cached_property
    def _cwd(self) -> Path:
        cwd = self.step.cwd
        is_moved = self.step.image and isinstance(cwd, Path)
        return Path(self.layout.inside(Path(cwd)) if is_moved else cwd)

    @cached_property
    def _starts(self) -> list[Path]:
        """The folders that its commands name, as in `make -C src` or `cmake -S`, and its own."""
        cwd, words = Path(self.step.cwd), chain(*self.step.commands)
        named = (cwd / word for word in words if isinstance(word, str | Path))
        is_build = self.step.build is not None  # A test runner's folders only choose its tests.
        return [*(filter(os.path.isdir, named) if is_build else ()), cwd]

    @cached_property
    def _checkouts(self) -> dict[Path, Path]:
        """The user's folder, or the clone, for each copy of a source that the command can see."""
        steps, users = list(walk([self.step])), {v: Path(k) for k, v in self.snapshots.items()}
        found = {}
        for step in steps:
            if isinstance(step, Copy):
                found[product_of(step)] = users.get(step.tree, step.tree)
            elif isinstance(step, Command) and step.build:
                for copy, original in step.build.copies.items():
                    held = [path for path in found if path.is_relative_to(original)]
                    found |= {copy / path.relative_to(original): found[path] for path in held}
        return found

    @cached_property
    def _by_name(self) -> Mapping[str, list[Path]]:
        """The files of those copies. The last that was made comes first."""
        found = defaultdict(list)
        for copy in reversed(self._checkouts):
            for parent, folders, names in os.walk(copy):
                folders[:] = [name for name in folders if not name.startswith(".")]
                for name in names:
                    found[name].append(Path(parent, name))
        return found

    def _ending_in(self, name: str) -> Iterator[Path]:
        """Yield the files that a relative path may mean, from a folder that nothing has named."""
        ending = tuple(part for part in Path(name).parts if part != "..")
        for path in self._by_name.get(ending[-1], ()) if ending and "." in ending[-1] else ():
            if path.parts[-len(ending) :] == ending:
                yield path

    def _in_checkout(self, path: Path) -> Path:
        _, is_installed, module = path.as_posix().rpartition("/site-packages/")
        for each in (path, *(self._ending_in(module) if is_installed else ())):
            for copy, checkout in self._checkouts.items():
                original = copy in each.parents and checkout / each.relative_to(copy)
                with suppress(OSError):
                    if original and filecmp.cmp(path, original, shallow=False):
                        return original
        return path


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113, since `Path` raises for a name that is too long.


def _is_quoted(path: Path, line: int, text: str) -> bool:
    source = "".join(read_log(path).split("\n")[line - 1 : line]).split()
    return bool(source) and " ".join(source) in " ".join(text.split())
