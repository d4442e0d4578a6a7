"""What a build's folder tells the audit: which files it did not make, and for which processor."""

import filecmp
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rocmports.bundle.audit import gpu_code
from rocmports.bundle.audit.findings import CODE, PROCESSOR, Finding, some
from rocmports.bundle.audit.machines import NATIVE
from rocmports.bundle.contents.binary import Binary
from rocmports.system import git
from rocmports.system.root import Root

NATIVE_FLAG = re.compile(r"-march=native\b|-mcpu=native\b|-xHost\b|target-cpu=native\b")
_COMMAND_LINES = ("compile_commands.json", "build.ninja", "flags.make")
"""The files in which CMake and Meson keep the flags that they really pass."""


@dataclass(frozen=True)
class CheckedIn:
    """The files that came with the source of some builds."""

    copies: tuple[tuple[Path, Path], ...] = ()
    """Each folder that began as a copy of a source, with that source."""
    checkouts: tuple[tuple[Path, Path], ...] = ()
    """Each of those sources, with the checkout that it was taken from."""

    def among(self, binaries: Iterable[Binary]) -> list[Binary]:
        """Return those that are such a file, under whatever name."""
        return [item for item in binaries if self._originals(item)]

    def evidence(
        self, own: Sequence[Binary], loaded: Sequence[Binary] = ()
    ) -> tuple[list[Binary], list[Finding]]:
        """Return which of a build's files and their libraries count, and whether they have code.

        If the build made none, it may be like a `make` that found its work done. Then the files
        that git does not track are its earlier products.
        """
        every = [*dict.fromkeys([*own, *loaded])]
        copies = self.among(every)
        made_none = bool(own) and all(item in copies for item in own)
        if made_none and not any(map(self._is_tracked, own)):
            message = (
                f"the build made no binary, so the audit checks these existing files: {some(own)}."
            )
            return every, [Finding(CODE, message, fails=False), *gpu_code.any_code(every)]
        copies = every if made_none else copies
        made = [item for item in every if item not in copies]
        return made, [*gpu_code.any_code(own if made_none else every, copies)]

    def _is_tracked(self, item: Binary) -> bool:
        """In a checkout with no repository, every file counts as tracked."""
        places = (
            checkout / path.relative_to(source)
            for path in self._originals(item)
            for source, checkout in self.checkouts
            if path.is_relative_to(source)
        )
        answers = [
            git.ask_git(path.parent, "--literal-pathspecs", "ls-files", "--", path.name)
            for path in places
        ]
        return set(answers) != {""}

    def _originals(self, item: Binary) -> list[Path]:
        if not self.copies or not item.file:
            return []
        alike = self._by_size.get(item.file.stat().st_size, [])
        same = (path for path in alike if filecmp.cmp(path, item.file, shallow=False))
        return [path for path in same if not self._was_made_again(path)]

    @cached_property
    def _by_size(self) -> dict[int, list[Path]]:
        found: dict[int, list[Path]] = {}
        for source in {source for _, source in self.copies}:
            for path in _files(source):
                found.setdefault(path.lstat().st_size, []).append(path)
        return found

    def _was_made_again(self, original: Path) -> bool:
        """A build in the source may write the same bytes anew. Copies keep their files' times."""
        places = (
            copy / original.relative_to(source)
            for copy, source in self.copies
            if original.is_relative_to(source)
        )
        before = original.stat().st_mtime_ns
        return any(path.is_file() and path.stat().st_mtime_ns != before for path in places)


def cmake_folders(root: Root, binaries: Sequence[Binary]) -> list[Path]:
    """Return the folders of the CMake builds in which these files lie."""
    folders = dict.fromkeys(folder for item in binaries for folder in item.path.parents)
    return [root.host(each) for each in folders if root.host(each / "CMakeCache.txt").is_file()]


def native_flags(folders: Iterable[Path], words: Iterable[str] = ()) -> Iterator[Finding]:
    """Tell of a flag for the builder's own processor, in builds' folders or commands."""
    paths = (path for top in folders for path in _files(top) if path.name in _COMMAND_LINES)
    texts = (path.read_text(errors="replace") for path in paths)
    flags = (NATIVE_FLAG.search(text) for each in (words, texts) for text in each)
    if flag := next(filter(None, flags), None):
        yield Finding(PROCESSOR, f"the build compiles with {flag[0]}, {NATIVE}", fails=False)


def _files(top: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (path for name in names if not (path := Path(parent, name)).is_symlink())
