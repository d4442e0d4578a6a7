"""Marks the entries of the cache that this tool made. Cleaning removes nothing else.

An entry is `CACHE/AREA/NAME`. Its mark lies apart from it, since entries are replaced whole.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from rocmports.system import files, locks


def _mark_of(entry: Path) -> Path:
    return entry.parents[1] / ".made-by-rocm-ports" / entry.parent.name / entry.name


def mark(entry: Path) -> None:
    """Record that an entry is ours. Call it before making the entry, so that a kill leaks none."""
    if not is_marked(entry):
        _mark_of(entry).parent.mkdir(parents=True, exist_ok=True)
        _mark_of(entry).touch()


def unmark(entry: Path) -> None:
    _mark_of(entry).unlink(missing_ok=True)


def is_marked(entry: Path) -> bool:
    return _mark_of(entry).exists()


@contextmanager
def scratch_folder(
    cache: Path, kind: str, subject: object, waiting: Callable[[], None] | None = None
) -> Iterator[Path]:
    """Yield an empty folder in the cache, and remove it afterwards.

    Processes with the same `kind` and `subject` take turns, and each clears what a killed one
    left. `waiting` is called until it is this one's turn.
    """
    folder = cache / "scratch" / f"{kind}-{files.digest(subject)}"
    with locks.locked(_lock_of(folder), waiting=waiting, delete=True):
        try:
            mark(folder)
            files.remove(folder)
            folder.mkdir()
            yield folder
        finally:
            files.remove(folder)
            unmark(folder)


def clear_abandoned(cache: Path, kind: str) -> None:
    """Remove the scratch folders of one kind that killed processes have left."""
    for folder in filter(is_marked, cache.glob(f"scratch/{kind}-*")):
        with closing(locks.Lock(_lock_of(folder))) as lock, suppress(OSError):
            if lock.try_take():
                files.remove(folder)
                unmark(folder)
                lock.path.unlink()


def _lock_of(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.lock")
