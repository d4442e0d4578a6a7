"""An emulated result is never a pass, and is compared only with its like."""

from dataclasses import replace
from pathlib import Path

import pytest

from rocmports.compare import bisect
from rocmports.results import diff, junit, junit_writer, outcomes, report
from rocmports.results.model import SANITIZED, Case, CellResult, Record

BLANK = CellResult(id="p/7.2/gfx942/gpu", outcome="not-run", needs_gpu=True)
BLOCKED = replace(BLANK, outcome="blocked", status=1)


def ran(kind="emulated", seconds=1.0, **tests):
    cases = [Case(name, outcome.replace("_", "-"), seconds) for name, outcome in tests.items()]
    cell = replace(BLANK, gpu_kind=kind, gpu_evidence="a kernel", cases=cases)
    outcomes.decide(cell)
    return cell


def compared(old, new, policies=("auto", "auto")):
    sides = zip((old, new), policies, strict=True)
    return diff.compare(*(Record(cells=[c], settings={"gpu-policy": [p]}) for c, p in sides))


@pytest.mark.parametrize(
    ("other", "outcome", "status"),
    [
        ("passed", "emulated", 0),
        ("flaky", "flaky", 0),
        ("infra", "infra", 3),
        ("failed", "failed", 1),
    ],
)
def test_outcomes(other, outcome, status):
    cell = ran(a="passed", b=other)
    assert (cell.outcome, cell.status) == (outcome, status)


def test_a_failure_outranks_what_the_emulator_lacks():
    assert ran(a="infra", b="failed").status == 1


@pytest.mark.parametrize("policy", ["auto", "emulated"])
@pytest.mark.parametrize(
    "other", [ran("hardware", a="failed"), replace(BLANK, outcome="rehearsed")]
)
def test_other_kinds_are_not_compared(other, policy):
    found = compared(ran(a="passed"), other, (policy, "auto"))
    assert found.summary == "No changes." and "only one side" in found.notes[0]


@pytest.mark.parametrize(
    ("new", "summary"),
    [
        (ran(a="passed", b="expected_failure", seconds=100), "No changes."),
        (ran(a="failed", b="expected_failure"), "1 regressed."),
        (ran(a="infra", b="expected_failure"), "1 vanished."),
        (BLOCKED, "1 regressed, 2 vanished."),
    ],
)
def test_two_emulations(new, summary):
    assert compared(ran(a="passed", b="expected_failure"), new).summary == summary


def test_a_comparison_says_if_only_one_side_was_sanitized():
    plain, watched = ran(a="passed"), replace(ran(a="failed"), notes=SANITIZED)
    assert "Only one run had --sanitize" in compared(plain, watched).notes[0]
    assert not compared(watched, watched).notes


def test_auto_and_emulated_give_the_same_kind():
    found = compared(ran(a="passed"), ran(a="failed"), ("auto", "emulated"))
    assert found.summary == "1 regressed."


def test_a_bisection_steps_round_only_the_test_that_cannot_be_emulated():
    cell = ran(a="passed", b="infra")
    trials = [bisect.judge(cell, test, Path()) for test in ("a", "b", "")]
    assert [(t.answer, t.infra) for t in trials] == [("good", False), *[("unknown", True)] * 2]
    assert bisect.judge(ran(a="passed"), "", Path()).answer == "good"


@pytest.mark.parametrize("outcome", ["passed", "expected_failure", "failed"])
def test_no_report_calls_it_a_real_gpu_or_a_pass(tmp_path, outcome):
    record = Record(cells=[ran(a=outcome)])
    assert record.summary.endswith("; 1 suite ran on an emulated GPU.")
    for text in (report.markdown(tmp_path, record, None), report.html(tmp_path, record, None)):
        assert "Nothing ran on a real GPU." in text
        assert "1 GPU suite ran on an emulated GPU." in text
        assert "✅" not in text and "rocm-ports: passed" not in text


def test_junit_says_so_and_reads_back(tmp_path):
    cell, path = ran(a="passed", b="infra", c="failed"), tmp_path / "junit.xml"
    junit_writer.write(path, Record(cells=[cell]))
    text = path.read_text()
    assert '<property name="gpu_kind" value="emulated"/>' in text
    assert 'failures="1" errors="1"' in text and text.count("ran on an emulated GPU") == 2
    assert junit.as_record(path, junit.suites(path)).cells == [cell]
