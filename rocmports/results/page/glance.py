"""The few lines below a report's verdict: what failed, what was made, and what did not run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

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
    listed = [*troubles.values()][:_LINES]
    problems = [replace(line, detail=_first_line(line.detail)) for line in listed]
    idle = [card.cell for card in cards if card.is_idle]
    made = [Line(b.name, f"not published: {b.withheld}" if b.withheld else b.size) for b in bundles]
    found = (
        Group("Problems", len(troubles), section, problems),
        Group("Artifacts", len(made), "bundles", made[:_LINES]),
        Group("Not run", len(idle), "idle", _reasons(idle)),
    )
    return [group for group in found if group.count]


def _changes(comparison: diff.Comparison | None) -> Iterator[Line]:
    """List the kinds that --fail-on names first, and within a kind the failures."""
    if not comparison:
        return
    failing = comparison.failing(comparison.fail_on or ())
    for kind in dict.fromkeys([*failing, *_BAD_CHANGES]):
        for change in sorted(comparison.changes[kind], key=lambda c: c.new != "failed"):
            detail = change.message.lstrip() or f"{change.old} → {change.new}"
            view = {"cell": change.cell} | ({"test": change.test} if change.test else {})
            yield Line(change.test or change.build or change.cell, detail, kind, view)


def _failures(cards: Sequence[Card], comparison: diff.Comparison | None) -> list[Line]:
    """List the gravest first, but old failures last: they must not hide a new one."""
    if not comparison:
        return list(_failures_by_gravity(cards, {}))
    since = comparison.failing_since()
    # A run of several releases also holds the older side of each of these.
    earlier = [*comparison.already_failed, *comparison.changes["fixed"]]
    old = {*since, *((change.old_cell, change.test) for change in earlier)}
    lines = _failures_by_gravity(cards, since)
    return sorted(lines, key=lambda line: (line.view["cell"], line.view.get("test", "")) in old)


def _failures_by_gravity(
    cards: Sequence[Card], since: Mapping[tuple[str, str], str]
) -> Iterator[Line]:
    """A failed build is one line, however many suites it stopped."""
    by_id = {card.cell.id: card for card in cards}
    cells = sorted((card.cell for card in cards), key=lambda cell: (cell.status == 0, cell.status))
    for cell, *_ in breaks.grouped(cells):
        for case in by_id[cell.id].cases:
            detail = _detail(since.get((cell.id, case.name)), case.message)
            yield Line(case.name, detail, case.outcome, {"cell": cell.id, "test": case.name})
        if not by_id[cell.id].cases:
            detail = _detail(since.get((cell.id, "")), cell.reason)
            yield Line(cell.id, detail, cell.outcome, {"cell": cell.id})


def _detail(already_failed: str | None, message: str) -> str:
    return f"{already_failed}. {message.lstrip()}" if already_failed else message


def _reasons(idle: Sequence[CellResult]) -> list[Line]:
    """What could have run comes first, since its reason is one that the reader can remove."""
    in_order = sorted(idle, key=lambda cell: cell.outcome)
    reasons = list(Counter(cell.reason for cell in in_order).items())
    if len(reasons) > _LINES:
        named, others = reasons[: _LINES - 1], reasons[_LINES - 1 :]
        reasons = [*named, ("for other reasons", sum(count for _, count in others))]
    return [Line(counted(count, "suite"), reason) for reason, count in reasons]


def _first_line(message: str) -> str:
    return shown(message.lstrip().partition("\n")[0])[:300]
