"""Merges the runs of `--shard 1/N` to `N/N`, which were started with no plan."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rocmports.cluster import flags, planfile
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Infra
from rocmports.results import expected, report, shards
from rocmports.results import record as records
from rocmports.results.model import CellResult, Record
from rocmports.run import baseline, publication, run_folder
from rocmports.run.run_folder import Run
from rocmports.system import own_files

_MAY_DIFFER = {option.name for option in (*flags.MACHINE, Settings.shard, Settings.baseline)}
_OF_THE_MACHINE = re.compile(r"^(/|[A-Za-z]:\\).*[/\\]|(?<==\*\*\*).*")
"""In a stored text, a path's folders, and what a machine's cache knows a hidden value by."""


def find(folder: Path) -> dict[str, Run]:
    """Return the shards' runs below a folder that holds no plan, by K/N."""
    runs: dict[str, Run] = {}
    for path in () if (folder / planfile.NAME).exists() else sorted(folder.rglob(records.NAME)):
        if any(run.folder in path.parent.parents for run in runs.values()):
            continue  # One of its tests wrote that.
        run = Run(path.parent, records.load(path))
        if not (shard := Settings(run.record.settings).shard):
            continue
        if run.folder == folder:
            raise BadInput(f"{folder} is one shard's run. Name a folder that holds all of them.")
        if (other := runs.setdefault("{}/{}".format(*shard), run)) is not run:
            raise BadInput(f"{other.folder} and {run.folder} ran the same shard. Remove one.")
    return runs


def merge(folder: Path, runs: dict[str, Run], settings: Settings) -> Run:
    """Write the merged run and its reports in `folder`, and publish its products."""
    baseline.check(settings)
    if baseline.holds_other_reports(folder):
        raise BadInput(f"the merge would overwrite your reports in {folder}. Name another folder.")
    count, *others = sorted({int(key.partition("/")[2]) for key in runs})
    if others:
        raise BadInput(f"{folder} has shards of {count} and of {others[0]}. Remove one kind.")
    keys = [f"{number}/{count}" for number in range(1, count + 1)]
    record = _without_cells(folder, [runs[key] for key in keys if key in runs])
    found = {(cell.id, key): cell for key, run in runs.items() for cell in run.record.every_cell}
    for id in record.planned:
        reason = f"no run in {folder} has it. Add that shard's run, and merge again."
        lost = CellResult(id=id, outcome="infra", status=Infra.status, reason=reason)
        record.cells.append(cell := shards.joined({k: found.get((id, k), lost) for k in keys}))
        cell.repeat = [word for word in cell.repeat if not word.startswith("--shard=")]
    for archive in publication.unpublished(record.cells):
        archive |= publication.find(archive, [r.folder / publication.KEPT for r in runs.values()])
    with suppress(BadInput):  # A job that only merges need not have the checkout.
        entries = expected.load(Settings(record.settings).expected_failures)
        record.warnings += entries.unmatched(record.cells)
    for name in (records.NAME, *report.NAMES):
        own_files.declare(folder / name)
    run_folder.finish(run := Run(folder, record))
    return publication.publish(baseline.compared(run, settings), settings.output)


def _without_cells(folder: Path, runs: list[Run]) -> Record:
    """Return what the runs share. Their logs are then named from `folder`."""
    first = runs[0].record
    stored = {name: texts for name, texts in first.settings.items() if name != "shard"}
    whole = replace(first, settings=stored, finished="", cells=[], steps=[], sources={})
    for run in runs:
        own, below = run.record, run.folder.relative_to(folder).as_posix()
        _require_alike(runs[0], run)
        # A shard that leaves a suite to the first may have needed fewer sources.
        fewer, more = sorted((whole.sources, own.sources), key=len)
        if not fewer.items() <= more.items():
            raise BadInput(
                f"{run.folder} used a different source from the other shards. Run them all on the "
                "same files, untracked ones included, and keep --out outside the source."
            )
        whole.sources = more
        for cell in own.cells:
            cell.log = cell.log and f"{below}/{cell.log}"
        whole.steps += [replace(step, log=step.log and f"{below}/{step.log}") for step in own.steps]
        whole.publishes &= own.publishes
        whole.planned = list(dict.fromkeys([*whole.planned, *own.planned]))
        whole.warnings = list(dict.fromkeys([*whole.warnings, *own.warnings]))
    return whole


def _require_alike(first: Run, other: Run) -> None:
    ours, theirs = _what_was_asked(first.record), _what_was_asked(other.record)
    if unlike := sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name)):
        raise BadInput(
            f"{first.folder} and {other.folder} differ in {', '.join(unlike)}. "
            "Run every shard with the same command, changing only --shard."
        )


def _what_was_asked(record: Record) -> dict[str, object]:
    asked: dict[str, object] = {
        f"--{name}": [_OF_THE_MACHINE.sub("", text) for text in texts]
        for name, texts in record.settings.items()
        if name not in _MAY_DIFFER
    }
    return asked | {
        "--source": "source" in record.settings,
        "the version of rocm-ports": record.tool_version,
    }
