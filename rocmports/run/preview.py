"""Describes the steps that a run would execute, as `--dry-run --json` prints them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

from rocmports.config.settings import Settings
from rocmports.engines.base import Layout
from rocmports.plan import planner
from rocmports.plan.planner import Cell, Plan
from rocmports.plan.step_secrets import given_values, secrets_of
from rocmports.plan.steps import Call, Clone, Command, Copy, Download, Image, Layer, Step
from rocmports.results.redaction import MARK
from rocmports.run.selection import Selection
from rocmports.scheduler import preflight
from rocmports.scheduler.command import resolved
from rocmports.scheduler.runner import Names
from rocmports.system.harmless import is_harmless
from rocmports.system.secrets import Secrets

NOT_CLONED = " (not cloned; planned from this ref's default facts)"


class CellPreview(TypedDict, total=False):
    """An unsupported cell has `outcome` and `reason` in place of the last three keys."""

    id: str
    channel: str
    version: str
    outcome: str
    reason: str
    origin: str
    gpu: bool
    steps: list[str]


class StepPreview(TypedDict, total=False):
    """Every step has the keys up to `timeout`. The others depend on its kind."""

    id: str
    name: str
    kind: str
    needs: list[str]
    outputs: Sequence[Path]
    timeout: float
    disk_gib: int
    """The estimated need of a long build."""
    before: list[list[str]]
    """The commands of a build that come before `argv`."""
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    gpus: int
    alone: bool
    """It runs in an empty folder, with copies of the inputs that it names."""
    virtual_gpus: Sequence[str]
    emulated_gpus: Sequence[str]
    image: str | None
    url: str
    path: Path
    tree: Path
    patches: Sequence[Path]
    tag: str
    dockerfile: Path
    build_args: Mapping[str, str]


@dataclass(frozen=True)
class Preview:
    plan: Plan
    cells: list[CellPreview]
    steps: list[StepPreview]


def of_selection(selection: Selection) -> Preview:
    request = selection.request()
    plan = planner.plan(request)
    preflight.sanitizer(plan, request.settings)
    return of_plan(plan, request.settings)


def of_plan(plan: Plan, settings: Settings) -> Preview:
    layout, names = Layout(settings.cache, settings.output / "runs" / "RUN"), Names()
    steps, secrets = [], secrets_of(settings, plan.steps)
    for step in plan.steps:
        steps.append(_step(step, layout, names))
        if isinstance(step, Command):
            _hide(steps[-1], step, secrets, settings.harmless_env)
    return Preview(plan, [_cell(cell, names) for cell in plan.cells], steps)


def _hide(about: StepPreview, step: Command, secrets: Secrets, declared: Collection[str]) -> None:
    hidden = (name for name, text in given_values(step) if not is_harmless(name, text, declared))
    about["env"] = {**about["env"], **dict.fromkeys(hidden, MARK)}
    about["argv"] = list(map(secrets.text, about["argv"]))
    if "before" in about:
        about["before"] = [list(map(secrets.text, argv)) for argv in about["before"]]


def _cell(cell: Cell, names: Names) -> CellPreview:
    about = CellPreview(id=cell.id, channel=cell.release.channel, version=cell.release.version)
    if cell.job is None:
        return about | {"outcome": cell.outcome_without_job, "reason": cell.unsupported}
    origin = cell.job.described_origin
    if cell.job.clone and not cell.job.unpatched_tree:
        origin += NOT_CLONED
    return about | {"origin": origin, "gpu": cell.gpu, "steps": list(map(names, cell.steps))}


def _step(step: Step, layout: Layout, names: Names) -> StepPreview:
    about: StepPreview = {
        "id": names(step),
        "name": step.name,
        "kind": "image" if isinstance(step, Image) else type(step).__name__.lower(),
        "needs": list(dict.fromkeys(map(names, step.prerequisites))),
        "outputs": step.outputs,
        "timeout": step.timeout,
    }
    if step.disk_gib:
        about["disk_gib"] = step.disk_gib
    if isinstance(step, Command):
        argv, env, cwd = resolved(step, layout, layout.run / "steps" / names(step))
        about |= {"argv": argv, "env": env, "cwd": cwd, "gpus": step.gpus}
        if step.build or step.setup or step.list_tests:
            earlier = (replace(step, argv=words) for words in step.commands[:-1])
            about["before"] = [resolved(each, layout, layout.run)[0] for each in earlier]
        if step.alone:
            about["alone"] = True
        if step.rehearsal:
            about["virtual_gpus"] = step.rehearsal.targets
        if step.emulation:
            about["emulated_gpus"] = step.emulation.targets
    if isinstance(step, Command | Call):
        about["image"] = step.image.tag if step.image else None
    if isinstance(step, Download | Clone):
        about |= {"url": step.url, "path": step.path}
    if isinstance(step, Copy):
        about |= {"tree": step.tree, "path": step.path, "patches": step.patches}
    if isinstance(step, Image):
        about["tag"] = step.tag
    if isinstance(step, Layer):
        about |= {"dockerfile": step.dockerfile, "build_args": dict(step.args)}
    return about
