"""The help: what the product does, and for each task a short page and a whole one."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rocmports import yamlfile
from rocmports.cli.task import Task
from rocmports.config.options import Option
from rocmports.config.settings import SHARED
from rocmports.plan.port import Entry

WIDTH = 100
OWN = "This task"
INTRODUCTION = """\
rocm-ports builds, tests and bundles software for AMD GPUs on any ROCm release.
None of these commands needs a GPU:

  rocm-ports init                       Write a rocm-ports.yaml for the project in this folder
  rocm-ports run --rocm 6.4-debian      Test and bundle whisper.cpp
  rocm-ports emulate ./program          Run a program on an emulated GPU, with real results
  rocm-ports rehearse ./program         Check quickly that it would load on a GPU that you lack
  rocm-ports doctor                     Check this machine

`rocm-ports --list` shows every task, and `rocm-ports TASK --help` explains one."""
_DATA = yamlfile.load(Path(__file__).with_name("help.yaml"))


def _about(task: Task) -> dict[str, list[str]]:
    name = f"PORT.{task.name.partition('.')[2]}" if task.port else task.name
    return dict(_DATA["tasks"].get(name, {}))


def examples(task: Task) -> list[str]:
    port = task.port.id if task.port else ""
    arguments = task.examples or _about(task).get("examples", [])
    return [f"rocm-ports {task.name} {each}".replace("PORT", port).strip() for each in arguments]


def groups(task: Task, ports: Sequence[Entry]) -> dict[str, list[Option[Any]]]:
    """Return a task's flags by heading."""
    heading_of = {name: title for title, names in _DATA["groups"].items() for name in names}
    owners: dict[str, list[str]] = {}
    for entry in [task.port] if task.port else ports:
        for option in entry.options:
            owners.setdefault(option.name, []).append(entry.id)
    of_ports = [option for entry in ports for option in entry.options]
    found: dict[str, list[Option[Any]]] = {title: [] for title in (OWN, *_DATA["groups"])}
    for option in task.options:
        title = heading_of.get(option.name, OWN) if option.settable or option in SHARED else OWN
        ids = owners.get(option.name, [])
        if len(ids) > 1 or (ids and option in of_ports):
            title = f"For {' and '.join(ids)}"
        found.setdefault(title, []).append(option)
    return {title: options for title, options in found.items() if options}


def spelled(option: Option[Any]) -> str:
    """Return a flag with a word for its value."""
    if option.shape == "positional":
        return option.name.upper().replace("-", "_")
    if option.shape == "switch":
        return f"--{option.name}"
    words = (word for word, names in _DATA["values"].items() if option.name in names)
    return f"--{option.name} {next(words, 'VALUE')}"


def _paragraph(start: str, text: str) -> list[str]:
    indent = " " * len(start)
    return textwrap.wrap(
        text, WIDTH, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
    )


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=\.) (?=[A-Z`])", text)[0]


def _suites(task: Task) -> Iterator[str]:
    if not task.port or task.stage in (None, "image") or task.examples:
        return
    suites = task.port.load().suites
    names = {name: f"{name}*" if suite.gpu else name for name, suite in suites.items()}
    usual = [names.pop(name) for name, suite in suites.items() if task.stage in suite.stages]
    note = " (* needs a GPU)" if any("*" in name for name in (*usual, *names.values())) else ""
    yield from _paragraph("Suites: ", ", ".join(usual) + note)
    if names and task.stage == "test":
        yield from _paragraph("With --suite: ", ", ".join(names.values()))


def page(task: Task, ports: Sequence[Entry], *, whole: bool) -> str:
    """Return a task's help. The short one fits a screen, with the flags that most people need."""
    lines = [*_paragraph("", task.summary), *_suites(task)]
    if shown_examples := examples(task):
        lines += ["", *(f"  {example}" for example in shown_examples)]
    every = groups(task, ports)
    wanted = {*_DATA["common"], *_about(task).get("shown", [])}
    few = sum(map(len, every.values())) <= 10
    shown: dict[str, list[Option[Any]]] = {}
    for title, options in every.items():
        for option in options:
            if whole or few or title == OWN or option.name in wanted:
                is_apart = whole or title in (OWN, "What to run")
                shown.setdefault(title if is_apart else "How", []).append(option)
    for title, options in shown.items():
        lines += [*([""] if whole or title == next(iter(shown)) else []), title]
        for option in options:
            said = option.help if whole or few else _first_sentence(option.help)
            lines += _paragraph(f"  {spelled(option):25} ", said)
    if more := sum(map(len, every.values())) - sum(map(len, shown.values())):
        lines.append(f"--help-all explains these in full, and shows {more} more flags.")
    return "\n".join(lines)
