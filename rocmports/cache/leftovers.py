"""Removes what a port's own build command left beside its outputs, before it runs again.

A recipe's build has a folder of its own, which is emptied. A command such as `make` in a folder of
the workspace has only its outputs declared, and would find the objects of its last run.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rocmports.cache import entries, stamps
from rocmports.plan.steps import Command, Step
from rocmports.system import stored


@dataclass(frozen=True)
class Note:
    found: list[str]
    """What the workspace held before the command."""
    added: list[str] | None = None
    """What the command added. It is unknown if the run was killed."""


def workspace_of(cache: Path, step: Step) -> Path | None:
    """Return the workspace in which a step may leave files, if it is such a command."""
    if not (isinstance(step, Command) and step.outputs) or step.build:
        return None
    return entries.workspace_holding(cache, step.outputs[0].parent)


@contextmanager
def cleared(cache: Path, step: Step) -> Iterator[None]:
    """Surround a step, which must have its workspace to itself."""
    if not (workspace := workspace_of(cache, step)):
        yield
        return
    kept = step.writable if isinstance(step, Command) else ()
    listing = partial(_unclaimed, cache, workspace, kept)
    path = stamps.stamp_file(cache, step.outputs[0]).with_suffix(".leftovers")
    if last := stored.read_cached(path, Note):
        added = listing() - set(last.found) if last.added is None else listing() & set(last.added)
        stamps.remove_names(workspace, added)
    stored.write(path, Note(sorted(found := listing())))
    try:
        yield
    finally:
        stored.write(path, Note([], sorted(listing() - found)))


def _unclaimed(cache: Path, workspace: Path, kept: Collection[Path]) -> set[str]:
    """Return the names in a workspace that are neither a step's output nor to be `kept`."""
    found, todo = set(), [workspace]
    while todo:
        for path in todo.pop().glob("*"):
            if not (stamps.is_made_by_a_step(cache, path) or path in kept):
                found.add(path.relative_to(workspace).as_posix())
                todo += [path] if path.is_dir() and not path.is_symlink() else []
    return found
