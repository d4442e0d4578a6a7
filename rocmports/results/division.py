"""Divides a suite's tests between shards, alike on every machine."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from rocmports.results.model import Division
from rocmports.results.names import masked

_END_OF_A_START = re.compile(r"/|::| \([0-9]+\)$")


@dataclass(frozen=True)
class Shard:
    """Shard `number` of `count`, as in --shard 2/4."""

    number: int
    count: int

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def divide(self, names: Iterable[str], group: Callable[[str], str] = str) -> Division:
        """Pick this shard's tests from `names`. Those with the same `group` stay together.

        A name's digest decides, so no test moves when others are added.
        """
        listed = list(dict.fromkeys(map(masked, names)))
        return Division(listed=listed, own=[name for name in listed if self._holds(group(name))])

    def _holds(self, name: str) -> bool:
        digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()
        return int(digest, 16) % self.count == self.number - 1


@dataclass
class Listed:
    """The names in all of a cell's divisions."""

    divisions: list[Division]

    @cached_property
    def places(self) -> dict[str, int]:
        names = dict.fromkeys(name for division in self.divisions for name in division.listed)
        return {name: place for place, name in enumerate(names)}

    @cached_property
    def own(self) -> set[str]:
        return {name for division in self.divisions for name in division.own}

    @cached_property
    def _by_words(self) -> dict[tuple[str, ...], str]:
        """A JUnit report does not keep the white space in a name."""
        return {tuple(name.split()): name for name in self.places}

    def name_for(self, test: str) -> str:
        """Return the listed name that covers a test, or nothing, as for an error in collection."""
        if test in self.places:
            return test
        starts = [test[: found.start()] for found in _END_OF_A_START.finditer(test)]
        alike = (self._by_words.get(tuple(name.split())) for name in (test, *reversed(starts)))
        return next(filter(None, alike), "")

    def is_another_shards(self, test: str) -> bool:
        return bool(name := self.name_for(test)) and name not in self.own
