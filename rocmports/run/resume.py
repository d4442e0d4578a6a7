"""Finishes an interrupted run, or repeats the part of one that went wrong."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from rocmports.config import precedence
from rocmports.errors import BadInput
from rocmports.results import record as records
from rocmports.results.model import CellResult, split_id
from rocmports.run import baseline, run_folder, same_run
from rocmports.run.beginning import MAY_CHANGE
from rocmports.run.local import run_selection
from rocmports.run.options import PORT, TAG
from rocmports.run.run_folder import Run, folder_of
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer


@dataclass(frozen=True)
class Remainder:
    """The cells of an earlier run that are still to be run."""

    selection: Selection
    earlier: Run | None = None
    """The run to complete in its own folder. Without one, the cells make a new run."""

    @property
    def is_empty(self) -> bool:
        return not self.selection.settings.select

    def run(self, observer: Observer) -> Run:
        if not (earlier := self.earlier):
            return run_selection(self.selection, observer)
        settings, record = self.selection.settings, earlier.record
        if not settings.dry_run:
            same_run.check_sources(earlier, self.selection.but(select=record.planned))
        if self.is_empty:
            with run_folder.sole_use(earlier.folder):
                run_folder.finish(earlier)
            return baseline.compared(earlier, settings)
        now = self.selection.stored(settings)
        record.settings |= {name: texts for name, texts in now.items() if name in MAY_CHANGE}
        return run_selection(self.selection, observer, earlier)


def remainder(today: Selection, path: Path | None, outcomes: Collection[str] = ()) -> Remainder:
    """Return the unfinished cells of a run or, if `outcomes` are given, those that had them."""
    folder = folder_of(path or records.latest(today.settings.output))
    run = Run(folder, records.load(folder))
    if TAG.name in run.record.settings:
        raise BadInput(
            f"{folder} was to name an image, which only PORT.image does. Give that command again; "
            "it reuses all that was built."
        )
    today = _with_ports_of(run, today)
    if outcomes:
        return Remainder(_with_outcomes(run, today, outcomes))
    whole, record = same_run.selection_of(run, today), run.record
    # A full disk or a dying engine leaves `infra` behind, which is not finished work.
    record.cells = [cell for cell in record.cells if cell.outcome != "infra"]
    kept = {cell.id for cell in record.cells}
    return Remainder(whole.but(select=[id for id in record.planned if id not in kept]), run)


def _with_ports_of(run: Run, today: Selection) -> Selection:
    ids = {split_id(id)[0] for id in run.record.planned}
    if missing := ids - {port.id for port in today.ports}:
        raise BadInput(
            f"{run.folder} is a run of {min(missing)!r}, which is not a port here. If a settings "
            "file defines it, start from there; otherwise give the run's own command again."
        )
    if PORT.name in today.settings.flags and not ids <= set(today.settings[PORT]):
        raise BadInput(f"{run.folder} is a run of {', '.join(sorted(ids))}. Leave out --port.")
    return replace(today, ports=[port for port in today.ports if port.id in ids])


def _with_outcomes(run: Run, today: Selection, outcomes: Collection[str]) -> Selection:
    """Return the cells that had `outcomes`. They make a new run, so any flag may be new."""
    cells = [cell for cell in run.record.cells if cell.outcome in outcomes]
    if not cells:
        wanted = " or ".join(outcomes)
        raise BadInput(f"{run.folder} has no cell that is {wanted}; nothing to repeat.")
    settings = precedence.with_stored(today.settings, run.record.settings, "run")
    tests = {cell.id: names for cell in cells if (names := _deciding_tests(cell))}
    again = replace(today, settings=settings, tests=tests)
    return again.but(select=[cell.id for cell in cells], skip=None, suite=None)


def _deciding_tests(cell: CellResult) -> list[str]:
    """Return the tests that gave the cell its outcome."""
    return [case.name for case in cell.cases if case.outcome == cell.outcome]
