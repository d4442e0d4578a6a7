"""The commands of --keep-used: as the user writes them, and as they run from the archive."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from rocmports.bundle.pack.gather import Contents
from rocmports.plan.steps import Arg, Command, join, parts
from rocmports.text import hide_credentials


def with_host_files(words: Sequence[str]) -> list[Arg]:
    """Return `words` with each file of the host's as a path, which a container is then given."""
    # Path.is_file raises for a word that is too long to be a file's name.
    return [Path(word).resolve() if os.path.isfile(word) else word for word in words]  # noqa: PTH113


def as_built(words: Sequence[str], contents: Contents) -> list[Arg]:
    """Return a user's command, whose first word may be the name of one of the bundle's programs."""
    if program := _program(words[0].removeprefix("bin/"), contents):
        return [program, *with_host_files(words[1:])]
    return with_host_files(words)


def from_archive(command: Command, contents: Contents, folder: Path) -> Command:
    """Return `command` with the programs and libraries of the bundle that lies in `folder`."""
    argv = list(command.argv)
    for number, word in enumerate(argv):
        if (number == 0 or "/" in _text(word)) and (program := _program(word, contents)):
            argv[number] = folder / "bin" / PurePath(_text(program)).name
    search: Arg = folder / "lib"
    if earlier := command.env.get("LD_LIBRARY_PATH"):
        search = join(search, ":", earlier)
    return replace(command, argv=argv, env={**command.env, "LD_LIBRARY_PATH": search})


def published(command: Command) -> str:
    """Return a command for the manifest. Of each path, only the last name stays."""
    words: list[str] = []
    for word in command.argv:
        named = "".join(part.name if isinstance(part, Path) else part for part in parts(word))
        flag, equals, value = named.rpartition("=")
        is_path = "://" not in named and (value.startswith("/") or not words)
        words.append(flag + equals + PurePath(value).name if is_path else named)
    return hide_credentials(shlex.join(words))


def _program(word: Arg, contents: Contents) -> Arg | None:
    for program in contents.programs:
        is_same = os.path.realpath(_text(word)) == os.path.realpath(_text(program))
        if is_same or word == PurePath(_text(program)).name:
            return program
    return None


def _text(word: Arg) -> str:
    return str(join(word))
