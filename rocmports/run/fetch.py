"""Runs some steps of a plan without recording a run, such as those that need the network."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rocmports.errors import Error, worst
from rocmports.plan import planner
from rocmports.plan.planner import Plan, Request
from rocmports.plan.steps import Clone, Download, Image, Step
from rocmports.run import execution
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer, Runner
from rocmports.system import files, ownership


@contextmanager
def unrecorded(request: Request, plan: Plan, observer: Observer) -> Iterator[Runner]:
    """Yield a runner whose logs are kept, in the cache, only if something goes wrong."""

    def folder() -> Path:
        scratch = request.settings.cache / "scratch"
        scratch.mkdir(parents=True, exist_ok=True)
        made = Path(tempfile.mkdtemp(prefix="logs-", dir=scratch))
        ownership.mark(made)
        return made

    with execution.open_runner(request, plan, folder, observer) as runner:
        try:
            yield runner
        finally:
            if not any(result.status for result in runner.results.values()):
                files.remove(runner.folder)
                ownership.unmark(runner.folder)


def complete(runner: Runner, steps: Iterable[Step]) -> None:
    """Run `steps`, and raise what went wrong with any."""
    runner.run(steps)
    if wrong := [r for r in runner.results.values() if r.status and not r.cause]:
        error = Error("\n".join(f"{r.step.name}: {r.reason} (log: {r.log})" for r in wrong))
        error.status = worst(result.status for result in wrong)
        raise error


def fetch(selection: Selection, observer: Observer) -> list[Step]:
    """Fill the cache with what a run downloads, clones and builds as images. Return those steps."""
    request = selection.but(gpu_policy="off").request()
    plan = planner.plan(request)
    with unrecorded(request, plan, observer) as runner:
        plan = execution.plan_after_cloning(runner, request, plan, execution.Share())
        steps: list[Step] = [
            s for s in plan.steps if s.fetches or isinstance(s, Download | Clone | Image)
        ]
        complete(runner, steps)
    return steps
