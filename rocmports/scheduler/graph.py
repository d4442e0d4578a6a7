"""Tracks which steps of a round may start, and which of them nobody needs any more."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from rocmports.plan.steps import Step, products_of


class Graph:
    """`todo` has each step after its needs. `wanted` are the keys that were asked for."""

    def __init__(self, todo: Sequence[Step], wanted: Collection[str]) -> None:
        self.steps = {step.key: step for step in todo}
        self._wanted = wanted
        self.users: dict[str, set[str]] = defaultdict(set)
        """For each step, the unfinished steps that need it."""
        self._awaited: dict[str, set[str]] = {key: set() for key in self.steps}
        self._followers: dict[str, list[str]] = defaultdict(list)
        for step in todo:
            for need in step.prerequisites:
                if need.key in self.steps:
                    self.users[need.key].add(step.key)
                    self._order(need.key, step.key)
        self._separate_rivals()

    def _order(self, first: str, second: str) -> None:
        if first not in self._awaited[second]:
            self._awaited[second].add(first)
            self._followers[first].append(second)

    def _separate_rivals(self) -> None:
        """Have a step wait for all that uses another step's version of the same output."""
        makers: dict[Path, list[str]] = defaultdict(list)
        for key, step in self.steps.items():
            for path in products_of(step):
                if makers[path]:
                    later = _reach([key], self._followers)
                    for earlier in _reach(makers[path], self.users) - later:
                        self._order(earlier, key)
                makers[path].append(key)

    def feeding_outputs(self) -> set[str]:
        """Return the steps whose results are reused, and all that those need."""
        found: set[str] = set()
        for key, step in reversed(self.steps.items()):
            if step.outputs or step.pure or key in found:
                found.update([key], (need.key for need in step.prerequisites))
        return found

    def is_wanted(self, step: Step) -> bool:
        return step.key in self._wanted or bool(self.users[step.key])

    def finish(self, step: Step) -> Iterator[Step]:
        """Yield the steps whose prospects change now that `step` has ended."""
        for need in step.prerequisites:
            if need.key in self.steps:
                self.users[need.key].discard(step.key)
                yield self.steps[need.key]
        for key in self._followers[step.key]:
            self._awaited[key].remove(step.key)
            yield self.steps[key]

    def is_ready(self, step: Step) -> bool:
        return not self._awaited[step.key]


def _reach(start: Iterable[str], edges: dict[str, set[str]] | dict[str, list[str]]) -> set[str]:
    found, todo = set(start), list(start)
    while todo:
        new = set(edges.get(todo.pop(), ())) - found
        found |= new
        todo += new
    return found
