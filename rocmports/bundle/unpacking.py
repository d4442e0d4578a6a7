"""Unpacks a bundle so that its bin/ and lib/ lie straight in one folder."""

from functools import partial
from pathlib import Path

from rocmports.archive.extract import extract, names_in_zip
from rocmports.bundle.contents import policy
from rocmports.config.settings import Settings
from rocmports.errors import Failed, Unsupported
from rocmports.plan.job import Job
from rocmports.plan.steps import Call, Runtime, Step
from rocmports.system import files
from rocmports.system.operating import native
from rocmports.text import read_text, slug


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
