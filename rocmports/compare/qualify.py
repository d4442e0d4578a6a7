"""Runs one snapshot of the source on several releases, and rechecks the suites that regressed."""

from dataclasses import replace
from pathlib import Path

from rocmports.compare.snapshot import Snapshot, on_one_target, snapshot
from rocmports.errors import BadInput
from rocmports.plan.step_secrets import secrets_of
from rocmports.results import conclusion, diff, outcomes, record, report
from rocmports.results.change import Change
from rocmports.run import baseline, publication
from rocmports.run.flags import THRESHOLD
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system.operating import native
from rocmports.text import counted


def comparable(selection: Selection) -> Selection:
    """Return the selection that `qualify` runs, or refuse one that has nothing to compare."""
    if len(selection.settings.rocm) < 2 and not selection.settings.baseline:
        raise BadInput("qualify compares releases. Pass two, as in --rocm 7.0,7.2, or --baseline.")
    return on_one_target(selection)


def qualify(selection: Selection, observer: Observer, rechecks: int) -> Run:
    """Return the run with its comparison. A regression that passes a recheck is flaky."""
    selection = replace(comparable(selection), qualifies=True)
    with snapshot(selection) as source, publication.Shelf(selection.settings.cache) as shelf:
        run = source.run(selection, observer, shelf)
        with report.noting_errors(run.folder, secrets_of(selection.settings).text):
            changes = _rechecked(run, source, selection, observer, rechecks)
            run = baseline.with_comparison(run, changes, selection.settings)
            return publication.publish(run, selection.settings.output, shelf.folders)


def _rechecked(
    run: Run, source: Snapshot, selection: Selection, observer: Observer, rechecks: int
) -> diff.Comparison:
    """Amend `run` with further runs of the suites that regressed, and return what is left."""
    changes = _compare(run, selection)
    cells = {cell.id: cell for cell in run.record.cells}
    for attempt in range(1, rechecks + 1):
        if not (ids := dict.fromkeys(change.cell for change in _regressions(run, changes))):
            break
        observer.note(f"Running {counted(len(ids), 'suite')} again, to tell flakes apart.")
        retry = source.run(selection.but(select=list(ids)), observer)
        _keep(retry, run.folder / f"retry-{attempt}")
        for cell in retry.record.cells:
            outcomes.amend(cells[cell.id], cell, f"passed on retry {attempt}")
        record.save(run.folder, run.record)
        changes = _compare(run, selection)
    if rechecks:
        _check_commands(run, changes, source, selection, observer)
    return changes


def _keep(recheck: Run, folder: Path) -> None:
    native.replace(recheck.folder, folder)
    reason = "This run is a recheck. The report in the folder above has the verdict of qualify."
    report.conclude(folder, conclusion.as_a_step(recheck.record, reason))


def _compare(run: Run, selection: Selection) -> diff.Comparison:
    if selection.settings.baseline:
        return baseline.comparison(run, selection.settings)
    if changes := diff.across(run.record, selection.settings[THRESHOLD]):
        return changes
    raise BadInput(f"no suite of {run.folder} ran on two releases. Loosen --select or --skip.")


def _regressions(run: Run, changes: diff.Comparison) -> list[Change]:
    failed = {cell.id for cell in run.record.cells if cell.outcome == "failed"}
    return [change for change in changes.changes["regressed"] if change.cell in failed]


def _check_commands(
    run: Run, changes: diff.Comparison, source: Snapshot, selection: Selection, observer: Observer
) -> None:
    """Give a regression the command of its whole suite, unless it fails without the other tests."""
    cells = {cell.id: cell for cell in run.record.cells}
    narrowed = [
        change
        for change in _regressions(run, changes)
        if change.test and change.message != outcomes.NOT_FOUND
        if len(cells[change.cell].cases) > 1
    ]
    if not narrowed:
        return
    tests = list(dict.fromkeys(change.test for change in narrowed))
    observer.note(f"Running {counted(len(tests), 'test')} without the others.")
    ids = list(dict.fromkeys(change.cell for change in narrowed))
    alone = source.run(selection.but(select=ids, test=tests), observer)
    _keep(alone, run.folder / "alone")
    shown = {
        (cell.id, case.name)
        for cell in alone.record.cells
        for case in cell.cases
        if case.outcome == "failed" and case.message != outcomes.NOT_FOUND
    }
    for change in narrowed:
        if (change.cell, change.test) not in shown:
            change.command = cells[change.cell].repeat
            changes.notes.append(f"{change.cell}: {change.test} fails only in its whole suite.")
