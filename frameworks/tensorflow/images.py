"""TensorFlow's layers: one to run a library in, one to install a wheel in, one to build in."""

from rocmports.api import DOCKER, Image, Job, Layer

from .data import DATA, for_cpu, wheel_row
from .flags import WHEEL


def _runner(job: Job) -> Image | None:
    """Return ROCm with the libraries that TensorFlow loads."""
    row = wheel_row(job.release)
    if job.origin == "prebuilt" and row and row.layer:
        dockerfile, context = DOCKER / f"{row.layer}.Dockerfile", {"files": DOCKER / row.layer}
        return job.layer((), dockerfile, {"OTHER_SUITES": "sid trixie"}, context)
    return job.rocm.with_maths


def image(job: Job) -> Image | None:
    """Return the image of a cell's steps. That of `tf.image` and `tf.shell` can build too."""
    if for_cpu(job) and job.origin == "prebuilt" and job.rocm.bare:
        return _layer(job, "compiler", job.rocm.bare, ["g++"])
    builds = job.origin == "source" or (job.suite == "image" and not job.settings.prebuilt)
    if builds and job.release.row not in DATA["without_bazel"]:
        return _builder(job)
    return clean(job) if job.suite == "image" and job.settings[WHEEL] else _runner(job)


def clean(job: Job) -> Image | None:
    """Return an image with ROCm's libraries and Python, and nothing of a build."""
    parent = _runner(job)
    return parent and _layer(job, "pip", parent, DATA["pip_packages"])


def _builder(job: Job) -> Image | None:
    release = job.release
    tools, bazelisk = release.collect(DATA["build_tools"]), not release.distribution
    if for_cpu(job) and job.rocm.bare:
        packages = [*tools, *release.collect(DATA["cpu_build_packages"])]
        return _layer(job, "cpu", job.rocm.bare, packages, bazelisk=bazelisk)
    parent, packages = job.rocm.with_maths, [*tools, *release.collect(DATA["rocm_build_packages"])]
    return parent and _layer(job, "build", parent, packages, bazelisk=bazelisk)


def _layer(
    job: Job, purpose: str, parent: Image, packages: list[str], *, bazelisk: bool = False
) -> Layer:
    return Layer(
        name=f"{job.label}/{purpose} image",
        repository=f"tf-{purpose}-{job.release.name}",
        dockerfile=DOCKER / ("tensorflow.Dockerfile" if bazelisk else "packages.Dockerfile"),
        parent=parent,
        args={"PACKAGES": " ".join(packages)},
        context={"bazelisk": job.download(**DATA["bazelisk"])} if bazelisk else {},
    )
