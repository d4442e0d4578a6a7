"""Builds wheels with pip, and installs them in an environment that has built nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rocmports.errors import Unsupported
from rocmports.plan.job import Job
from rocmports.plan.steps import HOUR, Arg, Command, moved
from rocmports.recipes.builds import BUILD, Build, command_build
from rocmports.recipes.pip import Pip, blame_the_network
from rocmports.recipes.pythons import fetch_python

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
    """What a step that uses `python` needs. Only the wheels are then importable."""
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
    both for the build and beside the finished wheels. Requirements are resolved on each run, and
    the build is reused while they come out the same.
    """
    if job.rocm.on_windows:
        raise Unsupported("wheels are built only on Linux; use Linux or WSL")
    fetched = [fetch_python(job, python)] if python else []
    interpreter: Arg = fetched[0].outputs[0] / "bin/python" if fetched else "python3"
    name = " ".join(filter(None, [name, python and f"for Python {python}"]))

    env = {**(job.defaults(_PLAIN_LINKING) if python else {}), **(env or {})}
    pip = Pip(job, job.image, interpreter, fetched, system_packages, env, name, timeout)
    patches = tuple(patches)
    source = job.source(patches)
    in_the_source = [moved(word, {BUILD: source.path}) for word in arguments]
    found = pip.download("build", requires, in_the_source, needs=[source.step], cwd=source.path)

    building = BUILD / ".venv-for-building/bin/python"
    options: list[Arg] = ["--verbose", "--no-deps", "--wheel-dir", BUILD / _WHEELS]
    options += ["--requirement", found.folder / "build.txt"]
    commands: list[Sequence[Arg]] = [
        ["rm", "-rf", BUILD / _WHEELS],  # --incremental keeps those of earlier versions.
        pip.make_environment(building.parents[1]),
        *([pip.fill_environment(building, found)] if requires else []),
        [*pip.watched(building), "wheel", *options, *arguments],
    ]
    build = command_build(
        job,
        commands,
        patches=patches,
        needs=[*fetched, found.step],
        env={**pip.cache, **env},
        name=name,
        timeout=timeout,
    )
    build = replace(build, step=replace(build.step, read=blame_the_network))
    wheels = build.folder / _WHEELS
    installed = pip.install(wheels, ["pytest", *requires], needs=[build.step], source=source)
    return WheelBuild(build, wheels, installed.step, installed.python)
