"""Turns `PORT.image` into a run that leaves an image under the name of --image-tag."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.engines import named
from rocmports.engines.named import NameImage
from rocmports.engines.stores import Registry
from rocmports.errors import BadInput
from rocmports.plan import planner
from rocmports.plan.job import Job
from rocmports.plan.port import Entry, Port
from rocmports.plan.steps import Clone, Image, Step, walk
from rocmports.run import command_lines
from rocmports.run.flags import TAG
from rocmports.run.selection import Selection

_ON_THE_HOST = (
    "--image-tag needs a container, and this runs on the host. "
    "Leave it out, or leave out --engine host and --rocm-path."
)


def with_name(selection: Selection, entry: Entry) -> Selection:
    """Return the selection with an `image` suite that names the image. Bad input is refused now."""
    settings = selection.settings
    name = str(settings[TAG])
    if name.removeprefix("localhost/").startswith("rocmports/"):
        raise BadInput(f"{name} is among this tool's own names. Choose one outside rocmports/.")
    if settings.engine == "host":
        raise BadInput(_ON_THE_HOST)
    if settings.engine == "apptainer":
        raise BadInput(named.NEEDS_A_BUILDER)
    if isinstance(store := named.store_for(name, settings.push), Registry) and settings.offline:
        raise BadInput(f"cannot push to {store} with --offline. Leave one out.")
    port = entry.load()
    naming = replace(planner.IMAGE, steps=partial(_steps, port, settings.push))
    suites = {**port.suites, "image": naming}
    port = replace(port, suites=suites, options=[*entry.options, *port.options, TAG])
    # Only the named image is published, and not the layers that it is made from.
    selection = replace(selection.but(push=None), ports=[port])
    plan = planner.plan(selection.request())
    releases = sorted({cell.release.name for cell in plan.cells})
    if len(releases) > 1:
        raise BadInput(
            f"--image-tag names one image, and there are {len(releases)} releases: "
            f"{', '.join(releases)}. Run it once for each --rocm, with a name of its own."
        )
    if sum(isinstance(step, NameImage) for step in plan.steps) > 1:
        raise BadInput(
            f"--image-tag names one image, and these targets need several on {releases[0]}. "
            "Run it once for each --gfx, with a name of its own."
        )
    flags = command_lines.flags(selection.ports, selection.stored(settings))
    repeat = [command_lines.PROGRAM, f"{port.id}.image", f"--rocm={releases[0]}", *flags]
    return replace(selection, repeat=repeat)


def _steps(port: Port, push: str | None, job: Job) -> list[Step]:
    image = job.image and port.named_image(job)
    if image is None:
        raise BadInput(_ON_THE_HOST)
    source = _source(job, image)
    step = NameImage(
        name=f"{job.label}/name the image {job.settings[TAG]}",
        needs=(source,) if isinstance(source, Clone) else (),
        image=image,
        tag=str(job.settings[TAG]),
        port=job.port.id,
        release=job.release.name,
        targets=job.targets,
        rocm_check=job.check,
        source=source,
        patched=bool(job.settings.patch),
        push=push,
    )
    return [step]


def _source(job: Job, image: Image) -> Path | Clone | None:
    """Return the source that the user named, or the default one if the image is made from it."""
    if job.origin != "source":
        return None
    if job.clone is None:
        return job.unpatched_tree
    needed = {step.key for step in walk([image])}
    if job.settings.source or job.settings.ref or job.clone.key in needed:
        return job.clone
    return None
