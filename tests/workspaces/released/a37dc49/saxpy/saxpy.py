"""A whole port: it builds one HIP program, tests it, and bundles it."""

from collections.abc import Iterator

from rocmports.api import Job, Port, Step, Suite, bundle, run_program


def build(job: Job) -> Step:
    source, program = job.source(), job.workspace / "saxpy"
    targets = [f"--offload-arch={gfx}" for gfx in job.targets]
    argv = [job.rocm.hipcc, *targets, source.path / "saxpy.hip", "-o", program]
    return job.command(
        "build", *argv, needs=[source.step], outputs=[program], workspace=job.workspace
    )


def check(job: Job) -> Iterator[Step]:
    built, gpus = build(job), 1 if job.suite == "gpu" else 0
    yield run_program(job, *built.outputs, job.suite, needs=[built], gpus=gpus, expect="^y = 7$")


def pack(job: Job) -> Iterator[Step]:
    built = build(job)
    yield bundle.pack(job, bundle.Contents(programs=built.outputs), needs=[built])


PORT = Port(
    id="saxpy",
    suites={
        "build": Suite(lambda job: [build(job)], stages=("build",)),
        "cpu": Suite(check),
        "gpu": Suite(check, gpu=True),
        "bundle": Suite(pack, stages=("bundle",)),
    },
)
