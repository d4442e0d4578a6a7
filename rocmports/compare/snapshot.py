"""Holds the source and the target still while several releases are compared."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from rocmports.cache import entries, sources
from rocmports.config.settings import Settings
from rocmports.plan import planner
from rocmports.plan.steps import Copy, Step, product_of
from rocmports.results.model import split_id
from rocmports.rocm import releases, versions
from rocmports.run.execution import run_cells
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system import files, git, locks


@dataclass(frozen=True)
class Snapshot:
    """The source folders as they stood at the start, so that a later edit is not blamed on ROCm."""

    copies: Mapping[str, Path]
    digest: str

    def run(self, selection: Selection, observer: Observer) -> Run:
        """Run on the snapshot, in the build folders of the user's own source."""
        return run_cells(replace(selection, snapshots=self.copies), observer)


@contextmanager
def snapshot(selection: Selection) -> Iterator[Snapshot]:
    settings, copies, digests = selection.settings, {}, []
    trees = (place for place in sources_of(selection) if isinstance(place, Path))
    with ExitStack() as stack:
        for tree in () if settings.ref else sorted(trees):
            folder = settings.cache / "sources" / f"snapshot-{files.digest(tree)}"
            stack.enter_context(reserved(settings, folder))
            path, subfolder = folder / "source" / "tree", git.subfolder_of(tree)
            step = Copy(name="snapshot", tree=tree, path=path, subfolder=subfolder)
            copies[str(tree)] = product_of(step)
            digests.append(sources.sync(step, avoid=settings.written)[0].digest)
        yield Snapshot(copies, "".join(digests))


def sources_of(selection: Selection) -> set[Path | str]:
    """Return the folders and git URLs that the selected cells build."""
    jobs = (cell.job for cell in planner.plan(selection.request()).cells)
    return {job.location for job in jobs if job and job.origin == "source"}


@contextmanager
def reserved(settings: Settings, folder: Path) -> Iterator[None]:
    """Keep other processes, and cleaning, away from a folder of the cache."""
    with (
        entries.using(settings.cache, [Step(name="snapshot", workspace=folder)]),
        locks.locked(folder / "lock"),
    ):
        yield


def on_one_target(selection: Selection) -> Selection:
    """Fix what `latest` means, and give every release the oldest one's default target."""
    request = selection.request()
    settings, rows = request.settings, releases.table(request.settings.sections)
    if settings.rocm and not settings.gfx:
        oldest = min(
            settings.rocm, key=lambda name: versions.order(releases.lookup(name, rows).version)
        )
        plan = planner.plan(replace(request, settings=settings.but(rocm=oldest)))
        named = dict.fromkeys(split_id(cell.id)[2] for cell in plan.cells)
        settings = settings.but(gfx=list(named))
    return replace(selection, settings=settings)
