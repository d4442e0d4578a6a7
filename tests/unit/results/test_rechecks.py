"""No failure is lost when tests are named, or when their suite is run again."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.results import diff, outcomes
from rocmports.results.model import WHOLE_STEP, Case, CellResult, Record

TESTS = st.lists(
    st.tuples(st.sampled_from("abc"), st.sampled_from(["passed", "failed", "skipped"])), max_size=5
)


def ran(tests, name="7.2/gfx942/unit"):
    cell = CellResult(id=f"p/{name}", outcome="passed", cases=[Case(*test) for test in tests])
    outcomes.decide(cell)
    return cell


def failed(cell):
    return {case.name for case in cell.cases if case.outcome == "failed"}


@given(
    suites=st.lists(TESTS, min_size=1, max_size=3),
    names=st.sets(st.sampled_from("abcd"), min_size=1),
)
def test_named_tests_pass_just_if_each_ran_and_nothing_failed(suites, names):
    cells = [ran(tests, f"7.2/gfx942/s{number}") for number, tests in enumerate(suites)]
    failures = [failed(cell) for cell in cells]
    for cell in cells:
        outcomes.narrow(cell, names)
    record = Record(cells=cells, settings={"test": sorted(names)})
    outcomes.require_named_tests(record)
    passed = {name for tests in suites for name, outcome in tests if outcome == "passed"}
    assert (record.status == 0) == (names <= passed and not any(failures))
    assert all(before <= failed(cell) for before, cell in zip(failures, cells, strict=True))


@pytest.mark.parametrize(("suite", "status"), [("gpu", 0), ("unit", 1)])
def test_a_suite_that_could_not_run_excuses_only_its_own_tests(suite, status):
    cells = [
        ran([("a", "passed")], f"7.2/gfx942/{suite}"),
        ran([("b", "passed")], "7.2/gfx90a/unit"),
        CellResult(id="p/7.2/gfx90a/gpu", outcome="not-run"),
    ]
    record = Record(cells=cells, settings={"test": ["a"]})
    outcomes.require_named_tests(record)
    assert record.status == status


@given(first=TESTS, retries=st.lists(TESTS, min_size=1, max_size=3))
def test_a_suite_stays_failed_until_a_whole_run_has_no_failure(first, retries):
    cell = ran([*first, ("a", "failed")])
    seen = failed(cell)
    for retry in map(ran, retries):
        outcomes.amend(cell, retry, "passed on a retry")
        seen |= failed(retry)
        assert failed(retry) <= failed(cell) and cell.status >= retry.status * bool(failed(retry))
        assert seen == {case.name for case in cell.cases if case.outcome in ("failed", "flaky")}


def test_a_crash_that_does_not_come_again_excuses_no_failure_before_it():
    cell = ran([("a", "failed"), (WHOLE_STEP, "failed")])
    outcomes.amend(cell, ran([("b", "passed")]), "passed on a retry")
    assert (cell.outcome, failed(cell)) == ("failed", {"a"})


def test_a_pass_of_the_same_name_hides_no_regression():
    old, new = ran([("a", "passed")] * 2), ran([("a", "passed"), ("a", "failed")])
    assert diff.compare(Record(cells=[old]), Record(cells=[new])).summary == "1 regressed."


def test_a_skip_on_a_retry_does_not_undo_a_failure():
    final = [Case("a", "skipped"), Case("b", "passed"), Case("c", "skipped")]
    judged = outcomes.after_failures(final, [Case("a", "failed"), Case("b", "failed")])
    assert [case.outcome for case in judged] == ["failed", "flaky", "skipped"]
