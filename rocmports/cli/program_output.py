"""Prints what `rehearse` and `emulate` found, with what Python printed and wrote."""

from pathlib import Path

from rocmports import text
from rocmports.cli.run_output import show_emulations, show_rehearsals
from rocmports.cli.terminal import Terminal
from rocmports.results.model import CellResult, Record, split_id
from rocmports.run.any_program.port import Trial
from rocmports.run.any_program.python import WRITTEN, Python

_OUTPUT_LINES = 25


def show(trial: Trial, terminal: Terminal, folder: Path, record: Record) -> None:
    is_emulation = trial.settings.gpu_policy == "emulated"
    for cell in record.cells if isinstance(trial.subject, Python) else ():
        is_shown_below = cell.gpu_kind == "emulated" and cell.log
        log = "" if is_shown_below else cell.log or _log_of(cell, record)
        if lines := log and text.tail(folder / log, _OUTPUT_LINES).splitlines():
            terminal.say(f"\n{split_id(cell.id)[2]}:", "bold")
            for line in lines:
                terminal.say(f"  | {line}")
    (show_emulations if is_emulation else show_rehearsals)(terminal, folder, record)
    for written in sorted(folder.glob(f"steps/*/{WRITTEN}")):
        terminal.say(f"It ran in a copy of your folder. The files that it wrote are in {written}")
    for warning in record.warnings:
        terminal.warn(warning)


def _log_of(cell: CellResult, record: Record) -> str:
    """A cell that turned out to be unsupported names no log, though its command has run."""
    start = cell.id.rpartition("/")[0] + "/"
    return next((step.log for step in record.steps if step.name.startswith(start)), "")
