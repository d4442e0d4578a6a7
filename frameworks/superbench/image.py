"""SuperBench's layers. One Dockerfile serves every release; data.yaml holds the differences."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rocmports.api import DOCKER, Image, Job, Layer, Runtime, Step, Unsupported, replacing, versions

from . import programs
from .checkout import DATA
from .flags import EXTRAS


def recipe(version: str) -> Any:
    """Return the data for a version of ROCm. Earlier ones than any row's take the first."""
    return versions.row_for(version, DATA["images"]) or next(iter(DATA["images"].values()))


def tools(version: str) -> dict[str, str]:
    """Return the arguments that build AMD's benchmark programs for one version."""
    row = recipe(version)
    full = "{0.major}.{0.minor}.{0.micro}".format(versions.order(version))
    args = {"HIPBLASLT_WAY": row["hipblaslt"]}
    for name, clone in DATA["clones"].items():
        args[f"{name}_URL"] = clone["url"]
        args[f"{name}_REF"] = clone.get("ref", row["blas_ref"]).format(version=full)
        args[f"{name}_EDITS"] = "\n".join(row["edits"].get(name, []))
    return args


def wheel_pattern(name: str, version: str) -> str:
    """Return the pattern for a wheel of PyTorch's. AMD publishes some as development versions."""
    release = rf"{re.escape(version)}(?:\.dev\d+)?\+(?:rocm|cpu)"
    return rf"{name}-{release}.*-cp312-cp312-.*linux.*_x86_64\.whl"


def _torch_wheels(job: Job) -> dict[str, Step]:
    version = job.release.version
    if not (page := job.release.choose(DATA["wheels"])):
        return {}
    return {
        f"superbench-{name}.whl": job.download(
            page.format(name=name, version=versions.trimmed(version)),
            link=wheel_pattern(name, wanted),
        )
        for name, wanted in recipe(version)["torch"].items()
    }


def _transformer_engine(job: Job) -> dict[str, str]:
    if not (url := job.release.choose(DATA["transformer_engine"])):
        raise Unsupported("TransformerEngine needs PyTorch for ROCm; use 7.2 or your --image")
    engine = recipe(job.release.version)["transformer_engine"]
    return {"ENGINE_URL": url, "ENGINE_REF": engine["ref"], "ENGINE_ENV": engine["env"]}


def source_layer(job: Job, tool_args: Mapping[str, str]) -> Image | None:
    """Return the layer for a source build, with the programs that `tools` describes."""
    release, extras = job.release, job.settings[EXTRAS]
    args = {
        "TARGETS": " ".join(job.targets),
        "PREFIX": release.prefix,
        "PROGRAM_FOLDERS": ":".join(programs.debian_folders(job).values()),
        **tool_args,
    }
    context: dict[str, Path | Step] = {
        "superbench": DOCKER / "superbench",
        "make-venv.sh": programs.MAKE_VENV,
        "requirements.txt": programs.lock(job),
        **_torch_wheels(job),
    }
    if "mlc" in extras:
        context["superbench-mlc.tgz"] = job.download(DATA["mlc"])
    if "transformer-engine" in extras:
        args |= _transformer_engine(job)
    packages = release.collect(DATA["packages"])
    layer = job.layer(packages, DOCKER / "superbench.Dockerfile", args, context, maths=True)
    if isinstance(layer, Layer) and programs.debian_packages(job):
        # It goes over the prebuilt origin's layer, so that the two share those packages on disk.
        return replace(layer, name=f"{job.label}/source image", parent=_debian_layer(job))
    return layer


def _debian_layer(job: Job) -> Image | None:
    return job.layer(programs.debian_packages(job).values())


def image(job: Job) -> Image | None:
    release = job.release
    if job.origin == "source":
        return source_layer(job, tools(release.version) if release.has_source_tags else {})
    if job.suite == "image" and job.settings[EXTRAS]:
        raise Unsupported(f"--sb-extra is for SuperBench's own image; pass --ref {DATA['ref']}")
    if job.suite in ("image", "gemm", "hipblaslt"):
        return _debian_layer(job)
    return job.layer()  # The STREAM program needs ROCm alone.


def _gather(root: Path, paths: Sequence[Path], folder: Path, runtime: Runtime) -> None:
    """Copy `paths` into `folder`, each to the place that it has below `root`."""
    with replacing(folder) as scratch:
        for path in paths:
            copy = scratch / path.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                shutil.copytree(path, copy)
            else:
                shutil.copy(path, copy)


def standalone(job: Job) -> Image | None:
    """Return the image for --image-tag, which holds the built checkout, if there is one."""
    if job.origin == "prebuilt" or job.image is None:
        return job.image
    steps: list[Step] = [programs.wheels(job), *programs.blas(job)]
    steps += [programs.from_checkout(job, benchmark) for benchmark in programs.buildable(job)]
    if programs.has_rccl_tests(job):
        steps.append(programs.rccl_tests(job))
    folder = job.workspace / "standalone"
    made = [path for step in steps for path in step.outputs]
    built = job.call(
        "gather the built files",
        partial(_gather, job.workspace, made, folder),
        needs=steps,
        outputs=[folder],
    )
    return Layer(
        name=f"{job.label}/stand-alone image",
        repository=f"{job.port.id}-{job.release.name}-standalone",
        dockerfile=DOCKER / "superbench-standalone.Dockerfile",
        parent=job.image,
        args={"LIBRARY_FOLDERS": " ".join(map(str, programs.library_folders(job)))},
        context={"built": built, "superbench-ssh.sh": DOCKER / "superbench-ssh.sh"},
    )
