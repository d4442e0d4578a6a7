"""Joins the parts' results into the record that one machine would have written."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rocmports import __version__
from rocmports.cluster import handover, planfile, slurm, sources
from rocmports.cluster.planfile import Matrix, Part
from rocmports.cluster.slurm import Ending
from rocmports.config import precedence
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Error, Infra
from rocmports.results import expected, outcomes, shards
from rocmports.results import record as records
from rocmports.results.model import CellResult, Record, StepRecord
from rocmports.run import baseline, command_lines, publication, run_folder
from rocmports.run.run_folder import Run
from rocmports.scheduler.runner import Observer
from rocmports.system import files, stored

FORMAT = 1
MARK = "part.json"
OUT = "out"
"""In a part's folder, what it made under --out, if the machines share no folder."""
_COMPARING = ("baseline", "threshold", "fail-on")


def mark(folder: Path, matrix: Matrix, out: Path) -> None:
    files.write_json(folder / MARK, {"version": FORMAT, "plan": matrix.id, "out": out})


def read_part(folder: Path, matrix: Matrix, part: Part) -> tuple[Record, str] | None:
    """Return a part's record, and the --out that it ran with."""
    results = planfile.results(folder, part.name)
    if not (results / records.NAME).exists():
        return None
    remedy = f"Run {part.name} again."
    with stored.reading(results / MARK, "job's marker file", FORMAT, remedy) as about:
        if about.get("plan") != matrix.id:
            raise BadInput(f"{results} belongs to another plan. Remove it. {remedy}")
        out = stored.typed(about.get("out"), str)
    return records.load(results), out


def merged(
    folder: Path, matrix: Matrix, endings: Mapping[str, Ending], out: Path | None = None
) -> Record:
    """Merge the parts. A cell with no result is `infra`, and `out` gets the parts' outputs."""
    record, results = _collected(folder, matrix, endings, out)
    record.cells = [shards.joined(results[id]) for id in matrix.cells]
    kept_in = [planfile.results(folder, part.name) / publication.KEPT for part in matrix.parts]
    for archive in publication.unpublished(record.cells):
        archive |= publication.find(archive, kept_in)
    return record


def lost_parts(folder: Path, matrix: Matrix, endings: Mapping[str, Ending]) -> list[Part]:
    """Return the parts that lack a verdict, and their builds, which cost nothing if cached."""
    _, results = _collected(folder, matrix, endings, None)
    lost = {id: {k for k, c in results[id].items() if c.outcome == "infra"} for id in matrix.cells}
    return [
        part
        for part in matrix.parts
        if any(part.shard in lost[id] if part.shard else lost[id] for id in part.cells)
    ]


def _collected(
    folder: Path, matrix: Matrix, endings: Mapping[str, Ending], out: Path | None
) -> tuple[Record, dict[str, shards.Shards]]:
    """Return the record without its cells, and each cell's results by their parts' `shard`."""
    record = Record(
        started=matrix.created,
        tool_version=__version__,
        settings=matrix.stored,
        planned=matrix.cells,
    )
    cells: dict[tuple[str, str], CellResult] = {}
    steps: dict[tuple[str, str], StepRecord] = {}
    for part in matrix.parts:
        if not (found := read_part(folder, matrix, part)):
            continue
        own, their_out = found
        if out and not matrix.shared:
            for cell in own.cells:
                cell.archives = [
                    item if "destination" in item else handover.moved(item, their_out, out)
                    for item in cell.archives
                ]
        if out:
            _gather(planfile.results(folder, part.name), out)
        _require_same_commits(own, record)
        cells |= {(c.id, part.shard): c for c in _cells_of(part, own, endings.get(part.name))}
        for step in own.steps:  # A suite repeats its build's steps, with the build's logs.
            step.log = _from_top(part, step.log)
            steps.setdefault((step.name, step.log or step.outcome), step)
        record.sources = own.sources | record.sources
        record.warnings = list(dict.fromkeys([*record.warnings, *own.warnings]))
    for part in matrix.parts:
        cells |= {(c.id, part.shard): c for c in _earlier_failures(folder, matrix, part)}
    for id, reason in matrix.unsupported.items():
        gpu = id in matrix.gpu_cells
        cells[id, ""] = CellResult(id=id, outcome="unsupported", reason=reason, needs_gpu=gpu)
    owners: dict[str, dict[str, Part | None]] = {id: {"": None} for id in matrix.cells}
    for part in matrix.parts:
        for id in owners.keys() & part.cells:
            owners[id].pop("", None)  # That is its build, which came earlier.
            owners[id][part.shard] = part

    def result(id: str, shard: str) -> CellResult:
        found = cells.get((id, shard)) or cells.get((id, ""))
        return found or lost_cell(matrix, id, _why(folder, owners[id][shard], endings))

    record.steps = list(steps.values())
    return record, {id: {shard: result(id, shard) for shard in owners[id]} for id in owners}


def make_way(folder: Path, matrix: Matrix, part: Part, end: Ending | None) -> None:
    """Clear a part's results for another job. They are kept beside it if a cell has failed."""
    results, found = planfile.results(folder, part.name), read_part(folder, matrix, part)
    if found and any(cell.status == 1 for cell in _cells_of(part, found[0], end)):
        number = len(_earlier_jobs(folder, part)) + 1
        results.rename(planfile.results(folder, f"{part.name}~{number}"))
    files.remove(results)


def _earlier_jobs(folder: Path, part: Part) -> list[Part]:
    paths = planfile.results(folder, part.name).parent.glob(f"{part.name}~*")
    return [replace(part, name=path.name) for path in sorted(paths)]


def _earlier_failures(folder: Path, matrix: Matrix, part: Part) -> Iterator[CellResult]:
    """A job that is submitted again for a lost cell does not undo the failure of another."""
    for job in _earlier_jobs(folder, part):
        if found := read_part(folder, matrix, job):
            yield from (cell for cell in _cells_of(job, found[0], None) if cell.status == 1)


def _require_same_commits(own: Record, whole: Record) -> None:
    """Withdraw a part's successes if a ref had moved since an earlier part fetched it."""
    for name, commit in own.sources.items():
        if "/clone " in name and (first := whole.sources.get(name, commit)) != commit:
            for cell in (cell for cell in own.cells if not cell.status):
                cell.outcome, cell.status = "infra", Infra.status
                cell.reason = (
                    f"{name} got the commit {commit[:12]} here, and {first[:12]} in another job. "
                    "Make the plan again."
                )


def _cells_of(part: Part, own: Record, end: Ending | None) -> Iterator[CellResult]:
    wanted = set(part.cells)
    for cell in (cell for cell in own.cells if cell.id in wanted):
        cell.log = _from_top(part, cell.log)
        if end and end.is_infra and cell.status:  # Its failures stay on record, for what they show.
            cell.outcome, cell.status, cell.reason = "infra", Infra.status, end.reason
            cell.log = end.log or cell.log
        yield cell


def _gather(results: Path, out: Path) -> None:
    for path in filter(Path.is_file, (results / OUT).rglob("*")):
        if not path.is_relative_to(results / publication.KEPT):
            files.link_or_copy(path, out / path.relative_to(results / OUT))


def _from_top(part: Part, log: str) -> str:
    return log and posixpath.normpath((planfile.results(Path(), part.name) / log).as_posix())


def _why(folder: Path, part: Part | None, endings: Mapping[str, Ending]) -> Ending:
    if part is None:
        return Ending("no job of the plan runs it. Make the plan again.")
    built = not part.build or (planfile.builds(folder, part.build) / handover.NAME).exists()
    name = part.name if built else part.build
    return endings.get(name) or Ending(f"{name} left no result. Run that job, and merge again.")


def lost_cell(matrix: Matrix, id: str, ending: Ending, status: int = Infra.status) -> CellResult:
    """Return the result of a cell whose job left none."""
    return CellResult(
        id=id,
        outcome="infra",
        status=status,
        reason=ending.reason,
        log=ending.log,
        needs_gpu=id in matrix.gpu_cells,
    )


def merge(folder: Path, settings: Settings, observer: Observer) -> Run:
    """Write the merged run and its reports in the plan's folder, and publish its products."""
    baseline.check(settings)
    matrix, jobs = planfile.load(folder), slurm.SlurmJobs.load(folder)
    with suppress(Error):  # The results may have been copied away from the cluster.
        jobs.refresh()
    record = merged(folder, matrix, jobs.endings(), settings.output)
    if not jobs.active:
        sources.discard(matrix)
    planned = Settings(matrix.stored)
    if "test" not in matrix.settings:
        with suppress(BadInput):  # A job that only merges need not have the checkout.
            record.warnings += expected.load(planned.expected_failures).unmatched(record.cells)
    outcomes.require_named_tests(record)
    run = Run(folder, record)
    run_folder.finish(run)
    if matrix.shared and any(cell.outcome == "infra" for cell in record.cells) and not jobs.active:
        program = command_lines.for_shell()
        observer.note(f"To submit what was lost: {program} matrix.submit --resume {folder}")
    comparing = {name: texts for name, texts in planned.texts.items() if name in _COMPARING}
    run = baseline.compared(run, precedence.with_fallbacks(settings, comparing))
    # The results may have been copied away from the cluster, and from the plan's --out.
    is_planned = not settings.out and planned.out and planned.out.is_dir()
    return publication.publish(run, (planned if is_planned else settings).output)
