"""Holds a source still for several runs or jobs: a folder by a copy, and a ref by its commit."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from rocmports.cache import entries, sources
from rocmports.config.settings import Settings
from rocmports.plan.planner import Cell
from rocmports.plan.steps import Copy, Step, product_of
from rocmports.system import files, git


def named_folders(cells: Iterable[Cell]) -> dict[str, Path]:
    """Return the folders that the cells build or test as they stand, by port and release."""
    found = {}
    for cell, job in ((cell, cell.job) for cell in cells if cell.job):
        if job.origin == "source" and isinstance(job.location, Path) and not job.ref:
            found[job.label] = job.location
        if isinstance(job.settings.tests_from, Path) and cell.reads_tests_from:
            found[f"the tests of {job.label}"] = job.settings.tests_from
    return found


def folders_of(cells: Iterable[Cell]) -> set[Path]:
    return set(named_folders(cells).values())


def in_use(entry: Path, settings: Settings) -> AbstractContextManager[None]:
    """Keep cleaning away from an entry of the cache."""
    return entries.using(settings.cache, [Step(name="snapshot", workspace=entry)])


def _copying(tree: Path, entry: Path) -> Copy:
    path = entry / "source" / "tree"
    return Copy(name="snapshot", tree=tree, path=path, subfolder=git.subfolder_of(tree))


def copy(tree: Path, entry: Path, settings: Settings) -> str:
    """Copy a source folder into an entry of the cache, and return a digest of its content."""
    return sources.sync(_copying(tree, entry), avoid=settings.written)[0].digest


def place_of_copy(tree: Path, entry: Path) -> Path:
    return product_of(_copying(tree, entry))


def patches(settings: Settings) -> str:
    """Return a digest of the files that --patch names."""
    return files.digest([files.sha256(patch) for patch in settings.patch])
