"""The run record as it is stored: run.json in the run folder."""

import os
from contextlib import suppress
from dataclasses import fields
from itertools import starmap
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

from rocmports.errors import BadInput
from rocmports.results import journal
from rocmports.results.model import Case, CellResult, Metric, Record, Verdict
from rocmports.results.redaction import Redactor
from rocmports.system import files, stored

V = TypeVar("V", bound=Verdict)
FORMAT = 1
NAME = "run.json"
SMALL = 256 * 1024
"""Up to this many bytes, run.json is written again as each cell ends."""
_CASE = itemgetter("name", "outcome", "seconds", "message")


def plain(value: Any) -> dict[str, Any]:
    """Return a record or one of its parts as JSON data, several times faster than `asdict`."""
    document = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Record):
        document |= {key: list(map(plain, document[key])) for key in ("cells", "steps")}
    elif isinstance(value, Verdict):
        if isinstance(value, CellResult):  # Only steps have these.
            del document["digest"], document["warning"], document["source"]
        document["metrics"] = list(map(plain, value.metrics))
        document["cases"] = [
            {"name": c.name, "outcome": c.outcome, "seconds": c.seconds, "message": c.message}
            for c in value.cases
        ]
    return document


def verdict_fields(document: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of a `Verdict` or `CellResult`, from what `plain` made of it."""
    return document | {
        "cases": list(starmap(Case, map(_CASE, document["cases"]))),
        "metrics": [Metric(**metric) for metric in document["metrics"]],
    }


def verdict_from(document: dict[str, Any], kind: type[V]) -> V:
    """Return the `Verdict` or `CellResult` that `plain` made this of, or raise ValueError."""
    # Nothing makes a port's reader keep to the declared types of these, and reports accept any.
    loose = {key: document[key] for key in ("notes", "gpu_evidence") if key in document}
    strict = {key: value for key, value in document.items() if key not in loose}
    if isinstance(strict.get("status"), bool):  # The reports of `report.diff` used to have this.
        strict["status"] = int(strict["status"])
    verdict = stored.typed(strict, kind)
    verdict.notes = stored.typed(loose.get("notes", {}), dict[str, Any])
    verdict.gpu_evidence = str(loose.get("gpu_evidence") or "")
    if kind is Verdict and "digest" not in document:  # A matrix's builds had these as notes.
        verdict.digest, verdict.rocm_version, verdict.warning = (
            str(verdict.notes.get(key, "")) for key in ("source", "rocm_version", "warning")
        )
    for path in (document.get("log", ""), *(made.get("path") for made in verdict.archives)):
        _check_path(path)
    return verdict


def _check_path(path: object) -> None:
    if not isinstance(path, str) or b"\0" in os.fsencode(path):
        raise ValueError(f"{path!r} is not a path")


def save(folder: Path, record: Record) -> None:
    """Write the whole record, which takes the place of any journal."""
    files.write_json(folder / NAME, {"version": FORMAT, **plain(record)})
    (folder / journal.NAME).unlink(missing_ok=True)


class Saver:
    """Saves a record as it grows, at a cost that does not grow with it."""

    def __init__(self, folder: Path, record: Record) -> None:
        self.folder, self.record = folder, record
        self.save_all()

    def save_all(self) -> None:
        save(self.folder, self.record)
        self._saved = len(self.record.cells), len(self.record.steps)

    def save_new_cells(self) -> None:
        record, (cells, steps) = self.record, self._saved
        if len(record.cells) == cells:
            return
        if (self.folder / NAME).stat().st_size <= SMALL:
            save(self.folder, record)
        else:
            addition = journal.Addition(
                after=self._saved,
                cells=[plain(cell) for cell in record.cells[cells:]],
                steps=record.steps[steps:],
                sources=record.sources,
            )
            journal.append(self.folder, addition)
        self._saved = len(record.cells), len(record.steps)


def latest(out: Path) -> Path:
    """Return the folder of the run under `out` that was written last."""
    written = {}
    for path in (*out.glob(f"runs/*/{NAME}"), *out.glob(f"runs/*/{journal.NAME}")):
        with suppress(FileNotFoundError):  # A journal goes when its run ends.
            written[path] = path.stat().st_mtime
    if not written:
        raise BadInput(f"there is no run in {out / 'runs'}. Name a run's folder, or pass --out.")
    return max(written, key=written.__getitem__).parent.resolve()


def load(folder: Path) -> Record:
    """Return the record of a run, from its folder or from the file itself."""
    path = folder if folder.is_file() else folder / NAME
    # The journal is read first. If the run ends in between, run.json has all that it held.
    additions = journal.read(path.parent) if path.name == NAME else []
    document = files.read_json(path, "run record", FORMAT)
    with stored.checking(path, "Name another run, or repeat this one."):
        record = stored.typed(document | {"cells": []}, Record)
        if not isinstance(document.get("cells"), list):
            raise ValueError("it has no list of cells")
        cells = stored.typed(document["cells"], list[dict[str, Any]])
        for addition in additions:
            if addition.after == (len(cells), len(record.steps)):
                cells += addition.cells
                record.steps += addition.steps
                record.sources |= addition.sources
        redactor = Redactor()  # Earlier versions stored the passwords in tests' names.
        record.cells = [redactor.cell(verdict_from(cell, CellResult)) for cell in cells]
    return record
