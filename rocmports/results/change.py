"""One difference between two runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from rocmports.results.model import CellResult

Pair = tuple[CellResult | None, CellResult | None]
"""An old cell and its new one."""


@dataclass(slots=True)
class Change:
    cell: str
    """The new cell, or the old one if it has no counterpart. Empty for another tool's JUnit."""
    old_cell: str
    test: str
    """The test or metric. Empty when the change is to the cell as a whole."""
    old: str
    new: str
    message: str = ""
    command: Sequence[str] = ()
    """The command that reproduces it."""
    build: str = ""
    """The name of a build that broke or was mended, if that is the change."""
    cells: Sequence[str] = ()
    """All the cells that need that build. `cell` is the first."""
