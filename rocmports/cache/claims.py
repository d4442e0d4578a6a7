"""Keeps other runs from changing a build between the step that makes it and its last test.

Each cache entry has two locks. A run holds `use`, shared, until the last step that depends on the
entry has ended. It holds `turn` until its last step that might write there has ended, and makes
`use` exclusive only if one really does. So runs that agree on a build can test it side by side.

A run takes all its turns at once and in order, and takes `use` only during its turn. After that it
can wait only for runs that came before it, so no two runs wait for each other.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from rocmports.cache.entries import holding
from rocmports.plan.products import AREA
from rocmports.plan.steps import Clone, Command, Copy, Download, Step, products_of
from rocmports.system import files
from rocmports.system.locks import Lock

Waiting = Callable[[Path], None]
"""Is called again and again while another run holds an entry. It may raise to give up."""


def _lock_file(cache: Path, entry: Path, kind: str) -> Path:
    name = files.digest(entry.relative_to(cache) if cache in entry.parents else entry)
    return cache / "locks" / f"{name}.{kind}"


def _locks(cache: Path, entry: Path) -> tuple[Lock, Lock]:
    return Lock(_lock_file(cache, entry, "turn")), Lock(_lock_file(cache, entry, "use"))


def step_lock(cache: Path, entry: Path) -> Path:
    """Return the lock that one step holds while it runs: alone if it changes the entry."""
    return _lock_file(cache, entry, "step")


@contextmanager
def sole_use(cache: Path, entry: Path) -> Iterator[None]:
    """Wait until no run depends on an entry, and keep runs away from it."""
    turn, use = _locks(cache, entry)
    with closing(turn), closing(use):
        turn.take()
        use.take()
        yield


class Claims:
    """The locks of one run, which goes through its steps in rounds: first clones, then the rest."""

    def __init__(self, cache: Path) -> None:
        self.cache = cache
        self._locks: dict[Path, tuple[Lock, Lock]] = {}
        self._clones: set[Path] = set()
        self._entering = threading.Lock()
        self.expect([], [])

    def expect(self, steps: Sequence[Step], todo: Sequence[Step]) -> None:
        """Begin a round, which runs `todo` among `steps`. Each step comes after its needs."""
        for entry in self._locks.keys() - self._clones:  # Or two runs could wait for each other.
            self._release(entry)
        self._used: dict[str, set[Path]] = {}
        known = {entry for step in steps for entry in self._written(step)}
        passed_on: dict[str, set[Path]] = {}
        for step in steps:
            named = [step.workspace, *(step.paths if isinstance(step, Command) else ())]
            own = self._written(step) | known & {holding(self.cache, p) for p in named if p}
            self._used[step.key] = own.union(*(passed_on[n.key] for n in step.prerequisites))
            # Once it is copied, a clone is free to move on.
            passed_on[step.key] = own if isinstance(step, Copy) else self._used[step.key]
        self._users = Counter(entry for step in todo for entry in self._used[step.key])
        self._writers = Counter(entry for step in todo for entry in self._written(step))
        # Ports inspect a clone between two rounds.
        clones = {holding(self.cache, step.path) for step in todo if isinstance(step, Clone)}
        self._users.update(clones)
        self._clones |= clones
        # A run takes its products after its last step.
        self._users.update(entry for entry in self._writers if entry.parent == self.cache / AREA)
        self._entered = False

    def _written(self, step: Step) -> set[Path]:
        products = () if isinstance(step, Download) else products_of(step)
        return {holding(self.cache, path) for path in products}

    def enter(self, waiting: Waiting) -> None:
        """Take the round's locks, unless an earlier step has."""
        with self._entering:
            if self._entered:
                return
            for entry in sorted(self._users):
                if entry not in self._locks or self._writers[entry]:
                    turn, use = self._locks.get(entry) or _locks(self.cache, entry)
                    self._locks[entry] = turn, use
                    turn.take(waiting=partial(waiting, entry))
                    use.take(shared=True, waiting=partial(waiting, entry))
            self._entered = True
            self._let_go(list(self._locks))

    def before_writing(self, step: Step, waiting: Waiting) -> None:
        """Wait until no other run depends on what the step is about to change."""
        for entry in sorted(self._written(step)):
            self._locks[entry][1].take(waiting=partial(waiting, entry))

    def finished(self, step: Step) -> None:
        """Note that a step has ended, or will not run."""
        self._users.subtract(self._used[step.key])
        self._writers.subtract(self._written(step))
        if self._entered:
            self._let_go(self._used[step.key])

    def _let_go(self, entries: Iterable[Path]) -> None:
        for entry in entries:
            if not self._users[entry]:
                self._release(entry)
            elif not self._writers[entry] and (locks := self._locks.get(entry)):
                locks[1].share()
                locks[0].close()

    def _release(self, entry: Path) -> None:
        for lock in reversed(self._locks.pop(entry, ())):
            lock.close()

    def vanished(self, step: Step) -> bool:
        """Tell whether the cache, or an entry that the step's needs made, has been removed."""
        made = {
            e for need in step.prerequisites for e in self._written(need) if self.cache in e.parents
        }
        uses = [use for _, use in list(self._locks.values())]
        return not all(use.is_in_place() for use in uses) or not all(map(Path.exists, made))

    def close(self) -> None:
        for entry in list(self._locks):
            self._release(entry)
