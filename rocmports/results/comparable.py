"""Which cells may be compared: those that had the same kind of GPU, or would have had."""

from rocmports.results.model import SANITIZED, CellResult, Record

_WITHOUT_A_CARD = {
    "virtual": "rehearsed it on a virtual GPU",
    "emulated": "ran it on an emulated GPU",
}
"""How a note describes each kind of GPU that is not hardware. The keys are also policies."""


def was_sanitized(*cells: CellResult) -> bool:
    return any(SANITIZED.items() <= cell.notes.items() for cell in cells)


def _kind(cell: CellResult | None) -> str:
    if cell is None:
        return ""
    return "virtual" if cell.is_rehearsal else cell.gpu_kind


def policies_apart(old: Record, new: Record) -> set[str]:
    """Return the GPU policies that only one of two runs had."""
    was, now = ({text.lower() for text in run.settings.get("gpu-policy", ())} for run in (old, new))
    return was ^ now


def mismatch(old: CellResult | None, new: CellResult | None, policies_apart: set[str]) -> str:
    """Return why two cells cannot be compared, or nothing if they can.

    A cell that stopped before it had a GPU counts as the other's kind, if the policies agree.
    """
    for kind, deed in _WITHOUT_A_CARD.items():
        others = [cell for cell in (old, new) if _kind(cell) != kind]
        if len(others) == 1 and (kind in policies_apart or _got_further(others[0])):
            return f"only one side {deed}"
    return ""


def _got_further(cell: CellResult | None) -> bool:
    return cell is not None and bool(_kind(cell) or (cell.ran and not cell.broken))


def rehearsal_as_test(cell: CellResult | None) -> str:
    """Return a rehearsed cell's outcome as a test's, so that the same rules compare both."""
    if cell is None:
        return "absent"
    if cell.outcome == "rehearsed":
        return "passed"
    return "failed" if cell.broken else cell.outcome
