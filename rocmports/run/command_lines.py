"""Command lines that start this tool again: to repeat a cell, or in a cluster's job."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from rocmports.config import file, hidden_values
from rocmports.plan.port import Entry, Port
from rocmports.results.model import split_id
from rocmports.run.flags import run_options, shell_options
from rocmports.run.selection import Selection
from rocmports.system.operating import native

PROGRAM = "rocm-ports"
_BESIDE_PYTHON = Path(sys.executable).with_name(PROGRAM)
OF_THIS_MACHINE = (
    *("cache-dir", "out", "jobs", "memory", "min-free", "devices", "gpu-wait"),
    *("ca-bundle", "offline", "push"),
)
"""Options that change no result, and are left out so that the command works on other machines."""
_CHOOSING_CELLS = ("select", "skip", "suite", "rocm", "test", "baseline")


def repeater(
    selection: Selection, stored: Mapping[str, Sequence[str]]
) -> Callable[[str], list[str]]:
    """Return a function that gives the command to run a cell again, from the cell's id."""
    common = flags(selection.ports, stored)

    def command(cell_id: str) -> list[str]:
        _, release, _, suite = split_id(cell_id)
        # --select only narrows `rocm` and `suite`, which the settings file may set to others.
        own = [f"--rocm={release}", *([f"--suite={suite}"] if "suite" in stored else [])]
        return [*selection.repeat] or [PROGRAM, "run", "--select", cell_id, *own, *common]

    return command


def shell_opener(
    selection: Selection, stored: Mapping[str, Sequence[str]]
) -> Callable[[str], list[str]]:
    """Return a function that gives the command to open a shell in a cell, from the cell's id."""

    def command(cell_id: str) -> list[str]:
        name, release, _, _ = split_id(cell_id)
        ports = [port for port in selection.known if port.id == name]
        if selection.repeat or not ports:  # The port was made for this run, and has no tasks.
            return []
        taken = {option.name for option in shell_options(ports)}
        own = flags(ports, {key: texts for key, texts in stored.items() if key in taken})
        return [PROGRAM, f"{name}.shell", "--select", cell_id, f"--rocm={release}", *own]

    return command


def flags(ports: Sequence[Entry | Port], stored: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the flags that run one cell again under the `stored` settings."""
    found = []
    for option in run_options(ports):
        left_out = option.name in (*_CHOOSING_CELLS, *OF_THIS_MACHINE)
        texts = () if left_out else stored.get(option.name, ())
        if option.shape != "switch":
            found += [f"--{option.name}={_portable(text)}" for text in texts]
        elif texts and option.parse(texts):
            found.append(f"--{option.name}")
    if any(map(hidden_values.has_ticket, hidden_values.by_name(stored.get("env", ())).values())):
        found += [f"--cache-dir={_portable(text)}" for text in stored.get("cache-dir", ())]
    return found


def _portable(text: str) -> str:
    """Return a path within the checkout from the current folder, and other text as it is."""
    if not Path(text).is_absolute() or not Path(text).is_relative_to(file.top()):
        return text
    relative = Path(os.path.relpath(text, file.here())).as_posix()
    return relative if relative.startswith(".") else f"./{relative}"


def folder() -> str:
    """Return the current folder, relative to the checkout's top. Repeat commands start there."""
    return Path(os.path.relpath(file.here(), file.top())).as_posix()


def for_shell() -> str:
    """Return the word that starts the tool, for a command that the user is to type."""
    if shutil.which("rocm-ports"):
        return "rocm-ports"
    return native.find_program(str(_BESIDE_PYTHON), None) or "invoke"


def for_job() -> list[str]:
    """Return the words that start this very installation, whatever the job's PATH holds."""
    if _BESIDE_PYTHON.exists():
        return [str(_BESIDE_PYTHON)]
    return [sys.executable, "-m", "rocmports"]
