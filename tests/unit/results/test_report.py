import json
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from rocmports.binary.symbols import function_name
from rocmports.results import diff, report
from rocmports.results.model import Case, CellResult, Metric, Record
from rocmports.results.page import headline, rows

MARKUP = "<img src=x> **b** `c` [l](http://h) a|b \\| ~~s~~ &amp; \x1b\x00\n# h ```"


def failing(cases, **more):
    old = CellResult(
        id="p/7.0/gfx942/s", outcome="passed", cases=[Case(c.name, "passed") for c in cases]
    )
    new = CellResult(
        id="p/7.2/gfx942/s", outcome="failed", status=1, cases=cases, repeat=["run"], **more
    )
    return Record(cells=[old, new])


def test_markup_stays_text_in_markdown(tmp_path):
    (tmp_path / "x.log").write_text("````\n</details><script>\n" + MARKUP)
    run = failing([Case(MARKUP, "failed", 0, MARKUP)], reason=MARKUP, log="x.log")
    run.warnings = [MARKUP]
    report.write(tmp_path, run)
    text = (tmp_path / "summary.md").read_text()
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    for element in ("<img", "<script", "<strong>b", "<code>c", "<a ", "<s>", "<h1", "\x1b", "\x00"):
        assert element not in page
    name = "&lt;img src=x&gt; **b** `c` [l](http://h) a|b \\| ~~s~~ &amp;amp; \\x1b\\x00 # h ```"
    assert page.count(f"<td>{name}</td>") == 3


def test_the_summary_fits_github_s_limit(tmp_path):
    cases = [Case("_" * 300 + str(index), "failed", 0, "*" * 4000) for index in range(60)]
    cells = [
        CellResult(id=f"p/7.2/gfx942/s{n}", outcome="failed", status=1, cases=cases)
        for n in range(30)
    ]
    text = report.markdown(tmp_path, Record(cells=cells), None)
    assert len(text.encode()) < 2**20
    assert "And 50 more" in text


@pytest.mark.parametrize("word", ["a b", "it's", "$(id)`id`", "a\nb'\\\x1bü", "", "*"])
def test_commands_survive_a_shell(word):
    line = report.shell(["printf", "%s", word])
    assert line.isprintable()
    assert subprocess.check_output(["bash", "-c", line], text=True) == word


def test_only_logs_of_the_run_are_shown_and_no_credentials(tmp_path):
    (tmp_path / "private").write_text("not for the page")
    run = failing([Case("t", "failed", 0, "https://me:hunter2@example.org")], log="../private")
    report.write(tmp_path / "run", run)
    for name in ("report.html", "summary.md", "junit.xml"):
        text = (tmp_path / "run" / name).read_text()
        assert "not for the page" not in text
        assert "hunter2" not in text


@pytest.mark.parametrize("values", [[0.0], [-3.0, 2.0], [1e-9], [1e15, 3e15], [-1.0]])
def test_any_metric_is_drawn_inside_its_plot(values):
    (plot,) = report.plots.plots(failing([], metrics=[Metric("m", values, "", True)]), None)
    (point,) = plot.lines["gfx942"]
    assert report.plots.TOP <= point.high <= point.y <= point.low <= report.plots.BOTTOM


def gpu_suite(outcome="passed", **more):
    return CellResult(id="p/7.2/gfx942/gpu", outcome=outcome, needs_gpu=True, **more)


CPU = CellResult(id="p/7.2/gfx942/cpu", outcome="passed")
REAL = gpu_suite(gpu_kind="hardware", gpu_evidence="a kernel")
NONE = "Nothing ran on a real GPU."


@pytest.mark.parametrize(
    ("cells", "marks", "gpu"),
    [
        ([CPU], {"passed without a GPU": "passed"}, NONE),
        ([CPU, REAL], {"passed": "passed"}, "1 suite ran on a real GPU."),
        (
            [CPU, gpu_suite("unsupported")],
            {"passed without a GPU": "partial"},
            f"{NONE} 1 GPU suite unsupported.",
        ),
        (
            [REAL, gpu_suite("not-run")],
            {"passed in part": "partial"},
            "1 suite ran on a real GPU. 1 other GPU suite not run.",
        ),
        (
            [gpu_suite("rehearsed", gpu_kind="virtual")],
            {"rehearsed": "rehearsed"},
            f"{NONE} 1 GPU suite only rehearsed.",
        ),
        (
            [gpu_suite("expected-failure", gpu_kind="virtual")],
            {"rehearsed": "rehearsed"},
            f"{NONE} 1 GPU suite failed in rehearsal.",
        ),
        (
            [gpu_suite("failed", status=1, gpu_kind="hardware")],
            {"failed": "failed"},
            "Nothing is known to have run on a real GPU. "
            "1 GPU suite showed no sign of using the GPU.",
        ),
        (
            [CellResult(id="", outcome="passed")],
            {"passed": "passed"},
            "Another tool's results do not say whether a GPU ran.",
        ),
    ],
)
def test_the_headline_says_whether_a_real_gpu_ran(cells, marks, gpu):
    found = headline.of(Record(cells=cells), None)
    assert (found.marks, f"{found.gpu} {found.gpu_detail}".strip()) == (marks, gpu)


def page_data(page):
    return json.loads(re.search('id="data">(.*?)</script>', page)[1])


def test_only_the_longest_messages_are_cut_and_the_cut_is_marked(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "ROOM", 2600)
    texts = ["s" * 600, f"first{'a' * 5000}last", "b" * 5000, "b" * 5000]
    run = failing([Case(f"t{n}", "failed", 0, text) for n, text in enumerate(texts)])
    page = report.html(tmp_path, run, None)
    mark = "[4,009 characters are cut here; junit.xml has them]"
    assert {texts[0], f"first{'a' * 495}\n{mark}\n{'a' * 496}last"} < {*page_data(page)["texts"]}
    assert "cut from 2 messages of over 1,000 characters" in page


def test_each_change_is_one_row_that_can_be_repeated(tmp_path):
    old = failing([Case("gone", "passed")], metrics=[Metric("gone", [1.0], "s", False)])
    new = Record(cells=[CPU])
    data = page_data(report.html(tmp_path, new, diff.compare(Record(cells=old.cells[1:]), new)))
    rows = [row for row in data["rows"]["p/7.2/gfx942/s"] if row[0] == "gone"]
    assert [data["texts"][row[4]] for row in rows] == ["vanished", "vanished"]
    assert [row[-1] for row in rows] == [report.rows.TEST, report.rows.METRIC]
    assert data["repeats"]["p/7.2/gfx942/s"] == "run"


def test_the_summary_lists_bundles_even_of_no_known_size(tmp_path):
    archives = [{"path": "/a/x.tgz", "sha256": "ab", "size": 2048}, {"path": "y", "sha256": "cd"}]
    text = report.markdown(tmp_path, failing([], archives=archives), None)
    assert "| x.tgz | 2 KiB | ab |\n| y | size not recorded | cd |" in text


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZL13im2col_kernelI6__halfEvPKfPT_ll", "im2col_kernel"),
        ("_Z5saxpy4dim3", "saxpy"),
        ("_ZN2at12_GLOBAL__N_1L4fillIfEEvPT_", "at::fill"),
        ("Cijk_Alik_Bljk", "Cijk_Alik_Bljk"),
        ("_Z99short", "_Z99short"),
    ],
)
def test_kernels_are_shown_by_their_function_s_name(symbol, name):
    assert function_name(symbol) == name


@given(st.text("NL0123ab_", max_size=20))
def test_any_symbol_has_a_name_that_is_taken_from_it(rest):
    assert all(part and part in f"_Z{rest}" for part in function_name(f"_Z{rest}").split("::"))
