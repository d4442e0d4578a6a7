"""A user's command: as the program was built, as it runs from an archive, and as it is shown."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from rocmports.bundle.contents.gather import Contents
from rocmports.errors import BadInput
from rocmports.plan.steps import Arg, Command, join, parts
from rocmports.text import hide_credentials


def with_host_files(words: Sequence[str]) -> list[Arg]:
    """Return `words` with each file of the host's as a path, which a container is then given."""
    # Path.is_file raises for a word that is too long to be a file's name.
    return [Path(word).resolve() if os.path.isfile(word) else word for word in words]  # noqa: PTH113


def command_in(folder: Path, programs: Sequence[str], command: Sequence[str]) -> list[Arg]:
    """Return the words of a command, which may start with a program of the archive."""
    if command and (not programs or command[0].removeprefix("bin/") in programs):
        first, rest = command[0] if "/" in command[0] else f"bin/{command[0]}", command[1:]
    else:
        first, rest = f"bin/{programs[0]}", command
    if Path(first).is_absolute() or ".." in Path(first).parts:
        raise BadInput(f"{first} is not in the archive. Start the command with bin/NAME.")
    return [folder / first, *with_host_files(rest)]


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
