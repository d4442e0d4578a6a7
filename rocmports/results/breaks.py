"""Treats a failed build as one thing, however many cells it has stopped."""

from collections.abc import Iterable, Mapping, Sequence

from rocmports.results.change import Change, Pair
from rocmports.results.model import RAN, CellResult, split_id


def build_of(cell: CellResult) -> str:
    """Return the name of the step whose failure kept a cell from its tests, or nothing."""
    port, release, _, suite = split_id(cell.id)
    if not cell.broken:
        return ""
    if cell.failed_build:
        return cell.failed_build
    if cell.outcome == "blocked":
        return cell.reason.partition(": ")[0]
    return f"{port}/{release}/build" if suite == "build" else ""


def grouped(cells: Iterable[CellResult]) -> list[list[CellResult]]:
    """Return the cells in their order, with those of one failed build together."""
    groups: dict[object, list[CellResult]] = {}
    for cell in cells:
        build = "" if len(cell.cases) > 1 else build_of(cell)
        groups.setdefault((build, cell.log) if build else cell.id, []).append(cell)
    return list(groups.values())


def join(changes: Mapping[str, list[Change]], pairs: Sequence[Pair]) -> None:
    """Make one change of a build that broke or was mended, whatever needs it."""
    broken = {new.id: build_of(new) for _, new in pairs if new}
    mended = {
        new.id: build_of(old)
        for old, new in pairs
        if old and new and not broken[new.id] and new.outcome != "infra"
    }
    for kind, builds in (("regressed", broken), ("fixed", mended)):
        firsts: dict[str, Change] = {}
        for change in changes[kind]:
            if not change.test and (build := builds.get(change.cell)):
                firsts.setdefault(build, change)
        for build, first in firsts.items():
            first.build = build
            first.cells = list(
                dict.fromkeys([first.cell, *(c for c in builds if builds[c] == build)])
            )
            first.old, first.new = (
                ("passed", "failed") if kind == "regressed" else ("failed", "passed")
            )
        for found in changes.values():
            found[:] = [
                change
                for change in found
                if change.build or builds.get(change.cell) not in firsts or _is_news(change, kind)
            ]


def _is_news(change: Change, kind_of_build: str) -> bool:
    """Tell whether a change says more than that a build broke or was mended."""
    if not change.test:
        return False
    if kind_of_build == "regressed":
        return change.new in RAN
    return change.old in RAN or change.new in RAN - {"passed"}
