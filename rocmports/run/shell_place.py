"""Finds the step in whose place a shell opens, and describes that place as a test of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from rocmports.errors import BadInput, Unsupported, unknown
from rocmports.plan.job import Job
from rocmports.plan.planner import Cell
from rocmports.plan.steps import (
    OUT,
    Arg,
    Command,
    Copy,
    Step,
    builds_among,
    own_folder,
    paths_in,
    product_of,
    walk,
)
from rocmports.scheduler.isolation import is_test

_CACHES = ("CCACHE_DIR", "PIP_CACHE_DIR")
"""Later builds take what they find there, so a shell goes without them."""


def _commands(cell: Cell) -> list[Command]:
    """Return the commands that run the project's own tools and tests, each after its needs."""
    return [s for s in walk(cell.steps) if isinstance(s, Command) and s.blame == "failed"]


def _short_name(step: Step, job: Job) -> str:
    return step.name.removeprefix(f"{job.label}/").removeprefix(f"{job.gfx}/")


def flags_for(cell: Cell, failed: Step) -> list[str] | None:
    """Return what a shell needs beside the cell's id to open where a step failed, if it can."""
    commands = _commands(cell)
    found = next((step for step in commands if step.key == failed.key), None)
    if not (found and cell.job) or found.alone:  # A bundle's trial depends on the bundle's flags.
        return None
    is_usual = found is commands[-1] and is_test(found)
    return [] if is_usual else [f"--step={_short_name(found, cell.job)}"]


@dataclass(frozen=True)
class Place:
    job: Job
    step: Command
    is_as_left: bool
    """Whether it is a build that an earlier run has left, and that does not run again."""

    @staticmethod
    def of(cell: Cell, name: str | None) -> "Place":
        """Return the place of the cell's command with that name, or else of its last."""
        if not (job := cell.job):
            raise Unsupported(f"{cell.id}: {cell.unsupported}")
        if not (commands := _commands(cell)):
            remedy = "Choose another --suite, or pass --source to build one."
            raise BadInput(f"{cell.id} runs no command of the project's. {remedy}")
        if not name:
            return Place(job, commands[-1], is_as_left=False)
        for step in commands:
            if name in (step.name, _short_name(step, job)):
                folder = own_folder(step)
                return Place(job, step, is_as_left=bool(folder and folder.is_dir()))
        raise unknown("step", name, {_short_name(step, job) for step in commands})

    @cached_property
    def folders(self) -> dict[str, Path]:
        """What the placeholders `out`, `source` and `build` stand for, where there is such."""
        steps, found = list(walk([self.step])), {"out": OUT}
        for step in steps:
            if isinstance(step, Copy):
                found["source"] = product_of(step)
            elif isinstance(step, Command) and step.build and step.cwd != OUT:
                found["build"] = Path(step.cwd)
        for build in builds_among([self.step]) if "source" in found else ():
            found["source"] = build.in_its_source(found["source"])
        return found

    @cached_property
    def as_test(self) -> Command:
        """The step as one that makes nothing, and so works in copies."""
        step = self.step
        env: dict[str, Arg] = {name: word for name, word in step.env.items() if name not in _CACHES}
        if "CCACHE_DIR" in step.env:
            env["CCACHE_DISABLE"] = "1"
        if not step.alone:  # A bundle's trial must see nothing of the build.
            env |= {f"PORT_{name.upper()}": folder for name, folder in self.folders.items()}
        if step.cwd == OUT and tuple(step.argv[:2]) == ("ctest", "--test-dir"):
            step = replace(step, cwd=next(iter(paths_in(step.argv[2:3])), OUT))
        if is_test(step):
            return replace(step, env=env)
        return replace(
            step,
            env=env,
            needs=(self.step,),
            setup=step.commands[:-1],
            build=None,
            outputs=(),
            writable=() if step.resolves else step.writable,
            pure=False,
            fetches=False,
            resolves=False,
        )

    def python_environments(self) -> Iterator[Path]:
        """Yield the virtual environments that the step's commands use, the last used first."""
        for path in paths_in(chain(*reversed(self.step.commands))):
            for folder in (path, *list(path.parents)[1:2]):
                if (folder / "pyvenv.cfg").is_file():
                    yield folder
