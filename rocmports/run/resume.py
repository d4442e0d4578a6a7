"""Finishes an interrupted run, or repeats the cells of one that went wrong.

A run is finished only with the settings, files and source that it began with.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rocmports.cache import entries
from rocmports.config import hidden_values, precedence
from rocmports.config.options import Option
from rocmports.config.precedence import Texts
from rocmports.config.settings import HIDDEN, Settings, origin
from rocmports.errors import BadInput, Infra
from rocmports.plan import planner
from rocmports.plan.planner import Plan
from rocmports.plan.steps import Clone, Copy
from rocmports.results import record as records
from rocmports.results.model import Record, split_id
from rocmports.results.outcomes import require_named_tests
from rocmports.run import baseline, execution, publication, resume_state, run_folder, unrecorded
from rocmports.run.execution import run_selection
from rocmports.run.flags import PORT, TAG, run_options
from rocmports.run.resume_state import MAY_CHANGE, ResumeState
from rocmports.run.run_folder import Run, folder_of
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer

_CHOOSING_CELLS = frozenset({"select", "skip", "suite"})
"""The record lists the run's cells, so variables and the file are ignored for these options."""


@dataclass(frozen=True)
class Remainder:
    """The cells of an earlier run that are still to be run."""

    selection: Selection
    earlier: Run | None = None
    """The run to complete in its own folder. Without one, the cells make a new run."""

    @property
    def is_empty(self) -> bool:
        return not self.selection.settings.select

    def run(self, observer: Observer) -> Run:
        if not (earlier := self.earlier):
            again = execution.run_cells(self.selection, observer)
            return baseline.compared(again, self.selection.settings)
        settings, record = self.selection.settings, earlier.record
        if not settings.dry_run:
            _check_sources(earlier, self.selection.but(select=record.planned))
        if self.is_empty:
            baseline.check(settings)
            with run_folder.sole_use(earlier.folder):
                require_named_tests(record)
                run_folder.finish(earlier)
                run = baseline.compared(earlier, settings, qualifies=self.selection.qualifies)
                return publication.publish(run, settings.output)
        now = self.selection.stored(settings)
        record.settings |= {name: texts for name, texts in now.items() if name in MAY_CHANGE}
        return run_selection(self.selection, observer, earlier)


def remainder(today: Selection, path: Path | None, outcomes: Collection[str] = ()) -> Remainder:
    """Return the unfinished cells of a run or, if `outcomes` are given, those that had them."""
    folder = folder_of(path or records.latest(today.settings.output))
    run = Run(folder, records.load(folder))
    if TAG.name in run.record.settings:
        raise BadInput(
            f"{folder} was started with --image-tag, which only PORT.image takes. "
            "Give that command again; what it built is cached."
        )
    today = _with_ports_of(run, today)
    if outcomes:
        return Remainder(_with_outcomes(run, today, outcomes))
    whole, record = _selection_of(run, today), run.record
    # A full disk or a dying engine leaves `infra` behind, which is not finished work.
    record.cells = [cell for cell in record.cells if cell.outcome != "infra"]
    kept = {cell.id for cell in record.cells}
    return Remainder(whole.but(select=[id for id in record.planned if id not in kept]), run)


def _with_ports_of(run: Run, today: Selection) -> Selection:
    ids = {split_id(id)[0] for id in run.record.planned}
    if missing := ids - {port.id for port in today.ports}:
        raise BadInput(
            f"{run.folder} is a run of {min(missing)!r}, which is not a port here. If a settings "
            "file defines it, start from there; otherwise give the run's own command again."
        )
    if PORT.name in today.settings.flags and not ids <= set(today.settings[PORT]):
        raise BadInput(f"{run.folder} is a run of {', '.join(sorted(ids))}. Leave out --port.")
    return replace(today, ports=[port for port in today.ports if port.id in ids])


def _with_outcomes(run: Run, today: Selection, outcomes: Collection[str]) -> Selection:
    """Return the cells that had `outcomes`. They make a new run, so any flag may be new.

    Each runs all that it ran before, since a test may fail only after certain others.
    """
    cells = [cell for cell in run.record.cells if cell.outcome in outcomes]
    if not cells:
        wanted = " or ".join(outcomes)
        raise BadInput(f"{run.folder} has no matrix entry that is {wanted}; nothing to repeat.")
    settings = precedence.with_stored(today.settings, run.record.settings, "run")
    # Each test that --test names has to run, and some may be in other cells.
    named = set(settings.test)
    cells += [cell for cell in run.record.cells if any(c.name in named for c in cell.cases)]
    ids = list(dict.fromkeys(cell.id for cell in cells))
    return replace(today, settings=settings).but(select=ids, skip=None, suite=None)


def _selection_of(run: Run, today: Selection) -> Selection:
    """Return all of the run's cells with its own settings, and today's for the machine."""
    began, record = resume_state.load(run.folder), run.record
    settings = _settings(record, began, today)
    whole = replace(today, settings=settings, qualifies=began.qualifies)
    whole = whole.but(select=record.planned, skip=None, suite=None)
    if began.inputs is None:
        return whole
    if changed := resume_state.changed(began.inputs, whole, record.planned):
        raise BadInput(
            f"{changed[0]} changed since this run began. Undo that, resume from the folder "
            "in which it began, or start a new run."
        )
    return whole


def _settings(record: Record, began: ResumeState, today: Selection) -> Settings:
    given, stored = today.settings, record.settings
    flagged = {name: texts for name, texts in stored.items() if name not in began.unflagged}
    # Where the run began with a flag, a differing variable or settings key is no conflict.
    settled = {*flagged, *precedence.overruled_by(flagged), *_CHOOSING_CELLS}
    kept = {name: texts for name, texts in given.texts.items() if name in MAY_CHANGE}
    secrets: dict[str, Sequence[str]] = {}
    for option in run_options(today.ports):
        name = option.name
        if name in MAY_CHANGE or not given.texts.get(name):
            continue
        if not _is_unchanged(option, given, stored):
            if name in given.flags or name not in settled:
                raise _changed(option, given, stored)
        elif name == "env":
            if name in given.flags or name not in flagged:
                secrets[name] = precedence.with_variables(stored, given.texts[name])
        elif any(map(HIDDEN.search, stored.get(name, ()))):
            secrets[name] = given.texts[name]
    own = Settings(kept | secrets, given.sections, given.names)
    settings = precedence.with_stored(own, stored, "run")
    if (settings.engine == "host") != (Settings(stored).engine == "host"):
        raise _changed(Settings.engine, given, stored)
    return Settings(settings.texts | secrets, given.sections, given.names)


def check_flags(options: Iterable[Option[Any]], given: Settings, stored: Texts) -> None:
    """Refuse a flag that gives one of `options` another value than the run has stored."""
    for option in options:
        is_held = option.name in given.flags and option.name not in MAY_CHANGE
        if is_held and not _is_unchanged(option, given, stored):
            raise _changed(option, given, stored)


def _is_unchanged(option: Option[Any], given: Settings, stored: Texts) -> bool:
    if option is Settings.env:
        return not _changed_variables(given, stored)
    texts = stored.get(option.name, [])
    if given.stored([option]).get(option.name) == texts:
        return True
    if any(map(HIDDEN.search, texts)):
        return False
    return bool(given[option] == Settings(stored)[option])  # It may be spelled otherwise.


def _changed_variables(given: Settings, stored: Texts) -> list[str]:
    """Return the names that differ. A value that is neither stored nor remembered cannot."""
    cache = Settings(stored).cache
    was = hidden_values.by_name(stored.get("env", ()))
    dropped = () if "env" in given.flags else was.keys() - dict(given.env).keys()
    return sorted(dropped) + [
        name
        for name, value in dict(given.env).items()
        if name not in was or hidden_values.known(name, was[name], cache) not in (None, value)
    ]


def _changed(option: Option[Any], given: Settings, stored: Texts) -> BadInput:
    name = option.name
    where = origin(given.texts[name][0]) or f"--{name}"
    remedy = "Leave that out to finish the run, or start a new run."
    if option is Settings.env:
        variable = _changed_variables(given, stored)[0]
        return BadInput(f"{where} has changed {variable} since this run began. {remedy}")
    was, now = (
        ", ".join(texts.get(name, ["not set"])) for texts in (stored, given.stored([option]))
    )
    return BadInput(f"{name} was {was} when this run began, and {where} makes it {now}. {remedy}")


def _check_sources(run: Run, whole: Selection) -> None:
    """Refuse a source that is not the one on which the run's finished steps worked."""
    if not (recorded := run.record.sources):
        return
    request = whole.request()
    with unrecorded.scratch_runner(request, Plan([]), Observer()) as runner:
        plan = planner.plan(request)
        with entries.using(whole.settings.cache, plan.steps):
            plan = execution.plan_after_cloning(runner, request, plan, execution.Share())
            steps = [step for step in plan.steps if isinstance(step, Clone | Copy)]
            renamed = recorded.keys() - {step.name for step in steps}
            steps = [step for step in steps if renamed or step.name in recorded]
            runner.run(steps)
    results = [runner.results[step.key] for step in steps]
    now = {r.step.name: r.product.verdict.digest for r in results if r.ok}
    for name, digest in recorded.items():
        # Another version of this tool may have named the step differently; accept any step then.
        if digest in (now.values() if name in renamed else [now.get(name)]):
            continue
        if reason := next((r.reason for r in results if r.status == Infra.status), ""):
            raise Infra(f"cannot tell whether the source has changed: {reason}")
        raise BadInput("the source has changed since this run began. Start a new run.")
