"""Finds the files that a command's words and variables name, and copies them."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rocmports.engines.base import Layout
from rocmports.plan.alone import SEPARATORS, names_in
from rocmports.plan.steps import Arg, join, parts
from rocmports.system.operating import native
from rocmports.system.root import Root, rooted


@dataclass(kw_only=True)
class NamedInputs:
    """Give it each word with `move`, and then have it `copy` what it has found."""

    workspace: Path
    is_hidden: Callable[[Path], bool]
    """Tells whether the command cannot see a path where it is."""
    layout: Layout | None
    """How its container sees the host's files, if it has one."""
    origin: Path | None
    """The folder from which relative words start, if the command gets an empty one instead."""
    inputs: Path
    """Where the command sees its copy of the workspace, which holds only `absolute`."""
    nothing: Path
    """An absent folder, which stands for the files of a container's image."""
    absolute: set[Path] = field(default_factory=set)
    relative: set[Path] = field(default_factory=set)
    """What it names below `origin`. Such a word may mean something else, so it stays as it is."""
    crossed: set[Path] = field(default_factory=set)
    """The folders that a name enters and leaves again, as `a/../b` does."""

    def moved(self, argv: Sequence[Arg]) -> list[Arg]:
        return [self.move(word) for word in argv]

    def move(self, word: Arg, *, may_be_relative: bool = True) -> Arg:
        if isinstance(word, str):
            if not (self.origin and may_be_relative):
                return word
            below = (normal(self.origin / name) for name in names_in(word))
            self.relative.update(path for path in below if self.origin in path.parents)
            for name in names_in(word):
                self._cross(self.origin / name)
            word = self._anchored(word, self.origin)
        pieces = parts(word)
        moved = [
            self._move(piece, following) if isinstance(piece, Path) else piece
            for piece, following in zip(pieces, (*pieces[1:], ""), strict=True)
        ]
        return moved[0] if len(moved) == 1 else join(*moved)

    def _cross(self, path: Path) -> None:
        left = (each.parent for each in (path, *path.parents) if each.name == "..")
        self.crossed.update(map(normal, left))

    def _anchored(self, word: str, origin: Path) -> Arg:
        """Return a word in which `.` and each `../NAME` have become the paths that they mean."""

        def path_of(name: str) -> Path | None:
            if name.rstrip("/") != "." and normal(name).parts[:1] != ("..",):
                return None
            path = normal(origin / name)
            is_there = path == origin or self.is_hidden(path) or not self.layout
            return path if is_there and self._real(path.parent).is_dir() else None

        flag, equals, value = word.partition("=")
        if path := path_of(word):
            return path
        if path := path_of(value):
            return join(flag + equals, path)
        pieces = SEPARATORS.split(word)
        return join(*(("../" in piece and path_of(piece)) or piece for piece in pieces))

    def _move(self, path: Path, following: str | Path) -> Path:
        """A name may go on in the next piece of its word, as in `{build}/model.bin`."""
        written, workspace = [path], self.workspace
        if isinstance(following, str) and following.startswith("/"):
            ends = following, SEPARATORS.split(following)[0]
            written = [Path(f"{path}{end}") for end in ends]
        named = [normal(each) for each in written]
        found = next((each for each in named if self._exists(each)), named[-1])
        if not (self.is_hidden(found) and is_in(path, [workspace])):
            return path
        self.absolute.add(found)
        self._cross(written[named.index(found)])
        return self.inputs / path.relative_to(workspace)

    def _real(self, path: Path) -> Path:
        """Follow links as the command would. One that a container made holds its own paths."""
        if not (layout := self.layout):
            return Root().open(rooted(path))
        top = self.origin if self.origin and is_in(path, [self.origin]) else path
        mounts = {mount.inside: mount.host for mount in (*layout.fixed, layout.mount(top))}
        inside = f"{layout.inside(top)}/{path.relative_to(top).as_posix()}"
        return Root(self.nothing, mounts).open(inside)

    def _exists(self, path: Path) -> bool:
        # Path.exists raises for a word that is too long to be a file's name.
        return os.path.exists(self._real(path))  # noqa: PTH110

    def copy(self, named: set[Path], top: Path, folder: Path) -> None:
        """Copy what is named below `top` to `folder`. An output gets the folder that it lies in."""
        for path in outermost(filter(self._exists, named)):
            self._copy(path, folder / path.relative_to(top))
        crossed = (path for path in self.crossed if top in path.parents)
        for path in (*(each.parent for each in named - {top}), *crossed):
            if self._exists(path) and self._real(path).is_dir():
                (folder / path.relative_to(top)).mkdir(parents=True, exist_ok=True)

    def _copy(self, path: Path, copy: Path, *, with_links: bool = True) -> None:
        real = self._real(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if real.is_file() and not copy.exists():
            shutil.copy2(real, copy)
        elif real.is_dir() and not any(copy.glob("*")):
            native.copy_tree(real, copy)
            for name in list(Root(copy).walk("/")) if with_links else ():
                if (copy / name).is_symlink() and self._leads_out(path / name, real):
                    (copy / name).unlink()
                    self._copy(path / name, copy / name, with_links=False)

    def _leads_out(self, link: Path, folder: Path) -> bool:
        """Tell whether a link would break if only `folder` were copied."""
        target, written = self._real(link), (self._real(link.parent) / link.name).readlink()
        stays = not written.is_absolute() and is_in(target, [folder])
        return not stays and target.exists() and not is_in(folder, [target])


def normal(path: Path | str) -> Path:
    return Path(os.path.normpath(path))


def is_in(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def outermost(paths: Iterable[Path]) -> list[Path]:
    found = set(paths)
    return sorted(path for path in found if found.isdisjoint(path.parents))
