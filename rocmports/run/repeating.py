"""The command that runs a cell again, also for a colleague with another checkout."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from rocmports.config import file
from rocmports.plan.port import Entry, Port
from rocmports.run.options import run_options

PROGRAM = "rocm-ports"
OF_THIS_MACHINE = (
    *("cache-dir", "out", "jobs", "memory", "min-free", "devices", "gpu-wait"),
    *("ca-bundle", "offline", "push"),
)
"""Options that suit one machine, and change no result."""
_CHOOSING_CELLS = ("select", "skip", "suite", "rocm", "test", "baseline")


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
    return found


def _portable(text: str) -> str:
    """Return a path within the checkout from the current folder, and other text as it is."""
    if not Path(text).is_absolute() or not Path(text).is_relative_to(file.top()):
        return text
    relative = Path(os.path.relpath(text, file.here())).as_posix()
    return relative if relative.startswith(".") else f"./{relative}"


def folder() -> str:
    """Return where such a command must start, from the top of the checkout."""
    return Path(os.path.relpath(file.here(), file.top())).as_posix()
