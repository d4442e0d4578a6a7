"""Which results between the ends of a bisection are the bad end's own failure."""

from pathlib import Path

import pytest

from rocmports.compare import bisect
from rocmports.results import outcomes
from rocmports.results.model import WHOLE_STEP, Case, CellResult


def ran(tests):
    """Each test has the message of its failure, or None if it passed."""
    cases = [
        Case(name, "failed" if message else "passed", message=message or "")
        for name, message in tests.items()
    ]
    cell = CellResult(id="p/7.2/gfx942/unit", outcome="passed", cases=cases)
    outcomes.decide(cell)
    return cell


def answer(here, bad, test="", good=None):
    cell, good = ran(here), ran(good or dict.fromkeys(bad))
    return bisect.against_ends(bisect.judge(cell, test, Path()), cell, test, good, ran(bad)).answer


@pytest.mark.parametrize("test", ["", "a"])
@pytest.mark.parametrize(
    ("here", "expected"),
    [
        ({"a": "got 5, and exited with status 3"}, "bad"),
        ({"a": "got 5", "b": "wrong"}, "bad"),
        ({"a": None, "b": "wrong"}, "good"),
        ({"b": None}, "unknown"),
        ({"b": "wrong"}, "unknown"),
        ({"a": "Unable to find executable"}, "unknown"),
        ({"a": 'failed on setup with "OSError"'}, "unknown"),
        ({"a": outcomes.NO_EVIDENCE}, "unknown"),
        ({WHOLE_STEP: "pytest exited with status 4"}, "unknown"),
        ({}, "unknown"),
    ],
)
def test_a_runners_test_is_followed_by_its_name(here, expected, test):
    assert answer(here, {"a": "got 7"}, test) == expected


def test_a_suite_is_good_before_its_failing_test_was_written():
    assert answer({"b": None}, {"a": "wrong", "b": None}, good={"b": None}) == "good"


@pytest.mark.parametrize(
    ("here", "bad", "expected"),
    [
        ("it exited with status 1", "it exited with status 1", "bad"),
        ("it exited with status 2", "it exited with status 1", "unknown"),
        ("it exited with status 134", "it exited with status 139", "bad"),
        ("it exited with status 0xC0000005", "it exited with status 1", "unknown"),
        ("it exited with status 127", "nothing that it printed matches 'ok'", "unknown"),
        ("timed out after 2 s", "nothing that it printed matches 'ok'", "unknown"),
    ],
)
def test_a_program_is_followed_by_how_it_ends(here, bad, expected):
    assert answer({"unit": here}, {"unit": bad}) == expected
