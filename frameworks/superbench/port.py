"""SuperBench's suites."""

from collections.abc import Iterator
from functools import partial

from rocmports.api import (
    Arg,
    Job,
    Offer,
    Port,
    Release,
    Step,
    Suite,
    Unsupported,
    bundle,
    run_pytest,
)

from . import image, programs, runs
from .checkout import DATA, inspect
from .flags import CONFIG


def offer(release: Release) -> Offer:
    if benchmarks := DATA["prebuilt"].get(release.row):
        return Offer(
            prebuilt=f"Debian's {' and '.join(benchmarks)}, and this port's STREAM",
            url=DATA["url"],
            otherwise=f"this suite needs SuperBench itself, so pass --ref {DATA['ref']}",
        )
    return Offer(url=DATA["url"], ref=DATA["ref"], otherwise="leave out --prebuilt")


def gemm(job: Job) -> Iterator[Step]:
    if job.origin == "prebuilt":
        yield from runs.directly(job, "rocblas-bench")
    else:
        yield runs.through_sb(job, "gemm-flops", programs.blas(job))


def hipblaslt(job: Job) -> Iterator[Step]:
    if not job.release.provides("hipblaslt"):
        raise Unsupported("this release has no hipBLASLt; use 7.2 or 7.2-debian")
    if inspect(job).reads_hipblaslt:
        yield runs.through_sb(job, "hipblaslt-gemm", programs.blas(job))
    else:
        yield from runs.directly(job, "hipblaslt-bench")


def rccl(job: Job) -> Iterator[Step]:
    gpus = max(2, job.gpus)
    count = f"superbench.benchmarks.rccl-bw.parameters.ngpus={gpus}"
    yield runs.through_sb(job, "rccl-bw", [programs.rccl_tests(job)], count, gpus=gpus)


def micro(benchmark: str, job: Job) -> Iterator[Step]:
    yield runs.through_sb(job, benchmark, [programs.from_checkout(job, benchmark)])


def stream(job: Job) -> Iterator[Step]:
    if "gpu-stream" in inspect(job).programs:
        yield from micro("gpu-stream", job)
    else:
        yield runs.own_stream(job)


def config(job: Job) -> Iterator[Step]:
    if not (path := job.settings[CONFIG]):
        raise Unsupported("no config of your own was given; pass --sb-config FILE")
    buildable = programs.buildable(job)
    names = [name.partition(":")[0] for name in runs.enabled_in(path)]
    # SuperBench itself reports a benchmark whose program cannot be built here.
    names = [name for name in names if name in buildable or name not in DATA["programs"]]
    needs: list[Step] = [programs.from_checkout(job, name) for name in buildable if name in names]
    if "rccl-bw" in names:
        needs.append(programs.rccl_tests(job))
    yield runs.whole_config(job, path, [*needs, *programs.blas(job)])


def unit(job: Job) -> Iterator[Step]:
    """Run upstream's tests, less those that train models or need the internet.

    They get no network, because one of SuperBench's utilities asks a cloud's metadata service.
    """
    installed = programs.package(job)
    gates: dict[str, Arg] = {"SB_TEST_CUDA": "0", "SB_TEST_ROCM": "1", "SB_TEST_PYTORCH": "0"}
    yield run_pytest(
        job,
        "tests",
        *(f"--deselect={test}" for test in DATA["online_tests"]),
        python=programs.python(job),
        needs=[installed],
        env={**job.defaults(gates), "PYTHONPATH": installed.outputs[0]},
        cwd=job.source().path,
        network=False,
    )


def _gpu_programs(job: Job) -> list[Step]:
    """Return the steps that compile the suites' GPU code. Each one's first output is a program."""
    if job.origin == "prebuilt":
        return [programs.stream(job)]
    steps: list[Step] = [programs.from_checkout(job, n) for n in ("kernel-launch", "gpu-copy-bw")]
    if "gpu-stream" in inspect(job).programs:
        steps.append(programs.from_checkout(job, "gpu-stream"))
    else:
        steps.append(programs.stream(job))
    if programs.has_rccl_tests(job):
        steps.append(programs.rccl_tests(job))
    return steps


def build(job: Job) -> Iterator[Step]:
    yield from _gpu_programs(job)
    if job.origin == "source":
        yield from (programs.package(job), *programs.blas(job))


def audit(job: Job) -> Iterator[Step]:
    steps = _gpu_programs(job)
    contents = bundle.Contents(programs=tuple(step.outputs[0] for step in steps))
    yield bundle.audit(job, contents, needs=steps, closure=False)


_from_source = partial(Suite, origins=("source",), gpu=True)
PORT = Port(
    id="superbench",
    not_on_windows="SuperBench's ROCm benchmarks need RCCL and MPI, so they run only on Linux",
    shallow_clone=True,
    offer=offer,
    image=image.image,
    named_image=image.standalone,
    suites={
        "build": Suite(build, stages=("build",)),
        "audit": Suite(audit, stages=("build", "test")),
        "unit": _from_source(unit, gpu=False),
        "hipblaslt": Suite(hipblaslt, gpu=True),
        "gemm": Suite(gemm, gpu=True),
        "rccl": _from_source(rccl),
        "kernel-launch": _from_source(partial(micro, "kernel-launch")),
        "gpu-copy": _from_source(partial(micro, "gpu-copy-bw")),
        "stream": Suite(stream, gpu=True),
        "config": _from_source(config),
    },
)
