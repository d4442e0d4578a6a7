"""The suites that compile a C program against libtensorflow, and run or rehearse it."""

from collections.abc import Iterator
from dataclasses import replace

from rocmports.api import Command, Job, Step, Unsupported, bundle

from . import capi_program, library, wheels


def _with_bundled_libraries(run: Command, unpacked: Step) -> Command:
    return replace(run, env={**run.env, "LD_LIBRARY_PATH": unpacked.outputs[0] / "lib"})


def check(job: Job, gpus: int) -> Iterator[Step]:
    """Unpack the tarball, and run the program with it."""
    if gpus:
        wheels.need_miopen(job)
        yield library.audit(job)
    packed = library.pack(job)
    unpacked = bundle.unpack(job, packed)
    run = capi_program.command(job, unpacked, "GPU" if gpus else "CPU", gpus)
    if library.is_self_contained(job):
        run = bundle.trial(job, packed, _with_bundled_libraries(run, unpacked))
    yield run


def rehearse(job: Job) -> list[Step]:
    """Require the self-contained tarball to launch what the library does beside a whole ROCm."""
    if not library.is_self_contained(job):
        raise Unsupported("only a self-contained tarball is rehearsed; pass --self-contained")
    wheels.need_miopen(job)
    packed = library.pack(job)
    unpacked = bundle.unpack(job, packed)
    return bundle.rehearse(
        job,
        packed,
        unpacked,
        original=capi_program.command(job, library.library(job).step, "GPU"),
        bundled=_with_bundled_libraries(capi_program.command(job, unpacked, "GPU"), unpacked),
        by_default="libtensorflow" in job.settings.suite,
    )
