"""Real Chromium, and pages that several files of tests read."""

import os
import shutil

import pytest
from selenium import webdriver

from rocmports.results import diff, report
from rocmports.results.model import Case, CellResult, Record
from tests.e2e.report_page.browser import Page

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900"""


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
    page = Page(driver)
    page.resize(1280, 900)
    yield page
    # There was no script error, and the page tried to load nothing.
    assert driver.get_log("browser") == []


@pytest.fixture(scope="module")
def without_gpu(tmp_path_factory):
    """The address of a page like whisper's on a machine with no GPU."""

    def result(suite, outcome="passed", tests=(), **more):
        cases = [Case(name, "passed") for name in tests]
        return CellResult(id=f"whisper/6.4/gfx90a/{suite}", outcome=outcome, cases=cases, **more)

    archive = {"path": "/out/dist/whisper.tar.gz", "sha256": "5e" * 32, "size": 37 * 2**20}
    seen = {"kernels": [*(f"mul_mat_{n}" for n in range(11)), "flash_attn"], "launches": 90}
    cells = [
        result("transcribe", "not-run", reason="this machine has no AMD GPU", needs_gpu=True),
        result("transcribe-cpu", tests=["jfk"]),
        result("ops", "unsupported", reason="no such program", needs_gpu=True),
        result("bundle", tests=["pack"], archives=[archive]),
        result("rehearse", "rehearsed", needs_gpu=True, gpu_kind="virtual", archives=[archive]),
        *(result(f"suite{n}", tests=[f"test of {n}"]) for n in range(1, 11)),
    ]
    cells[4].kernels, cells[4].rehearsal = 12, seen
    cells[:0] = [
        CellResult(id=f"{port}/6.4/gfx90a/s{n}", outcome="unsupported", reason=f"no {port} here")
        for port in ("tf", "caffe2", "superbench")
        for n in range(5)
    ]
    folder = tmp_path_factory.mktemp("whisper")
    report.write(folder, Record(cells=cells))
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def many_regressions(tmp_path_factory):
    """The address of a page on which 178 tests regressed, 70 of them with a long traceback."""
    frames = "".join(f'  File "model.py", line {n}, in forward\n' for n in range(60))
    names = [f"conv{n:03}" for n in range(178)]
    new = [
        Case(name, "failed", 0, f"Traceback\n{frames}OutOfMemory: {name}" if n >= 108 else "1 != 2")
        for n, name in enumerate(names)
    ]
    old = [Case(name, "passed") for name in names]
    cells = [
        CellResult(id="tf/7.0/gfx942/cc", outcome="passed", cases=old),
        CellResult(id="tf/7.2/gfx942/cc", outcome="failed", status=1, cases=new),
    ]
    cells += [
        CellResult(id=f"tf/6.{n}/gfx942/idle{n}", outcome="not-run", reason="no GPU")
        for n in range(15)
    ]
    folder = tmp_path_factory.mktemp("tf")
    report.write(folder, Record(cells=cells))
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def two_classes(tmp_path_factory):
    """The address of a comparison in which `conv_ops` and classes with like names changed."""

    def run(release, **outcomes):
        cases = [
            Case(f"kernels.{name}.test_{n}", outcome, 0, "see conv_ops" * (outcome == "failed"))
            for name, each in outcomes.items()
            for n, outcome in enumerate(each)
        ]
        id = f"tf/{release}/gfx942/py"
        return Record(cells=[CellResult(id=id, outcome="failed", status=1, cases=cases)])

    good, bad = "passed", "failed"
    old = run("6.4", conv_ops=[good, good, bad], depthwise_conv_ops=[good, bad], pool=[good, bad])
    new = run("7.2", conv_ops=[bad, bad, good], depthwise_conv_ops=[bad, good], pool=[bad, good])
    folder = tmp_path_factory.mktemp("classes")
    report.write(folder, new, diff.compare(old, new))
    return (folder / "report.html").as_uri()
