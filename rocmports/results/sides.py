"""The two sides of a comparison: each a run, a JUnit file, or a folder of JUnit files."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rocmports.errors import BadInput
from rocmports.results import diff, junit, outcomes, record
from rocmports.results.junit import Suite
from rocmports.results.model import Case, CellResult, Record
from rocmports.results.names import mask_all
from rocmports.results.redaction import Redactor
from rocmports.system import process

Side = Record | list[junit.Suite]


def read(path: Path) -> Side:
    if (path / record.NAME).is_file() or path.suffix == ".json":
        return record.load(path)
    if not path.is_dir():
        found = junit.suites(path)
        return junit.as_record(path, found) or found
    if run := next(path.glob(f"*/{record.NAME}"), None):
        raise BadInput(f"{path} holds runs. Name one of them, such as {run.parent}.")
    if any(path.glob(f"parts/*/{record.NAME}")):
        raise BadInput(
            f"{path} holds the results of a plan's jobs. Join them first with matrix.merge."
        )
    if (suites := suites_in_folder(path)) is None:
        raise BadInput(f"{path} holds no {record.NAME} and no JUnit XML. Name a folder in runs/.")
    return suites


def read_baseline(path: Path) -> Side:
    side = read(path)
    if isinstance(side, Record) and any(cell.incremental for cell in side.cells):
        raise BadInput(
            f"{path} was run with --incremental, so it is no baseline. Run it again without that."
        )
    return side


def records(old: Side, new: Side) -> tuple[Record, Record]:
    """Return both sides as records whose cells and tests are named alike."""
    shared = {
        name for side in (old, new) if isinstance(side, list) for name in junit.ambiguous(side)
    }

    def converted(side: Side, other: Side) -> Record:
        if isinstance(side, list):
            cell = _as_cell(side, shared)
            cell.id = _best_match(other, cell.cases).id if isinstance(other, Record) else ""
            return Record(cells=[cell])
        if isinstance(other, list):
            name = diff.key(_best_match(side, _as_cell(other, shared).cases).id)
            return replace(side, cells=diff.grouped(side.cells)[name], planned=[])
        return side

    before, after = converted(old, new), converted(new, old)
    # A suite without an error has no case for it, and a new failing case is only "added".
    before = _with_passes(before, _faults(new, shared))
    if isinstance(old, list) and isinstance(new, list):
        still_there = {suite.name for suite in new}
        after = _with_passes(after, _faults([s for s in old if s.name in still_there], shared))
    return before, after


def _as_cell(suites: list[junit.Suite], shared: Collection[str]) -> CellResult:
    cell = CellResult(id="", outcome="passed", cases=junit.flatten(suites, shared))
    mask_all(cell.cases)
    if any(case.outcome == "failed" for case in cell.cases):
        cell.outcome, cell.status = "failed", 1
    return Redactor().cell(cell)


def _faults(side: Side, shared: Collection[str]) -> set[str]:
    """Return the names of the cases that stand for errors of whole suites."""
    suites = side if isinstance(side, list) else []
    return {f"{s.name}/{name}" if name in shared else name for s in suites for name in s.faults}


def _with_passes(run: Record, names: set[str]) -> Record:
    """Return `run` with a passed case for each of `names` that a cell does not have."""

    def completed(cell: CellResult) -> CellResult:
        missing = sorted(names - {case.name for case in cell.cases}) if cell.ran else []
        return replace(cell, cases=[*cell.cases, *(Case(name, "passed") for name in missing)])

    return replace(run, cells=list(map(completed, run.cells))) if names else run


def _best_match(run: Record, cases: list[Case]) -> CellResult:
    """Return the cell to compare another tool's JUnit with: that which shares most tests."""
    if not run.cells:
        raise BadInput("no suite of the run has finished. Finish the run with run --resume.")
    names = {case.name for case in cases}
    return max(run.cells, key=lambda cell: sum(case.name in names for case in cell.cases))


def compare(
    old: Path, new: Path, threshold: float = diff.THRESHOLD, fail_on: Collection[str] = ()
) -> tuple[Record, diff.Comparison]:
    """Return the new side as a record, and what changed from the old one."""
    with process.uncollected():
        before, after = records(read_baseline(old), read(new))
        if not any(cell.id or cell.cases for cell in (*before.every_cell, *after.every_cell)):
            raise BadInput(f"neither {old} nor {new} holds a test. Check that the tests ran.")
        comparison = diff.compare(before, after, threshold, (label(old), label(new)))
        del before
    return after, replace(comparison, fail_on=[*fail_on], stands_alone=True)


def label(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def suites_in_folder(top: Path) -> list[Suite] | None:
    """Return the suites below a folder such as bazel-testlogs, each named by its own, or None."""
    folders: dict[Path, dict[Path, list[Suite]]] = defaultdict(dict)
    for path in sorted(top.rglob("*.xml")):
        if not path.parent.name.endswith("_attempts") and not path.is_dir():
            try:
                found = junit.suites(path)
            except junit.OtherXml:  # Coverage reports and the like lie among the results.
                continue
            folders[path.parent][path] = _after_bazel_attempts(path, found)
    if not folders:
        return None
    return [
        replace(suite, name=(folder.relative_to(top) / suite.name).as_posix(), cell="")
        for folder, files in folders.items()
        for suite in _of_one_folder(folder, files)
    ]


def _after_bazel_attempts(path: Path, final: list[Suite]) -> list[Suite]:
    """Bazel keeps each attempt that failed in test_attempts, beside the test.xml that counts."""
    every = [case for suite in final for case in suite.cases]
    names = {case.name for case in every}
    failures: list[Case] = []
    for attempt in sorted((path.parent / f"{path.stem}_attempts").glob("*.xml")):
        try:
            failed = [case for case in junit.read(attempt) if case.outcome == "failed"]
        except BadInput:  # It was cut short.
            failed = []
        if not any(case.name in names for case in failed):  # A crash does not say whose it was.
            message = f"the target failed as a whole in {attempt.name}"
            failed = [
                Case(c.name, "failed", message=message) for c in every if c.outcome != "skipped"
            ]
        failures += failed
    if not failures:
        return final
    return [replace(s, cases=outcomes.after_failures(s.cases, failures)) for s in final]


def _of_one_folder(folder: Path, files: dict[Path, list[Suite]]) -> Iterator[Suite]:
    """PyTorch writes NAME/NAME-RANDOM.xml for each process that it starts for one file of tests."""
    processes: list[Suite] = []
    for path, found in files.items():
        if re.fullmatch(rf"{re.escape(folder.name)}-[0-9a-f]+", path.stem):
            processes += found
        else:
            yield from found
    if processes:
        yield _of_pytorch_processes(processes)


def _of_pytorch_processes(processes: Sequence[Suite]) -> Suite:
    # A pass makes a failure flaky only if the times show that it came later.
    is_timed = all(suite.timestamp for suite in processes)
    timed = ((s.timestamp if is_timed else "", case) for s in processes for case in s.cases)
    every = [case for _, case in sorted(timed, key=lambda at: (at[0], at[1].outcome == "failed"))]
    failures = [case for case in every if case.outcome == "failed"]
    last = {case.name: case for case in every if case.outcome == "skipped"}
    last |= {case.name: case for case in every if case.outcome != "skipped"}
    cases = outcomes.after_failures(list(last.values()), failures)
    return Suite(junit.PYTEST, cases, faults=[name for s in processes for name in s.faults])
