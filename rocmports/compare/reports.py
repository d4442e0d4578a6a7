"""Reads finished runs, and compares them."""

from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.results import diff, record, report, sides
from rocmports.run.run_folder import Run


def load(path: Path | None, settings: Settings) -> Run:
    """Return the run at `path`, or else the latest one."""
    path = path or record.latest(settings.output)
    folder = path if path.is_dir() else path.parent
    return Run(folder, record.load(path), diff.load(folder))


def compare(old: Path, new: Path, threshold: float, report_folder: Path | None = None) -> Run:
    """Return the newer side with its comparison. Each side is a run, or JUnit XML."""
    if report_folder and (
        report_folder.is_file()
        or report_folder == old
        or report_folder / report.JUNIT in (old, new)
    ):
        raise BadInput(f"--report {report_folder} would overwrite your files. Name a new folder.")
    run = Run(new if new.is_dir() else new.parent, *sides.compare(old, new, threshold))
    if report_folder:
        report.write(report_folder, run.record, run.comparison, run.folder)
    return run
