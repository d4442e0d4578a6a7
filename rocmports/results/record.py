"""The run record as it is stored: run.json in the run folder."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from rocmports.errors import BadInput
from rocmports.results import names
from rocmports.results.model import CellResult, Record, StepRecord, Verdict
from rocmports.results.redaction import Redactor
from rocmports.system import files, stored

V = TypeVar("V", bound=Verdict)
FORMAT = 1
NAME = "run.json"
SMALL = 256 * 1024
"""Up to this many bytes, run.json is written again as each cell ends."""
JOURNAL = "journal.jsonl"
"""A larger run appends its cells to this file, until it next writes all of run.json."""


@dataclass(frozen=True, kw_only=True)
class _JournalLine:
    version: int = FORMAT
    after: tuple[int, int]
    """How many cells and steps the record had before. A record with more has these already."""
    cells: list[object]
    steps: list[StepRecord]
    sources: dict[str, str]


def plain(value: object) -> dict[str, Any]:
    """Return a dataclass, or a dict of them, as JSON data. Unknown types become text."""
    document: dict[str, Any] = msgspec.to_builtins(value, enc_hook=_builtin)
    if isinstance(value, CellResult | Record | _JournalLine):
        cells = [value] if isinstance(value, CellResult) else value.cells
        for cell, data in zip(cells, document.get("cells", [document]), strict=True):
            for key in ("digest", "warning", "source", "division"):  # Only steps have these.
                del data[key]
            for key in ("divisions", "excerpt", "failed_build", "shell"):
                if not data[key]:
                    del data[key]
            if isinstance(cell, CellResult) and (counts := cell.gpu_use):
                data["gpu_use"] = counts
    return document


def _builtin(value: object) -> float | str:
    return float(value) if isinstance(value, float) else str(value)  # NumPy's is a subclass.


def verdict_from(data: object, kind: type[V]) -> V:
    """Return the `Verdict` or `CellResult` that `plain` made this of, or raise ValueError."""
    document = stored.typed(data, dict[str, Any])
    # A port may have stored any type in these two, and the reports accept that.
    loose = {key: document[key] for key in ("notes", "gpu_evidence") if key in document}
    strict = {key: value for key, value in document.items() if key not in loose}
    if isinstance(strict.get("status"), bool):  # Older reports of `report.diff` have this.
        strict["status"] = int(strict["status"])
    notes = stored.typed(loose.get("notes", {}), dict[str, Any])
    evidence = str(loose.get("gpu_evidence") or "")
    # `replace` also sets the fields that an older file lacks, which `plain` would leave out.
    verdict = replace(stored.typed(strict, kind), notes=notes, gpu_evidence=evidence)
    if kind is Verdict and "digest" not in document:  # A matrix's builds had these as notes.
        verdict.digest, verdict.rocm_version, verdict.warning = (
            str(verdict.notes.get(key, "")) for key in ("source", "rocm_version", "warning")
        )
    for path in (document.get("log", ""), *(made.get("path") for made in verdict.archives)):
        if not isinstance(path, str) or b"\0" in os.fsencode(path):
            raise ValueError(f"{path!r} is not a path")
    return verdict


def save(folder: Path, record: Record) -> None:
    """Write the whole record, which takes the place of any journal."""
    files.write_json(folder / NAME, {"version": FORMAT, **plain(record)})
    (folder / JOURNAL).unlink(missing_ok=True)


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
            line = _JournalLine(
                after=self._saved,
                cells=[*record.cells[cells:]],
                steps=record.steps[steps:],
                sources=record.sources,
            )
            with (self.folder / JOURNAL).open("a", encoding="ascii") as journal:
                journal.write(json.dumps(plain(line)) + "\n")
        self._saved = len(record.cells), len(record.steps)


def latest(out: Path) -> Path:
    """Return the folder of the run under `out` that was written last."""
    written = {}
    for path in (*out.glob(f"runs/*/{NAME}"), *out.glob(f"runs/*/{JOURNAL}")):
        with suppress(FileNotFoundError):  # A journal goes when its run ends.
            written[path] = path.stat().st_mtime
    if not written:
        raise BadInput(f"there is no run in {out / 'runs'}. Name a run's folder, or pass --out.")
    return max(written, key=written.__getitem__).parent.resolve()


def load(folder: Path) -> Record:
    """Return the record of a run, from its folder or from the file itself."""
    path = folder if folder.is_file() else folder / NAME
    # The journal is read first. If the run ends in between, run.json has all that it held.
    additions = _read_journal(path.parent / JOURNAL) if path.name == NAME else []
    remedy = "Name another run, or repeat this one."
    with stored.reading(path, "run record", FORMAT, remedy) as document:
        record = stored.typed(document | {"cells": []}, Record)
        if not isinstance(cells := document.get("cells"), list):
            raise ValueError("it has no list of cells")
        for addition in additions:
            if addition.after == (len(cells), len(record.steps)):
                cells += addition.cells
                record.steps += addition.steps
                record.sources |= addition.sources
        redactor = Redactor()  # Earlier versions stored the passwords in tests' names.
        record.cells = [redactor.cell(verdict_from(cell, CellResult)) for cell in cells]
        for cell in record.cells:
            names.mask_all(cell.cases)  # And the addresses.
        return replace(record)


def _read_journal(path: Path) -> list[_JournalLine]:
    """Return the whole lines. A kill or a full disk may have cut the last one short."""
    try:
        *texts, _ = path.read_bytes().split(b"\n")
    except FileNotFoundError:
        return []
    with stored.checking(path, "Remove it, and finish the run with run --resume."):
        lines = [stored.typed(json.loads(text), _JournalLine) for text in texts]
        if any(line.version != FORMAT for line in lines):
            raise ValueError("its format version is not known; upgrade rocm-ports")
    return lines
