"""Builds with plain commands, such as make, in a fresh copy of the source."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rocmports.plan.job import Job
from rocmports.plan.steps import HOUR, Arg, BuildFolder, Step, moved, paths_in
from rocmports.recipes.builds import Build, build_step, build_variables, folder_for

BUILD = Path("/@build")
"""In `command_build` and `wheel_build`, the build folder. It starts as a copy of the source."""
SOURCE = Path("/@source")
"""In `command_build`, another fresh copy, for tools that keep source and build apart."""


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
    top = folder_for(job, source.path, commands, sorted(env.items()))
    places = {BUILD: top / "build"}
    named = paths_in(word for command in commands for word in command)
    if any(path.is_relative_to(SOURCE) for path in named):
        places[SOURCE] = top / "source"
    *first, last = ([moved(word, places) for word in command] for command in commands)
    step = build_step(
        job,
        name,
        BuildFolder(top, dict.fromkeys(places.values(), source.path), first),
        last,
        needs=[source.step, *needs],
        env={**build_variables(job), **env},
        timeout=timeout,
    )
    return Build(top / "build", step, places.get(SOURCE, source.path))
