"""Every result of a run, packed for the page's script to search and draw."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence

from rocmports import text
from rocmports.results import diff
from rocmports.results.change import Change
from rocmports.results.page.sections import Card

TEST, METRIC, SUITE = range(3)
"""What a row stands for. Only a test can be repeated alone."""


ROOM = 16_000_000
"""How many characters the page has for all distinct messages."""
LONGEST, SHORTEST = 200_000, 200
"""A message keeps at most and at least this many."""


class Messages:
    """Fits the tests' messages into the page, by cutting the middle out of the longest."""

    def __init__(self, messages: Iterable[str]) -> None:
        lengths = list(map(len, set(messages)))
        limits = range(SHORTEST, LONGEST + 1)
        fitting = bisect_right(limits, ROOM, key=lambda most: sum(min(most, n) for n in lengths))
        self.limit = limits[max(0, fitting - 1)]
        self.cut = sum(length > self.limit for length in lengths)
        """How many distinct messages lose their middle."""

    def fitted(self, message: str) -> str:
        """Return a message as the page shows it. Its last lines often matter most, and stay."""
        if len(message) <= self.limit:
            return text.shown(message)
        message = text.hide_credentials(message)  # First, since the cut may split a URL.
        half = min(self.limit, len(message)) // 2
        mark = f"[{len(message) - 2 * half:,} characters are cut here; junit.xml has them]"
        return text.printable(f"{message[:half]}\n{mark}\n{message[-half:]}")


class Rows:
    """Lists [name, seconds, outcome, message, change, shift, rechecks, what] for each result.

    The five after the seconds are indexes into `texts`, as most of them repeat. The row of a test
    that did not change and has no message ends after its outcome.
    """

    def __init__(
        self, cards: Mapping[str, Card], comparison: diff.Comparison | None, messages: Messages
    ) -> None:
        self._cards, self._messages = cards, messages
        self._texts = {"": 0}
        self._rows: dict[str, list[Sequence[object]]] = {name: [] for name in cards}
        self.repeats = {name: card.cell.repeat for name, card in cards.items()}
        """The command that runs each cell again."""
        self._changes: dict[tuple[str, str], list[tuple[str, Change]]] = {}
        for kind, changes in comparison.changes.items() if comparison else ():
            for change in changes:
                self._changes.setdefault((change.cell, change.test), []).append((kind, change))
        self._since = comparison.failing_since() if comparison else {}
        for change in comparison.already_failed if comparison else ():
            self._changes.setdefault((change.cell, change.test), [(diff.ALREADY_FAILED, change)])
        for card in cards.values():
            self._add_cell(card)
        for left in self._changes.values():
            for _, change in list(left):
                self._add_change(change)

    def plain(self) -> dict[str, object]:
        """`tests` says how many of each entry's rows are tests. They come first."""
        return {
            "texts": list(map(self._messages.fitted, self._texts)),
            "rows": self._rows,
            "tests": {name: len(card.cell.cases) for name, card in self._cards.items()},
        }

    def _add_cell(self, card: Card) -> None:
        cell = card.cell
        for case in cell.cases:
            what = TEST if case.selectable else SUITE
            self._add(cell.id, case.name, what, case.outcome, case.seconds, case.message)
        for metric in diff.measured(cell).values():
            self._add(cell.id, metric.name, METRIC, diff.amount(metric))

    def _add_change(self, change: Change) -> None:
        """Add a change that has no result of its own: what vanished, or a cell as a whole."""
        command, what = list(change.command), METRIC if change.test else SUITE
        for narrowing in (["--test", change.test], [f"--test={change.test}"]):
            if command[-len(narrowing) :] == narrowing:
                command, what = command[: -len(narrowing)], TEST
        self._rows.setdefault(change.cell, [])
        self.repeats.setdefault(change.cell, command)
        self._add(change.cell, change.test, what, change.new, message=change.message)

    def _add(
        self, cell: str, name: str, what: int, outcome: str, seconds: float = 0, message: str = ""
    ) -> None:
        # JSON has no NaN or infinity.
        seconds = round(seconds, 3) if abs(seconds) < float("inf") else 0
        changes = self._changes.get((cell, name))
        if not (changes or message or what != TEST or outcome == "failed"):
            self._rows[cell].append((name, seconds, self._index(outcome)))
            return
        kind = shift = ""
        if changes:
            kind, change = changes.pop(0)
            shift = self._since[cell, name] if kind == diff.ALREADY_FAILED else ""
            shift = shift or describe(kind, change)
        rechecks = self._cards[cell].rechecked(name) if cell in self._cards else ""
        texts = map(self._index, (outcome, message, kind, shift, rechecks))
        self._rows[cell].append((name, seconds, *texts, what))

    def _index(self, words: str) -> int:
        return self._texts.setdefault(words, len(self._texts))


def describe(kind: str, change: Change) -> str:
    """Say what a result was and is, and for a metric by how much it moved."""
    if change.build:
        needing = text.counted(len(change.cells), "suite")
        return f"{change.build}, for {needing}: {change.old} → {change.new}"
    amount = f", {change.message}" if change.message and kind in ("slowed", "faster") else ""
    return f"{change.old} → {change.new}{amount}"
