"""Compares a run with an earlier one, for --baseline and report.diff."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.plan.step_secrets import secrets_of
from rocmports.results import diff, report, sides
from rocmports.results import record as records
from rocmports.results.outcomes import NONE_NAMED
from rocmports.run.flags import FAIL_ON, THRESHOLD
from rocmports.run.run_folder import Run
from rocmports.text import hide_credentials


def check(settings: Settings) -> None:
    """Refuse a bad baseline, before anything runs or a stored run's reports are written again."""
    if settings.baseline:
        sides.read_baseline(settings.baseline)


def compared(run: Run, settings: Settings, *, qualifies: bool = False) -> Run:
    """Return `run` compared with its baseline or, if it `qualifies`, between its releases."""
    if not settings.baseline:
        changes = diff.across(run.record, settings[THRESHOLD]) if qualifies else None
        return with_comparison(run, changes, settings) if changes else run
    with report.noting_errors(run.folder, secrets_of(settings).text):
        return with_comparison(run, comparison(run, settings), settings)


def with_comparison(run: Run, changes: diff.Comparison, settings: Settings) -> Run:
    """Return `run` with a comparison, which also goes into its reports."""
    changes = replace(changes, fail_on=[*settings[FAIL_ON]])
    report.write(run.folder, run.record, changes)
    return replace(run, comparison=changes)


def comparison(run: Run, settings: Settings) -> diff.Comparison:
    """Compare with the baseline, less the suites and tests that this run did not ask for."""
    assert settings.baseline
    old, new = sides.records(sides.read_baseline(settings.baseline), run.record)
    asked = {diff.key(cell.id) for cell in new.every_cell}
    cells = [cell for cell in old.every_cell if diff.key(cell.id) in asked] or old.every_cell
    left = len(old.every_cell) - len(cells)
    if tests := set(map(hide_credentials, settings.test)):
        tests |= {case.name for cell in new.cells for case in cell.cases}
        cells = [replace(c, cases=[case for case in c.cases if case.name in tests]) for c in cells]
        # A suite that holds none of the named tests, and held none, has not vanished.
        idle = {diff.key(cell.id) for cell in new.cells if cell.reason == NONE_NAMED}
        cells = [cell for cell in cells if cell.cases or diff.key(cell.id) not in idle]
    names = sides.label(settings.baseline), sides.label(run.folder)
    changes = diff.compare(replace(old, cells=cells, planned=[]), new, settings[THRESHOLD], names)
    if left:
        changes.notes.append(
            f"{left} of the baseline's matrix entries are outside this run's selection."
        )
    return changes


def holds_other_reports(folder: Path) -> bool:
    """Tell whether a folder has files with the names of our reports, which we did not write."""
    taken = any((folder / name).exists() for name in report.NAMES)
    return taken and not (folder / records.NAME).exists() and not diff.load(folder)


def compare_paths(
    old: Path,
    new: Path,
    threshold: float,
    report_folder: Path | None = None,
    fail_on: Collection[str] = (),
) -> Run:
    """Return the newer side with its comparison. Each side is a run, or JUnit XML."""
    if report_folder and (
        report_folder.is_file()
        or report_folder == old
        or report_folder / report.JUNIT in (old, new)
        or holds_other_reports(report_folder)
    ):
        raise BadInput(f"--report {report_folder} would overwrite your files. Name a new folder.")
    run = Run(new if new.is_dir() else new.parent, *sides.compare(old, new, threshold, fail_on))
    if report_folder:
        report.write(report_folder, run.record, run.comparison, run.folder)
    return run
