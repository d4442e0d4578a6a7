"""report.html in real Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys

from benchmarks.diff import sample
from rocmports.results import diff, report
from rocmports.results.model import Case, CellResult, Metric, Record

MARKUP = """</script><!--<img src=x onerror="document.title='run'">'&amp;{{7*7}}\x1b\x00"""
SHOWN = MARKUP.replace("\x1b", "\\x1b").replace("\x00", "\\x00")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, folder, record, comparison=None):
        report.write(folder, record, comparison)
        self.driver.get((folder / "report.html").as_uri())

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """The text of each element that is on show."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((e) => e.checkVisibility()).map((e) => e.textContent)"""
        return self.driver.execute_script(script, selector)

    def filter(self, words):
        self.find("#filter").send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, words)


@pytest.fixture(scope="module")
def driver():
    programs = shutil.which("chromium"), shutil.which("chromedriver")
    assert all(programs), "install chromium and chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as driver:
        yield driver


@pytest.fixture
def page(driver):
    yield Page(driver)
    assert (
        driver.get_log("browser") == []
    )  # No script error, and nothing that the page tried to load.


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


def test_matrix_comparison_plot_and_log(page, tmp_path):
    (tmp_path / "cc.log").write_text("the last line")
    page.open(tmp_path, two_releases())
    assert page.texts(".matrix th") == ["tf", "gfx942", "gfx90a", "7.0", "7.2"]
    assert page.texts(".cell span") == ["passed", "failed", "not-run"]
    assert page.texts("#comparison summary .mark") == ["regressed", "slowed"]
    assert page.texts("#comparison code") == ["rocm-ports run --test conv"]
    old, new = page.driver.find_elements("css selector", "#metrics circle")
    assert old.rect["x"] < new.rect["x"] and old.rect["y"] > new.rect["y"]
    page.find(".log summary").click()
    assert page.texts(".log pre") == ["the last line"]
    page.find("#comparison .copy").click()
    page.find("#filter").send_keys(Keys.CONTROL, "v")
    assert page.find("#filter").get_property("value") == "rocm-ports run --test conv"


def test_filter(page, tmp_path):
    page.open(tmp_path, two_releases())
    page.filter("GEMM 7.2")
    assert page.texts(".item b") == ["gemm"]
    assert page.texts("#count") == ["1 of 6"]
    page.filter("is:regressed")
    assert page.texts(".item b") == ["conv", "conv"]
    page.find(".cell[data-is=not-run]").click()
    assert page.texts(".item b") == ["tf/7.2/gfx90a/cc"]


def test_markup_and_control_characters_stay_text(page, tmp_path):
    (tmp_path / "cc.log").write_text(MARKUP)
    record = two_releases(MARKUP, MARKUP)
    record.warnings, record.settings = [MARKUP], {MARKUP: [MARKUP]}
    page.open(tmp_path, record)
    page.driver.execute_script("document.querySelectorAll('details').forEach((d) => d.open = true)")
    assert page.driver.title.startswith("failed, regressed")
    assert page.driver.find_elements("css selector", "img") == []
    for place in (
        "#comparison b",
        "#comparison pre",
        "#failures b",
        ".log pre",
        "#rows b",
        "#rows pre",
        "#idle .dim",
        ".warning",
    ):
        assert SHOWN in page.texts(place), place


def test_200_000_tests_are_searched_but_not_all_drawn(page, tmp_path):
    old, new = sample("7.0"), sample("7.2")
    comparison = diff.compare(old, new)
    page.open(tmp_path, new, comparison)
    assert page.driver.execute_script("return document.querySelectorAll('*').length") < 15_000
    last = new.cells[-1].cases[-1].name
    page.filter(last)
    assert page.texts("#rows b") == [last]
    page.find(".counts [data-is=regressed]").click()
    assert page.texts("#count")[0].startswith(f"{len(comparison.changes['regressed']):,} of ")
    page.find("#more").click()
    assert len(page.texts("#rows b")) == 200
