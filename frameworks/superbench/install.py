"""Installs a checkout's Python package over a virtual environment with the locked packages."""

import shutil
from pathlib import Path

from rocmports.api import DOCKER, Arg, Command, Infra, Job, Runtime, Step, digest, sha256

from .checkout import inspect
from .flags import LOCK
from .programs import make

SCRIPTS = DOCKER / "superbench-python"
MAKE_VENV = SCRIPTS / "make-venv.sh"


def lock(job: Job) -> Path:
    return job.settings[LOCK] or SCRIPTS / "requirements.txt"


def _host_venv(job: Job) -> Path:
    """Return the folder of the host's virtual environment, which all builds share."""
    name = digest(sha256(lock(job)), shutil.which("python3"))
    return job.settings.cache / "builds" / f"superbench-python-{name}" / "venv"


def python(job: Job) -> Arg:
    """Return the Python of the virtual environment, which is part of the image if there is one."""
    return "/opt/superbench/venv/bin/python" if job.image else _host_venv(job) / "bin/python"


def _refuse_offline(runtime: Runtime) -> None:
    raise Infra("SuperBench's Python packages are not installed yet. Run once without --offline.")


def _venv(job: Job) -> list[Step]:
    if job.image:
        return []
    name, folder = "make the virtual environment", _host_venv(job)
    if job.settings.offline and not (folder / "bin/python").exists():
        return [job.call(name, _refuse_offline)]
    # It gets none of the run's variables, so that no change of those installs it again.
    step = Command(
        name=f"{job.port.id}/{name}",
        argv=["sh", MAKE_VENV, folder, lock(job)],
        image=None,
        outputs=(folder,),
        workspace=folder.parent,
        blame="infra",
    )
    return [step]


def wheels(job: Job) -> Command:
    """Build a folder of wheels: the checkout's, and one for each of its git requirements."""
    facts, source, folder = inspect(job), job.source(), job.workspace / "wheels"
    clones = [job.checkout(at["url"], at["ref"]) for at in facts.git_requirements.values()]
    return job.command(
        "build wheels",
        *("sh", SCRIPTS / "build-wheels.sh", python(job), folder, source.path),
        *(clone.path for clone in clones),
        needs=[source.step, *clones, *_venv(job)],
        # A clone of a branch has no tag from which setuptools-scm could read the version.
        env={"SETUPTOOLS_SCM_PRETEND_VERSION_FOR_SUPERBENCH": facts.version},
        outputs=[folder],
        workspace=job.workspace,
        network=False,
    )


def package(job: Job) -> Command:
    """Install those wheels in a folder for PYTHONPATH. Its folder bin has `sb`."""
    built, folder = wheels(job), job.workspace / "python"
    script = '"$1" -m pip install --no-index --no-deps --target "$2" "$3"/*.whl'
    argv: list[Arg] = ["sh", "-c", script, "sh", python(job), folder, built.outputs[0]]
    return make(job, "install", *argv, outputs=[folder], needs=[built])
