"""TensorFlow's suites, and the origins that each release offers."""

from dataclasses import replace
from functools import partial

from rocmports.api import Job, Offer, Origin, Port, Release, Step, Suite

from . import images, library, package, suites, wheels
from .data import DATA, source_row, wheel_row
from .py_wheel import suite as py_wheel

SOURCE: tuple[Origin, ...] = ("source",)
SOURCE_FIRST: tuple[Origin, ...] = ("source", "prebuilt")


def offer(release: Release) -> Offer:
    ref = source_row(release).get("ref", "")
    offered = Offer(prebuilt=wheels.about(release), url=DATA["url"], ref=ref)
    if (row := wheel_row(release)) and row.layer:
        return replace(offered, gfx=row.gfx, emulate=("capi-gpu", "smoke-gpu"))
    return offered


def audit(job: Job) -> list[Step]:
    return library.target_checks(job, kernels=True)


def conv(job: Job) -> list[Step]:
    return [*audit(job), *suites.steps(job)]


PORT = Port(
    id="tf",
    not_on_windows="TensorFlow has a ROCm build only for Linux; use Linux or WSL",
    tracks_variables=True,
    shallow_clone=True,
    offer=offer,
    image=images.image,
    suites={
        "build": Suite(audit, stages=("build",), origins=SOURCE_FIRST),
        "audit": Suite(audit),
        "libtensorflow": Suite(library.tarballs, stages=("bundle",)),
        "rehearse": Suite(library.rehearse, stages=("bundle",)),
        "libtensorflow-cpu": Suite(library.tarballs, stages=(), origins=SOURCE_FIRST),
        "capi-cpu": Suite(partial(library.capi, gpus=0), stages=(), origins=SOURCE_FIRST),
        "capi": Suite(partial(library.capi, gpus=0)),
        "capi-gpu": Suite(partial(library.capi, gpus=1), gpu=True),
        "smoke": Suite(partial(package.smoke, gpus=0), origins=("prebuilt",)),
        "smoke-gpu": Suite(partial(package.smoke, gpus=1), origins=("prebuilt",), gpu=True),
        "py-wheel": Suite(py_wheel.steps, stages=(), gpu=True),
        "wheel": Suite(package.wheel, stages=(), origins=SOURCE),
        "wheel-gpu": Suite(partial(package.smoke, gpus=1), stages=(), origins=SOURCE, gpu=True),
        "cc": Suite(suites.steps, origins=SOURCE, gpu=True),
        "py": Suite(suites.steps, origins=SOURCE, gpu=True),
        "xla": Suite(suites.steps, origins=SOURCE, gpu=True),
        "conv": Suite(conv, origins=SOURCE, gpu=True),
        "multi-gpu": Suite(suites.steps, stages=(), origins=SOURCE, gpu=True),
        "cc-cpu": Suite(suites.steps, stages=(), origins=SOURCE),
        "py-cpu": Suite(suites.steps, stages=(), origins=SOURCE),
    },
)
