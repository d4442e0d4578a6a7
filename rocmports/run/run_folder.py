"""A run's folder, with the record and the reports that it holds."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.results import conclusion, diff, report
from rocmports.results import record as records
from rocmports.results.diff import Comparison
from rocmports.results.model import Record
from rocmports.system import files, locks, own_files
from rocmports.system.operating import native


@dataclass
class Run:
    """What a run found, and the folder that holds its logs and reports."""

    folder: Path
    record: Record
    comparison: Comparison | None = None
    """What changed against a baseline or between releases, if that was asked for."""

    @property
    def comparison_status(self) -> int:
        """1 if the comparison has a change that --fail-on names, or else 0."""
        return int(bool(conclusion.failing_changes(self.record, self.comparison)))

    @property
    def status(self) -> int:
        """The exit status that the command line would give."""
        return conclusion.of(self.record, self.comparison).status


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def new_folder(settings: Settings) -> Path:
    """Make a folder in runs/ that is named by the time."""
    stamp = datetime.now().strftime("%Y%m%d-%H%M%S")
    own_files.make_folder(runs := settings.output / "runs")
    for number in itertools.count(1):
        folder = runs / (stamp if number == 1 else f"{stamp}-{number}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
        if not folder.is_dir():
            raise BadInput(f"{folder.parent} is not a folder. Pass another --out.")
    files.keep_out_of_git(folder)
    return folder


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Refuse to write to a run's folder while another process does."""
    descriptor = native.open_folder_lock(folder)
    try:
        if not locks.try_lock(descriptor):
            raise BadInput(f"{folder} is still running. Wait for it, or end it first.")
        yield
    finally:
        os.close(descriptor)


def finish(run: Run) -> None:
    """Write the record in the plan's order, and the reports."""
    record = run.record
    order = {id: place for place, id in enumerate(record.planned)}
    record.cells.sort(key=lambda cell: order.get(cell.id, len(order)))
    if order.keys() <= {cell.id for cell in record.cells}:
        record.finished = record.finished or now()
    records.save(run.folder, record)
    report.write(run.folder, record)


def folder_of(path: Path) -> Path:
    """Return the folder of a plan or run, whether the user named it or a file in it."""
    return path.parent if path.is_file() else path


def load(path: Path | None, settings: Settings) -> Run:
    """Return the run at `path`, or else the latest one."""
    path = path or records.latest(settings.output)
    folder = folder_of(path)
    return Run(folder, records.load(path), diff.load(folder))
