"""What the header and the list of problems put first, on the page and in the summary."""

from dataclasses import replace

import pytest

from rocmports.errors import BadInput
from rocmports.results import conclusion, diff, report
from rocmports.results.model import Case, CellResult, Record

OLD_FAILURES = dict.fromkeys("abc", "failed")


def entry(tests, release="7.2", suite="cc"):
    cases = [Case(name, outcome) for name, outcome in tests.items()]
    failed = "failed" in tests.values()
    id, outcome = f"tf/{release}/gfx942/{suite}", "failed" if failed else "passed"
    return CellResult(id=id, outcome=outcome, status=int(failed), cases=cases)


def open_diff(page, folder, old, new, *fail_on):
    old, new = Record(cells=old), Record(cells=new)
    page.open(folder, new, replace(diff.compare(old, new), fail_on=[*fail_on], stands_alone=True))


def test_old_failures_come_after_a_new_one_in_every_list(page, tmp_path):
    open_diff(page, tmp_path, [entry(OLD_FAILURES)], [entry(OLD_FAILURES | {"new": "failed"})])
    assert page.texts("#glance b") == ["new", "a", "b"]
    assert page.texts("#failures b") == page.texts("#rows b") == ["new", "a", "b", "c"]
    summary = (tmp_path / "summary.md").read_text()
    assert "**Problems: 4**\n\n- failed new in " in summary
    assert summary.index("| new | failed") < summary.index("| a | Already failed")


@pytest.mark.parametrize("later", ["failed", "passed"])
def test_an_earlier_release_s_failures_come_after_a_new_one(page, tmp_path, later):
    newer = entry(dict.fromkeys(OLD_FAILURES, later) | {"new": "failed"})
    page.open(tmp_path, Record(cells=[entry(OLD_FAILURES, "6.4"), newer]))
    assert page.texts("#glance b") == ["new", "a", "b"]


def test_suites_that_had_already_failed_come_last(page, tmp_path):
    old = [CellResult(id=f"tf/7.2/gfx942/{name}", outcome="failed", status=1) for name in "abc"]
    open_diff(page, tmp_path, old, [*old, entry({"new": "failed"})])
    assert page.texts("#glance b")[0] == "new"
    assert page.texts("#glance dd .dim")[1].startswith("Already failed in old.")


@pytest.mark.parametrize(
    ("kind", "first"), [("fixed", "mended"), ("vanished", "gone"), ("added", "new")]
)
def test_the_kind_that_failed_the_command_comes_first(page, tmp_path, kind, first):
    old = dict.fromkeys(OLD_FAILURES, "passed") | {"mended": "failed", "gone": "passed"}
    new = OLD_FAILURES | {"mended": "passed", "fine": "passed", "new": "failed"}
    open_diff(page, tmp_path, [entry(old)], [entry(new)], kind)
    assert page.texts("h1 .mark") == ["failed", kind]
    assert page.colour("h1 .mark + .mark") == "red"
    assert (page.texts("#glance .mark")[0], page.texts("#glance b")[0]) == (kind, first)
    assert (tmp_path / "summary.md").read_text().startswith(f"## rocm-ports: failed, {kind} (")


@pytest.mark.parametrize(
    ("error", "verdict", "status", "colour", "reason"),
    [
        (KeyboardInterrupt(), "interrupted", 130, "amber", "stopped by SIGINT"),
        (OSError("the disk is full"), "incomplete", 3, "amber", "the disk is full"),
        (BadInput("no such baseline"), "failed", 2, "red", "no such baseline"),
    ],
)
def test_a_command_that_was_stopped_has_not_passed(
    page, tmp_path, error, verdict, status, colour, reason
):
    record = Record(cells=[entry({"a": "passed"})])
    html = report.html(tmp_path, record, None, conclusion.of_error(error))
    (tmp_path / "report.html").write_text(html)
    page.visit((tmp_path / "report.html").as_uri())
    assert page.texts("h1 > *") == [verdict, f"exit status {status}"]
    assert page.colour("h1 .mark") == colour
    assert reason in page.texts("#reason")[0] and page.in_sight("#reason")
