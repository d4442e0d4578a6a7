"""Builds behaviours.hip, and bundles it."""

from pathlib import Path

from rocmports.api import Offer, Port, Suite, bundle, run_program

SOURCE = Path(__file__).with_name("behaviours.hip")


def build(job):
    program, targets = job.workspace / "behaviours", [f"--offload-arch={t}" for t in job.targets]
    argv = job.rocm.hipcc, *targets, SOURCE, "-o", program
    return job.command("build", *argv, outputs=[program], workspace=job.workspace)


def launch(job):
    built = build(job)
    yield run_program(
        job, *built.outputs, "launch", "abort", needs=[built], gpus=1, on_wrong_results="aborts"
    )


def rehearse(job):
    built = build(job)
    packed = bundle.pack(job, bundle.Contents(programs=built.outputs), needs=[built])
    unpacked = bundle.unpack(job, packed)
    original = job.command("run", *built.outputs, "launch", needs=[built])
    words = ["launch", "other"] if job.suite == "unlike" else ["launch"]
    bundled = job.command("run", unpacked.outputs[0] / "bin/behaviours", *words, needs=[unpacked])
    return bundle.rehearse(job, packed, unpacked, original=original, bundled=bundled)


PORT = Port(
    id="trial",
    offer=lambda release: Offer(prebuilt="one file"),
    suites={
        "build": Suite(lambda job: [build(job)], stages=("build",)),
        "launch": Suite(launch, gpu=True),
        "rehearse": Suite(rehearse, stages=("bundle",)),
        "unlike": Suite(rehearse, stages=()),
    },
)
