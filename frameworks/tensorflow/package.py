"""The Python wheel: building it, and trying any wheel in an image that has built nothing."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.api import (
    Call,
    Case,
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
from .data import CHECKS, DATA, wheel_row
from .flags import WHEEL

_NO_ROCM = "no ROCm inside"


def _stage(source: Path, folder: Path, runtime: Runtime) -> Verdict:
    """Put a wheel, or a folder's newest, alone in `folder`, under its own name."""
    path = wheels.locate(source)
    with wheels.reading(path) as wheel:
        names = (PurePosixPath(name).name for name in wheel.namelist() if ".so" in name)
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
        row = wheel_row(job.release)
        if row and row.python not in ("", DATA["python"]) and job.image and not job.settings[WHEEL]:
            raise Unsupported(f"AMD's wheel needs Python {row.python}, which the image lacks")
    folder = job.workspace / "wheel"
    return Call(
        name=f"{job.label}/inspect wheel",
        function=partial(_stage, wheel, folder),
        needs=tuple(needs),
        outputs=(folder,),
        workspace=job.workspace,
    )


def smoke(job: Job, gpus: int) -> Iterator[Step]:
    device = "GPU" if gpus else "CPU"
    staged, image = _staged(job), images.clean(job)
    if gpus:
        wheels.need_miopen(job)
    # `fetch` must not build TensorFlow to learn what the wheel depends on.
    installed = install_wheels(
        job, staged.outputs[0], needs=[staged], image=image, fetches=job.origin == "prebuilt"
    )
    check = job.command(
        "smoke",
        *(installed.python, "-I", CHECKS / "smoke.py", device),
        needs=[installed.step],
        gpus=gpus,
        read=partial(programs.checks, device),
    )
    yield staged
    yield replace(check, image=image)


def wheel(job: Job) -> Iterator[Step]:
    yield publish(job, _staged(job), "wheel/*.whl", job.settings.output / "dist" / "*.whl")
    yield from smoke(job, gpus=0)
