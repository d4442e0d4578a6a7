"""Builds with plain commands, and what all builds share: their variables and what they made."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from rocmports.bundle.contents.published import needs_of
from rocmports.errors import Failed
from rocmports.plan import products
from rocmports.plan.job import Job
from rocmports.plan.steps import (
    HOUR,
    Arg,
    BuildFolder,
    Call,
    Command,
    Runtime,
    Step,
    join,
    moved,
    paths_in,
)
from rocmports.results.model import Case, Verdict
from rocmports.system import files
from rocmports.system.operating import native
from rocmports.text import abridged

TARGET_OPTIONS = ("GPU_TARGETS", "AMDGPU_TARGETS", "CMAKE_HIP_ARCHITECTURES")
_LAUNCHER = Path(__file__).with_name("ccache_launcher.sh")
BUILD = Path("/@build")
"""In `command_build` and `wheel_build`, the build folder. It starts as a copy of the source."""
SOURCE = Path("/@source")
"""In `command_build`, another fresh copy, for tools that keep source and build apart."""


@dataclass(frozen=True)
class Build:
    """A build folder, and the step that fills it."""

    folder: Path
    step: Command
    source: Path
    """The copy of the source that it was built from, with what the build wrote there."""


def build_variables(job: Job, env: Mapping[str, Arg]) -> dict[str, Arg]:
    """Return `env` over the variables in which build tools look for ROCm, its targets and ccache.

    The user's CMAKE_ARGS follow ours, so that they add options and win where they repeat one.
    """
    targets, jobs = ";".join(job.targets), str(job.jobs(gib_each=2))
    options: Arg = " ".join(f"-D{name}={targets}" for name in TARGET_OPTIONS)
    if more := {**dict(job.settings.env), **env}.get("CMAKE_ARGS"):
        options = join(options, " ", more)
    variables: dict[str, Arg] = {
        **dict.fromkeys(("GPU_TARGETS", "AMDGPU_TARGETS", "GPU_ARCHS"), targets),
        "PYTORCH_ROCM_ARCH": targets,
        "HCC_AMDGPU_TARGET": ",".join(job.targets),  # For a hipcc that is given no target.
        "ROCM_HOME": job.rocm.path,
        **dict.fromkeys(("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"), jobs),
        **pip_cache(job),
        **job.ccache,
        **cmake_launchers(job),
    }
    if job.has_ccache:
        variables["HIP_CLANG_LAUNCHER"] = "ccache"
    return {**job.defaults(variables), **env, "CMAKE_ARGS": options}


def pip_cache(job: Job) -> dict[str, Arg]:
    """A container's home ends with it, and pip would download everything again."""
    folder = job.settings.cache / "compilers" / "pip"
    return job.defaults({"PIP_CACHE_DIR": folder}) if job.image else {}


def cmake_launchers(job: Job) -> dict[str, Arg]:
    """Return what puts ccache before CMake's compilers, as options or as variables."""
    names = (f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "HIP"))
    launcher = join("sh;", _LAUNCHER) if job.image else "ccache"
    return dict.fromkeys(names, launcher) if job.has_ccache else {}


def folder_for(job: Job, kind: str, *configuration: object) -> Path:
    """Return a folder of the workspace, which has the same name wherever the cache is."""

    def portable(value: object) -> object:
        if isinstance(value, Path) and job.settings.cache in value.parents:
            top = job.workspace if value.is_relative_to(job.workspace) else job.settings.cache
            return value.relative_to(top).parts
        return [*map(portable, value)] if isinstance(value, list | tuple) else value

    return job.workspace / f"{kind}-{files.digest(portable(configuration))}"


def build_step(
    job: Job,
    name: str,
    folder: BuildFolder,
    argv: Sequence[Arg],
    *,
    cwd: Path,
    needs: Iterable[Step],
    env: Mapping[str, Arg],
    outputs: Sequence[Path] = (),
    timeout: float,
) -> Command:
    """Return the step that runs the folder's commands and then `argv`."""
    step = job.command(
        f"build {name}".strip(),
        *argv,
        needs=needs,
        env={**env, "ROCMPORTS_BUILD_FOLDER": folder.path},  # For ccache_launcher.sh.
        cwd=cwd,
        outputs=outputs or [folder.path],
        workspace=job.workspace,
        heavy=True,
        timeout=timeout,
    )
    return job.rocm.building(replace(step, build=folder), cwd)


def find_built(job: Job, build: Build, *names: str) -> Call:
    """Return the step that finds files of a build, and links them in the folder that it makes.

    A name is a path from the build folder, or a bare name anywhere in it. It may have wildcards.
    """
    folder = folder_for(job, "found", build.folder, names)
    return Call(
        name=f"{job.label}/find {abridged(names)}",
        function=partial(_link, build.folder, names, folder),
        needs=(build.step,),
        outputs=(folder,),
    )


def made_in(folder: Path) -> Iterator[Path]:
    """Yield the files of a build folder, without those of CMake's own trials."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in ("CMakeFiles", ".git"))
        yield from (Path(parent, name) for name in sorted(names))


def _link(build: Path, names: Sequence[str], folder: Path, runtime: Runtime) -> None:
    made = list(made_in(build))
    links: dict[str, Path] = {}
    for name in names:
        found = [path for path in build.glob(name) if path.is_file() or "/" in name]
        if "/" not in name and (not found or any(sign in name for sign in "*?[")):
            found = [path for path in made if fnmatchcase(path.name, name)]
        if not found:
            programs = [path.name for path in made if native.is_executable(path)]
            raise Failed(
                f"the build made no {name}. Its programs and libraries are: "
                f"{abridged(programs) or 'none'}. Correct the name."
            )
        versions = (other for path in found for other in path.parent.glob(f"{path.name}.[0-9]*"))
        for path in (*found, *(other for other in versions if ".so." in other.name)):
            if (first := links.setdefault(path.name, path)).resolve() != path.resolve():
                both = " and ".join(str(each.relative_to(build)) for each in (first, path))
                raise Failed(f"the build made both {both}. Name one of them by that path.")
    if native.NAME == "windows":  # The links are copies, which find only the DLLs beside them.
        beside = {path.parent for path in links.values()}
        dlls = (path for path in made if path.suffix == ".dll")
        for path in sorted(dlls, key=lambda path: path.parent not in beside):
            links.setdefault(path.name, path)
    with files.replacing(folder) as scratch:
        scratch.mkdir()
        for name, path in links.items():
            runtime.say(f"found {path.relative_to(build)}")
            native.link(path, scratch / name, folder)


def command_build(
    job: Job,
    commands: Sequence[Sequence[Arg]],
    *,
    patches: Iterable[Path] = (),
    needs: Iterable[Step] = (),
    env: Mapping[str, Arg] | None = None,
    name: str = "",
    timeout: float = 6 * HOUR,
) -> Build:
    """Run `commands` one after another in `BUILD`, with ROCm's usual variables."""
    source, env = job.source(patches), env or {}
    top = folder_for(job, "build", source.path, commands, sorted(env.items()))
    tree, subfolder = source.step.path, source.step.subfolder
    places = {BUILD: top / "build" / subfolder, SOURCE: top / "source" / subfolder}
    named = paths_in(word for command in commands for word in command)
    apart = tree if any(path.is_relative_to(SOURCE) for path in named) else None
    *first, last = ([moved(word, places) for word in command] for command in commands)
    folder = BuildFolder(top, source=apart, start=tree, commands=first)
    step = build_step(
        job,
        name,
        folder,
        last,
        cwd=places[BUILD],
        needs=[source.step, *needs],
        env=build_variables(job, env),
        timeout=timeout,
    )
    return Build(places[BUILD], step, folder.in_its_source(source.path))


def publish(
    job: Job, made: Step, pattern: str, path: Path, *, needs: tuple[Step, ...] = ()
) -> Step:
    """Publish the files that match `pattern`, from the folder of the first output of `made`.

    `path` is the destination of a single file. With a `*` in its name, the files keep their own
    names. They are published at the end of the run, unless a suite has failed for the same port,
    release and targets.
    """
    top, shown = made.outputs[0].parent, path.parent.name
    origin = top.as_posix().removeprefix(job.settings.cache.as_posix()), pattern
    folder = products.folder_for(job, path, origin)
    copied = Call(
        name=f"{job.label}/copy for {shown}/{path.name}",
        function=partial(_copy, top, pattern, folder, path.name),
        needs=(made,),
        outputs=(folder,),
    )
    parent = products.destination_of(job, path.parent)
    return Call(
        name=f"{job.label}/write {shown}/{path.name}",
        function=partial(_describe, folder, pattern, parent, job.targets),
        needs=(copied, *needs),
    )


def _copy(top: Path, pattern: str, folder: Path, name: str, runtime: Runtime) -> None:
    if not (found := sorted(top.glob(pattern))):
        raise Failed(f"the build succeeded, but made no {pattern}.")
    if len(found) > 1 and "*" not in name:
        names = abridged([file.name for file in found])
        raise Failed(f"{names} would all be {name}. Narrow the pattern, or put a * in the name.")
    with files.replacing(folder) as scratch:
        scratch.mkdir()
        for file in found:
            shutil.copyfile(file, scratch / (file.name if "*" in name else name))


def _describe(
    folder: Path, pattern: str, parent: str, targets: Sequence[str], runtime: Runtime
) -> Verdict:
    verdict = Verdict(cases=[Case(f"write {Path(pattern).name}", "passed")])
    for file in sorted(folder.iterdir()):
        runtime.say(str(file))
        facts = {"sha256": files.sha256(file), "size": file.stat().st_size, "targets": [*targets]}
        facts |= needs_of(file)
        destination = Path(parent, file.name).as_posix()
        verdict.archives.append(products.to_publish({"path": str(file), **facts}, destination))
    return verdict
