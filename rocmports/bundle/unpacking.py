"""Unpacks a bundle, and turns a command for the program as built into one for the bundle."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath

from rocmports.archive.extract import extract, names_in_zip
from rocmports.bundle.contents import policy
from rocmports.bundle.contents.gather import Contents
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Failed, Unsupported
from rocmports.plan.job import Job
from rocmports.plan.steps import Arg, Call, Command, Runtime, Step, join, parts
from rocmports.system import files
from rocmports.system.operating import native
from rocmports.text import hide_credentials, read_text, slug


def unpack(job: Job, packed: Step) -> Call:
    """Unpack an archive. The first output is the folder that holds bin/ and lib/."""
    folder = job.workspace / "unpacked" / slug(packed.outputs[0].name)
    return unpack_step(job, "unpack", packed, folder)


def unpack_step(job: Job, name: str, packed: Step, folder: Path) -> Call:
    return Call(
        name=f"{job.label}/{job.family}/{name}",
        function=partial(unpack_to, packed.outputs[0], folder),
        needs=(packed,),
        outputs=(folder,),
        workspace=job.workspace,
    )


def unpack_to(archive: Path, folder: Path, runtime: Runtime) -> None:
    """Make `folder` what the archive holds, without the one folder that wraps a bundle."""
    with files.replacing(folder) as scratch:
        extract(archive, scratch, say=runtime.say)
        first, *others = [*scratch.iterdir()] or [scratch]
        if not others and first != scratch and first.is_dir() and first.name not in ("bin", "lib"):
            native.replace(first, wrapper := scratch / ".wrapper")
            for item in list(wrapper.iterdir()):
                native.replace(item, scratch / item.name)
            wrapper.rmdir()


def unpack_users_archive(settings: Settings, archive: Path, system: str = "") -> Call:
    """Return the step that checks the archive against its .sha256 file, and unpacks it.

    `system` is from its manifest. With none, a zip of DLLs is taken to be for Windows.
    """
    if system == "windows" or (not system and _is_zip_of_dlls(archive)):
        raise Unsupported(
            f"{archive.name} is for Windows, and this task works through Linux's loader and "
            "driver. Check it with bundle.audit, and start bin\\NAME.exe on a Windows machine."
        )
    home = settings.cache / "builds" / f"unpacked-{slug(archive.name)}-{files.digest(archive)}"
    folder, status = home / "bundle", archive.stat()
    checksum = Path(f"{archive}.sha256")
    wanted = read_text(checksum).lower() if checksum.is_file() else None
    state = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return Call(
        name=f"unpack {archive.name}",
        function=partial(_unpack, archive, state, wanted, folder),
        outputs=(folder,),
        workspace=home,
    )


def _is_zip_of_dlls(archive: Path) -> bool:
    names = names_in_zip(archive)
    has_dlls = any(name.lower().endswith(".dll") for name in names)
    return has_dlls and not any(map(policy.LIBRARY.fullmatch, names))


def _unpack(
    archive: Path, state: object, wanted: str | None, folder: Path, runtime: Runtime
) -> None:
    """`state` is only there for the step's key, so that a new archive is unpacked again."""
    if wanted is not None and files.sha256(archive) not in wanted:
        raise Failed(f"{archive} does not match {archive.name}.sha256. Fetch both again.")
    unpack_to(archive, folder, runtime)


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


def starts_a_program_of(command: Command, contents: Contents) -> bool:
    return _program(command.argv[0], contents) is not None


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
