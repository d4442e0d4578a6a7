"""The search box of report.html."""

import pytest

from benchmarks.diff import sample
from rocmports.results import report


def classes(page):
    return sorted(name.split(".")[1] for name in page.texts("#rows b"))


def test_no_results_is_said_only_if_nothing_at_all_matches(page, without_gpu):
    page.visit(without_gpu)
    page.filter("flash_attn")
    assert page.texts(".card h3 a") == ["whisper/6.4/gfx90a/rehearse"]
    assert page.texts(".found") == ["flash_attn"] and page.texts("#tests") == []
    page.filter("whisper.tar.gz")
    assert page.texts(".bundle b") == ["whisper.tar.gz"] and page.texts("#tests") == []
    page.filter("flash_attention")
    assert page.texts("#rows > *") == ["No results."] and page.texts(".card") == []


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("conv_ops", ["conv_ops", "conv_ops", "depthwise_conv_ops", "pool"]),
        ("name:conv_ops", ["conv_ops", "conv_ops"]),
        ("NAME:kernels.conv_ops", ["conv_ops", "conv_ops"]),
        ("name:conv", []),
        ("-name:conv_ops", ["depthwise_conv_ops", "pool"]),
        ("conv_ops -depthwise -pool", ["conv_ops", "conv_ops"]),
        ('"conv_ops.test_0"', ["conv_ops"]),
        ('"see conv_ops" pool', ["pool"]),
        ('"conv_ops see"', []),
        ('name:( " - [', []),
    ],
)
def test_a_search_can_be_exact_and_can_exclude(page, two_classes, search, found):
    page.visit(two_classes + "#change=regressed")
    page.filter(search)
    assert classes(page) == found
    assert page.texts(".counts [data-is=regressed] b") == [str(len(found))]


def test_a_class_is_one_click_from_a_plain_search_for_it(page, two_classes):
    page.visit(two_classes)
    page.filter("conv_ops")
    assert page.texts("#exact") == ["Only the 3 named conv_ops"]
    page.follow("#exact a")
    assert classes(page) == ["conv_ops"] * 3


def test_another_kind_of_change_keeps_the_search(page, two_classes):
    page.visit(two_classes + "#change=regressed")
    page.filter("depthwise")
    page.follow(".counts [data-is=fixed]")
    assert page.find("#filter").get_property("value") == "depthwise"
    assert page.texts(".choice") == ["fixed"]
    assert page.texts("#rows b") == ["kernels.depthwise_conv_ops.test_1"]


def test_whole_messages_are_searched_and_read(page, many_regressions):
    page.visit(many_regressions)
    page.filter("OutOfMemory:")
    assert page.texts("#count") == ["70 of 356 tests"]
    assert page.texts("#rows .brief")[0] == "OutOfMemory: conv108"
    page.find("#rows summary").click()
    (message,) = page.texts("#rows .message")
    assert message.count("in forward") == 60 and message.endswith("OutOfMemory: conv108")


def test_200_000_tests_are_searched_but_not_all_drawn(page, tmp_path):
    run = sample("7.2")
    (tmp_path / "report.html").write_text(report.html(tmp_path, run, None))
    last = run.cells[-1].cases[-1].name
    page.visit((tmp_path / "report.html").as_uri())
    assert page.driver.execute_script("return document.querySelectorAll('*').length") < 15_000
    page.move(lambda: page.driver.execute_script("location.hash = arguments[0]", f"q={last}"))
    assert page.texts("#rows b") == [last]


def test_the_hint_says_that_a_name_must_be_a_whole_word(page, two_classes):
    page.visit(two_classes + "#q=name:conv")
    assert page.texts("#rows > *") == ["No results."]
    assert "name:word finds a whole word in test names" in page.texts("#hints")[0]
