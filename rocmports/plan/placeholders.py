"""The names that stand in braces in a port's commands and in the user's own."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Listing tasks reads the settings file, and does without these.
    from rocmports.plan.job import Job
    from rocmports.plan.steps import Arg

BEFORE_THE_BUILD = ("source", "rocm", "gfx", "GFX", "targets")
PLACEHOLDERS = (*BEFORE_THE_BUILD, "build", "out")


def of_job(job: "Job") -> dict[str, "Arg"]:
    """Return the values of those that are the same in all of a job's steps."""
    targets = {"gfx": job.gfx, "GFX": job.gfx.upper(), "targets": ",".join(job.targets)}
    return {"rocm": job.rocm.path, **targets}
