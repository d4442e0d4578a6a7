"""Finds the first commit of a source at which a test fails, on one release."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from rocmports.compare import bisection
from rocmports.compare.history import History
from rocmports.compare.search import Bisection, Search
from rocmports.compare.snapshot import reserved, sources_of
from rocmports.errors import BadInput
from rocmports.fetch.network import Network
from rocmports.plan import planner
from rocmports.run.local import run_cells
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system import files
from rocmports.system.activity import Activity
from rocmports.text import counted, hide_credentials


@dataclass(frozen=True)
class CommitBisection(Bisection):
    subject: str
    """The first line of the message of the last of `suspects`."""


def at_bad_end(selection: Selection, good: str, bad: str) -> Selection:
    """Return the selection for the bad commit, or refuse one that cannot be searched."""
    if not good or not bad:
        raise BadInput("bisect needs two commits, as in --good-ref v1.0 --bad-ref main.")
    if "ref" in selection.settings.flags or selection.settings.prebuilt:
        raise BadInput(
            "--good-ref and --bad-ref choose what is built. Leave out --ref, --prebuilt."
        )
    request = selection.but(ref=bad).request()
    cells = planner.plan(request).cells
    if len({cell.release.name for cell in cells}) > 1:
        raise BadInput("commits are searched on one release. Give --rocm one value.")
    if not any(cell.job for cell in cells):
        raise BadInput(f"{cells[0].id} is unsupported: {cells[0].unsupported}.")
    return replace(selection, settings=request.settings)


def bisect_commits(
    selection: Selection, good: str, bad: str, observer: Observer, metric: str = ""
) -> CommitBisection:
    """Search the commits between two refs. `selection` comes from `at_bad_end`."""
    (source,) = sources_of(selection)
    with _history(selection, source) as history:
        first, last = history.fetch_between(good, bad)
        observer.note(f"Searching {counted(len(history.between([first], last)), 'commit')}.")

        def run_on(commit: str, narrowed: Selection) -> Run:
            snapshots = {str(source): history.check_out(commit)}
            return run_cells(replace(narrowed.but(ref=commit), snapshots=snapshots), observer)

        search = Search(selection.but(ref=None), observer, run_on, first + last, metric, "-ref")
        found = search.carry_out(
            first, last, lambda ask: bisection.search_history(first, last, history.between, ask)
        )
        subject = history.subject(found.suspects[-1])
        return CommitBisection(found.last_good, found.suspects, found.trials, subject)


@contextmanager
def _history(selection: Selection, source: Path | str) -> Iterator[History]:
    settings = selection.settings
    folder = settings.cache / "sources" / f"bisect-{files.digest(hide_credentials(str(source)))}"
    with reserved(settings, folder), Activity("clone", folder / "git.log") as activity:
        yield History(str(source), folder / "tree", Network(settings), activity)
