"""Products are the files that a run makes for the user: bundles, tarballs and wheels.

A step makes one in the cache, and lists it among its verdict's `archives` with a `destination`.
Only `run/publication.py` writes there, once the run's checks have passed.
"""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Unsupported
from rocmports.plan.job import Job
from rocmports.plan.steps import Step
from rocmports.system import files
from rocmports.text import slug

AREA = "products"
"""The folder of the cache in which they are made."""
SIDE_FILES = {"manifest": "manifest.json", "sbom": "sbom.cdx.json"}
"""The keys of an archive that name a file beside it, with the ending of that file's name."""
FOLDERS = ("dist", "lib_package")
"""Where they are published by default, below --out."""
Archive = dict[str, Any]


def destination_of(job: Job, path: Path) -> str:
    """Return a product's final path, relative to --out if it is below that, as on any machine."""
    path, out = path.absolute(), job.settings.output
    return (path.relative_to(out) if path.is_relative_to(out) else path).as_posix()


def folder_for(job: Job, path: Path, origin: object = "") -> Path:
    """Return the folder of the cache in which to make what is published as `path`.

    `origin` tells apart different files that have one destination.
    """
    refuse_if_incremental(job)
    digest = files.digest(job.workspace.name, destination_of(job, path), origin)
    return job.settings.cache / AREA / f"{slug(job.port.id)}-{digest}"


def refuse_if_incremental(job: Job) -> None:
    """Keep what may be stale out of the files that are made for the user."""
    if job.settings.incremental:
        raise Unsupported("an --incremental build is never published; leave that flag out")


def refuse_direct_writes(steps: Iterable[Step], settings: Settings) -> None:
    """A step's outputs are removed before it runs, and written before any later check."""
    folders = [settings.output / name for name in FOLDERS]
    for step in steps:
        for path in step.outputs:
            if any(map(path.is_relative_to, folders)) and not path.is_relative_to(settings.cache):
                raise BadInput(
                    f"{step.name} would replace {path} before its checks. Make it in "
                    "job.workspace, and pass that step to `publish`."
                )


def to_publish(archive: Archive, destination: str) -> Archive:
    """Return an archive's description with its destination, and why it is not there yet."""
    return archive | {"destination": destination, "withheld": "the run did not finish"}


def name_of(archive: Archive) -> str:
    return PurePosixPath(archive["destination"]).name


def lying_at(archive: Archive, path: Path) -> Archive:
    """Return an archive's description for a copy at `path`, with its side files beside that."""
    beside = {key: f"{path}.{ending}" for key, ending in SIDE_FILES.items() if key in archive}
    return archive | {"path": str(path), **beside}
