"""Has auditwheel repair wheels and give them their manylinux tags."""

from dataclasses import replace
from pathlib import Path

from rocmports.plan.job import Job
from rocmports.plan.steps import Arg, BuildFolder, Command, join
from rocmports.recipes import pytorch
from rocmports.recipes.builds import folder_for
from rocmports.recipes.pip import Downloaded, Pip, script
from rocmports.recipes.pythons import fetch_python
from rocmports.rocm import libraries

_TOOLS = ("auditwheel==6.8.2", "patchelf==0.19.3.0")  # The script adds to auditwheel's policies.
_TOO_OLD_FOR_THEM = ("3.7", "3.8", "3.9")


def repair_wheels(
    pip: Pip, python: str, build: Command, wheels: Path, dependencies: Downloaded
) -> Command:
    """Return the step whose output has the repaired `wheels`, which `pip` built for `python`."""
    job = pip.job
    tools = replace(pip, system_packages=False, env={})
    if python in _TOO_OLD_FOR_THEM:
        fetched = fetch_python(job, "3.12")
        tools = replace(tools, interpreter=fetched.outputs[0] / "bin/python", needs=[fetched])
    installed = tools.packages("repair", tools.download("repair", _TOOLS, []))
    top = folder_for(job, "repaired", wheels)
    step = job.command(
        f"repair the wheels {pip.label}".strip(),
        *(installed.python, "-IB", script("repair.py")),
        *(wheels, dependencies.folder / "environment", top / "wheels", *_left_out(job)),
        needs=[build, dependencies.step, installed.step],
        env=pip.env,  # It may have the path of a library.
        outputs=[top / "wheels"],
        workspace=job.workspace,
        timeout=pip.timeout,
    )
    return replace(step, build=BuildFolder(top))


def _left_out(job: Job) -> list[Arg]:
    """Return patterns for the libraries of ROCm and PyTorch, of which a process must have one copy.

    A distribution's ROCm has no folder of its own. AMD's /opt/rocm is a link to /opt/rocm-VERSION.
    """
    names = (f"{name}.so*" for library in libraries.table() for name in library.sonames)
    folders = [] if job.release.distribution else [join(job.rocm.path, "/*"), "/opt/rocm*/*"]
    return [*names, *folders, *pytorch.LIBRARIES]
