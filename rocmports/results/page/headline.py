"""The first lines of a report: how the run ended, and whether a real GPU had any part in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rocmports.results import conclusion, diff
from rocmports.results.conclusion import Conclusion
from rocmports.results.model import STAND_IN, STAND_INS_WARNING, CellResult, Record
from rocmports.text import counted

_WORDS = {
    "not-run": "not run",
    "infra": "stopped by the infrastructure",
    "expected-failure": "failed as expected",
    "unexpected-pass": "passed unexpectedly",
}


@dataclass(frozen=True)
class Headline:
    marks: dict[str, str]
    """The words of the verdict, each with the outcome whose colour it takes."""
    status: int | None
    """The command's exit status, if it is known."""
    reason: str
    counts: str
    gpu: str
    """Whether anything ran on a real GPU."""
    gpu_detail: str
    """What became of the GPU suites that did not."""


def of(
    record: Record, comparison: diff.Comparison | None, ended: Conclusion | None = None
) -> Headline:
    """`ended` is how the command ended, where that does not follow from the results."""
    ended = ended or conclusion.of(record, comparison)
    gpu, gpu_detail = _use_of_gpus(record.every_cell)
    return Headline(
        marks=_marks(ended, record, comparison),
        status=ended.status if ended.is_final else None,
        reason=ended.reason,
        counts=f"{_counts(record)}.",
        gpu=gpu,
        gpu_detail=gpu_detail,
    )


def _counts(record: Record) -> str:
    cells = record.every_cell
    if _from_other_tool(cells):
        return tally([case.outcome for cell in cells for case in cell.cases], "test")
    unfinished = ["unfinished"] * (len(cells) - len(record.cells))
    return tally([*(cell.outcome for cell in record.cells), *unfinished], "suite")


def _use_of_gpus(cells: Sequence[CellResult]) -> tuple[str, str]:
    """Say whether anything ran on a real GPU, and what became of the other GPU suites."""
    if _from_other_tool(cells):
        return "Another tool's results do not say whether a GPU ran.", ""
    if real := sum(map(used_real_gpu, cells)):
        gpu = f"{counted(real, 'suite')} ran on a real GPU."
    elif any(cell.gpu_kind == "hardware" for cell in cells):
        gpu = "Nothing is known to have run on a real GPU."
    else:
        gpu = "Nothing ran on a real GPU."
    others = [_fate(cell) for cell in cells if cell.needs_gpu and not used_real_gpu(cell)]
    noun = "other GPU suite" if real else "GPU suite"
    detail = f"{tally(others, noun)}." if others else ""
    return gpu, detail


def used_real_gpu(cell: CellResult) -> bool:
    return bool(cell.gpu_evidence) and not _had_no_card(cell) and not _used_stand_in(cell)


def _had_no_card(cell: CellResult) -> bool:
    return cell.is_rehearsal or cell.gpu_kind == "emulated"


def with_stand_ins_noted(record: Record) -> Record:
    """Add a note to each cell that had a stand-in GPU. Older records have only a warning."""
    if STAND_INS_WARNING not in record.warnings:
        return record
    cells = [
        replace(cell, notes=cell.notes | STAND_IN) if _was_given_gpus(cell) else cell
        for cell in record.cells
    ]
    return replace(record, cells=cells)


def _was_given_gpus(cell: CellResult) -> bool:
    return cell.gpu_kind == "hardware" or used_real_gpu(cell)


def _used_stand_in(cell: CellResult) -> bool:
    return STAND_IN.items() <= cell.notes.items()


def tally(outcomes: Sequence[str], noun: str) -> str:
    """Return counts with their unit: "2 tests passed", or "3 tests: 1 failed, 2 passed"."""
    counts = Counter(_WORDS.get(outcome, outcome) for outcome in outcomes)
    total = f"{len(outcomes):,} {noun}{'' if len(outcomes) == 1 else 's'}"
    if len(counts) <= 1:
        return f"{total} {next(iter(counts), 'ran')}"
    ordered = sorted(counts, key=lambda word: (word != "failed", word != "passed"))
    return f"{total}: {', '.join(f'{counts[word]:,} {word}' for word in ordered)}"


def _from_other_tool(cells: Sequence[CellResult]) -> bool:
    return bool(cells) and not any(cell.id for cell in cells)


def _marks(ended: Conclusion, record: Record, comparison: diff.Comparison | None) -> dict[str, str]:
    """Return the verdict. Red needs an exit status other than 0, and green needs 0."""
    if ended.status:
        tone = "failed" if ended.verdict == "failed" else "incomplete"
        causes = conclusion.failing_changes(record, comparison)
        return {ended.verdict: tone} | dict.fromkeys(causes, "failed")
    if ended.verdict != conclusion.PASSED:
        return {ended.verdict: "neutral"}
    marks = _passes(record.cells)
    tolerated = comparison.failing(diff.FAIL_ON) if comparison else []
    if comparison and comparison.stands_alone:
        is_clean = [*marks.values()] == ["passed"] and not (tolerated or record.status)
        caveats = {word: word for word in ("emulated", "rehearsed") if word in marks}
        return {"comparison passed": "passed" if is_clean else "partial"} | caveats
    if tolerated:
        marks = {word: "partial" if tone == "passed" else tone for word, tone in marks.items()}
    return marks or {"nothing to run here": "neutral"}


def _passes(cells: Sequence[CellResult]) -> dict[str, str]:
    """Say what a success proves. It is green only if no GPU suite was left without a real GPU."""
    marks = {}
    if any(cell.ran and not _had_no_card(cell) for cell in cells):
        whole = all(used_real_gpu(cell) for cell in cells if cell.needs_gpu)
        if _from_other_tool(cells):
            word = "passed"
        elif any(map(used_real_gpu, cells)):
            word = "passed" if whole else "passed in part"
        else:
            word = "passed without a GPU"
        marks[word] = "passed" if whole else "partial"
    if any(cell.gpu_kind == "emulated" for cell in cells):
        marks["emulated"] = "emulated"
    if any(cell.is_rehearsal for cell in cells):
        marks["rehearsed"] = "rehearsed"
    return marks


def _fate(cell: CellResult) -> str:
    """Say what became of a GPU suite that is not known to have used a real GPU."""
    if cell.is_rehearsal:
        return "only rehearsed" if cell.outcome == "rehearsed" else "failed in rehearsal"
    if cell.gpu_kind == "emulated" and cell.has_verdicts:
        return "ran on an emulated GPU"
    if _used_stand_in(cell):
        return "ran on a stand-in"
    if cell.gpu_kind == "hardware":
        return "showed no sign of using the GPU"
    return "unsupported" if cell.outcome == "unsupported" else "not run"
