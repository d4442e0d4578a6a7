"""An archive that the user names: how it is unpacked, and how a program in it is started."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rocmports.archive.extract import names_in_zip
from rocmports.bundle.commands import with_host_files
from rocmports.bundle.contents import policy
from rocmports.bundle.unpacking import unpack_to
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Failed, Unsupported
from rocmports.plan.steps import Arg, Call, Runtime
from rocmports.system import files
from rocmports.text import read_text, slug


def unpacking(settings: Settings, archive: Path, system: str = "") -> Call:
    """Return the step that checks the archive against its .sha256 file, and unpacks it.

    `system` is what its manifest says. A zip's names tell that too.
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


def command_in(folder: Path, programs: Sequence[str], command: Sequence[str]) -> list[Arg]:
    """Return the words of a command, which may start with a program of the archive."""
    if command and (not programs or command[0].removeprefix("bin/") in programs):
        first, rest = command[0] if "/" in command[0] else f"bin/{command[0]}", command[1:]
    else:
        first, rest = f"bin/{programs[0]}", command
    if Path(first).is_absolute() or ".." in Path(first).parts:
        raise BadInput(f"{first} is not in the archive. Start the command with bin/NAME.")
    return [folder / first, *with_host_files(rest)]
