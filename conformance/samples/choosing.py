"""Seeded choices that stay much the same when a package gains or loses tests."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest


@dataclass(frozen=True)
class Sample:
    seed: int
    size: int

    def rank(self, name: str | bytes) -> bytes:
        """Return a random key that depends on no other name."""
        data = name.encode() if isinstance(name, str) else name
        return hashlib.sha256(b"%d %s" % (self.seed, data)).digest()

    def of(self, names: Iterable[str], group: Callable[[str], str]) -> set[str]:
        """Choose from each group in turn, so that large groups do not crowd out the small."""
        groups = defaultdict(list)
        for name in sorted(set(names), key=self.rank):
            groups[group(name)].append(name)
        rounds = zip_longest(*(groups[key] for key in sorted(groups, key=self.rank)))
        return set([*filter(None, chain.from_iterable(rounds))][: self.size])
