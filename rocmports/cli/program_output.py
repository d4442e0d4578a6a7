"""Prints what `rehearse` and `emulate` found, with what Python printed and wrote."""

from pathlib import Path

from rocmports import text
from rocmports.cli.run_output import show_emulations, show_rehearsals
from rocmports.cli.terminal import Terminal
from rocmports.results.model import CellResult, Record, split_id
from rocmports.run.any_program.in_the_copy import WRITTEN
from rocmports.run.any_program.port import Trial
from rocmports.run.any_program.python import Python
from rocmports.run.any_program.working_copy import with_users_paths

_OUTPUT_LINES = 25


def show(trial: Trial, terminal: Terminal, folder: Path, record: Record) -> None:
    is_emulation = trial.settings.gpu_policy == "emulated"
    for cell in record.cells:
        if isinstance(trial.subject, Python):
            log = cell.log or _log_of(cell, record)
        else:
            log = cell.log if cell.gpu_kind == "emulated" else ""
        if lines := log and _last_output(folder / log, trial.settings.cache):
            terminal.say(f"\n{split_id(cell.id)[2]}:", "bold")
            for line in lines:
                terminal.say(f"  | {line}")
    (show_emulations if is_emulation else show_rehearsals)(terminal, folder, record)
    for written in sorted(folder.glob(f"steps/*/{WRITTEN}")):
        terminal.say(f"It ran in a copy of your folder. The files that it wrote are in {written}")
    for warning in record.warnings:
        terminal.warn(warning)


def _last_output(log: Path, cache: Path) -> list[str]:
    """A log starts with the line that shows our own command."""
    lines = text.tail(log, _OUTPUT_LINES + 1).splitlines()
    if len(lines) > _OUTPUT_LINES or "".join(lines[:1]).startswith("$ "):
        del lines[0]
    return [with_users_paths(line, cache) for line in lines]


def _log_of(cell: CellResult, record: Record) -> str:
    """A cell that turned out to be unsupported names no log, though its command has run."""
    start = cell.id.rpartition("/")[0] + "/"
    return next((step.log for step in record.steps if step.name.startswith(start)), "")
