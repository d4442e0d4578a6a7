"""Caffe2's suites, each named for what it really tests."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from rocmports.api import (
    HOUR,
    GtestPrograms,
    Job,
    Offer,
    Port,
    Release,
    Step,
    Suite,
    Unsupported,
    bundle,
    run_gtest,
    run_pytest,
    versions,
)

from . import python_tests, wheel
from .build import (
    WHY_EMPTY,
    build,
    build_c10,
    find_empty,
    image,
    layout_of,
    variables,
    why_no_caffe2,
)
from .flags import LIMIT
from .layout import DATA


def offer(release: Release) -> Offer:
    prebuilt = "the file that --wheel names"
    if series := wheel.series_for(release):
        prebuilt = f"AMD's PyTorch {series} for ROCm {release.version}, or --wheel"
    return replace(_source(release), prebuilt=prebuilt)


def _source(release: Release) -> Offer:
    if not (row := versions.row_for(release.version, DATA["sources"])):
        return Offer(otherwise="pass --source with a PyTorch checkout that is as old as this ROCm")
    if not release.provides("miopen"):
        lack = "this release has no MIOpen, which PyTorch needs; use 7.2-debian or one of AMD's"
        return Offer(url=row["url"], otherwise=lack)
    if release.distribution:  # Debian's rows use no server but Debian's unless they are told to.
        return Offer(url=row["url"], otherwise=f"pass --ref {row['ref']} or --source")
    return Offer(url=row["url"], ref=row["ref"])


def _need_caffe2(job: Job) -> None:
    if reason := why_no_caffe2(job):
        raise Unsupported(reason)


def audit(job: Job) -> Iterator[Step]:
    built = build(job)
    contents = bundle.Contents(libraries=(built.folder / f"lib/lib{layout_of(job).library}.so",))
    yield bundle.audit(job, contents, needs=[built.step], closure=False)


def programs(job: Job, gpus: int = 0) -> Iterator[Step]:
    if job.suite.startswith("legacy"):
        _need_caffe2(job)
    elif not layout_of(job).successor:
        raise Unsupported("this checkout predates c10_hip and torch_hip; run the legacy suites")
    built = build_c10(job) if job.suite == "c10-hip" else build(job)
    skip = DATA["skip"]["all"] | DATA["skip"].get(job.release.row, {})
    chosen = GtestPrograms(
        folder=built.folder / "bin",
        skip=skip,
        why_empty=WHY_EMPTY,
        **DATA["programs"][job.suite],
    )
    # The folder of c10_hip is configured for the whole tree, and long before the other one.
    first = build_c10(job) if layout_of(job).successor else built
    looked = find_empty(job, first, chosen)
    yield looked
    yield run_gtest(
        job,
        chosen,
        needs=[looked, built.step],
        env=variables(job),
        gpus=gpus,
        on_wrong_results="aborts",
        program_timeout=job.settings[LIMIT],
        side_by_side=True,
    )


def legacy_py(job: Job, gpus: int = 1) -> Iterator[Step]:
    """CMake copies the Python package into the build folder, beside its extension modules."""
    _need_caffe2(job)
    if not (folders := layout_of(job).python):
        raise Unsupported("this checkout has no caffe2/python")
    may_be_mended = job.settings.patch and not job.tree  # It is not cloned yet.
    if layout_of(job).imports_torch and not may_be_mended:
        raise Unsupported(
            "this checkout's caffe2/__init__.py imports torch, whose Python package is not built; "
            "use an earlier ref, or a --patch that empties that file"
        )
    built = build(job)
    ignored = (f"--ignore=caffe2/python/{name}" for name in DATA["pytest"]["ignore"])
    yield run_pytest(
        job,
        *("--rootdir=.", *ignored, *folders),
        needs=[built.step],
        env={**variables(job), **job.defaults({"DNNL_MAX_CPU_ISA": "AVX2"})},
        cwd=built.folder,
        gpus=gpus,
        on_wrong_results="exits",
        timeout=6 * HOUR,
    )


def _of_a_build(steps: Callable[[Job], Iterable[Step]], job: Job) -> Iterable[Step]:
    if wheel.is_named(job) and not (job.settings.source or job.settings.ref):
        raise Unsupported(
            "this suite needs a source build, and not --wheel; pass --source or --ref"
        )
    return steps(job)


def _suite(steps: Callable[[Job], Iterable[Step]], **more: Any) -> Suite:
    return Suite(partial(_of_a_build, steps), origins=("source",), **more)


PORT = Port(
    id="caffe2",
    not_on_windows="PyTorch dropped Caffe2 before it built for ROCm on Windows; use Linux or WSL",
    shallow_clone=True,
    offer=offer,
    image=image,
    suites={
        "build": _suite(lambda job: [build(job).step], stages=("build",)),
        "audit": _suite(audit, stages=("build", "test")),
        "c10-hip": _suite(programs),
        "torch-hip": _suite(partial(programs, gpus=1), gpu=True),
        "torch-py": Suite(python_tests.steps, origins=("prebuilt",), gpu=True),
        "legacy-cpu": _suite(programs),
        "legacy-cc": _suite(partial(programs, gpus=1), gpu=True),
        "legacy-py": _suite(legacy_py, gpu=True),
    },
)
