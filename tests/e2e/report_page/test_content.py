"""What report.html shows of a run, and that it shows it as text."""

import os
import sys
from pathlib import Path

import pytest

from rocmports.results.model import Case, CellResult, Metric, Record

MARKUP = """</script><!--<img src=x onerror="document.title='run'">'&amp;{{7*7}}\x1b\x00"""
SHOWN = MARKUP.replace("\x1b", "\\x1b").replace("\x00", "\\x00")


def two_releases(name="conv", message="1 != 2"):
    def cell(release, outcome, milliseconds):
        return CellResult(
            id=f"tf/{release}/gfx942/cc",
            outcome=outcome,
            status=int(outcome == "failed"),
            cases=[Case("gemm", "passed"), Case(name, outcome, 1, message * (outcome == "failed"))],
            metrics=[Metric(f"{name} time", milliseconds, "ms", False)],
            log="cc.log",
            repeat=["rocm-ports", "run"],
        )

    idle = CellResult(id="tf/7.2/gfx90a/cc", outcome="not-run", reason=message, needs_gpu=True)
    return Record(cells=[cell("7.2", "failed", [20, 21]), cell("7.0", "passed", [10, 11]), idle])


def test_a_real_regression_has_its_log_and_rechecks_and_a_command_that_works(page, toy):
    name = "it's$HOME"
    toy.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = toy.cwd / "suite.sh"
    script.write_text('echo case other passed; echo case it\\\'s\\$HOME "$1"; echo the last line')
    flags = "--suite", "cpu", "--script"
    old = toy.json("toy.test", *flags, f"sh {script} passed")["run_dir"]
    new = toy.json("qualify", "toy", "--baseline", old, *flags, f"sh {script} failed", status=1)
    page.visit(Path(new["run_dir"], "report.html").as_uri())
    in_overview = page.texts("#comparison code")
    page.follow(".counts [data-is=regressed]")
    assert page.texts("#rows b") == [name]
    assert page.texts("#rows .rechecks") == ["Recheck 1: failed. Recheck 2: failed."]
    (log,) = page.texts("#rows .log pre")
    assert "the last line" in log
    assert len(page.texts("#rows .recheck summary")) == 2

    command = page.copied("#rows .copy")
    assert [command] == in_overview
    toy(program=["bash", "-c", command], status=1)
    again = toy.record()
    assert again["folder"] != Path(new["run_dir"])
    cases = [(case["name"], case["outcome"]) for c in again["cells"] for case in c["cases"]]
    assert cases == [(name, "failed")]


def test_matrix_comparison_plot_and_search(page, tmp_path):
    (tmp_path / "cc.log").write_text("the last line")
    page.open(tmp_path, two_releases())
    assert page.texts(".matrix th") == ["tf", "gfx942", "gfx90a", "7.0", "7.2"]
    assert page.texts(".cell span") == ["passed", "failed", "not-run"]
    assert page.texts("#comparison summary .mark") == ["regressed", "slowed"]
    old, new = page.driver.find_elements("css selector", "#metrics circle")
    assert old.rect["x"] < new.rect["x"] and old.rect["y"] > new.rect["y"]
    page.filter("GEMM 7.2")
    assert page.texts(".item b") == ["gemm"]
    assert page.texts("#count") == ["1 of 4 tests"]
    page.filter("is:regressed")
    assert page.texts("#rows :is(b, pre)") == ["conv", "1 != 2", "the last line"]
    page.filter("is:slowed")
    assert page.texts("#rows code") == ["rocm-ports run"]  # No metric is repeated alone.


def test_markup_and_control_characters_stay_text(page, tmp_path):
    (tmp_path / "cc.log").write_text(MARKUP)
    record = two_releases(MARKUP, MARKUP)
    record.warnings, record.settings = [MARKUP], {MARKUP: [MARKUP]}
    record.cells[0].archives = [{"path": "a", "sha256": MARKUP}]
    record.cells[0].rehearsal = {"kernels": [MARKUP]}
    page.open(tmp_path, record)
    page.driver.execute_script("document.querySelectorAll('details').forEach((d) => d.open = true)")
    assert page.driver.title.startswith("failed: rocm-ports")
    for place in (
        *("#comparison b", "#comparison pre", "#failures b", ".log pre", "#rows b", "#rows pre"),
        *("#idle p", ".warning", ".bundle code", ".kernels li"),
    ):
        assert SHOWN in page.texts(place), place
    assert SHOWN in page.texts("#glance b")
    page.follow("#comparison .item a")
    assert page.texts("#rows b") == [SHOWN] and SHOWN in page.texts(".choice")
    assert page.driver.find_elements("css selector", "img") == []


def test_the_overview_needs_no_script(page, without_gpu):
    page.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        page.visit(without_gpu)
        assert page.texts("#filter, #back, #tests") == []
        assert page.texts(".bundle b") == ["whisper.tar.gz"] and len(page.texts(".card")) == 30
    finally:
        page.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})


@pytest.mark.parametrize(
    "cases", [[Case("conv", "failed", 0, "1 != 2")], []], ids=["test", "suite"]
)
def test_a_failure_on_both_releases_is_said_to_be_old(page, tmp_path, cases):
    cells = [
        CellResult(id=f"tf/{release}/gfx942/cc", outcome="failed", status=1, cases=cases)
        for release in ("6.4", "7.2")
    ]
    page.open(tmp_path, Record(cells=cells))
    counts = page.texts(".counts a")
    assert (counts[0], counts[-1]) == ("0 regressed", "1 already failed")
    assert page.texts(".card[data-cells*='7.2'] .since") == ["Already failed on 6.4"]
    assert page.texts(".card[data-cells*='6.4'] .since") == []
    assert "Already failed on 6.4" in (tmp_path / "summary.md").read_text()
    page.follow(".counts [data-is=already-failed]")
    assert page.texts("#rows .since") == ["Already failed on 6.4"]
