"""The counts of some runs as a table, followed by each test that did not come out right."""

from collections.abc import Iterator, Sequence

from conformance.port import LAUNCHED
from rocmports.api import CellResult

COUNTS = ("passed", LAUNCHED, "skipped", "failed", "unsupported", "too slow")
LAST_LINES = 4


def render(cells: Sequence[CellResult]) -> str:
    heading = ["target", "release", "suite", "outcome", *COUNTS, "seconds"]
    rows = [heading, *map(_row, cells)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "On emulated GPUs. No card ran these. A census counts mnemonics.",
        "",
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows),
        *(line for cell in cells for line in _troubles(cell)),
    ]
    return "\n".join(lines) + "\n"


def _row(cell: CellResult) -> list[str]:
    _, release, gfx, suite = cell.id.split("/")
    counts = (cell.notes.get(name, "0") if cell.notes else "-" for name in COUNTS)
    return [gfx, release, suite, cell.outcome, *counts, f"{cell.seconds:.0f}"]


def _troubles(cell: CellResult) -> Iterator[str]:
    cases = [case for case in cell.cases if case.outcome not in ("passed", "skipped")]
    slow = [case for case in cell.cases if case.message == "too slow"]
    if cell.reason or cases or slow:
        yield from ("", f"{cell.id}: {cell.reason or cell.outcome}")
    for case in cases:
        yield f"  {case.outcome}: {case.name}"
        yield from (f"      {line}" for line in case.message.splitlines()[-LAST_LINES:])
    yield from (f"  too slow: {case.name}" for case in slow)
