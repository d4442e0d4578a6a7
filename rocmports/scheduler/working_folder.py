"""Makes a command's working folder in the cache. A test might pass in a mistyped, empty one."""

from collections.abc import Sequence
from pathlib import Path

from rocmports.engines.base import Layout, Mount
from rocmports.errors import Failed
from rocmports.plan.steps import Command, Copy, builds_among, walk


def make(step: Command, layout: Layout, mounts: Sequence[Mount]) -> str:
    """Make it if it is absent, and return a warning if a build was to have made it."""
    if not isinstance(cwd := step.cwd, Path) or not cwd.is_relative_to(layout.cache):
        return ""
    if (folder := layout.to_host(layout.inside(cwd), mounts)).is_dir():
        return ""
    builds = [] if step.outputs else [build.path for build in builds_among(step.needs)]
    copies = [] if step.outputs else [s.path for s in walk(step.needs) if isinstance(s, Copy)]
    if name := _within(cwd, [*copies, *(build / "source" for build in builds)]):
        raise Failed(f"the source has no folder {name} to run in. Correct cwd.")
    folder.mkdir(parents=True, exist_ok=True)
    if name := _within(cwd, [build / "build" for build in builds]):
        return (
            f"{step.name} ran in a new, empty folder, since the build has no {name}. "
            "Correct cwd, or if it is meant to be empty, put it under {out}."
        )
    return ""


def _within(path: Path, folders: Sequence[Path]) -> str:
    """Return a path from the first of `folders` that holds it, or nothing."""
    return next((path.relative_to(top).as_posix() for top in folders if top in path.parents), "")
