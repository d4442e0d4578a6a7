"""Gives a command a copy of the user's folder to work in, and keeps the files that it writes.

The copy has what git ignores too, since data often is.
"""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from rocmports.errors import BadInput
from rocmports.system import files
from rocmports.text import MIB, size

_NEVER_COPIED = (".git", "__pycache__", ".pytest_cache")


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

    @property
    def places(self) -> dict[Path, Path]:
        """The copy of each of `tops`."""
        return {top: self.home / str(n) / top.name for n, top in enumerate(self.tops)}

    @contextmanager
    def made(
        self, room: Room, mounted: Callable[[Path], str] | None, written: Path
    ) -> Iterator[list[Path]]:
        """Yield the folders that links lead to, each of which a container must have at `mounted`.

        Afterwards, the files that are new or changed are moved to `written`.
        """
        files.remove(self.home)
        try:
            copying = _Copying(self, room.bytes, room.entries, mounted, self.places)
            copying.run()
            before = {copy: files.states(copy) for copy in self.places.values()}
            try:
                yield [*copying.linked]
            finally:
                for copy, states in before.items():
                    _keep_changes(copy, states, written)
        finally:
            files.remove(self.home)


def _keep_changes(copy: Path, before: dict[str, files.State], written: Path) -> None:
    for name, state in files.states(copy).items():
        path, is_junk = copy / name, any(part in _NEVER_COPIED for part in Path(name).parts)
        if state != before.get(name) and path.is_file() and not (is_junk or path.is_symlink()):
            (written / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, written / name)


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

    def run(self) -> None:
        tops = self.of.tops
        leading = (each for first in self.of.first for each in (first, *first.parents))
        for folder in dict.fromkeys([*leading, *tops]):
            if top := self._top_of(folder):
                self._enter(folder, self.places[top] / folder.relative_to(top))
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
        self.todo.append((folder, copy))

    def _add(self, path: Path, copy: Path) -> None:
        if path.name in _NEVER_COPIED or path in self.of.left_out or copy.exists():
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
        top = self._top_of(path)
        assert top
        if not self.mounted:
            raise BadInput(
                f"on the host, Python runs in a copy of {top}, which holds over "
                f"{size(ON_THE_HOST.bytes)} or {ON_THE_HOST.entries:,} files. Start it in a "
                "smaller folder, or pass --rocm for a container, which needs no whole copy."
            )
        self.linked[top] = None
        copy.symlink_to(Path(self.mounted(top), path.relative_to(top)))
