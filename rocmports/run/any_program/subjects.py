"""Tells from the command line what is to be run, and with which ROCm."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rocmports.archive import extract
from rocmports.bundle.contents import manifest
from rocmports.bundle.make import SYSTEM_FOLDERS, UNVERSIONED, with_hosts_rocm
from rocmports.bundle.unpacking import command_in, unpack_users_archive, with_host_files
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.plan.steps import Arg, Step
from rocmports.run.any_program import requirements
from rocmports.run.any_program.flags import MODULE, PACKAGES, TO_RUN, WITH
from rocmports.run.any_program.needs import with_own_libraries
from rocmports.run.any_program.python import Python
from rocmports.run.unrecorded import release_in_image
from rocmports.scheduler.runner import Observer

# An archive with no manifest is started by its only program, which is known once it is unpacked.
_ONLY_PROGRAM = Path(__file__).with_name("only_program.sh")


@dataclass(frozen=True)
class Program:
    """A program, alone or in an archive."""

    name: str
    argv: Sequence[Arg]
    unpacked: Step | None = None
    holds_rocm: bool = False
    files: Sequence[Path] = ()
    """The host's files that it loads in a container."""


def task_of(settings: Settings) -> str:
    return "emulate" if settings.gpu_policy == "emulated" else "rehearse"


def find(
    settings: Settings, words: Sequence[str], observer: Observer
) -> tuple[Program | Python, Settings]:
    """Return what runs with the arguments `words`, and the settings with its ROCm.

    That is the archive's own if it is a bundle, else the one that they name, else the host's.
    """
    name, module = settings[TO_RUN], settings[MODULE]
    _check(settings, name, module)
    path = requirements.typed_path(name)
    is_archive = path.is_file() and extract.is_archive(path)
    described = manifest.of_archive(path) if is_archive else None
    if settings.image and not (described or settings.rocm or settings.dry_run):
        settings = settings.but(rocm=release_in_image(settings, observer))
    settings = _with_rocm(settings, described.release if described else UNVERSIONED)
    if described and not settings.gfx:
        settings = settings.but(gfx=described.targets)
    on_host = bool(settings.rocm_path) or settings.engine == "host"
    if settings[PACKAGES] and (on_host or described):
        place = "a bundle runs with only its own files" if described else "this runs on the host"
        raise BadInput(f"--packages adds to a release's image, but {place}. Leave it out.")
    if module or _is_script(name, bool(settings[WITH]), on_host=on_host):
        script = None if module else path.resolve()
        needed = requirements.read(settings[WITH])
        return Python(script, module, words, needed, Path.cwd()), settings
    if settings[WITH]:
        raise BadInput(f"--with is for Python, and {name} is no script. Name one, or -m MODULE.")
    if is_archive:
        programs = described.programs if described else None
        return _in_archive(settings, path, programs, words), settings
    return _program(name, words, on_host=on_host), settings


def _check(settings: Settings, name: str, module: str) -> None:
    task = task_of(settings)
    if name and module:
        raise BadInput(f"name {name} or -m {module}, not both. Put a module's arguments after it.")
    if not (name or module):
        raise BadInput(f"{task} needs PROGRAM, which may be an archive or a script, or -m MODULE.")
    if name.endswith(".whl"):
        wheel = shlex.quote(name)
        raise BadInput(
            f"{name} is a wheel, so name what uses it: "
            f"`rocm-ports {task} script.py --with {wheel}`, or "
            f"`rocm-ports {task} -m pytest --with {wheel}`."
        )
    if name and requirements.typed_path(name).is_dir():
        raise BadInput(
            f"{name} is a folder. Name a program, an archive or a script. For tests, use -m pytest."
        )


def _is_script(name: str, has_requirements: bool, *, on_host: bool) -> bool:
    """On the host, a script that starts by itself keeps its own Python, unless it needs --with."""
    path = requirements.typed_path(name)
    if not path.is_file():
        if name.endswith(".py") and not _is_the_images(name, on_host=on_host):
            raise BadInput(f"{name} does not exist. Check the path.")
        return False
    with path.open("rb") as file:
        first = file.readline(200)
    if on_host and first.startswith(b"#!") and os.access(path, os.X_OK) and not has_requirements:
        return False
    return name.endswith(".py") or bool(re.match(rb"#!.*\bpython[0-9.]*\b", first))


def _is_the_images(name: str, *, on_host: bool) -> bool:
    return not on_host and name.startswith("/") and name.split("/")[1] in SYSTEM_FOLDERS


def _with_rocm(settings: Settings, release_of_bundle: str) -> Settings:
    if Settings.rocm in settings or settings.image or settings.rocm_path:
        return settings
    if release_of_bundle != UNVERSIONED and settings.engine != "host":
        return settings.but(rocm=release_of_bundle)
    return with_hosts_rocm(settings) if settings.engine in ("auto", "host") else settings


def _in_archive(
    settings: Settings, archive: Path, programs: Sequence[str] | None, words: Sequence[str]
) -> Program:
    unpacked = unpack_users_archive(settings, archive.resolve())
    folder = unpacked.outputs[0]
    if programs is None:
        argv: list[Arg] = ["sh", _ONLY_PROGRAM, folder, *with_host_files(words)]
        return Program(archive.name, argv, unpacked)
    if not programs:
        raise BadInput(f"{archive} holds libraries only. Name a program that uses them.")
    return Program(archive.name, command_in(folder, programs, words), unpacked, holds_rocm=True)


def _program(name: str, words: Sequence[str], *, on_host: bool) -> Program:
    """In an image, a bare name or a path in a system folder is that of the image's own program."""
    path = Path(os.path.abspath(requirements.typed_path(name)))  # noqa: PTH100 - A link keeps its name.
    is_bare = "/" not in name and not path.exists()
    if _is_the_images(name, on_host=on_host) or (is_bare and not on_host):
        return Program(path.name, [name, *with_host_files(words)])
    if not path.exists() and not (on_host and shutil.which(name)):
        raise BadInput(f"{name} does not exist. Check the path, or name its ROCm with --rocm.")
    if path.exists() and not os.access(path, os.X_OK):
        raise BadInput(f"{name} is neither a program nor an archive. Check it, or run chmod +x.")
    if on_host:
        return Program(path.name, [str(path) if path.exists() else name, *words])
    # Its folder goes with it, since it may find its libraries from its own place.
    real = path.resolve()
    top = real.parents[1] if real.parent.name in ("bin", "libexec") else real.parent
    argv: list[Arg] = [(top, f"/{real.relative_to(top)}"), *with_host_files(words)]
    return Program(path.name, argv, files=with_own_libraries(real))
