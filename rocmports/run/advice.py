"""Adds to a cell's result what the user can do next: repeat it, open a shell, add a package."""

from collections.abc import Mapping, Sequence

from rocmports.plan.planner import Cell
from rocmports.plan.steps import Command, Layer, Step, walk
from rocmports.results.first_error import OTHER_ERRORS
from rocmports.results.model import CellResult
from rocmports.results.outcomes import NO_EVIDENCE
from rocmports.rocm import missing
from rocmports.run import command_lines, shell_place
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import StepResult

_MESSAGES = 20
"""Those of so many failed tests are searched for a missing library."""


class Advice:
    def __init__(self, selection: Selection, stored: Mapping[str, Sequence[str]]) -> None:
        """`stored` are the settings that the commands are to have."""
        self._repeat = command_lines.repeater(selection, stored)
        self._shell = command_lines.shell_opener(selection, stored)
        self._is_of_a_port = not selection.repeat

    def add(self, found: CellResult, cell: Cell, results: Mapping[str, StepResult]) -> None:
        found.repeat = self._repeat(cell.id)
        if found.status != 1 or not self._is_of_a_port:
            return
        failed = _failed_step(cell, results)
        _add_remedy(found, cell, _packages_in(failed) if failed else set())
        flags = shell_place.flags_for(cell, failed) if failed else None
        if flags is not None and (shell := self._shell(cell.id)):
            found.shell = [*shell, *flags]


def _failed_step(cell: Cell, results: Mapping[str, StepResult]) -> Step | None:
    """Return the first of a cell's steps that failed, or else the one that blocked them."""
    own = [results[step.key] for step in cell.steps]
    causes = (result.cause for result in own if result.cause)
    return next((each.step for each in (*own, *causes) if each.outcome == "failed"), None)


def _packages_in(step: Step) -> set[str]:
    """Return the packages that the layers of a step's image install."""
    images = walk([step.image]) if isinstance(step, Command) and step.image else ()
    layers = (image for image in images if isinstance(image, Layer))
    return {name for layer in layers for name in layer.args.get("PACKAGES", "").split()}


def _add_remedy(found: CellResult, cell: Cell, installed: set[str]) -> None:
    """If the failure names one of ROCm's libraries as missing, say how to get it."""
    failed = [c for c in found.cases if c.outcome == "failed" and c.message != NO_EVIDENCE]
    excerpt = found.excerpt.partition(OTHER_ERRORS)[0]  # A probe may do without its library.
    said = "\n".join([excerpt, *(case.message for case in failed[:_MESSAGES])])
    remedy = missing.explain(said, cell.release, installed=installed)
    if not remedy or remedy in found.reason:
        return

    def with_remedy(text: str) -> str:
        first, newline, rest = text.partition("\n")
        return f"{first.rstrip('.')}. {remedy}{newline}{rest}"

    found.reason = with_remedy(found.reason)
    if failed:
        failed[0].message = with_remedy(failed[0].message.strip())
