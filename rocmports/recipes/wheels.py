"""Builds wheels with pip, and installs them in an environment that has built nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rocmports.errors import Unsupported
from rocmports.plan.job import Job, Source
from rocmports.plan.steps import HOUR, OUT, PYTHON_TEST, Arg, BuildFolder, Command, moved
from rocmports.recipes.builds import BUILD, Build, build_step, build_variables, folder_for
from rocmports.recipes.pip import (
    Pip,
    blame_the_network,
    blame_the_release,
    copy_of,
    script,
    words_of,
)
from rocmports.recipes.pythons import fetch_python
from rocmports.recipes.repair import repair_wheels

# conda-forge's Python would have its own folder written into each extension as a search path.
_PLAIN_LINKING = {"LDSHARED": "cc -shared", "LDCXXSHARED": "c++ -shared"}


@dataclass(frozen=True)
class WheelBuild:
    """Wheels, and a clean environment in which they are installed with pytest."""

    build: Build
    wheels: Path
    """The folder that holds the wheels, once `made` has run."""
    installed: Command
    """Add this to the `needs` of any step that uses `python`.

    Only the wheels are then importable.
    """
    python: Path
    made: Command
    """The step that repairs the wheels, or else `build.step`."""


def wheel_build(
    job: Job,
    arguments: Sequence[Arg] = (BUILD,),
    *,
    python: str = "",
    requires: Sequence[str] = (),
    indexes: Sequence[str] = (),
    system_packages: bool = False,
    repair: bool = False,
    spare_tests: bool = False,
    patches: Iterable[Path] = (),
    env: Mapping[str, Arg] | None = None,
    name: str = "",
    timeout: float = 6 * HOUR,
) -> WheelBuild:
    """Run `pip wheel` with `arguments` on a fresh copy of the source, with ROCm's usual variables.

    `python` is a version such as 3.12, which micromamba fetches from conda-forge. Without it, the
    image's own is used, and `system_packages` lets it see its packages. `requires` are installed
    both for the build and beside the finished wheels. They are lines of a requirements file, with
    paths from the source. `indexes` are searched beside pip's own. Requirements are resolved on
    each run, and the build stays cached while the result is the same. PyTorch is the build for the
    job's ROCm.

    With `repair`, auditwheel repairs and tags the wheels before they are installed. With
    `spare_tests`, editing a Python test causes no rebuild, unless the build opened that file. The
    build folder then keeps the old test, so suites must run the tests from the source.
    """
    if job.rocm.on_windows:
        raise Unsupported("wheels are built only on Linux; use Linux or WSL")
    fetched = [fetch_python(job, python)] if python else []
    interpreter: Arg = fetched[0].outputs[0] / "bin/python" if fetched else "python3"
    name = " ".join(filter(None, [name, python and f"for Python {python}"]))

    env = {**(job.defaults(_PLAIN_LINKING) if python else {}), **(env or {})}
    pip = Pip(job, job.image, interpreter, fetched, system_packages, env, name, timeout)
    source = job.source(patches)
    requires = [*(f"--extra-index-url={url}" for url in indexes), *requires]
    build, wheels = _build(pip, source, arguments, requires, spare_tests)
    names_files = any(word.startswith(("-", ".")) or "/" in word for word in words_of(requires))
    found = pip.download(
        "install",
        ["pytest", *requires],
        [wheels],
        needs=[build.step],
        cwd=source.path if names_files else OUT,
    )
    made = build.step
    if repair:
        made = repair_wheels(pip, python, build.step, wheels, found)
        wheels = made.outputs[0]
    installed = pip.install(wheels, found, needs=[made], source=source)
    return WheelBuild(build, wheels, installed.step, installed.python, made)


def _build(
    pip: Pip, source: Source, arguments: Sequence[Arg], requires: Sequence[str], spare_tests: bool
) -> tuple[Build, Path]:
    """Return the build, and the folder of its wheels."""
    job, env = pip.job, {**pip.cache, **pip.env}
    in_the_source = [moved(word, {BUILD: source.path}) for word in arguments]
    found = pip.download("build", requires, in_the_source, needs=[source.step], cwd=source.path)
    packages = pip.packages("build", found)

    top = folder_for(job, "build", source.path, found.folder, spare_tests)
    copy, wheels = top / "build" / source.step.subfolder, top / "wheels"
    python = top / "venv/bin/python"
    commands: list[Sequence[Arg]] = [
        ["rm", "-rf", wheels],  # --incremental keeps those of earlier versions.
        copy_of(packages.python, top / "venv"),
    ]
    folder = BuildFolder(top, start=source.step.path, commands=commands, spares_tests=spare_tests)
    argv = [*pip.watched(python, found), "wheel", "--verbose", "--no-deps", "--wheel-dir", wheels]
    argv += ["--requirement", found.folder / "build.txt"]
    argv += (moved(word, {BUILD: copy}) for word in arguments)
    if spare_tests:
        noted = folder.opened, top / "build", PYTHON_TEST
        argv = [python, "-IB", script("note_opened.py"), *noted, *argv]
    step = build_step(
        job,
        pip.label,
        folder,
        argv,
        cwd=copy,
        needs=[source.step, found.step, packages.step],
        env=build_variables(job, env),
        timeout=pip.timeout,
    )
    conduct = partial(blame_the_release, job.release.name)
    step = replace(step, read=blame_the_network, conduct=conduct)
    return Build(copy, step, source.path), wheels
