"""Decides whether a run can go on as it began, and refuses to continue it as anything else."""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from rocmports.cache import usage
from rocmports.config import precedence
from rocmports.config.options import Option
from rocmports.config.precedence import Texts
from rocmports.config.settings import HIDDEN, Settings
from rocmports.errors import BadInput, Infra
from rocmports.plan import planner
from rocmports.plan.planner import Plan
from rocmports.plan.steps import Clone, Copy
from rocmports.results.model import Record
from rocmports.run import beginning, execution
from rocmports.run.beginning import MAY_CHANGE, Beginning
from rocmports.run.options import run_options
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer

_CHOOSING_CELLS = frozenset({"select", "skip", "suite"})
"""The record lists the run's cells, so variables and the file no longer bear on these."""


def selection_of(run: Run, today: Selection) -> Selection:
    """Return all of the run's cells with its own settings, and today's for the machine."""
    began, record = beginning.load(run.folder), run.record
    settings = _settings(record, began, today)
    whole = replace(today, settings=settings, tests=began.tests)
    whole = whole.but(select=record.planned, skip=None, suite=None)
    if began.inputs is not None:
        now = beginning.inputs(whole, record.planned)
        if changed := sorted(name for name, _ in began.inputs.items() ^ now.items()):
            raise BadInput(
                f"{changed[0]} changed since this run began. Undo that, resume from the folder "
                "in which it began, or start a new run."
            )
    return whole


def _settings(record: Record, began: Beginning, today: Selection) -> Settings:
    given, stored = today.settings, record.settings
    flagged = {name: texts for name, texts in stored.items() if name not in began.unflagged}
    # Where a flag won over variables and the file when the run began, it still does.
    settled = {*flagged, *precedence.overruled_by(flagged), *_CHOOSING_CELLS}
    kept = {name: texts for name, texts in given.texts.items() if name in MAY_CHANGE}
    secrets = {}
    for option in run_options(today.ports):
        name = option.name
        if name in MAY_CHANGE or not given.texts.get(name):
            continue
        if not _is_unchanged(option, given, stored):
            if name in given.flags or name not in settled:
                raise _changed(option, given, stored)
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
    texts = stored.get(option.name, [])
    if given.stored([option]).get(option.name) == texts:
        return True
    if any(map(HIDDEN.search, texts)):
        return False
    return bool(given[option] == Settings(stored)[option])  # It may be spelled otherwise.


def _changed(option: Option[Any], given: Settings, stored: Texts) -> BadInput:
    name = option.name
    was, now = (
        ", ".join(texts.get(name, ["not set"])) for texts in (stored, given.stored([option]))
    )
    where = getattr(given.texts[name][0], "where", f"--{name}")
    return BadInput(
        f"{name} was {was} when this run began, and {where} makes it {now}. "
        "Leave that out to finish the run, or start a new run."
    )


def check_sources(run: Run, whole: Selection) -> None:
    """Refuse a source that is not the one on which the run's finished steps worked."""
    if not (recorded := run.record.sources):
        return
    request = whole.request()
    with (
        tempfile.TemporaryDirectory(prefix="rocm-ports-") as logs,
        execution.open_runner(request, Plan([]), lambda: Path(logs), Observer()) as runner,
    ):
        plan = planner.plan(request)
        with usage.using(whole.settings.cache, plan.steps):
            plan = execution.plan_after_cloning(runner, request, plan, execution.Share())
            steps = [step for step in plan.steps if isinstance(step, Clone | Copy)]
            renamed = recorded.keys() - {step.name for step in steps}
            steps = [step for step in steps if renamed or step.name in recorded]
            runner.to_follow = list(plan.steps)
            runner.run(steps)
    results = [runner.results[step.key] for step in steps]
    now = {r.step.name: r.product.verdict.notes["source"] for r in results if r.ok}
    for name, digest in recorded.items():
        # Another version may have named the step otherwise, and then any step may stand for it.
        if digest in (now.values() if name in renamed else [now.get(name)]):
            continue
        if reason := next((r.reason for r in results if r.status == Infra.status), ""):
            raise Infra(f"cannot tell whether the source has changed: {reason}")
        raise BadInput("the source has changed since this run began. Start a new run.")
