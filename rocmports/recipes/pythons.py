"""Fetches a version of Python that an image lacks."""

import shutil

from rocmports.errors import Infra
from rocmports.plan.job import Job
from rocmports.plan.steps import Call, Command, Runtime, Step
from rocmports.system.mirrors import Mirrors

CONDA_FORGE = "https://conda.anaconda.org/conda-forge"


def fetch_python(job: Job, version: str) -> Step:
    """Return the step that runs the host's micromamba, which an image need not have."""
    folder, channel = job.workspace / f"python-{version}", Mirrors(job.settings.mirror)
    name, trusted = f"{job.label}/fetch Python {version}", job.settings.ca_bundle
    if not (shutil.which("micromamba") or folder.exists()):
        return Call(name=name, function=_without_micromamba, outputs=(folder,))
    return Command(
        name=name,
        argv=[
            *("micromamba", "create", "--yes", "--no-rc", "--always-copy", "--prefix", folder),
            *("--override-channels", "--channel", channel.apply(CONDA_FORGE), f"python={version}"),
            *(("--ssl-verify", trusted) if trusted else ()),
        ],
        image=None,
        env={"MAMBA_ROOT_PREFIX": job.settings.cache / "compilers" / "conda"},
        outputs=(folder,),
        workspace=job.workspace,
        fetches=True,
        blame="infra",
    )


def _without_micromamba(runtime: Runtime) -> None:
    raise Infra(
        "other Python versions come from conda-forge, and micromamba is not on PATH. "
        "Install it, or leave out the list of versions to use the image's own Python."
    )
