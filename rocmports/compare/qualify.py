"""Runs one snapshot of the source on several releases, and retries what regressed."""

from dataclasses import replace

from rocmports.compare.snapshot import on_one_target, snapshot
from rocmports.errors import BadInput
from rocmports.results import diff, outcomes, record
from rocmports.run import baseline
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
    selection = comparable(selection)
    with snapshot(selection) as source:
        run = source.run(selection, observer)
        changes = _compare(run, selection)
        cells = {cell.id: cell for cell in run.record.cells}
        for attempt in range(1, rechecks + 1):
            if not (tests := _regressed_tests(run, changes)):
                break
            count = counted(sum(map(len, tests.values())), "regression")
            observer.note(f"Running {count} again, to tell flakes apart.")
            named = {id: names for id, names in tests.items() if all(names)}
            retry = source.run(replace(selection.but(select=list(tests)), tests=named), observer)
            native.replace(retry.folder, run.folder / f"retry-{attempt}")
            for cell in retry.record.cells:
                outcomes.amend(cells[cell.id], cell, f"passed on retry {attempt}")
            record.save(run.folder, run.record)
            changes = _compare(run, selection)
    return baseline.with_comparison(run, changes, selection.settings)


def _compare(run: Run, selection: Selection) -> diff.Comparison:
    if selection.settings.baseline:
        return baseline.comparison(run, selection.settings)
    if changes := diff.across(run.record, selection.settings[THRESHOLD]):
        return changes
    raise BadInput(f"no suite of {run.folder} ran on two releases. Loosen --select or --skip.")


def _regressed_tests(run: Run, changes: diff.Comparison) -> dict[str, list[str]]:
    """Return the regressed tests of each failed cell. An empty name stands for the whole cell."""
    failed = {cell.id for cell in run.record.cells if cell.outcome == "failed"}
    tests: dict[str, list[str]] = {}
    for change in changes.changes["regressed"]:
        if change.cell in failed:
            tests.setdefault(change.cell, []).append(change.test)
    return tests
