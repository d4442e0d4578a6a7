"""What matters is on the first screen of report.html, and can be read, at any width."""

import pytest

from rocmports.results.model import Case, CellResult, Record
from tests.e2e.report_page.browser import SCREENS, cell

LONG = "//tensorflow/core/kernels:" + "DepthwiseConv2DBackpropFilterGpuTest_" * 5


@pytest.fixture(params=SCREENS, ids=lambda screen: f"{screen[0]}px", autouse=True)
def _screen(request, page):
    page.resize(*request.param)


def busy_run():
    """A run on three releases and four targets, with long names, failures and an artifact."""

    def result(release, gfx, suite):
        id = f"tf/{release}/{gfx}/{suite}"
        if suite == "xla":
            return CellResult(id=id, outcome="unsupported", reason="no XLA")
        if suite == "bench":
            return CellResult(id=id, outcome="not-run", reason="no AMD GPU", needs_gpu=True)
        outcome = "failed" if release == "7.2" else "expected-failure"
        cases = [Case(f"{LONG}{n}", outcome, 1, "expected 1, got 2") for n in range(30)]
        made = [{"path": f"/dist/libtensorflow-{release}-{gfx}.tar.gz", "sha256": "ab" * 32}]
        status, repeat = int(outcome == "failed"), ["rocm-ports", "run", "--select", id]
        return CellResult(
            id=id, outcome=outcome, status=status, cases=cases, archives=made, repeat=repeat
        )

    cells = [
        result(release, gfx, suite)
        for release in ("6.4-debian", "7.0", "7.2")
        for gfx in ("gfx90a", "gfx942", "gfx1100", "gfx1201")
        for suite in ("cc", "bench", "xla")
    ]
    return Record(cells=cells, warnings=["A warning of some length, " * 8] * 5)


def test_a_run_with_no_gpu_shows_the_reason_and_the_bundle_first(page, without_gpu):
    page.visit(without_gpu)
    assert page.texts("[data-of=bundles] a > *") == ["whisper.tar.gz", "37 MiB"]
    assert page.texts("[data-of=idle] .dim")[0] == "this machine has no AMD GPU"
    for place in ("h1 .mark", "#status", "#gpu", "[data-of=bundles] b", "[data-of=idle] .dim"):
        assert page.in_sight(place), place
    assert page.texts(".port") == ["whisper"] and page.texts(".unsupported") == ["1 unsupported"]
    assert len(page.texts("#idle .ids a")) == 17
    counts = page.driver.find_elements("css selector", "[data-of=idle] b")
    assert sum(int(each.get_property("textContent").split()[0]) for each in counts) == 17


def test_a_failed_run_shows_a_failure_and_an_artifact_first(page, tmp_path):
    page.open(tmp_path, busy_run())
    assert page.texts("[data-of=failures] .dim")[0] == "expected 1, got 2"
    for place in ("h1 .mark", "[data-of=failures] .dim", "[data-of=bundles] b"):
        assert page.in_sight(place), place


def test_the_results_of_a_search_or_a_click_and_the_way_back_are_in_sight(page, tmp_path):
    page.open(tmp_path, busy_run())
    page.filter("GpuTest_7")
    assert all(map(page.in_sight, ["#rows .mark", "#filter", "#back"]))
    page.follow("#back")
    page.follow(cell("7.2/gfx1201/cc"))
    assert page.texts(".choice") == ["tf/7.2/gfx1201/cc"]
    assert all(map(page.in_sight, ["#failures [data-cells*=gfx1201] h3", "#rows .mark", "#back"]))
    page.centre("#rows .item:last-child")
    assert page.in_sight("#back")


def test_long_names_leave_room_for_the_message_and_no_word_is_cut(page, tmp_path):
    page.open(tmp_path, busy_run())
    assert page.overflowing("html, .mark, .matrix, .cell, .cell span, .unsupported") == []
    for place in ("#failures .item:not([open]) .brief", "#rows .brief"):
        assert set(page.texts(place)) == {"expected 1, got 2"}
        assert page.overflowing(place) == [] and page.find(place).rect["width"] > 100
    page.follow("#glance dd a")
    assert page.texts("#rows b") == [f"{LONG}0"] and page.overflowing("html, #rows b") == []
