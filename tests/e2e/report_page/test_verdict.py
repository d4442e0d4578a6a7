"""The header of report.html. tests/command/compare has the exit status of every command."""

import pytest

from rocmports.results.model import Case, CellResult, Record
from tests.e2e.report_page.browser import cell
from tests.support import write


@pytest.fixture
def compare(page, cli):
    """Opens the page of report.diff for two JUnit files, given as their tests' outcomes."""

    def compare(old, new, *flags, status):
        for name, outcomes in ("old", old), ("new", new):
            bodies = ("<failure message='no'/>" * (each == "failed") for each in outcomes)
            tests = (f"<testcase name='t{n}'>{body}</testcase>" for n, body in enumerate(bodies))
            write(cli.cwd / f"results/{name}.xml", f"<testsuite>{''.join(tests)}</testsuite>")
        sides = "results/old.xml", "results/new.xml"
        cli("report.diff", *sides, "--report=page", *flags, status=status)
        page.visit((cli.cwd / "page/report.html").as_uri())

    return compare


def test_a_test_that_vanished_fails_the_page_as_it_does_the_command(page, compare):
    compare(["passed", "passed"], ["passed"], status=1)
    assert page.texts("h1 > *") == ["failed", "vanished", "exit status 1"]
    assert page.colour("h1 .mark") == "red"
    assert page.texts("#reason") == ["The comparison found 1 vanished."]
    assert page.texts("#glance b") == ["t1"]


@pytest.mark.parametrize(
    ("old", "new", "flags", "colour"),
    [
        (["passed"], ["passed"], [], "green"),
        (["failed"], ["failed"], [], "amber"),
        (["passed"], ["failed"], ["--fail-on=none"], "amber"),
    ],
)
def test_a_comparison_that_exits_with_0_has_not_failed(page, compare, old, new, flags, colour):
    compare(old, new, *flags, status=0)
    assert page.texts("h1 > *") == ["comparison passed", "exit status 0"]
    assert page.colour("h1 .mark") == colour


def test_junit_files_have_a_true_title_and_counts_that_agree(page, compare):
    compare(["passed"] * 1200, ["failed", *["passed"] * 1172], status=1)
    assert page.driver.title.endswith("old.xml → new.xml")
    assert page.texts("#counts") == ["1,173 tests: 1 failed, 1,172 passed. old.xml → new.xml"]
    assert page.texts("#count") == ["1,173 tests, 27 vanished"]
    assert page.texts(".counts [data-is=vanished]") == ["27 vanished"]
    assert page.texts("#failures h3") and "command" not in page.find("body").text


def test_the_header_says_that_no_gpu_ran_and_only_passes_are_green(page, without_gpu):
    page.visit(without_gpu)
    assert page.texts("h1 .mark") == ["passed without a GPU", "rehearsed"]
    assert page.texts("#counts")[0].startswith("30 suites: 12 passed, 16 unsupported, ")
    assert page.texts("#gpu") == [
        "Nothing ran on a real GPU. 3 GPU suites: 1 not run, 1 unsupported, 1 only rehearsed."
    ]
    assert page.colour(f"{cell('bundle')} span") == "green"
    for place in ("h1 .mark", "h1 .mark + .mark", f"{cell('rehearse')} span", "#rehearsals .mark"):
        assert page.colour(place) != "green"


def test_an_emulated_pass_says_so_in_the_header_and_in_its_row(page, tmp_path):
    result = CellResult(id="p/7.2/gfx942/gpu", outcome="emulated", cases=[Case("add", "passed")])
    result.needs_gpu, result.gpu_kind, result.gpu_evidence = True, "emulated", "a kernel"
    page.open(tmp_path, Record(cells=[result]))
    assert page.texts("h1 > *") == ["emulated", "exit status 0"]
    assert page.colour("h1 .mark") == "blue"
    assert page.texts("#rows .where") == ["emulated GPU · p/7.2/gfx942/gpu"]
