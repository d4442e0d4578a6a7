"""Builds wheels with pip, and installs them in an environment that has built nothing."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rocmports.errors import Infra, Unsupported
from rocmports.plan.job import Job
from rocmports.plan.steps import HOUR, Arg, BuildFolder, Call, Command, Runtime, Step
from rocmports.recipes.builds import BUILD, Build, command_build, folder_for, pip_cache
from rocmports.system.mirrors import Mirrors

CONDA_FORGE = "https://conda.anaconda.org/conda-forge"
_WHEELS = ".wheels"
# conda-forge's Python would have its own folder written into each extension as a search path.
_PLAIN_LINKING = {"LDSHARED": "cc -shared", "LDCXXSHARED": "c++ -shared"}


@dataclass(frozen=True)
class WheelBuild:
    """Wheels, and a clean environment in which they are installed with pytest."""

    build: Build
    wheels: Path
    """The folder that holds the wheels, once `build.step` has run."""
    installed: Command
    """What a step that uses `python` needs."""
    python: Path


def wheel_build(
    job: Job,
    arguments: Sequence[Arg] = (BUILD,),
    *,
    python: str = "",
    requires: Sequence[str] = (),
    system_packages: bool = False,
    patches: Iterable[Path] = (),
    env: Mapping[str, Arg] | None = None,
    name: str = "",
    timeout: float = 6 * HOUR,
) -> WheelBuild:
    """Run `pip wheel` with `arguments` on a fresh copy of the source, with ROCm's usual variables.

    `python` is a version such as 3.12, which micromamba fetches from conda-forge. Without it, the
    image's own is used, and `system_packages` lets it see its packages. `requires` are installed
    both for the build and beside the finished wheels.
    """
    if job.rocm.on_windows:
        raise Unsupported("wheels are built only on Linux; use Linux or WSL")
    fetched = [_fetch_python(job, python)] if python else []
    interpreter: Arg = fetched[0].outputs[0] / "bin/python" if fetched else "python3"
    name = " ".join(filter(None, [name, python and f"for Python {python}"]))

    def environment(folder: Path) -> list[Arg]:
        sharing = ["--system-site-packages"] if system_packages else []
        return [interpreter, "-m", "venv", "--clear", *sharing, folder]

    pip: list[Arg] = [BUILD / ".venv-for-building/bin/python", "-m", "pip", "--no-input"]
    commands: list[Sequence[Arg]] = [
        ["rm", "-rf", BUILD / _WHEELS],  # --incremental keeps those of earlier versions.
        environment(BUILD / ".venv-for-building"),
        *([[*pip, "install", *requires]] if requires else []),
        [*pip, "wheel", "--verbose", "--no-deps", "--wheel-dir", BUILD / _WHEELS, *arguments],
    ]
    env = {**(job.defaults(_PLAIN_LINKING) if python else {}), **(env or {})}
    build = command_build(
        job, commands, patches=patches, needs=fetched, env=env, name=name, timeout=timeout
    )
    clean = folder_for(job, "venv", build.folder)
    # pip would leave out a wheel whose very version the image has, unless it is forced.
    script = '"$0" -m pip install --no-deps --force-reinstall ./*.whl && "$0" -m pip install "$@"'
    installed = job.command(
        f"install the wheels {name}".strip(),
        *("sh", "-c", f"{script} ./*.whl", clean / "bin/python"),
        *("pytest", *requires),
        needs=[build.step],
        env=pip_cache(job),
        cwd=build.folder / _WHEELS,
        outputs=[clean],
        workspace=job.workspace,
    )
    installed = replace(installed, build=BuildFolder(clean, commands=[environment(clean)]))
    return WheelBuild(build, build.folder / _WHEELS, installed, clean / "bin/python")


def _fetch_python(job: Job, version: str) -> Step:
    """Return the step that runs the host's micromamba, which an image need not have."""
    folder, channel = job.workspace / f"python-{version}", Mirrors(job.settings.mirror)
    name, trusted = f"{job.label}/fetch Python {version}", job.settings.ca_bundle
    if not (shutil.which("micromamba") or folder.exists()):
        return Call(name=name, function=_without_micromamba, outputs=(folder,))
    return Command(
        name=name,
        argv=[
            *("micromamba", "create", "--yes", "--no-rc", "--always-copy", "--prefix", folder),
            *("--override-channels", "--channel", channel.apply(CONDA_FORGE), f"python={version}"),
            *(("--ssl-verify", trusted) if trusted else ()),
        ],
        image=None,
        env={"MAMBA_ROOT_PREFIX": job.settings.cache / "compilers" / "conda"},
        outputs=(folder,),
        workspace=job.workspace,
        fetches=True,
        blame="infra",
    )


def _without_micromamba(runtime: Runtime) -> None:
    raise Infra(
        "other Python versions come from conda-forge, and micromamba is not on PATH. "
        "Install it, or leave out the list of versions to use the image's own Python."
    )
