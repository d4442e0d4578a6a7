"""Finds out which ROCm a user's image holds, when no release is named."""

from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.plan import planner
from rocmports.plan.job import Job
from rocmports.plan.port import Offer, Port, Suite
from rocmports.plan.release_choice import found_in
from rocmports.plan.steps import Call, Runtime, Step
from rocmports.results.model import Verdict
from rocmports.rocm import installed, releases
from rocmports.run import fetch
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer


def _look(runtime: Runtime) -> Verdict:
    root = runtime.root()
    if not (prefix := installed.find(root, installed.USUAL_PREFIXES)):
        raise BadInput(
            f"the image has no ROCm in {' or '.join(installed.USUAL_PREFIXES)}. "
            "Name another with --image, or give it a release row with its 'prefix'."
        )
    return Verdict(notes={"release": found_in(root, prefix).name})


def _steps(job: Job) -> list[Step]:
    return [Call(name="look for ROCm in the image", function=_look, image=job.rocm.base)]


def release_in_image(settings: Settings, observer: Observer) -> str:
    """Return the name for --rocm of the ROCm that --image holds."""
    port = Port(id="image", offer=lambda _: Offer(prebuilt="ROCm"), suites={"look": Suite(_steps)})
    settings = settings.but(gfx=releases.Release.gfx, select=None, skip=None, suite=None)
    request = Selection(ports=[port], settings=settings).request()
    plan = planner.plan(request)
    with fetch.unrecorded(request, plan, observer) as runner:
        fetch.complete(runner, plan.steps)
        return runner.results[plan.cells[0].steps[-1].key].product.verdict.notes["release"]
