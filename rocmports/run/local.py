"""Runs a selection of cells on this machine."""

from rocmports.run import baseline, execution
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer


def run_cells(selection: Selection, observer: Observer, earlier: Run | None = None) -> Run:
    """Run the selected cells in a new folder, or finish an `earlier` run in its own."""
    return execution.execute(selection, selection.request(), observer, execution.Share(), earlier)


def run_selection(selection: Selection, observer: Observer, earlier: Run | None = None) -> Run:
    """Run the selected cells, and compare them with the baseline if the settings name one."""
    return baseline.compared(run_cells(selection, observer, earlier), selection.settings)
