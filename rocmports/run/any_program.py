"""The port behind `rehearse` and `emulate`: anyone's program or archive, with no real GPU."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rocmports.archive import extract
from rocmports.bundle.contents import manifest
from rocmports.bundle.make import TIME_LIMIT, UNVERSIONED, with_hosts_rocm
from rocmports.bundle.unpacking import command_in, unpack_users_archive, with_host_files
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.origins import Offer
from rocmports.plan.port import Port, Suite
from rocmports.plan.steps import OUT, Arg, Command, Step
from rocmports.plan.virtual_gpus import on_emulated_gpus, on_virtual_gpus, with_compiler
from rocmports.recipes import program
from rocmports.run.unrecorded import release_in_image
from rocmports.scheduler.runner import Observer

_SYSTEM_FOLDERS = ("usr", "opt", "bin", "sbin")
# An archive with no manifest is started by its only program, which is known once it is unpacked.
_ONLY_PROGRAM = Path(__file__).with_name("only_program.sh")


@dataclass(frozen=True)
class _Subject:
    """What is run."""

    argv: Sequence[Arg]
    needs: tuple[Step, ...] = ()
    holds_rocm: bool = False


def port(
    settings: Settings,
    name: str,
    words: Sequence[str],
    observer: Observer,
    on_wrong_results: OnWrongResults = "ignores",
) -> tuple[Port, Settings]:
    """Return the port that runs `name` with the arguments `words`, and its settings.

    Their GPU policy says whether it is rehearsed or emulated. ROCm is the archive's own if it is
    a bundle, else the one that the settings name, else the host's.
    """
    path = Path(name).expanduser()
    if path.is_dir():
        raise BadInput(f"{name} is a folder. Name a program, or an archive.")
    is_archive = path.is_file() and extract.is_archive(path)
    described = manifest.of_archive(path) if is_archive else None
    if settings.image and not (described or settings.rocm or settings.dry_run):
        settings = settings.but(rocm=release_in_image(settings, observer))
    settings = _with_rocm(settings, described.release if described else UNVERSIONED)
    if described and not settings.gfx:
        settings = settings.but(gfx=described.targets)
    on_host = bool(settings.rocm_path) or settings.engine == "host"
    if is_archive:
        programs = described.programs if described else None
        subject = _in_archive(settings, path.resolve(), programs, words)
    else:
        subject = _program(name, words, on_host=on_host)

    def steps(job: Job) -> list[Step]:
        return [_command(job, subject, on_wrong_results)]

    offer = Offer(prebuilt=path.name)
    task = "emulate" if settings.gpu_policy == "emulated" else "rehearse"
    made = Port(id=task, suites={"program": Suite(steps, gpu=True)}, offer=lambda _: offer)
    return made, settings


def _with_rocm(settings: Settings, release_of_bundle: str) -> Settings:
    if Settings.rocm in settings or settings.image or settings.rocm_path:
        return settings
    if release_of_bundle != UNVERSIONED and settings.engine != "host":
        return settings.but(rocm=release_of_bundle)
    return with_hosts_rocm(settings) if settings.engine in ("auto", "host") else settings


def _in_archive(
    settings: Settings, archive: Path, programs: Sequence[str] | None, words: Sequence[str]
) -> _Subject:
    unpacked = unpack_users_archive(settings, archive)
    folder = unpacked.outputs[0]
    if programs is None:
        return _Subject(["sh", _ONLY_PROGRAM, folder, *with_host_files(words)], (unpacked,))
    if not programs:
        raise BadInput(f"{archive} holds libraries only. Name a program that uses them.")
    return _Subject(command_in(folder, programs, words), (unpacked,), holds_rocm=True)


def _program(name: str, words: Sequence[str], *, on_host: bool) -> _Subject:
    """In an image, a bare name or a path in a system folder is that of the image's own program."""
    path = Path(os.path.abspath(Path(name).expanduser()))  # noqa: PTH100 - A link keeps its name.
    of_the_system = name.startswith("/") and path.parts[1] in _SYSTEM_FOLDERS
    if not on_host and (of_the_system or ("/" not in name and not path.exists())):
        return _Subject([name, *with_host_files(words)])
    if not path.exists() and not (on_host and shutil.which(name)):
        raise BadInput(f"{name} does not exist. Check the path, or name its ROCm with --rocm.")
    if path.exists() and not os.access(path, os.X_OK):
        raise BadInput(f"{name} is neither a program nor an archive. Check it, or run chmod +x.")
    if on_host:
        return _Subject([str(path) if path.exists() else name, *words])
    # Its folder goes with it, since it may find its libraries from its own place.
    path = path.resolve()
    top = path.parents[1] if path.parent.name in ("bin", "libexec") else path.parent
    return _Subject([(top, f"/{path.relative_to(top)}"), *with_host_files(words)])


def _command(job: Job, subject: _Subject, on_wrong_results: OnWrongResults) -> Command:
    rocm, settings = job.rocm, job.settings
    image = compiler = rocm.image
    if subject.holds_rocm and rocm.bare:
        image, compiler = rocm.bare, with_compiler(rocm.bare)
    uses_release = not subject.holds_rocm and job.release.name != UNVERSIONED
    command = Command(
        name=f"{job.label}/{job.gfx}/{job.port.id}",
        argv=subject.argv,
        image=image,
        env={**(rocm.env if uses_release else {}), **dict(settings.env)},
        cwd=OUT if image else str(Path.cwd()),
        needs=(*subject.needs, *([rocm.check] if uses_release else [])),
        timeout=settings.timeout or TIME_LIMIT,
    )
    if job.emulated:
        read = partial(program.read, job.suite, "", ())
        command = replace(command, read=read, failure_statuses=range(1, 256))
        return on_emulated_gpus(command, rocm, [job.gfx], compiler=compiler)
    return on_virtual_gpus(
        command, rocm, [job.gfx], compiler=compiler, on_wrong_results=on_wrong_results
    )
