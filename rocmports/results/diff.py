"""What changed between two runs, or between the releases of one: test by test, metric by metric."""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from packaging.version import Version

from rocmports.results import breaks
from rocmports.results.change import Change, Pair
from rocmports.results.division import Listed
from rocmports.results.model import (
    IN_FIRST_SHARD,
    LEFT_TO_MERGE,
    RAN,
    SANITIZED,
    WHOLE_STEP,
    Case,
    CellResult,
    Metric,
    Record,
    split_id,
)
from rocmports.results.outcomes import by_name
from rocmports.results.record import plain
from rocmports.rocm import versions
from rocmports.system import files, stored

FORMAT = 1
NAME = "comparison.json"
THRESHOLD = 0.05
KINDS = (
    *("regressed", "vanished", "off-gpu", "slowed"),
    *("flaky", "expected", "fixed", "faster", "added"),
)
FAIL_ON = ("regressed", "vanished", "off-gpu")
ALREADY_FAILED = "already-failed"
"""A failure on both sides. It is no kind of change, and only the reports list it."""
_OFF_GPU = {("yes", "no"), ("yes", "fixture"), ("program", "no"), ("fixture", "no")}
"""The changes of `used_gpu` which show that a test has stopped using the GPU."""
_GPU_USE = {
    "yes": "used the GPU",
    "program": "its program used the GPU",
    "fixture": "only a fixture used the GPU",
    "no": "launched no kernel",
}
_GOOD = frozenset({"passed", "flaky", "unexpected-pass"})
_SLOW_TEST_SECONDS = 1.0
_WITHOUT_A_CARD = {
    "virtual": "rehearsed it on a virtual GPU",
    "emulated": "ran it on an emulated GPU",
}
"""How a note describes each kind of GPU that is not hardware. The keys are also policies."""


@dataclass
class Comparison:
    old: str
    new: str
    changes: dict[str, list[Change]] = field(default_factory=lambda: {kind: [] for kind in KINDS})
    notes: list[str] = field(default_factory=list)
    old_metrics: dict[str, list[Metric]] = field(default_factory=dict)
    """Another run's metrics by cell, to plot beside this run's."""
    already_failed: list[Change] = field(default_factory=list)
    fail_on: list[str] | None = None
    """The value of --fail-on, which is empty by default. With None, the run's settings have it."""
    stands_alone: bool = False
    """True for report.diff, whose exit status depends only on the changes. It is not stored."""

    def failing(self, fail_on: Collection[str]) -> list[str]:
        """Return the kinds of change that --fail-on objects to. A broken build hides its tests."""
        kinds = set(fail_on or FAIL_ON)
        if "vanished" in kinds and any(change.build for change in self.changes["regressed"]):
            kinds.add("regressed")
        return [kind for kind, found in self.changes.items() if found and kind in kinds]

    def failing_since(self) -> dict[tuple[str, str], str]:
        """Return "Already failed on 6.4" or the like, by the entry's id and the test's name."""

        def where(change: Change) -> str:
            was, now = split_id(change.old_cell)[1], split_id(change.cell)[1]
            return f"on {was}" if was != now else f"in {self.old}"

        return {(c.cell, c.test): f"Already failed {where(c)}" for c in self.already_failed}

    @property
    def summary(self) -> str:
        counts = [f"{len(found):,} {kind}" for kind, found in self.changes.items() if found]
        return f"{', '.join(counts) or 'No changes'}."

    def plain(self) -> dict[str, object]:
        """Return the comparison as JSON data, with a list for each kind."""
        changes = plain(self.changes)
        for change in chain(*changes.values()):
            if not change["build"]:
                del change["build"], change["cells"]
        return {"old": self.old, "new": self.new, **changes, "notes": self.notes}


def save(folder: Path, comparison: Comparison | None) -> None:
    if comparison:
        document = {**comparison.plain(), "metrics": plain(comparison.old_metrics)}
        if not document["off-gpu"]:  # The file is then as earlier versions wrote it.
            del document["off-gpu"]
        if comparison.fail_on is not None:
            document["fail_on"] = comparison.fail_on
        if comparison.already_failed:
            document |= plain({"already_failed": comparison.already_failed})
        files.write_json(folder / NAME, {"version": FORMAT, **document})
    else:
        files.remove(folder / NAME)


def load(folder: Path) -> Comparison | None:
    """Return the comparison that is stored with a run, if there is one."""
    if not (folder / NAME).exists():
        return None
    with stored.reading(folder / NAME, "comparison", FORMAT, "Remove it.") as document:
        document = {"off-gpu": [], **document}
        changes = {kind: document.get(kind) for kind in KINDS}
        parts = {"changes": changes, "old_metrics": document.get("metrics")}
        return stored.typed(document | parts, Comparison)


def key(cell_id: str) -> tuple[str, str, str]:
    """Return what a cell is matched by across releases: port, target and suite."""
    port, _, gfx, suite = split_id(cell_id)
    return port, gfx, suite


def age(cell: CellResult) -> tuple[int, Version, str] | tuple[int, str]:
    """Return a sort key that puts older releases first, and those with no known version last."""
    release = split_id(cell.id)[1]
    for text in (release.partition("-")[0], cell.rocm_version):
        if versions.is_version(text):
            return 0, versions.order(text), release
    return 1, release


def grouped(cells: Iterable[CellResult]) -> dict[tuple[str, str, str], list[CellResult]]:
    """Group cells by port, target and suite, each group from its oldest release to its newest."""
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell.id)].append(cell)
    return {name: sorted(group, key=age) for name, group in groups.items()}


def compare(
    old: Record, new: Record, threshold: float = THRESHOLD, names: tuple[str, str] = ("old", "new")
) -> Comparison:
    """Compare each new cell with the old one of its release, or of the nearest earlier one."""
    comparison = Comparison(*names)
    comparison.old_metrics = {cell.id: [*measured(cell).values()] for cell in old.cells}
    before, after = grouped(old.every_cell), grouped(new.every_cell)
    policies_apart = _policies_apart(old, new)
    compared: list[Pair] = []
    for name in {**after, **before}:
        olds, news = before.get(name, []), after.get(name, [])
        pairs: list[Pair]
        pairs = [(_counterpart(cell, olds), cell) for cell in news] or [(olds[-1], None)]
        for pair in pairs:
            _compare_cells(comparison, *pair, threshold, policies_apart)
        compared += pairs
        used = {cell.id for cell, _ in pairs if cell}
        comparison.notes += [
            f"{cell.id} of {names[0]} was not compared: it has no counterpart."
            for cell in olds
            if cell.id not in used
        ]
    breaks.join(comparison.changes, compared)
    if was_sanitized(*old.cells) != was_sanitized(*new.cells):
        comparison.notes.append("Only one run had --sanitize, whose findings fail tests.")
    was, now = ({gfx for _, gfx, _ in side} for side in (before, after))
    if was and now and not was & now:
        comparison.notes.append("The runs share no GPU target. Give both the same --gfx.")
    return comparison


def _counterpart(cell: CellResult, olds: Sequence[CellResult]) -> CellResult | None:
    same = [old for old in olds if old.id == cell.id]
    earlier = [old for old in olds if age(old) <= age(cell)]
    return (same or earlier or olds[:1])[-1] if olds else None


def across(record: Record, threshold: float = THRESHOLD) -> Comparison | None:
    """Compare each release with the last one before it that ran. Return None for one release."""
    groups = [group for group in grouped(record.every_cell).values() if len(group) > 1]
    if not groups:
        return None
    cells = sorted((cell for group in groups for cell in group), key=age)
    first, *later = dict.fromkeys(split_id(cell.id)[1] for cell in cells)
    comparison = Comparison(f"ROCm {first}", f"ROCm {', then '.join(later)}", fail_on=["none"])
    compared: list[Pair] = []
    for old, *news in groups:
        for new in news:
            _compare_cells(comparison, old, new, threshold, policies_apart=set())
            compared.append((old, new))
            old = new if _has_result(new) or not _has_result(old) else old
    breaks.join(comparison.changes, compared)
    return comparison


def _has_result(cell: CellResult) -> bool:
    return cell.has_verdicts or cell.outcome == "rehearsed"


def kind_of(old: str, new: str) -> str:
    """Return the kind of change from one outcome of a test to another, or an empty text."""
    if new not in RAN:
        return "vanished" if old in RAN else "added" if (old, new) == ("absent", "skipped") else ""
    if old not in RAN:
        return "added"
    if new == "flaky":
        return "" if old == "flaky" else "flaky"
    if old in _GOOD:
        return {"failed": "regressed", "expected-failure": "expected"}.get(new, "")
    return "fixed" if new in _GOOD else ""


def _compare_cells(
    comparison: Comparison,
    old: CellResult | None,
    new: CellResult | None,
    threshold: float,
    policies_apart: set[str],
) -> None:
    shown = new or old
    assert shown
    ids = shown.id, old.id if old else ""
    if reason := _mismatch(old, new, policies_apart):
        comparison.notes.append(f"{shown.id} was not compared: {reason}.")
        return
    if old and new:
        old, new = _within_shard(old, new), _within_shard(new, old)
    if any(cell.is_rehearsal for cell in (old, new) if cell):
        if kind := kind_of(_rehearsal_as_test(old), _rehearsal_as_test(new)):
            was, now = (cell.outcome if cell else "absent" for cell in (old, new))
            reason = new.reason if new else ""
            comparison.changes[kind].append(Change(*ids, "", was, now, reason, shown.repeat))
        elif old and new and old.outcome == new.outcome == "failed":
            comparison.already_failed.append(Change(*ids, "", "failed", "failed"))
        return
    no_tests = {case.name for case in shown.cases if not case.selectable}
    for kind, test, was, now, message in _whole(old, new), *_tests(old, new, threshold):
        if kind == ALREADY_FAILED:
            comparison.already_failed.append(Change(*ids, test, was, now))
        elif kind:
            command = () if kind == "added" else shown.command("" if test in no_tests else test)
            comparison.changes[kind].append(Change(*ids, test, was, now, message, command))
    for kind, name, was, now, message in _metrics(old, new, threshold):
        if kind:
            comparison.changes[kind].append(Change(*ids, name, was, now, message, shown.repeat))
        else:
            comparison.notes.append(f"{shown.id} {name}: {was} and {now} cannot be compared.")


def _within_shard(cell: CellResult, other: CellResult) -> CellResult:
    """Return `cell` without the tests that `other` has left to other shards."""
    if not (cell.divisions or other.divisions):
        return cell
    listed = Listed(other.divisions)
    cases = [case for case in cell.cases if not listed.is_another_shards(case.name)]
    outcome = "passed" if cell.reason in LEFT_TO_MERGE else cell.outcome
    has_failed_tests = cell.outcome == "failed" and not cell.broken
    if has_failed_tests and not any(case.outcome == "failed" for case in cases):
        outcome = "passed"
    return replace(cell, cases=cases, outcome=outcome)


def was_sanitized(*cells: CellResult) -> bool:
    return any(SANITIZED.items() <= cell.notes.items() for cell in cells)


def _gpu_kind(cell: CellResult | None) -> str:
    if cell is None:
        return ""
    return "virtual" if cell.is_rehearsal else cell.gpu_kind


def _policies_apart(old: Record, new: Record) -> set[str]:
    """Return the GPU policies that only one of two runs had."""
    was, now = ({text.lower() for text in run.settings.get("gpu-policy", ())} for run in (old, new))
    return was ^ now


def _mismatch(old: CellResult | None, new: CellResult | None, policies_apart: set[str]) -> str:
    """Return why two cells cannot be compared, or nothing if they can.

    A cell that stopped before it had a GPU counts as the other's kind, if the policies agree.
    """
    if any(cell and cell.reason == IN_FIRST_SHARD for cell in (old, new)):
        return IN_FIRST_SHARD
    for kind, deed in _WITHOUT_A_CARD.items():
        others = [cell for cell in (old, new) if _gpu_kind(cell) != kind]
        if len(others) == 1 and (kind in policies_apart or _got_further(others[0])):
            return f"only one side {deed}"
    return ""


def _got_further(cell: CellResult | None) -> bool:
    return cell is not None and bool(_gpu_kind(cell) or (cell.ran and not cell.broken))


def _rehearsal_as_test(cell: CellResult | None) -> str:
    """Return a rehearsed cell's outcome as a test's, so that the same rules compare both."""
    if cell is None:
        return "absent"
    if cell.outcome == "rehearsed":
        return "passed"
    return "failed" if cell.broken else cell.outcome


_Found = tuple[str, str, str, str, str]
"""The kind, the name, what it was, what it is, and why."""


def _whole(old: CellResult | None, new: CellResult | None) -> _Found:
    """Return a change of the cell that no test shows, such as a build that no longer works."""
    was, now = (
        "failed" if cell and cell.broken else "passed" if cell and cell.ran else "absent"
        for cell in (old, new)
    )
    kind = ALREADY_FAILED if was == now == "failed" else kind_of(was, now)
    whose = {"vanished": old, "added": new}.get(kind)
    if (whose and (whose.cases or whose.metrics)) or (kind == "fixed" and new and new.status):
        kind = ""
    outcomes = [cell.outcome if cell else "absent" for cell in (old, new)]
    return kind, "", outcomes[0], outcomes[1], new.reason if new else ""


def _trusted(cell: CellResult | None) -> list[Case]:
    """Return a cell's tests. If it did not run to its end, its failures are left out."""
    if cell and not cell.has_verdicts:
        return [case for case in cell.cases if case.outcome in _GOOD]
    return list(by_name(cell.cases).values()) if cell else []


def _missing(cell: CellResult | None) -> str:
    return cell.outcome if cell and not cell.has_verdicts else "absent"


def _tests(old: CellResult | None, new: CellResult | None, threshold: float) -> Iterator[_Found]:
    left = {case.name: case for case in _trusted(old)}
    left.pop(WHOLE_STEP, None)  # It is not a test, and _whole reports it.
    factor = 1 + max(1.0, threshold)  # Generous, as tests are timed once and in parallel.
    doubtful = new and new.broken and not new.crashed  # Its tests may have passed on the CPU.
    doubtful = doubtful or (new and any(d.own and d.lacks_evidence for d in new.divisions))
    is_timed = not (new and new.gpu_kind == "emulated")
    for case in _trusted(new):
        before = left.pop(case.name, None)
        has_passed_twice = before and before.outcome in _GOOD and case.outcome in _GOOD
        if before and has_passed_twice and (before.used_gpu, case.used_gpu) in _OFF_GPU:
            yield "off-gpu", case.name, _GPU_USE[before.used_gpu], _GPU_USE[case.used_gpu], ""
        if before is None or before.outcome != case.outcome:
            was = before.outcome if before else _missing(old)
            kind = kind_of(was, case.outcome)
            if case.name != WHOLE_STEP and not (doubtful and kind == "fixed"):
                yield kind, case.name, was, case.outcome, case.message
        elif case.outcome == "failed":
            yield ALREADY_FAILED, case.name, "failed", "failed", ""
        elif (
            is_timed
            and case.seconds - before.seconds >= _SLOW_TEST_SECONDS
            and case.seconds > before.seconds * factor > 0
            and case.outcome == "passed"
        ):
            yield "slowed", case.name, f"{before.seconds:g} s", f"{case.seconds:g} s", ""
    now, reason = _missing(new), new.reason if new and not new.ran else ""
    for case in left.values():
        yield kind_of(case.outcome, now), case.name, case.outcome, now, reason


def measured(cell: CellResult | None) -> dict[str, Metric]:
    """Return a cell's metrics by name, with their finite values in rising order."""
    metrics = {}
    for metric in cell.metrics if cell and cell.ran else ():
        if values := sorted(filter(math.isfinite, metric.values)):
            metrics[metric.name] = Metric(metric.name, values, metric.unit, metric.higher_is_better)
    return metrics


def amount(metric: Metric) -> str:
    """Return the median with its unit."""
    median = statistics.median(metric.values)
    return f"{median:{',.0f' if abs(median) >= 1000 else '.4g'}} {metric.unit}".strip()


def _metrics(old: CellResult | None, new: CellResult | None, threshold: float) -> Iterator[_Found]:
    before, after = measured(old), measured(new)
    for name in {**after, **before}:
        was, now = before.get(name), after.get(name)
        texts = amount(was) if was else _missing(old), amount(now) if now else _missing(new)
        if not was or not now:
            yield "vanished" if was else "added", name, *texts, ""
        elif was.unit != now.unit:
            yield "", name, *texts, ""
        elif abs(shift := _shift(was.values, now.values)) > threshold + 1e-9:
            kind = "faster" if (shift > 0) == now.higher_is_better else "slowed"
            yield kind, name, *texts, f"{shift:+.1%}"


def _shift(old: Sequence[float], new: Sequence[float]) -> float:
    """Return the median's relative change, or 0 if the middle 80% of the repeats overlap."""
    old_cut, new_cut = len(old) // 10, len(new) // 10
    if old[old_cut] <= new[-1 - new_cut] and new[new_cut] <= old[-1 - old_cut]:
        return 0.0
    was, now = statistics.median(old), statistics.median(new)
    return (now - was) / abs(was) if was else math.copysign(math.inf, now)
