"""Runs steps without recording a run: to fill the cache, or to look into an image."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Error, worst
from rocmports.plan import planner
from rocmports.plan.environment import Rocm
from rocmports.plan.planner import Cell, Plan, Request
from rocmports.plan.release_choice import first_release, found_in
from rocmports.plan.steps import Call, Clone, Download, Image, Runtime, Step
from rocmports.results.model import Verdict
from rocmports.rocm import installed
from rocmports.run import execution
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer, Runner
from rocmports.system import files, ownership


@contextmanager
def scratch_runner(request: Request, plan: Plan, observer: Observer) -> Iterator[Runner]:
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
        told = (f"{r.step.name}: {r.reason} (log: {r.log})\n{r.excerpt}".strip() for r in wrong)
        error = Error("\n".join(told))
        error.status = worst(result.status for result in wrong)
        raise error


def fetch(selection: Selection, observer: Observer) -> list[Step]:
    """Fill the cache with what a run downloads, clones and builds as images. Return those steps."""
    request = selection.but(gpu_policy="off").request()
    plan = planner.plan(request)
    with scratch_runner(request, plan, observer) as runner:
        plan = execution.plan_after_cloning(runner, request, plan, execution.Share())
        steps: list[Step] = [
            s for s in plan.steps if s.fetches or isinstance(s, Download | Clone | Image)
        ]
        complete(runner, steps)
    return steps


def _look(runtime: Runtime) -> Verdict:
    root = runtime.root()
    if not (prefix := installed.find(root, installed.USUAL_PREFIXES)):
        raise BadInput(
            f"the image has no ROCm in {' or '.join(installed.USUAL_PREFIXES)}. Name another with "
            "--image, or define a release for it in rocm-ports.yaml, with its 'prefix'."
        )
    return Verdict(digest=found_in(root, prefix).name)


def release_in_image(settings: Settings, observer: Observer) -> str:
    """Return the name for --rocm of the ROCm that --image holds."""
    release = first_release(settings)
    image = Rocm(release, (), settings).base
    step = Call(name="look for ROCm in the image", function=_look, image=image)
    plan = Plan([Cell(id="image", release=release, gpu=False, steps=(step,))])
    with scratch_runner(Selection(ports=[], settings=settings).request(), plan, observer) as runner:
        complete(runner, [step])
        return runner.results[step.key].product.verdict.digest
