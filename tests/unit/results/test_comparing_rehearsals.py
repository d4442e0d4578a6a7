"""A rehearsal is compared with another rehearsal, and never with a run on hardware."""

from dataclasses import replace
from pathlib import Path

import pytest

from rocmports.compare import bisect
from rocmports.results import diff
from rocmports.results.model import REHEARSAL, Case, CellResult, Metric, Record

BLANK = CellResult(id="p/7.2/gfx942/gpu", outcome="not-run", needs_gpu=True)
REHEARSED = replace(BLANK, outcome="rehearsed", gpu_kind="virtual")
STOPPED = replace(REHEARSED, outcome="failed", status=1, cases=[Case(REHEARSAL, "failed")])
BLOCKED = replace(BLANK, outcome="blocked", status=1)
PASSED = replace(
    BLANK,
    outcome="passed",
    gpu_kind="hardware",
    cases=[Case("t", "passed")],
    metrics=[Metric("speed", [1.0], "GB/s", True)],
)
FAILED = replace(PASSED, outcome="failed", status=1, cases=[Case("t", "failed")])


def run(cell, policy):
    return Record(cells=[cell], settings={"gpu-policy": [policy]})


@pytest.mark.parametrize("virtual", [REHEARSED, STOPPED])
@pytest.mark.parametrize("real", [PASSED, FAILED, replace(PASSED, gpu_kind=""), BLOCKED, BLANK])
def test_a_rehearsal_and_a_run_on_hardware(virtual, real):
    sides = [run(virtual, "virtual"), run(real, "auto")]
    for found in (diff.compare(*sides), diff.compare(*sides[::-1])):
        assert found.summary == "No changes." and "on a virtual GPU" in found.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        (REHEARSED, REHEARSED, "No changes."),
        (STOPPED, STOPPED, "No changes."),
        (REHEARSED, STOPPED, "1 regressed."),
        (REHEARSED, BLOCKED, "1 regressed."),
        (STOPPED, REHEARSED, "1 fixed."),
        (REHEARSED, BLANK, "1 vanished."),
        (BLANK, REHEARSED, "1 added."),
    ],
)
def test_two_rehearsals(old, new, summary):
    found = diff.compare(run(old, "virtual"), run(new, "virtual"))
    assert (found.summary, found.notes) == (summary, [])


def test_releases_of_one_run_skip_one_that_has_no_result():
    cells = [(REHEARSED, "7.0"), (BLANK, "7.1"), (STOPPED, "7.2")]
    found = diff.across(Record(cells=[replace(c, id=f"p/{n}/gfx942/gpu") for c, n in cells]))
    (change,) = found.changes["regressed"]
    assert (change.old_cell, change.old, change.new) == ("p/7.0/gfx942/gpu", "rehearsed", "failed")


@pytest.mark.parametrize("test", ["", "t"])
def test_a_bisection_takes_a_rehearsal_as_good_only_if_it_asked_for_one(test):
    asked = [(REHEARSED, "virtual"), (REHEARSED, "auto"), (STOPPED, "virtual")]
    answers = [bisect.judge(cell, test, Path(), policy).answer for cell, policy in asked]
    assert answers == ["good", "unknown", "bad"]
