"""Turns a command into one that has only an archive and its named inputs, as a user has."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path, PurePosixPath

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

_OF_EVERY_SYSTEM = ("bin", "dev", "etc", "proc", "run", "sbin", "sys", "tmp")


def as_a_user(job: Job, packed: Step, command: Command, *more: Path) -> Command:
    """Return `command`, which of the workspace sees only `more` and what was made of `packed`."""
    alone = Alone(
        archive=packed.outputs[0],
        workspace=job.workspace,
        kept=(*_made_of(packed, command.needs), *more),
    )
    command = _without_other_libraries(command, alone.kept)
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


def _made_of(packed: Step, needs: Sequence[Step]) -> Iterator[Path]:
    later = {packed.key}
    for step in walk(needs):
        if any(need.key in later for need in step.prerequisites):
            later.add(step.key)
            yield from products_of(step)


def _without_other_libraries(command: Command, kept: Sequence[Path]) -> Command:
    """Keep a search path from leading a program of the archive to the libraries of its build."""

    def is_kept(path: Path) -> bool:
        return any(map(path.is_relative_to, kept))

    def may_stay(folder: Arg) -> bool:
        paths = paths_in([folder])
        return all(map(is_kept, paths)) if paths else str(folder).startswith("/")

    programs = (Path(str(join(word))) for word in command.argv)
    is_own = any(path.parent.name == "bin" and is_kept(path) for path in programs)
    env = dict(command.env)
    if not is_own or "LD_LIBRARY_PATH" not in env:
        return command
    if folders := list(filter(may_stay, _folders(env.pop("LD_LIBRARY_PATH")))):
        env["LD_LIBRARY_PATH"] = join(*[each for folder in folders for each in (":", folder)][1:])
    return replace(command, env=env)


def _folders(search: Arg) -> list[Arg]:
    pieces: list[str | Path] = []
    for part in parts(search):
        pieces += [part] if isinstance(part, Path) else part.replace(":", "\0:\0").split("\0")
    groups = groupby(filter(None, pieces), lambda piece: piece == ":")
    return [join(*group) for is_colon, group in groups if not is_colon]


def _absolute_names(command: Command) -> list[str]:
    values = (word for name, word in command.env.items() if name not in SEARCH_PATHS)
    words = (join(word) for word in (*command.argv[1:], *values))
    names = {name for word in words if not paths_in([word]) for name in names_in(str(word))}
    return sorted(
        name
        for name in names
        if name.startswith("/") and name.split("/")[1] not in _OF_EVERY_SYSTEM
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
