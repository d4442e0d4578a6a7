"""The two sides of a comparison: each a run, a JUnit file, or a folder of JUnit files."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rocmports.errors import BadInput
from rocmports.results import diff, junit, record
from rocmports.results.model import Case, CellResult, Outcome, Record

Side = Record | list[junit.Suite]


@contextmanager
def _uncollected() -> Iterator[None]:
    """Pause the cycle collector, which would walk every test again and again and free none."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read(path: Path) -> Side:
    if (path / record.NAME).is_file() or path.suffix == ".json":
        return record.load(path)
    if not path.is_dir():
        found = junit.suites(path)
        return junit.as_record(path, found) or found
    if run := next(path.glob(f"*/{record.NAME}"), None):
        raise BadInput(f"{path} holds runs. Name one of them, such as {run.parent}.")
    if any(path.glob(f"parts/*/{record.NAME}")):
        raise BadInput(f"{path} holds a plan's parts. Join them first with matrix.merge.")
    # Bazel keeps each retry beside the test.xml that counts.
    paths = [file for file in sorted(path.rglob("*.xml")) if "_attempts" not in file.parent.name]
    if not paths:
        raise BadInput(f"{path} holds no {record.NAME} and no JUnit XML. Name a folder in runs/.")
    return [
        junit.Suite(str(file.relative_to(path).parent / suite.name), suite.cases)
        for file in paths
        for suite in junit.suites(file)
    ]


def records(old: Side, new: Side) -> tuple[Record, Record]:
    """Both sides as records whose cells and tests are named alike."""
    shared = {
        name for side in (old, new) if isinstance(side, list) for name in junit.ambiguous(side)
    }

    def converted(side: Side, other: Side) -> Record:
        if isinstance(side, list):
            cases = junit.flatten(side, shared)
            cell_id = _likest(other, cases).id if isinstance(other, Record) else ""
            failed = any(case.outcome == "failed" for case in cases)
            outcome: Outcome = "failed" if failed else "passed"
            return Record(
                cells=[CellResult(id=cell_id, outcome=outcome, status=failed, cases=cases)]
            )
        if isinstance(other, list):
            name = diff.key(_likest(side, junit.flatten(other, shared)).id)
            return replace(side, cells=diff.grouped(side.cells)[name], planned=[])
        return side

    return converted(old, new), converted(new, old)


def _likest(run: Record, cases: list[Case]) -> CellResult:
    """The cell of a run that another tool's JUnit stands for: the one with most of its tests."""
    if not run.cells:
        raise BadInput("the run has no finished cell to compare with. Finish it with run --resume.")
    names = {case.name for case in cases}
    return max(run.cells, key=lambda cell: sum(case.name in names for case in cell.cases))


def compare(
    old: Path, new: Path, threshold: float = diff.THRESHOLD
) -> tuple[Record, diff.Comparison]:
    """The new side as a record, and what changed from the old one."""
    with _uncollected():
        before, after = records(read(old), read(new))
        if not any(cell.id or cell.cases for cell in (*before.every_cell, *after.every_cell)):
            raise BadInput(f"neither {old} nor {new} holds a test. Check that the tests ran.")
        comparison = diff.compare(before, after, threshold, (label(old), label(new)))
        del before
    return after, comparison


def label(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
