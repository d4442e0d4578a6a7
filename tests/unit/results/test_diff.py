import json
import math
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.cli import invoke_adapter
from rocmports.compare import bisect
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.results import diff, record, report, sides
from rocmports.results.model import WHOLE_STEP, Case, CellResult, Metric, Record
from rocmports.run import baseline, flags
from rocmports.run.run_folder import Run


def cell(release, outcome=None, *, gfx="gfx942", suite="cc", status=None, metrics=(), **tests):
    outcome = outcome or ("failed" if "failed" in tests.values() else "passed")
    name = f"tf/{release}/{gfx}/{suite}"
    return CellResult(
        id=name,
        outcome=outcome,
        status={"failed": 1, "blocked": 1, "infra": 3}.get(outcome, 0)
        if status is None
        else status,
        cases=[Case(test, result) for test, result in tests.items()],
        metrics=list(metrics),
        repeat=["rocm-ports", "run", "--select", name],
    )


def run(*cells):
    return Record(cells=list(cells), planned=[cell.id for cell in cells])


def named(comparison):
    return {kind: [c.test for c in found] for kind, found in comparison.changes.items() if found}


def changes(old, new, **more):
    return named(diff.compare(run(old), run(new), **more))


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("passed", "passed", None),
        ("passed", "failed", "regressed"),
        ("flaky", "failed", "regressed"),
        ("passed", "skipped", "vanished"),
        ("passed", None, "vanished"),
        ("passed", "flaky", "flaky"),
        ("passed", "expected-failure", "expected"),
        ("failed", "passed", "fixed"),
        ("failed", "skipped", "vanished"),
        ("failed", "expected-failure", None),
        ("expected-failure", "unexpected-pass", "fixed"),
        ("skipped", "failed", "added"),
        ("skipped", None, None),
        (None, "failed", "added"),
    ],
)
def test_one_test_across_releases(old, new, kind):
    before = cell("7.0", other="passed", **({"t": old} if old else {}))
    after = cell("7.2", other="passed", **({"t": new} if new else {}))
    assert changes(before, after) == ({kind: ["t"]} if kind else {})


@pytest.mark.parametrize(
    "new",
    [
        cell("7.2", "infra", t="failed"),
        cell("7.2", "not-run"),
        cell("7.2", "unsupported"),
        cell("7.2", "blocked", status=3),
    ],
    ids=lambda cell: cell.outcome,
)
def test_what_did_not_run_has_vanished_and_never_regressed(new):
    assert changes(cell("7.0", t="passed"), new) == {"vanished": ["t"]}
    assert changes(cell("7.0"), new) == {"vanished": [""]}
    assert changes(new, cell("7.14", t="failed")) == {"added": ["t"]}


def test_a_suite_that_breaks_with_no_failed_test_has_regressed():
    old = cell("7.0", t="passed")
    assert changes(old, cell("7.2", "blocked")) == {"regressed": [""], "vanished": ["t"]}
    assert changes(old, cell("7.2", "failed", t="passed")) == {"regressed": [""]}
    assert changes(cell("7.0", t="failed"), cell("7.2", "failed", t="passed")) == {
        "regressed": [""]
    }
    assert changes(cell("7.0", "failed"), cell("7.2")) == {"fixed": [""]}


def test_a_crash_is_the_suite_s_and_no_test_of_its_own():
    crashed = cell("7.1", **{WHOLE_STEP: "failed"})
    assert changes(cell("7.0", t="passed"), crashed) == {"regressed": [""], "vanished": ["t"]}
    assert changes(crashed, cell("7.2", t="passed")) == {"fixed": [""], "added": ["t"]}


def test_cells_pair_by_release_and_else_with_the_nearest_earlier():
    old = run(cell("7.10", t="passed"), cell("7.2", t="passed"), cell("6.4", t="passed"))
    found = diff.compare(old, run(cell("7.2", t="failed"), cell("7.14", t="failed")))
    assert [(c.old_cell[3:-10], c.cell[3:-10]) for c in found.changes["regressed"]] == [
        ("7.2", "7.2"),
        ("7.10", "7.14"),
    ]
    assert found.changes["regressed"][0].command[-3:] == ["tf/7.2/gfx942/cc", "--test", "t"]
    assert found.notes == ["tf/6.4/gfx942/cc of old was not compared: it has no counterpart."]


def test_targets_are_never_mixed():
    found = diff.compare(run(cell("7.0", t="passed")), run(cell("7.2", gfx="gfx90a", t="failed")))
    assert named(found) == {"vanished": ["t"], "added": ["t"]}
    assert "same --gfx" in found.notes[0]


def test_a_release_that_did_not_run_hides_no_regression():
    found = diff.across(run(cell("7.2", t="failed"), cell("7.1", "infra"), cell("7.0", t="passed")))
    assert found.changes["regressed"][0].old_cell == "tf/7.0/gfx942/cc"
    assert diff.across(run(cell("7.2"))) is None


@pytest.mark.parametrize(
    ("old", "new", "higher", "threshold", "kind"),
    [
        ([100], [90], True, 0.05, "slowed"),
        ([100], [90], False, 0.05, "faster"),
        ([100], [110], False, 0.05, "slowed"),
        ([100], [95], True, 0.05, None),
        ([100], [90], True, 0.15, None),
        ([80, 100, 120], [70, 90, 110], True, 0.05, None),
        ([99, 100, 101], [89, 90, 91], True, 0.05, "slowed"),
        ([100] * 19 + [1], [90] * 20, True, 0.05, "slowed"),
        ([0], [1], False, 0.05, "slowed"),
        ([100], [math.nan], True, 0.05, "vanished"),
    ],
)
def test_metrics(old, new, higher, threshold, kind):
    before, after = (cell("7.2", metrics=[Metric("m", v, "x", higher)]) for v in (old, new))
    assert changes(before, after, threshold=threshold) == ({kind: ["m"]} if kind else {})


@pytest.mark.parametrize(
    ("old", "new", "slowed"), [(2, 5, True), (2, 3.5, False), (0.01, 0.5, False)]
)
def test_a_test_s_own_time_counts_only_when_it_is_far_longer(old, new, slowed):
    before, after = cell("7.0", t="passed"), cell("7.2", t="passed")
    before.cases[0].seconds, after.cases[0].seconds = old, new
    assert changes(before, after) == ({"slowed": ["t"]} if slowed else {})


@pytest.fixture
def runs(tmp_path):
    speed = [Metric("m", [100.0], "ms", False)], [Metric("m", [120.0], "ms", False)]
    old = run(
        cell("7.0", a="passed", b="passed", metrics=speed[0]), cell("7.0", suite="gpu", g="passed")
    )
    new = run(
        cell("7.2", a="failed", b="passed", metrics=speed[1]), cell("7.2", "not-run", suite="gpu")
    )
    for name, content in (("old", old), ("new", new)):
        record.save(tmp_path / name, content)
        report.write(tmp_path / name, content)
    return tmp_path / "old", tmp_path / "new"


@pytest.mark.parametrize("files", [("", ""), ("junit.xml", "junit.xml"), ("run.json", "junit.xml")])
def test_a_run_s_junit_compares_as_its_folder(runs, files):
    found = sides.compare(runs[0] / files[0], runs[1] / files[1])[1]
    assert named(found) == {"regressed": ["a"], "vanished": ["g"], "slowed": ["m"]}
    assert found.changes == sides.compare(*runs)[1].changes


def test_another_tool_s_junit_is_compared_with_the_likest_cell(runs, tmp_path):
    (tmp_path / "x.xml").write_text(
        '<testsuite><testcase name="a"/><testcase name="b"/></testsuite>'
    )
    assert named(sides.compare(tmp_path / "x.xml", runs[1])[1]) == {
        "regressed": ["a"],
        "added": ["m"],
    }


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ({}, 1),
        ({"fail_on": ["none"]}, 0),
        ({"fail_on": ["fixed;added"]}, 0),
        ({"fail_on": ["Slowed"]}, 1),
        ({"fail_on": ["slowed"], "threshold": "25%"}, 0),
    ],
)
def test_the_task_s_status_and_json(runs, capsys, flags, status):
    words = [
        f"--{name.replace('_', '-')}={text}"
        for name, value in flags.items()
        for text in ([value] if isinstance(value, str) else value)
    ]
    assert invoke_adapter.main(["report.diff", *map(str, runs), "--json", *words]) == status
    document = json.loads(capsys.readouterr().out)
    assert document["regressed"][0]["test"] == "a"
    assert document["fixed"] == document["added"] == []


@pytest.mark.parametrize(("side", "place"), [(0, "."), (1, "."), (1, "run.json")])
def test_a_report_does_not_overwrite_what_it_compares(runs, side, place):
    before = [(folder / "junit.xml").read_bytes() for folder in runs]
    with pytest.raises(BadInput, match="would overwrite"):
        baseline.compare_paths(runs[0], runs[1] / "junit.xml", 0.05, runs[side] / place)
    assert [(folder / "junit.xml").read_bytes() for folder in runs] == before


def test_two_files_with_no_test_do_not_pass_as_unchanged(tmp_path):
    (path := tmp_path / "x.xml").write_text("<testsuites/>")
    with pytest.raises(BadInput, match="holds a test"):
        sides.compare(path, path)


def test_a_plan_that_is_not_merged_is_not_read_as_loose_junit(runs, tmp_path):
    shutil.copytree(runs[0], tmp_path / "plan/parts/one")
    with pytest.raises(BadInput, match=r"matrix\.merge"):
        sides.read(tmp_path / "plan")


def test_a_threshold_that_could_be_a_fraction_is_refused():
    with pytest.raises(BadInput, match=r"Write 10% or 0\.1%"):
        flags.THRESHOLD.parse(["0.1"])


def test_a_baseline_is_cut_to_what_the_run_asked_for(runs, tmp_path):
    settings = Settings({"baseline": [str(runs[0])], "test": ["b"]})
    new = run(cell("7.2", b="passed", metrics=[Metric("m", [100.0], "ms", False)]))
    narrow = Run(tmp_path / "narrow", new)
    compared = baseline.compared(narrow, settings)
    assert (compared.comparison_status, compared.comparison.plain()["vanished"]) == (0, [])
    assert "outside this run" in diff.load(tmp_path / "narrow").notes[0]
    assert baseline.compared(narrow, settings.but(test=None)).comparison_status == 1


@given(st.integers(2, 70), st.data())
def test_bisection_names_every_release_that_could_be_the_first_bad(count, data):
    first_bad = data.draw(st.integers(1, count - 1))
    broken = data.draw(st.sets(st.integers(0, count - 1))) - {0, count - 1}
    asked = []

    def ask(name):
        asked.append(name)
        return "unknown" if int(name) in broken else "bad" if int(name) >= first_bad else "good"

    good, suspects = bisect.halve_releases([str(index) for index in range(count)], ask)
    assert int(good) == max(set(range(first_bad)) - broken)
    assert int(suspects[-1]) == min(set(range(first_bad, count)) - broken)
    assert str(first_bad) in suspects
    assert len(asked) == len(set(asked))
    assert broken or len(asked) <= math.ceil(math.log2(count))


@pytest.mark.parametrize(
    ("result", "test", "answer"),
    [
        (cell("7.2", t="passed", other="failed"), "t", "good"),
        (cell("7.2", t="passed", other="failed"), "", "bad"),
        (cell("7.2", t="expected-failure"), "t", "bad"),
        (cell("7.2", t="skipped"), "t", "unknown"),
        (cell("7.2", "failed", t="passed"), "t", "bad"),
        (cell("7.2", "failed"), "t", "unknown"),
        (cell("7.2", "blocked"), "", "unknown"),
        (cell("7.2", "infra", t="failed"), "t", "unknown"),
    ],
)
def test_what_a_cell_tells_a_bisection(tmp_path, result, test, answer):
    assert bisect.judge(result, test, tmp_path).answer == answer


def test_a_broken_build_is_one_change_for_each_release_and_hides_no_other():
    def cells(release, outcome=None, **tests):
        made = [cell(release, outcome, suite=suite, **tests) for suite in "ab"]
        for each in made if outcome else ():
            each.reason = f"tf/{release}/build: a.c:1:1: error: no"
        return made

    good, later = cells("7.0", t="passed"), cells("7.14", t="passed")
    later[1].cases.append(Case("new", "failed"))
    found = diff.across(run(*good, *cells("7.1", "blocked"), *cells("7.2", "blocked"), *later))
    builds = [(change.build, len(change.cells)) for change in found.changes["regressed"]]
    assert builds == [("tf/7.1/build", 2), ("tf/7.2/build", 2)]
    assert named(found) == {"regressed": ["", ""], "added": ["new"]}
    mended = diff.compare(run(*cells("7.2", "blocked")), run(*later))
    assert named(mended) == {"fixed": [""], "added": ["new"]}
