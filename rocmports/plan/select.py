"""Patterns over cell ids: port/release/gfx/suite, with * and ?; missing parts match anything."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from rocmports.errors import BadInput
from rocmports.rocm import targets, versions

PORT, RELEASE, GFX, SUITE = range(4)


def is_glob(part: str) -> bool:
    return any(character in part for character in "*?[")


def _lowered(cell: Sequence[str]) -> tuple[str, ...]:
    return tuple(word.lower() for word in cell)


class Pattern:
    def __init__(self, text: str) -> None:
        parts = text.lower().strip("/").split("/")
        if len(parts) > 4 or not all(parts):
            raise BadInput(f"{text!r} is not a pattern of the form port/release/gfx/suite.")
        for index, parse in ((RELEASE, versions.release_name), (GFX, targets.parse)):
            if index < len(parts) and not is_glob(parts[index]):
                parts[index] = parse(parts[index])
        self.parts = tuple(parts)

    def part(self, index: int) -> str | None:
        return self.parts[index] if index < len(self.parts) else None

    def allows(self, index: int, word: str) -> bool:
        part = self.part(index)
        if part is None or fnmatchcase(word.lower(), part):
            return True
        return index == GFX and word in targets.members(part)

    def matches(self, cell: Sequence[str]) -> bool:
        return all(self.allows(index, word) for index, word in enumerate(cell))


class Patterns:
    """Several patterns. Whole ids are looked up, so that naming every cell stays linear."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.all = [Pattern(text) for text in texts]
        self._ids = {p.parts for p in self.all if len(p.parts) == 4}
        self._loose = [
            pattern
            for pattern in self.all
            if len(pattern.parts) < 4
            or any(is_glob(part) or part in targets.FAMILIES for part in pattern.parts)
        ]

    def match(self, cell: tuple[str, ...], *, asked: bool = True) -> bool:
        """Tell whether one matches. Unless `asked`, only a pattern that names the suite counts."""
        return _lowered(cell) in self._ids or any(
            pattern.matches(cell) and (asked or pattern.part(SUITE) not in (None, "*"))
            for pattern in self._loose
        )

    def idle(self, cells: Sequence[tuple[str, ...]]) -> list[Pattern]:
        """Return the patterns that match none of `cells`."""
        ids = set(map(_lowered, cells))
        return [p for p in self.all if p.parts not in ids and not any(map(p.matches, cells))]

    def named(self, index: int) -> list[str]:
        """Return the words without wildcards at one place."""
        parts = (pattern.part(index) for pattern in self.all)
        return list(dict.fromkeys(part for part in parts if part and not is_glob(part)))
