"""Holds a source still for several runs or jobs: a folder by a copy, and a ref by its commit."""

from collections.abc import Iterable
from pathlib import Path

from rocmports.cache import sources
from rocmports.config.settings import Settings
from rocmports.plan.planner import Cell
from rocmports.plan.steps import Copy, product_of
from rocmports.system import files, git


def folders_of(cells: Iterable[Cell]) -> set[Path]:
    """Return the source folders that the cells build as they stand."""
    jobs = (cell.job for cell in cells if cell.job and cell.job.origin == "source")
    return {job.location for job in jobs if isinstance(job.location, Path) and not job.ref}


def copy(tree: Path, entry: Path, settings: Settings) -> tuple[Path, str]:
    """Copy a source folder into an entry of the cache. Return the copy and its content's digest."""
    path = entry / "source" / "tree"
    step = Copy(name="snapshot", tree=tree, path=path, subfolder=git.subfolder_of(tree))
    return product_of(step), sources.sync(step, avoid=settings.written)[0].digest


def patches(settings: Settings) -> str:
    """Return a digest of the files that --patch names."""
    return files.digest([files.sha256(patch) for patch in settings.patch])
