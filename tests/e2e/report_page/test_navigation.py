"""The links of report.html, and the browser's history."""

import pytest
from selenium.webdriver.common.keys import Keys

from rocmports.results.model import Case, CellResult, Record
from tests.e2e.report_page.browser import cell


def test_a_cell_shows_exactly_its_own_tests(page, without_gpu):
    page.visit(without_gpu)
    page.follow(cell("transcribe"))
    assert page.texts("#rows > *") == []
    reason = "this machine has no AMD GPU"
    assert page.texts(".card h3 > *") == ["not-run", "whisper/6.4/gfx90a/transcribe", reason]
    page.follow("#back")
    page.follow(cell("suite1"))
    assert page.texts("#rows b") == ["test of 1"]
    page.follow("#back")
    page.filter("whisper/6.4/gfx90a/suite1")
    assert page.texts("#rows b") == ["test of 1"]


def test_every_view_has_an_address(page, many_regressions):
    def view():
        return page.find("#filter").get_property("value"), page.texts(".choice, #count, #rows b")

    page.visit(many_regressions)
    views = [(page.driver.current_url, view())]
    for step in (
        lambda: page.follow(".counts [data-is=regressed]"),
        lambda: page.filter("Conv17"),
        lambda: page.follow(".choice"),
    ):
        step()
        views.append((page.driver.current_url, view()))
    assert len({str(shown) for _, shown in views}) == len(views)
    for _, shown in views[-2::-1]:
        page.move(page.driver.back)
        assert view() == shown
    for address, shown in views[1:]:
        page.visit(address)
        assert view() == shown
    page.find("#rows summary").click()
    page.follow("#rows .link")
    page.visit(page.driver.current_url)
    assert page.texts("#rows b") == ["conv170"] and page.texts(".message")


def test_more_leads_to_the_other_regressions(page, many_regressions):
    page.visit(many_regressions)
    assert page.texts("#comparison .more > *") == ["158 more"]
    page.follow("#comparison .more a")
    assert page.texts("#count") == ["178 of 356 tests"]
    page.follow("#back")
    page.follow(".counts [data-is=regressed]")
    assert page.texts(".more") == []
    page.find("#more").click()
    page.visit(page.driver.current_url)
    assert page.texts("#rows b") == [f"conv{n:03}" for n in range(178)]
    page.filter("conv177")
    assert page.texts(".item b") == ["conv177"] and page.texts(".more") == []


def test_paging_by_keyboard_moves_to_the_first_new_row(page, many_regressions):
    page.visit(many_regressions + "#change=regressed")
    page.find("#more").send_keys(Keys.ENTER)
    assert page.driver.switch_to.active_element.find_element("tag name", "b").text == "conv100"
    assert page.in_sight("#rows .item:nth-child(101) summary")


def test_more_under_failures_leads_to_the_failures_alone(page, tmp_path):
    outcomes = ["failed"] * 125 + ["flaky"] + ["passed"] * 300
    cases = [Case(f"t{n}", outcome) for n, outcome in enumerate(outcomes)]
    result = CellResult(id="tf/7.2/gfx942/cc", outcome="failed", status=1, cases=cases)
    page.open(tmp_path, Record(cells=[result]))
    assert page.texts("#failures .more > *") == ["106 more"]
    page.follow("#failures .more a")
    page.find("#more").click()
    assert page.texts("#rows summary .mark") == outcomes[:126]


@pytest.mark.parametrize("screen", [(375, 667), (1280, 720)])
@pytest.mark.parametrize("view", ["", "#change=regressed"])
@pytest.mark.parametrize("number", [61, 161])
def test_back_returns_to_the_row_that_was_left(page, many_regressions, screen, view, number):
    row = f"#rows .item:nth-child({number})"
    page.resize(*screen)
    page.visit(many_regressions + view)
    page.centre("#more").click()
    page.centre(f"{row} summary").click()
    page.follow(f"{row} .link")
    assert page.texts("#rows b") == [f"conv{number - 1:03}"]
    page.move(page.driver.back)
    assert page.in_sight(f"{row} .link")
    assert page.driver.switch_to.active_element == page.find(f"{row} summary")


def test_the_link_to_the_overview_returns_to_the_entry_that_was_clicked(page, without_gpu):
    page.resize(375, 667)
    page.visit(without_gpu)
    page.follow(cell("suite10"))
    page.follow("#back")
    assert page.in_sight(cell("suite10")) and page.texts(".choice") == []


def test_the_first_screen_links_to_each_section(page, without_gpu):
    page.visit(without_gpu)
    page.follow("#glance dt [href='#idle']")
    assert page.in_sight("#idle h2")
    page.move(page.driver.back)
    assert page.in_sight("#glance")


def test_the_link_to_the_overview_draws_the_rows_that_were_on_show(page, many_regressions):
    row = "#rows .item:nth-child(150)"
    page.visit(many_regressions)
    page.centre("#more").click()
    page.centre(f"{row} summary").click()
    page.follow(f"{row} .link")
    page.follow("#back")
    assert page.in_sight(f"{row} .link")
    page.centre("#more").click()
    assert len(page.texts("#rows b")) == 300


@pytest.mark.parametrize("view", ["", "#idle", "#change=regressed"])
def test_a_reload_and_back_from_another_page_keep_the_place(
    page, many_regressions, without_gpu, view
):
    def place():
        return page.driver.execute_script("return scrollY"), page.texts("details[open] > summary")

    page.visit(many_regressions + view)
    if view != "#change=regressed":
        page.centre("#failures .item:not([open]) summary").click()
    page.centre("#rows .item:nth-child(61) summary").click()
    left = place()
    page.driver.refresh()
    assert place() == left and page.in_sight("#rows .item:nth-child(61) .link")
    page.driver.get(without_gpu)
    page.driver.back()
    assert place() == left
    page.visit(many_regressions)
    assert page.in_sight("#glance")


def test_a_reload_works_where_storage_is_denied(page, many_regressions):
    source = "Object.defineProperty(window, 'sessionStorage', {get() { throw Error('denied'); }})"
    added = page.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": source})
    try:
        page.visit(many_regressions + "#idle")
        page.driver.refresh()
        assert page.in_sight("#idle h2") and page.driver.get_log("browser") == []
    finally:
        page.driver.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", added)
