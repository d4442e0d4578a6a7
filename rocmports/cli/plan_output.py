"""Prints the plan of a dry run: in brief, with every command, or as JSON."""

import shlex
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from rocmports.cli.task import Invocation, print_json
from rocmports.plan.steps import Clone, Download, Image, Layer, Step
from rocmports.results.model import split_id
from rocmports.run.preview import NOT_CLONED, Preview, StepPreview
from rocmports.scheduler import disk_needs
from rocmports.text import counted, hide_credentials

if TYPE_CHECKING:
    from rocmports.cluster.planning import MatrixPreview

WIDTH = 100


def show_plan(invocation: Invocation, preview: Preview, **more_keys: object) -> None:
    terminal, plan = invocation.terminal, preview.plan
    for warning in plan.warnings:
        terminal.warn(warning)
    if invocation.settings.json:
        print_json({"cells": preview.cells, "steps": preview.steps, **more_keys})
        return
    for release in {cell.release.name: cell.release for cell in plan.cells}.values():
        heading = f"Release {release.name}: ROCm {release.version} from {release.channel}"
        terminal.say(heading, "bold")
    sections: dict[str, Iterable[str]] = {"Matrix entries (* needs a GPU)": _cells(preview)}
    if terminal.verbose:
        sections["Steps"] = _whole_steps(preview)
    else:
        sections["Downloads"], sections["Steps"] = _downloads(plan.steps), _brief_steps(plan.steps)
    for heading, lines in sections.items():
        for number, line in enumerate(lines):
            if not number:
                terminal.say(heading, "bold")
            terminal.say(line)
    if statement := disk_needs.statement(plan.steps, invocation.settings):
        terminal.say(textwrap.fill(statement, WIDTH, break_on_hyphens=False))
    if any(cell.get("origin", "").endswith(NOT_CLONED) for cell in preview.cells):
        terminal.say(
            "Some sources are not cloned yet, so the plan assumes what their ref usually holds."
        )
    supported = sum(cell.job is not None for cell in plan.cells)
    cells = counted(supported, "matrix entry", "matrix entries")
    more = "" if terminal.verbose else "; --verbose shows each command"
    steps = counted(len(plan.steps), "step")
    terminal.say(f"Nothing ran. The plan has {cells} in {steps}{more}.", "bold")


def _wrapped(start: str, items: Iterable[str], indent: int = 2) -> list[str]:
    """Return a list in lines, none of which ends within an item."""
    kept_whole = (hide_credentials(item).replace(" ", "\0") for item in dict.fromkeys(items))
    lines = textwrap.wrap(
        f"{start} {', '.join(kept_whole)}".strip(),
        WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + 2),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\0", " ") for line in lines]


def _cells(preview: Preview) -> Iterator[str]:
    """Yield the suites of each port, release and origin, with targets that are alike together."""
    suites: dict[tuple[str, str], dict[str, list[str]]] = {}
    for cell in preview.cells:
        port, release, gfx, suite = split_id(cell["id"])
        origin = cell.get("origin") or f"{cell['outcome']}: {cell['reason']}"
        by_target = suites.setdefault((f"{port}/{release}", origin.removesuffix(NOT_CLONED)), {})
        by_target.setdefault(gfx, []).append(f"{suite}*" if cell.get("gpu") else suite)
    for (label, origin), by_target in suites.items():
        names = (name for each in by_target.values() for name in each)
        yield from _wrapped(f"{label}/{','.join(by_target)}:", names)
        yield from _wrapped(hide_credentials(origin).replace("https://", ""), [], indent=6)


def _downloads(steps: Iterable[Step]) -> list[str]:
    """Return what is fetched unless it is cached, by server."""
    names: dict[str, list[str]] = {}
    for step in steps:
        if isinstance(step, Download | Clone):
            server, _, path = hide_credentials(step.url).rpartition("://")[2].partition("/")
            name = path.rstrip("/").rpartition("/")[2]
            name = f"a file from {name}/" if isinstance(step, Download) and step.link else name
            names.setdefault(server or "local", []).append(name)
        elif isinstance(step, Layer):
            for url in step.urls:
                server = hide_credentials(url).rpartition("://")[2].partition("/")[0]
                names.setdefault(server, []).append("ROCm's packages")
        elif isinstance(step, Image):
            names.setdefault("base images", []).append(step.tag)
    return [line for server, each in names.items() for line in _wrapped(f"{server}:", each)]


def _brief_steps(steps: Iterable[Step]) -> list[str]:
    """Return the last word of the steps' names, by whom they belong to."""
    names: dict[str, list[str]] = {}
    for step in steps:
        owner, _, rest = step.name.partition("/")
        name = rest.rpartition("/")[2]
        is_fetched = isinstance(step, Download | Clone) or type(step) is Image
        if not is_fetched and name != "check version" and owner != "base":
            names.setdefault(owner, []).append(name or owner)
    return [line for owner, each in names.items() for line in _wrapped(f"{owner}:", each)]


def _whole_steps(preview: Preview) -> Iterator[str]:
    for number, step in enumerate(preview.steps, 1):
        gpus = f"  [{step['gpus']} GPU]" if step.get("gpus") else ""
        if targets := step.get("virtual_gpus"):
            gpus = f"  [virtual {', '.join(targets)}]"
        if targets := step.get("emulated_gpus"):
            gpus = f"  [emulated {', '.join(targets)}]"
        alone = "  [in an empty folder, with copies of its inputs]" if step.get("alone") else ""
        yield f"{number:4}  {step['name']}{gpus}{alone}"
        yield from (f"        {line}" for line in _details(step) if line)


def _details(step: StepPreview) -> list[str]:
    if "argv" in step:
        variables = [f"{name}={shlex.quote(value)}" for name, value in step["env"].items()]
        commands = *step.get("before", ()), step["argv"]
        return [" ".join(variables), *(f"$ {shlex.join(argv)}" for argv in commands)]
    if "dockerfile" in step:
        args = [f"{name}={value}" for name, value in step["build_args"].items() if value]
        return [f"{step['tag']} from {Path(step['dockerfile']).name} {shlex.join(args)}"]
    return [str(step.get("url") or step.get("tree", ""))]


def show_matrix(invocation: Invocation, planned: "MatrixPreview") -> None:
    """Print the plan, and then its parts."""
    parts, say = planned.matrix.parts, invocation.terminal.say
    show_plan(invocation, planned.preview, parts=[asdict(part) for part in parts])
    if invocation.settings.json:
        return
    say("\nJobs", "bold")
    for part in parts:
        say(f"  {part.name}, after {part.build}" if part.build else f"  {part.name}")
        say(f"        {planned.placement[part.name]}", "dim")
