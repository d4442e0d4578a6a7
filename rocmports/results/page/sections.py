"""A run, arranged as the reports show it: matrices, a card for each cell, and bundles."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from rocmports import text
from rocmports.binary.symbols import function_name
from rocmports.errors import BadInput
from rocmports.results import breaks, diff, record
from rocmports.results.model import Case, CellResult, split_id

_TROUBLE = ("failed", "unexpected-pass", "infra", "flaky")
_LOG_LINES, _LOG_BYTES = 60, 16_384
WRONG_RESULTS = (
    "A virtual GPU computes nothing, so a program's own checks fail. The rehearsal allows for that."
)


@dataclass(frozen=True)
class Matrix:
    port: str
    targets: list[str]
    rows: dict[str, dict[str, list[CellResult]]]
    """Cells by release and target."""

    @property
    def is_unsupported(self) -> bool:
        cells = (cell for row in self.rows.values() for some in row.values() for cell in some)
        return all(cell.outcome == "unsupported" for cell in cells)


@dataclass(frozen=True)
class Recheck:
    """One of the further runs in which `qualify` tells a regression from a flake."""

    number: int
    outcomes: dict[str, str]
    """By test. The empty name stands for the whole cell."""
    log_name: str
    log: str


@dataclass(frozen=True)
class Card:
    cell: CellResult
    troubled: bool
    cases: list[Case]
    """The tests that need attention, the gravest first."""
    log: str
    rechecks: list[Recheck]

    @property
    def virtual(self) -> bool:
        return self.cell.is_rehearsal

    @property
    def emulated(self) -> bool:
        return self.cell.gpu_kind == "emulated"

    @property
    def is_idle(self) -> bool:
        return self.cell.outcome in ("not-run", "unsupported") and not self.troubled

    @property
    def error(self) -> str:
        """The first error of the build that stopped the cell, if one did."""
        return text.shown(self.cell.excerpt) if breaks.build_of(self.cell) else ""

    @property
    def kernels(self) -> list[str]:
        return self.cell.rehearsal.get("kernels", [])

    @property
    def functions(self) -> list[str]:
        return function_names(self.kernels)

    @property
    def off_gpu(self) -> list[str]:
        """The tests that ran with a GPU, and launched no kernel."""
        return [c.name for c in self.cell.cases if c.used_gpu == "no" and c.outcome != "skipped"]

    @property
    def allowance(self) -> str:
        """Why a program that failed its own checks still counts as rehearsed."""
        applies = self.cell.outcome == "rehearsed" and self.cell.rehearsal.get("ending")
        return WRONG_RESULTS if applies else ""

    def new_cases_first(self, already_failed: Container[tuple[str, str]]) -> list[Case]:
        """Return `cases` with the old failures last. Those are given by entry id and test name."""
        return sorted(self.cases, key=lambda case: (self.cell.id, case.name) in already_failed)

    def rechecked(self, test: str) -> str:
        """Say how a test ended each time that it was run again, if it was."""
        return " ".join(
            f"Recheck {recheck.number}: {recheck.outcomes[test]}."
            for recheck in self.rechecks
            if test in recheck.outcomes
        )


@dataclass(frozen=True)
class Bundle:
    name: str
    size: str
    sha256: str
    targets: list[str]
    glibc: str
    """The oldest that it runs on, if that is known."""
    glibc_to_link: str
    """The oldest for its libraries, where its programs have one of their own."""
    withheld: str
    """Why it was not published, if it was not."""
    cells: list[str]


def matrices(cells: Sequence[CellResult]) -> list[Matrix]:
    ports: dict[str, dict[str, dict[str, list[CellResult]]]] = {
        split_id(cell.id)[0]: {} for cell in cells
    }
    for cell in sorted(cells, key=diff.age):
        port, release, gfx, _ = split_id(cell.id)
        ports[port].setdefault(release, {}).setdefault(gfx, []).append(cell)
    return [
        Matrix(port, list(dict.fromkeys(gfx for row in rows.values() for gfx in row)), rows)
        for port, rows in ports.items()
        if port
    ]


def cards(folder: Path, cells: Sequence[CellResult]) -> dict[str, Card]:
    """Return each cell's card by its id. Logs and rechecks are read from the run's `folder`."""
    rechecks: dict[str, list[Recheck]] = {}
    for cell_id, recheck in _rechecks(folder):
        rechecks.setdefault(cell_id, []).append(recheck)
    made = {}
    for cell in cells:
        troubled = bool(cell.status) or cell.outcome in (*_TROUBLE, "blocked")
        cases = [case for case in cell.cases if case.outcome in _TROUBLE]
        cases.sort(key=lambda case: _TROUBLE.index(case.outcome))
        log = _end_of_log(folder, cell.log) if troubled else ""
        made[cell.id] = Card(cell, troubled, cases, log, rechecks.get(cell.id, []))
    return made


def bundles(cells: Sequence[CellResult]) -> list[Bundle]:
    """Return each archive once, however many cells it serves."""
    by_path: dict[str, Bundle] = {}
    for cell in cells:
        for archive in cell.archives:
            path, size = str(archive.get("path")), archive.get("size")
            known = isinstance(size, int) and 0 <= size < 2**63  # A port need not record it.
            bundle = Bundle(
                Path(path).name,
                text.size(archive["size"]) if known else "size not recorded",
                str(archive.get("sha256", "not recorded")),
                _texts(archive.get("targets")),
                str(archive.get("glibc") or ""),
                str(archive.get("glibc_to_link") or ""),
                str(archive.get("withheld", "")),
                [],
            )
            by_path.setdefault(path, bundle).cells.append(cell.id)
    return list(by_path.values())


def function_names(kernels: Sequence[str]) -> list[str]:
    """Return the kernels' plain names. The instances of one template share theirs."""
    return list(dict.fromkeys(map(function_name, kernels)))


def _texts(value: object) -> list[str]:
    """Return a list that a port's reader wrote, whose type nothing has checked."""
    return list(map(str, value)) if isinstance(value, list | tuple) else []


def _rechecks(folder: Path) -> Iterator[tuple[str, Recheck]]:
    for number in count(1):
        name = f"retry-{number}"
        try:
            retry = record.load(folder / name)
        except BadInput:  # There are no more, or none that can be read.
            return
        for cell in retry.cells:
            outcomes: dict[str, str] = {case.name: case.outcome for case in cell.cases}
            log = f"{name}/{cell.log}"
            outcomes[""] = cell.outcome
            yield cell.id, Recheck(number, outcomes, log, _end_of_log(folder, log))


def _end_of_log(folder: Path, name: str) -> str:
    log = (folder / name).resolve()
    if not log.is_relative_to(folder.resolve()) or not log.is_file():
        return ""  # A record may come from anyone, and name any file.
    lines = text.read_log(log, _LOG_BYTES).rstrip().split("\n")
    return text.printable("\n".join(lines[-_LOG_LINES:]))
