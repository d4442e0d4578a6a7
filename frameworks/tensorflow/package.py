"""The Python wheel: building it, and trying any wheel in an image that has built nothing."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.api import (
    Call,
    Case,
    Installed,
    Job,
    Runtime,
    Step,
    Unsupported,
    Verdict,
    install_wheels,
    is_rocm_library,
    publish,
    replacing,
)

from . import images, programs, wheels
from .bazel import Bazel
from .data import CHECKS

_NO_ROCM = "no ROCm inside"


def _stage(source: Path, folder: Path, runtime: Runtime) -> Verdict:
    """Put a wheel, or a folder's newest, alone in `folder`, under its own name."""
    path = wheels.locate(source)
    with wheels.reading(path) as wheel:
        # AMD's 2.13 has a stray librccl.so among its headers, where nothing loads it.
        members = (name for name in wheel.namelist() if not name.startswith("tensorflow/include/"))
        names = (PurePosixPath(name).name for name in members if ".so" in name)
        grafted = [name for name in names if is_rocm_library(name)]
    with replacing(folder) as scratch:
        scratch.mkdir()
        shutil.copyfile(path, scratch / path.name)
    problem = f"{path.name} holds {', '.join(grafted)}, which must be the machine's own"
    case = Case(_NO_ROCM, "failed", message=problem) if grafted else Case(_NO_ROCM, "passed")
    return Verdict(cases=[case], notes={"wheel": path.name})


def _staged(job: Job) -> Step:
    if job.origin == "source":
        built = Bazel.of(job).wheel()
        wheel, needs = built.outputs[0], [built]
    else:
        wheel, needs = wheels.find(job)
    folder = job.workspace / "wheel"
    return Call(
        name=f"{job.label}/inspect wheel",
        function=partial(_stage, wheel, folder),
        needs=tuple(needs),
        outputs=(folder,),
        workspace=job.workspace,
    )


def install(job: Job, requires: Sequence[str] = ()) -> Installed:
    """Install the cell's wheel, for commands that run in `images.clean`."""
    staged, image, row = _staged(job), images.clean(job), wheels.own_row(job)
    python = row.python if row and image else ""
    if python and not shutil.which("micromamba"):
        raise Unsupported(f"AMD's wheel needs Python {python}; install micromamba to fetch that")
    return install_wheels(
        job,
        staged.outputs[0],
        needs=[staged],
        image=image,
        python=python,
        requires=[*(row.requires if row else ()), *requires],
        # `fetch` must not build TensorFlow to learn what the wheel depends on.
        fetches=job.origin == "prebuilt",
    )


def smoke(job: Job, gpus: int) -> Iterator[Step]:
    device = "GPU" if gpus else "CPU"
    if gpus:
        wheels.need_miopen(job)
    installed = install(job)
    yield _staged(job)
    for script in ("smoke.py", "training.py") if gpus else ("smoke.py",):
        check = job.command(
            script.removesuffix(".py"),
            *(installed.python, "-I", CHECKS / script, device),
            needs=[installed.step, *(wheels.card_check(job) if gpus else ())],
            gpus=gpus,
            on_wrong_results="exits",
            read=partial(programs.checks, script, device),
        )
        yield replace(check, image=images.clean(job))


def wheel(job: Job) -> Iterator[Step]:
    yield publish(job, _staged(job), "wheel/*.whl", job.settings.output / "dist" / "*.whl")
    yield from smoke(job, gpus=0)
