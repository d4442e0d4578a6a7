"""Gives a command a copy of the user's folder to work in, and keeps the files that it writes.

The copy has what git ignores too, since data often is. Each file lies in it under its whole path,
so that `..` leads where it should, and no two places share a name.
"""

import os
import re
import shutil
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from rocmports.errors import BadInput
from rocmports.system import files, git
from rocmports.text import MIB, size

_NEVER_COPIED = (".git", "__pycache__", ".pytest_cache")
PREFIX = "working-copy-"
"""How the name of a copy's folder starts."""


@dataclass(frozen=True)
class Room:
    """How much is copied."""

    bytes: int
    entries: int


IN_A_CONTAINER = Room(256 * MIB, 20_000)
"""The rest is linked to the originals, which are mounted read-only."""
ON_THE_HOST = Room(4096 * MIB, 200_000)
"""Nothing would stop a write through a link here, so a larger folder is refused."""


@dataclass(frozen=True)
class WorkingCopy:
    home: Path
    """The folder in the cache that holds the copies."""
    tops: Sequence[Path]
    """The folders that are copied. None holds another."""
    first: Sequence[Path]
    """The folders in them that the room goes to first."""
    left_out: Sequence[Path] = ()
    named: Sequence[Path] = ()
    """Further files and folders, which get the room that is left. They need not exist yet."""

    def place_of(self, path: Path) -> Path:
        return self.home.joinpath(*path.parts[1:])

    @contextmanager
    def made(
        self, room: Room, mounted: Callable[[Path], str] | None, written: Path
    ) -> Iterator[list[Path]]:
        """Yield the folders that links lead to, each of which a container must have at `mounted`.

        Afterwards, the files that are new or changed are moved to `written`.
        """
        files.remove(self.home)
        try:
            places = {top: self.place_of(top) for top in self.tops}
            copying = _Copying(self, room.bytes, room.entries, mounted, places)
            copying.run()
            before = files.states(self.home)
            try:
                yield [*copying.linked]
            finally:
                self._keep_changes(before, written)
        finally:
            files.remove(self.home)

    def _keep_changes(self, before: dict[str, files.State], written: Path) -> None:
        """`written` stands for the nearest folder that holds them all, and the user's own."""
        changed = [
            self.home / name
            for name, state in files.states(self.home).items()
            if state != before.get(name) and set(Path(name).parts).isdisjoint(_NEVER_COPIED)
        ]
        kept = [path for path in changed if path.is_file() and not path.is_symlink()]
        own = (self.place_of(top) for top in self.tops if self.first[0].is_relative_to(top))
        base = os.path.commonpath([*own, *(path.parent for path in kept)])
        for path in kept:
            (target := written / path.relative_to(base)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, target)


def with_users_paths(text: str, cache: Path) -> str:
    """Return what a command printed, with the originals in place of their copies."""
    return re.sub(rf"(?:{re.escape(str(cache))}|/cache)/builds/{PREFIX}\w+", "", text)


def repository_of(folder: Path) -> Path:
    """Return the top of a folder's git repository, or else the folder."""
    return (folder, *folder.parents)[len(Path(git.subfolder_of(folder)).parts)]


def nearest_folder(path: Path) -> Path:
    """Return the nearest folder above `path` that exists."""
    return next(filter(os.path.isdir, path.parents), path)


@dataclass
class _Copying:
    """Copies breadth first, so that what lies near the user's place is always writable."""

    of: WorkingCopy
    bytes_left: int
    entries_left: int
    mounted: Callable[[Path], str] | None
    places: dict[Path, Path]
    """Also has what the user's links lead to, outside the folders."""
    linked: dict[Path, None] = field(default_factory=dict)
    todo: deque[tuple[Path, Path]] = field(default_factory=deque)
    entered: set[Path] = field(default_factory=set)

    def run(self) -> None:
        tops = self.of.tops
        leading = (each for first in self.of.first for each in (first, *first.parents))
        for folder in dict.fromkeys([*leading, *tops]):
            if top := self._top_of(folder):
                self._enter(folder, self.places[top] / folder.relative_to(top))
        self._fill()
        for path in self.of.named:
            self.of.place_of(nearest_folder(path)).mkdir(parents=True, exist_ok=True)
            if os.path.exists(path) and not self._top_of(path):  # noqa: PTH110 - It may be long.
                self._add_top(path, self.of.place_of(path))
        self._fill()

    def _add_top(self, path: Path, copy: Path) -> None:
        if path.is_dir():
            self.places[path] = copy
            self._enter(path, copy)
        elif not copy.exists():
            with suppress(PermissionError):
                self._add(path, copy)

    def _fill(self) -> None:
        while self.todo:
            folder, copy = self.todo.popleft()
            with suppress(PermissionError):
                for path in sorted(folder.iterdir()):
                    with suppress(PermissionError, FileNotFoundError):
                        self._add(path, copy / path.name)

    def _top_of(self, path: Path) -> Path | None:
        return next((top for top in self.places if path.is_relative_to(top)), None)

    def _enter(self, folder: Path, copy: Path) -> None:
        copy.mkdir(parents=True, exist_ok=True)
        self.entered.add(copy)
        self.todo.append((folder, copy))

    def _add(self, path: Path, copy: Path) -> None:
        if path.name in _NEVER_COPIED or path in self.of.left_out or path == self.of.home:
            return
        if os.path.lexists(copy):  # It may be there only as the way to another top.
            if copy.is_dir() and not copy.is_symlink() and copy not in self.entered:
                self._enter(path, copy)
            return
        if path.is_symlink():
            path = Path(os.path.realpath(path))
            if top := self._top_of(path):
                target = self.places[top] / path.relative_to(top)
                copy.symlink_to(os.path.relpath(target, copy.parent))
                return
            self.places[path] = copy
        self.entries_left -= 1
        if path.is_dir():
            if not (path / "pyvenv.cfg").exists():
                self._enter(path, copy) if self.entries_left >= 0 else self._link(path, copy)
        elif path.is_file():
            needed = path.stat().st_size
            if needed > self.bytes_left or self.entries_left < 0:
                self._link(path, copy)
            else:
                self.bytes_left -= needed
                shutil.copy2(path, copy)

    def _link(self, path: Path, copy: Path) -> None:
        top = self._top_of(path) or path
        if not self.mounted:
            raise BadInput(
                f"on the host, Python runs in a copy of {top}, which holds over "
                f"{size(ON_THE_HOST.bytes)} or {ON_THE_HOST.entries:,} files. Start it in a "
                "smaller folder, or pass --rocm for a container, which needs no whole copy."
            )
        self.linked[top] = None
        copy.symlink_to(Path(self.mounted(top), path.relative_to(top)))
