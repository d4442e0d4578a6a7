"""The few lines below a report's verdict: what failed, what was made, and what did not run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rocmports.results import breaks, diff
from rocmports.results.model import CellResult
from rocmports.results.page.sections import Bundle, Card
from rocmports.text import counted, shown

_LINES = 3
_BAD_CHANGES = (*diff.FAIL_ON, "slowed")


@dataclass(frozen=True)
class Line:
    name: str
    detail: str
    mark: str = ""
    view: dict[str, str] = field(default_factory=dict)
    """The view of the page that shows it alone."""

    @property
    def entry(self) -> str:
        """The id of a test's matrix entry."""
        return self.view["cell"] if "test" in self.view else ""


@dataclass(frozen=True)
class Group:
    title: str
    count: int
    section: str
    """The id of the page's section that has all of them."""
    lines: list[Line]


def groups(
    cards: Sequence[Card], comparison: diff.Comparison | None, bundles: Sequence[Bundle]
) -> list[Group]:
    troubles: dict[tuple[str, ...], Line] = {}
    for line in _changes(comparison):
        troubles.setdefault(tuple(line.view.values()), line)
    section = "comparison" if troubles else "failures"
    for line in _failures([card for card in cards if card.troubled], comparison):
        troubles.setdefault(tuple(line.view.values()), line)
    idle = [card.cell for card in cards if card.is_idle]
    made = [Line(b.name, f"not published: {b.withheld}" if b.withheld else b.size) for b in bundles]
    found = (
        Group("Problems", len(troubles), section, [*troubles.values()][:_LINES]),
        Group("Artifacts", len(made), "bundles", made[:_LINES]),
        Group("Not run", len(idle), "idle", _reasons(idle)),
    )
    return [group for group in found if group.count]


def _changes(comparison: diff.Comparison | None) -> Iterator[Line]:
    if not comparison:
        return
    for kind in dict.fromkeys([*_BAD_CHANGES, *(comparison.fail_on or ())]):
        for change in comparison.changes.get(kind, ()):
            detail = _first_line(change.message) or f"{change.old} → {change.new}"
            view = {"cell": change.cell} | ({"test": change.test} if change.test else {})
            yield Line(change.test or change.build or change.cell, detail, kind, view)


def _failures(cards: Sequence[Card], comparison: diff.Comparison | None) -> Iterator[Line]:
    """List the gravest first. A failed build is one line, however many suites it stopped."""
    by_id = {card.cell.id: card for card in cards}
    since = comparison.failing_since() if comparison else {}
    for cell, *_ in breaks.grouped(sorted((c.cell for c in cards), key=lambda c: c.status or 9)):
        for case in by_id[cell.id].cases:
            earlier = since.get((cell.id, case.name))
            detail = f"{earlier}. " * bool(earlier) + _first_line(case.message)
            yield Line(case.name, detail, case.outcome, {"cell": cell.id, "test": case.name})
        if not by_id[cell.id].cases:
            yield Line(cell.id, _first_line(cell.reason), cell.outcome, {"cell": cell.id})


def _reasons(idle: Sequence[CellResult]) -> list[Line]:
    """What could have run comes first, since its reason is one that the reader can remove."""
    reasons = Counter(cell.reason for cell in sorted(idle, key=lambda cell: cell.outcome))
    shown_reasons = [*reasons.items()]
    if len(reasons) > _LINES:
        rest = sum(count for _, count in shown_reasons[_LINES - 1 :])
        shown_reasons[_LINES - 1 :] = [("for other reasons", rest)]
    return [Line(counted(count, "suite"), reason) for reason, count in shown_reasons]


def _first_line(message: str) -> str:
    return shown(message.lstrip().partition("\n")[0])[:300]
