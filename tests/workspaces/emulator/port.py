"""Builds the programs of this folder, and runs those that check their own results."""

import re
from pathlib import Path

from rocmports.api import Case, Offer, Port, Suite, Verdict

HERE = Path(__file__).parent
HANG_LIMIT = 30
"""Seconds on a card. An emulated GPU gets ten times as long."""
GENERIC = {
    "gfx1030": "gfx10-3-generic",
    "gfx1100": "gfx11-generic",
    "gfx1151": "gfx11-generic",
    "gfx1201": "gfx12-generic",
    "gfx942": "gfx9-4-generic",
}


def build(job, name, source, targets, *flags):
    program = job.workspace / name
    return job.command(
        f"build {name}",
        *(job.rocm.hipcc, "-std=c++17", "-O2", "-Wall", "-Wextra", "-Werror"),
        # The whole folder is named, so that a change to any header builds it again.
        *("-I", HERE, (HERE, f"/{source}"), "-o", program),
        *(f"--offload-arch={target}" for target in targets),
        *flags,
        outputs=[program],
        workspace=job.workspace,
    )


def read_checks(output):
    """Each check prints what it has to complain of, indented, and then its name and its verdict."""
    checks = re.findall(r"(?m)((?:^  .*\n)*)^(.+): (right|WRONG)$", output.printed)
    outcomes = {"right": "passed", "WRONG": "failed"}
    return Verdict(cases=[Case(name, outcomes[word], message=why) for why, name, word in checks])


def checks(job, built):
    yield job.command(
        job.suite, *built.outputs, needs=[built], gpus=1, read=read_checks, timeout=HANG_LIMIT
    )


def kernels(job):
    return checks(job, build(job, job.suite, "kernels/main.hip", job.targets))


def wave64(job):
    flags = "-mwavefrontsize64", "-DWAVE64"
    return checks(job, build(job, job.suite, "kernels/main.hip", job.targets, *flags))


def generic(job):
    targets = sorted({GENERIC[target] for target in job.targets})
    flags = "-mcode-object-version=6", "-DGENERIC"
    return checks(job, build(job, job.suite, "kernels/main.hip", targets, *flags))


def gemm(job):
    """The program has no kernel of its own, so it is compiled for the host alone."""
    flags = "--offload-host-only", "-lrocblas"
    return checks(job, build(job, "gemm", "gemm.hip", job.targets[:1], *flags))


def mistakes(job):
    yield build(job, "mistakes", "mistakes.hip", job.targets, "-g")


PORT = Port(
    id="checks",
    offer=lambda release: Offer(prebuilt="this folder"),
    suites={
        **{suite.__name__: Suite(suite, gpu=True) for suite in (kernels, wave64, generic, gemm)},
        "build": Suite(mistakes, stages=("build",)),
    },
)
