"""Keeps a plan's source from moving before its jobs run.

A ref is held at its commit. Where the machines share a cache, a folder is copied there. Otherwise
each build has its own checkout, and refuses one that is not the planner's.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from rocmports.cache.sources import Listing
from rocmports.cluster.planfile import Matrix
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Infra
from rocmports.fetch import clone
from rocmports.fetch.network import Network
from rocmports.plan.planner import Cell, Plan
from rocmports.plan.port import Entry
from rocmports.plan.steps import Clone, walk
from rocmports.run import pinning
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system import files, locks, ownership
from rocmports.system.git import ask_git

_CHANGED = "{} has changed since this run began. Undo that, or make a new plan."


def pinned(matrix: Matrix, plan: Plan, selection: Selection, observer: Observer) -> Matrix:
    """Return the plan with what its source is now."""
    settings, commits = selection.settings, {}
    for step in _users_clones(plan, selection):
        try:
            commits[step.name] = clone.commit_of(step, Network(settings))
        except Infra as error:  # Only the jobs may have the credentials, or the network.
            observer.warn(f"{error} The builds will fetch it, and must all get the same commit.")
    matrix = replace(matrix, commits=commits, patches=pinning.patches(settings))
    if not matrix.shared:
        return replace(matrix, checkouts=_checkouts(plan.cells, settings))
    copies = {}
    for tree in pinning.folders_of(plan.cells):
        entry = _folder(matrix, tree, settings)
        with pinning.in_use(entry, settings):
            copies[str(tree)] = _copy(tree, entry, settings)
    return replace(matrix, copies=copies)


def _users_clones(plan: Plan, selection: Selection) -> Iterator[Clone]:
    """Planning a shipped port's own source takes no network. The merge compares its commits."""
    settings = selection.settings
    shipped = {p.id for p in selection.ports if isinstance(p, Entry) and not p.from_user}
    own = [step for c in plan.cells if c.job and c.job.port.id not in shipped for step in c.steps]
    if settings.source or settings.ref:
        own += [cell.job.clone for cell in plan.cells if cell.job and cell.job.clone]
    own += [step for cell in plan.cells if cell.reads_tests_from for step in cell.steps]
    return (step for step in walk(own) if isinstance(step, Clone))


def _checkouts(cells: Iterable[Cell], settings: Settings) -> dict[str, str]:
    """Return a digest of the source folder of each port and release."""
    trees = pinning.named_folders(cells)
    digests = {tree: _digest_of_checkout(tree, settings) for tree in set(trees.values())}
    return {label: digests[tree] for label, tree in trees.items()}


def _digest_of_checkout(tree: Path, settings: Settings) -> str:
    """Leave out what differs between CI jobs: untracked files, modes and line ends."""
    if committed := ask_git(tree, "rev-parse", "--verify", "--quiet", "HEAD:./"):
        flags = "--binary", "--no-ext-diff", "--no-color", "--ignore-submodules"
        edits = ask_git(tree, "-c", "core.fileMode=false", "diff", *flags, "HEAD", "--", ".")
        return files.digest(committed, edits)
    listing = Listing(tree, settings.written, follows_links=False)
    listing.add(tree)
    names = (name for name in sorted(listing.found) if "__pycache__" not in name)
    return files.digest([(n, files.sha256(tree / n)) for n in names if (tree / n).is_file()])


def check(matrix: Matrix, plan: Plan, settings: Settings) -> None:
    """Refuse to build another checkout, or other patches, than the plan was made from."""
    if matrix.patches not in ("", pinning.patches(settings)):
        raise BadInput(_CHANGED.format("a --patch"))
    for label, digest in _checkouts(plan.cells, settings).items() if matrix.checkouts else ():
        if matrix.checkouts.get(label, digest) != digest:
            raise BadInput(
                f"the source of {label} is not the one that was planned. "
                "Check out the planner's commit, or make a new plan."
            )


@contextmanager
def snapshots(matrix: Matrix, settings: Settings) -> Iterator[dict[str, Path]]:
    """Yield the copy of each source folder. One that is gone is made again, if it still can be."""
    found = {}
    with ExitStack() as stack:
        for name, digest in matrix.copies.items():
            tree = Path(name)
            entry = _folder(matrix, tree, settings)
            stack.enter_context(pinning.in_use(entry, settings))
            with locks.locked(entry / "lock"):
                mark = entry / "digest"
                now = mark.read_text() if mark.exists() else ""
                if now != digest and _copy(tree, entry, settings) != digest:
                    raise BadInput(_CHANGED.format(tree))
            found[name] = pinning.place_of_copy(tree, entry)
        yield found


def discard(matrix: Matrix) -> None:
    """Remove the copies, once no job is left to read them."""
    settings = Settings(matrix.stored)
    for name in matrix.copies:
        entry = _folder(matrix, Path(name), settings)
        with suppress(OSError):  # Whoever merges need not own the cache.
            files.remove(entry)
            ownership.unmark(entry)


def _folder(matrix: Matrix, tree: Path, settings: Settings) -> Path:
    return settings.cache / "sources" / f"snapshot-{files.digest(matrix.id, tree)}"


def _copy(tree: Path, entry: Path, settings: Settings) -> str:
    files.remove(entry / "digest")
    digest = pinning.copy(tree, entry, settings)
    files.write_text(entry / "digest", digest)
    return digest
