"""Tells which cells were stopped by one and the same failed build."""

from collections.abc import Iterable

from rocmports.results.model import CellResult, split_id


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
