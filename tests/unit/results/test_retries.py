"""Retries are flaky, and errors that belong to no test are not lost, whoever wrote the JUnit."""

import subprocess
import sys

import pytest

from rocmports.errors import BadInput
from rocmports.results import junit, sides
from tests.support import write

FAILURE = '<failure message="wrong sum"/>'


def case(name, inside="", more=""):
    return f'<testcase classname="Ops" name="{name}" {more}>{inside}</testcase>'


def suite(*inside, name="pytest", more=""):
    return f'<testsuites><testsuite name="{name}" {more}>{"".join(inside)}</testsuite></testsuites>'


@pytest.fixture
def changes(tmp_path):
    """Returns the changed tests by kind, between two folders that are given as files by path."""

    def changes(old, new):
        for side, files in (("old", old), ("new", new)):
            for path, text in files.items():
                write(tmp_path / side / path, text)
        found = sides.compare(tmp_path / "old", tmp_path / "new")[1].changes
        return {kind: [change.test for change in some] for kind, some in found.items() if some}

    return changes


def test_real_pytest_rerunfailures(tmp_path):
    tests = """
        import pytest
        tries = []
        @pytest.mark.flaky
        def test_second_time():
            tries.append(1)
            assert len(tries) > 1
        @pytest.mark.flaky
        def test_never(): assert 0
        def test_always(): pass
    """
    write(tmp_path / "test_x.py", tests)
    argv = [sys.executable, "-m", "pytest", "--junitxml=r.xml", "--disable-plugin-autoload"]
    subprocess.run([*argv, "-p", "pytest_rerunfailures"], cwd=tmp_path, capture_output=True)
    assert [c.outcome for c in junit.read(tmp_path / "r.xml")] == ["flaky", "failed", "passed"]


@pytest.mark.parametrize(
    ("attempts", "outcome"),
    [
        (['<rerun message="wrong sum"/>'], "flaky"),
        (['<rerun message="wrong sum"/>', ""], "flaky"),
        ([f"<rerun/>{FAILURE}"], "failed"),
        (["<flakyFailure/>"], "flaky"),
        ([FAILURE, "<error/>", ""], "flaky"),
        ([FAILURE, "<error/>"], "failed"),
        ([FAILURE, "<skipped/>"], "failed"),
        (["", "", FAILURE], "failed"),
        (["""<skipped message='{"num_red": 1, "num_green": 2}'/>"""], "flaky"),
        (["""<skipped message='{"num_red": 3, "num_green": 0}'/>"""], "failed"),
        (["""<skipped message='{"num_red" is odd'/>"""], "skipped"),
    ],
)
def test_attempts_in_one_file(tmp_path, attempts, outcome):
    path = write(tmp_path / "r.xml", suite(*(case("add", inside) for inside in attempts)))
    assert [c.outcome for c in junit.read(path)] == [outcome]


def test_a_name_that_another_runner_lists_twice_is_no_retry(tmp_path):
    path = write(tmp_path / "r.xml", suite(case("add", FAILURE), case("add"), name="Ops"))
    assert [c.outcome for c in junit.read(path)] == ["failed"]


@pytest.mark.parametrize(
    ("failed_at", "passed_at", "name", "kind"),
    [
        ("", "", "pytest", "regressed"),
        ("", "2026-01-01T10:05", "pytest", "regressed"),
        ("2026-01-01T10:00", "2026-01-01T10:00", "pytest", "regressed"),
        ("2026-01-01T10:00", "2026-01-01T10:05", "pytest", "flaky"),
        ("2026-01-01T10:00", "2026-01-01T10:05", "Ops", "flaky"),  # As written for a crash.
        ("2026-01-01T10:05", "2026-01-01T10:00", "pytest", "regressed"),
    ],
)
def test_pytorch_retries_in_a_new_process(changes, failed_at, passed_at, name, kind):
    at = "python-pytest/test_ops/test_ops-{}.xml".format
    new = {
        at("f0"): suite(case("add", FAILURE), name=name, more=f'timestamp="{failed_at}"'),
        at("0a"): suite(case("add"), more=f'timestamp="{passed_at}"'),
        at("7c"): suite(case("mul"), more=f'timestamp="{passed_at}"'),
    }
    assert changes({at("11"): suite(case("add"), case("mul"))}, new) == {kind: ["Ops.add"]}


def test_a_pass_in_an_unrelated_file_excuses_no_failure(changes):
    old = {"gfx90a.xml": suite(case("add")), "gfx942.xml": suite(case("add"))}
    new = old | {"gfx90a.xml": suite(case("add", FAILURE))}
    assert changes(old, new) == {"regressed": ["Ops.add"]}


@pytest.mark.parametrize(
    ("attempt", "flaky"),
    [
        (suite(case("add", FAILURE), case("mul"), name="Ops"), ["Ops.add"]),
        (suite('<testcase name="ops_test"><error/></testcase>'), ["Ops.add", "Ops.mul"]),
        ("<testsuites><testsu", ["Ops.add", "Ops.mul"]),
    ],
    ids=["failure", "crash", "cut short"],
)
def test_bazel_attempts(changes, attempt, flaky):
    old = {"ops_test/test.xml": suite(case("add"), case("mul"), name="Ops")}
    assert changes(old, old | {"ops_test/test_attempts/attempt_1.xml": attempt}) == {"flaky": flaky}


BROKEN_SUITES = [
    (suite(case("add"), '<error message="teardown"/>', name="Ops"), "Ops"),
    (suite(case("add"), name="Ops", more='errors="1"'), "Ops"),
    (suite(case("add", more='status="error"'), name="Ops"), "Ops.add"),
    (suite(case("add", more='status="FAILED"'), name="Ops"), "Ops.add"),
]


@pytest.mark.parametrize(("broken", "name"), BROKEN_SUITES, ids=range(4))
def test_an_error_without_a_failure_element_regresses_and_is_fixed(changes, broken, name):
    good, bad = {"r.xml": suite(case("add"), name="Ops")}, {"r.xml": broken}
    assert changes(good, bad) == {"regressed": [name]}
    assert changes(bad, good) == {"fixed": [name]}
    assert changes(bad, bad) == {}


def test_other_xml_in_a_folder_is_passed_over(changes):
    coverage = {"coverage.xml": '<?xml version="1.0" ?><coverage line-rate="1"/>'}
    with pytest.raises(BadInput, match="no JUnit XML"):
        changes(coverage, coverage)
    old, new = ({"r.xml": suite(case("add", inside))} for inside in ("", FAILURE))
    assert changes(old, new) == {"regressed": ["Ops.add"]}
