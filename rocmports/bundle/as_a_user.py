"""Turns a command into one that has only an archive and its named inputs, as a user has."""

import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path, PurePosixPath, PureWindowsPath

from rocmports.errors import Failed
from rocmports.plan.alone import SEARCH_PATHS, Alone, names_in
from rocmports.plan.job import Job
from rocmports.plan.steps import (
    Arg,
    Command,
    Runtime,
    Step,
    join,
    parts,
    paths_in,
    products_of,
    walk,
)
from rocmports.system import files
from rocmports.system.root import Root

_OF_EVERY_SYSTEM = ("bin", "dev", "proc", "run", "sbin", "sys", "tmp")
_OF_THE_ENGINE = ("/etc/hostname", "/etc/hosts", "/etc/resolv.conf")


def as_a_user(job: Job, packed: Step, command: Command, *more: Path) -> Command:
    """Return `command`, which of the workspace sees only `more` and what was made of `packed`."""
    alone = Alone(
        archive=packed.outputs[0],
        workspace=job.workspace,
        kept=(*_made_of(packed, command.needs), *more),
    )
    command = _without_other_code(command, alone.kept, ";" if job.rocm.on_windows else ":")
    is_elsewhere = command.image and job.image and command.image.key != job.image.key
    if is_elsewhere and (names := _absolute_names(command)):
        folder = job.workspace / f"named-inputs-{files.digest(names)}"
        copied = job.call(
            "copy the bundle's inputs",
            partial(_copy_from_image, names, folder),
            outputs=[folder],
            workspace=job.workspace,
        )
        alone = replace(alone, from_image=folder)
        command = replace(command, needs=(*command.needs, copied))
    return replace(command, alone=alone)


def without_rocm(job: Job, command: Command, *, wrapped: bool = False) -> Command:
    """As `job.without_rocm`, but the command's own PATH stays, as does a wrapper's image."""
    bare, path = job.without_rocm(command), command.env.get("PATH")
    if path and path != job.rocm.env.get("PATH") and not job.rocm.on_windows:
        bare = replace(bare, env={**bare.env, "PATH": path})
    return replace(bare, image=command.image) if wrapped else bare


def _made_of(packed: Step, needs: Sequence[Step]) -> Iterator[Path]:
    later = {packed.key}
    for step in walk(needs):
        if any(need.key in later for need in step.prerequisites):
            later.add(step.key)
            yield from products_of(step)


def _without_other_code(command: Command, kept: Sequence[Path], separator: str) -> Command:
    """Keep a search path from leading a program of the archive to the code of its build.

    On PATH, the archive's programs take the place of the build's.
    """

    def is_kept(path: Path) -> bool:
        return any(map(path.is_relative_to, kept))

    def may_stay(folder: Arg) -> bool:
        paths = paths_in([folder])
        return all(map(is_kept, paths)) if paths else bool(PureWindowsPath(str(join(folder))).root)

    homes = (Path(str(join(word))).parent for word in command.argv)
    programs = next((home for home in homes if home.name == "bin" and is_kept(home)), None)
    if not programs:
        return command

    def narrowed(name: str, search: Arg) -> list[Arg]:
        instead = programs if name == "PATH" else None
        folders = (
            folder if may_stay(folder) else instead for folder in _folders(search, separator)
        )
        return [each for folder in filter(None, folders) for each in (separator, folder)][1:]

    def as_assigned(word: Arg) -> Arg:
        """A wrapper may set the variable, as in `env PATH=FOLDER PROGRAM`."""
        first, *rest = parts(word) or ("",)
        name, equals, start = str(first).partition("=")
        if not equals or name not in SEARCH_PATHS:
            return word
        return join(f"{name}=", *narrowed(name, join(start, *rest)))

    env = {name: word for name, word in command.env.items() if name not in SEARCH_PATHS}
    for name in SEARCH_PATHS:
        if pieces := narrowed(name, command.env.get(name, "")):
            env[name] = join(*pieces)
    return replace(command, argv=[as_assigned(word) for word in command.argv], env=env)


def _folders(search: Arg, separator: str) -> list[Arg]:
    pieces: list[str | Path] = []
    for part in parts(search):
        pieces += [part] if isinstance(part, Path) else re.split(f"({separator})", part)
    groups = groupby(filter(None, pieces), lambda piece: piece == separator)
    return [join(*group) for is_separator, group in groups if not is_separator]


def _absolute_names(command: Command) -> list[str]:
    values = (word for name, word in command.env.items() if name not in SEARCH_PATHS)
    words = (join(word) for word in (*command.argv[1:], *values))
    names = {name for word in words if not paths_in([word]) for name in names_in(str(word))}
    start = command.cwd if isinstance(command.cwd, str) else ""
    paths = {posixpath.normpath(posixpath.join(start, name)) for name in names}
    return sorted(
        path
        for path in paths.difference(_OF_THE_ENGINE)
        if path.startswith("/") and path.split("/")[1] not in _OF_EVERY_SYSTEM
    )


def _copy_from_image(names: Sequence[str], folder: Path, runtime: Runtime) -> None:
    root = runtime.root()
    with files.replacing(folder) as scratch:
        scratch.mkdir()
        for path in (path for name in names for path in _data_at(root, name)):
            copy = scratch / path.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root.open(path), copy)


def _data_at(root: Root, name: str) -> Iterator[PurePosixPath]:
    """Yield the file of that name, or those in a folder of /usr/share. Others may hold ROCm."""
    path = PurePosixPath(name)
    with suppress(OSError, Failed):  # The word may be no file's name at all.
        is_data = PurePosixPath("/usr/share") in path.parents and root.open(path).is_dir()
        for each in [path / below for below in root.walk(path)] if is_data else [path]:
            if ".." not in each.parts and root.open(each).is_file():
                yield each
