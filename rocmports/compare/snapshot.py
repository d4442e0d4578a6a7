"""Holds the source and the target still while several releases are compared."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from rocmports.cache import entries
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.plan import planner
from rocmports.plan.planner import Plan
from rocmports.plan.steps import Clone
from rocmports.results.model import split_id
from rocmports.rocm import releases, versions
from rocmports.run import pinning, unrecorded
from rocmports.run.execution import run_cells
from rocmports.run.publication import Shelf
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system import files, locks


class Snapshot:
    """The source as it stood at the start, so that a later edit or push is not blamed on ROCm."""

    def __init__(self, settings: Settings, copies: Mapping[str, Path], content: str = "") -> None:
        """`copies` are read in place of source folders, and `content` is a digest of them."""
        self._settings, self._copies, self._content = settings, copies, content
        self._patches = pinning.patches(settings)
        self._commits: dict[Path, str] = {}

    @property
    def digest(self) -> str:
        return files.digest(self._content, self._patches, sorted(self._commits.items()))

    def pinned(self, selection: Selection, observer: Observer) -> Selection:
        """Return `selection` on the copies, with each ref at the commit that it first named."""
        selection = replace(selection, snapshots=self._copies)
        request = selection.request()
        clones = [step for step in planner.plan(request).steps if isinstance(step, Clone)]
        if new := [step for step in clones if step.path not in self._commits]:
            with unrecorded.scratch_runner(request, Plan([]), observer) as runner:
                with entries.using(self._settings.cache, new):
                    runner.run(new)
                results = ((step, runner.results[step.key]) for step in new)
                self._commits |= {s.path: r.product.verdict.digest for s, r in results if r.ok}
        commits = {s.name: self._commits[s.path] for s in clones if s.path in self._commits}
        return replace(selection, commits=commits)

    def run(self, selection: Selection, observer: Observer, shelf: Shelf | None = None) -> Run:
        """Run on the snapshot, in the build folders of the user's own source."""
        run = run_cells(self.pinned(selection, observer), observer, shelf=shelf)
        if pinning.patches(self._settings) != self._patches:
            raise BadInput("a --patch has changed since the first try. Give the command again.")
        return run


@contextmanager
def snapshot(selection: Selection) -> Iterator[Snapshot]:
    settings, copies, content = selection.settings, {}, ""
    with ExitStack() as stack:
        for tree in sorted(pinning.folders_of(planner.plan(selection.request()).cells)):
            folder = settings.cache / "sources" / f"snapshot-{files.digest(tree)}"
            stack.enter_context(reserved(settings, folder))
            content += pinning.copy(tree, folder, settings)
            copies[str(tree)] = pinning.place_of_copy(tree, folder)
        yield Snapshot(settings, copies, content)


@contextmanager
def reserved(settings: Settings, folder: Path) -> Iterator[None]:
    """Keep other processes, and cleaning, away from a folder of the cache."""
    with pinning.in_use(folder, settings), locks.locked(folder / "lock"):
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
