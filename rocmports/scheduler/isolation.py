"""Keeps a command from changing what other builds, suites and runs read.

It gets a copy of each source and build folder that it may work in, under the original's path. A
container has the copy mounted there, and can write nowhere else but in its own folders. On the host
the original is put aside meanwhile, so commands that share a workspace take turns.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from rocmports.cache import entries, stamps
from rocmports.config.settings import Settings
from rocmports.engines.base import Layout, Mount
from rocmports.plan.steps import (
    Command,
    Copy,
    Step,
    builds_among,
    own_folder,
    paths_in,
    products_of,
    walk,
)
from rocmports.system import files, locks
from rocmports.system.operating import native

HOME = Path("home")
"""Among a command's copies, this stands for its home."""


def is_projects(step: Step) -> bool:
    """Tell whether a step copies a project's source or runs its tools."""
    return isinstance(step, Copy) or (isinstance(step, Command) and step.blame == "failed")


def is_test(step: Command) -> bool:
    """Tell whether a command makes nothing that a later run or step depends on."""
    return not (step.outputs or step.pure or step.fetches or step.resolves)


def _work_folders(step: Step) -> Sequence[Path]:
    """Return what a step made in which a project's tools and tests may write."""
    return [path for path in products_of(step) if path.is_dir()] if is_projects(step) else ()


@dataclass(frozen=True)
class Isolation:
    step: Command
    settings: Settings

    _OWN: ClassVar[tuple[Path, ...]] = (HOME,)
    """Its folders that start empty, by their place in a container's cache."""

    @cached_property
    def _worked_in(self) -> list[Path]:
        """The folders of other steps in which the command may write."""
        step, workspaces = self.step, self.settings.cache / "builds"
        earlier, named = list(walk(step.prerequisites)), step.paths
        made = (path for need in earlier for path in _work_folders(need))
        found = {path for path in made if workspaces in path.parents and _holds_any(path, named)}
        if is_test(step):
            # A program knows paths that its command does not name.
            found.update(build.path for build in builds_among(step.needs))
            # Of what our own steps made, it may write only in a folder that it is told to work in.
            outputs = {path for need in earlier for path in need.outputs if path.is_dir()}
            given = (path for path in paths_in(step.argv) if path in outputs)
            places = (*given, *paths_in([step.cwd]))
            found.update(path for path in places if workspaces in path.parents)
        found = set(filter(self._may_work_in, found))
        outermost = (path for path in found if found.isdisjoint(path.parents))
        return sorted(
            path for path in outermost if not any(map(path.is_relative_to, step.writable))
        )

    def _may_work_in(self, path: Path) -> bool:
        return True

    @cached_property
    def copied(self) -> list[Path]:
        """The folders of which it gets a copy. It works in the others themselves."""
        if self.settings.incremental:
            return []
        kept = (*self.step.outputs, *self.step.writable)
        return [path for path in self._worked_in if not _holds_any(path, kept)]

    @property
    def changed_in_place(self) -> list[Path]:
        """The folders that no other step may use while it runs."""
        others = (p for p in self._worked_in if not (self.step.image and p in self.copied))
        return [*others, *(p for p in self.step.writable if self.settings.cache in p.parents)]

    @contextmanager
    def prepared(
        self, scratch: Path, earlier: Mapping[Path, Path]
    ) -> Iterator[tuple[Command, dict[Path, Path]]]:
        """Make the copies in `scratch`, and yield the command to run and where each copy is left.

        `earlier` are the copies that the commands before this one in its suite have left.
        """
        copies = {path: scratch / str(n) for n, path in enumerate([*self._OWN, *self.copied])}
        for path, copy in copies.items():
            original = earlier.get(path, path)
            if original.is_absolute() and original.is_dir():
                native.copy_tree(original, copy)
            else:
                copy.mkdir()
        with ExitStack() as stack:
            for path in self.copied:
                path.mkdir(parents=True, exist_ok=True)
                if not self.step.image:
                    stack.enter_context(_standing_in(copies[path], path))
            yield self.step, copies

    def mounts(self, copies: Mapping[Path, Path], layout: Layout) -> Iterator[Mount]:
        """Yield what its container may write to in the cache, and what is read-only in that."""
        step, cache = self.step, self.settings.cache
        compilers = (path for path in step.paths if cache / "compilers" in path.parents)
        outputs = (path for path in products_of(step) if cache in path.parents)
        # A file cannot be mounted before it is there, so such an output opens its whole workspace.
        opened = {entries.holding(cache, p.parent) for p in outputs if p != own_folder(step)}
        own = [*products_of(step), *self.changed_in_place]
        for entry in opened:
            entry.mkdir(parents=True, exist_ok=True)
            for path in entry.iterdir():
                is_anothers = stamps.is_made_by_a_step(cache, path) and not _holds_any(path, own)
                if is_anothers and not path.is_symlink():
                    yield Mount(path, layout.inside(path))
        tools = (entries.holding(cache, path) for path in compilers)
        for path in filter(None, [*opened, *tools, *self.changed_in_place, own_folder(step)]):
            path.mkdir(parents=True, exist_ok=True)
            yield Mount(path, layout.inside(path), writable=True)
        for path, copy in copies.items():
            yield Mount(copy, layout.inside(cache / path), writable=True)


def _holds_any(folder: Path, paths: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for path in paths)


def _aside(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.aside")


@contextmanager
def put_aside(path: Path) -> Iterator[None]:
    native.replace(path, _aside(path))
    try:
        yield
    finally:
        _put_back(path)


@contextmanager
def _standing_in(copy: Path, folder: Path) -> Iterator[None]:
    with put_aside(folder):
        native.replace(copy, folder)
        yield
        native.replace(folder, copy)


def put_back(cache: Path, paths: Iterable[Path]) -> None:
    """Restore what holds any of `paths`, if a run that was killed has left it aside."""
    folders = {folder for path in paths for folder in (path, *path.parents)}
    for folder in sorted(folder for folder in folders if cache / "builds" in folder.parents):
        _put_back(folder)


def _put_back(folder: Path) -> None:
    if _aside(folder).exists():
        with locks.locked(_aside(folder).with_suffix(".lock"), delete=True):
            if _aside(folder).exists():
                files.remove(folder)
                native.replace(_aside(folder), folder)
