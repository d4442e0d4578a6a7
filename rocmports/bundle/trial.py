"""Runs a suite from a finished archive, and records in its manifest what an emulated GPU gave."""

from dataclasses import replace
from functools import partial

from rocmports.bundle.contents import manifest
from rocmports.plan.job import Job
from rocmports.plan.steps import Command, Runtime, Step
from rocmports.results.model import Verdict

_SHOWS = (
    "on an emulated GPU, which computes on the CPU, and with no ROCm installed, it gave the right "
    "result in these tests"
)


def trial(job: Job, packed: Step, command: Command) -> Command:
    """Return `command`, which runs a program of the archive `packed`, where there is no ROCm.

    If it passes on an emulated GPU, the manifest beside the archive says so under `emulated`.
    """
    command = job.without_rocm(command)
    if not command.emulation:
        return command
    return replace(command, then=partial(_record, packed, job.gfx, command.name.rpartition("/")[2]))


def _record(packed: Step, gfx: str, name: str, runtime: Runtime, verdict: Verdict) -> None:
    """Note the tests of the trial `name`. One that goes wrong takes back its earlier note."""
    (archive,) = runtime.verdict(packed).archives
    ran = [case for case in verdict.cases if case.outcome != "skipped"]
    with manifest.amending(packed.outputs[0]) as described:
        targets = described.pop("emulated", {})
        trials = targets.pop(gfx, {}).get("tests", {})
        trials.pop(name, None)
        if ran and verdict.gpu_evidence and all(case.outcome == "passed" for case in ran):
            trials[name] = [case.name for case in ran]
        if trials:
            targets[gfx] = {"archive_sha256": archive["sha256"], "tests": trials, "shows": _SHOWS}
        if targets:
            described["emulated"] = targets
