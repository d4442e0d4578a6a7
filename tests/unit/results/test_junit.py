import codecs
import subprocess
import sys
import tracemalloc
import xml.etree.ElementTree as ET

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rocmports.errors import BadInput
from rocmports.results import diff, junit, junit_writer, sides, xml_repair
from rocmports.results.model import Case, CellResult, Metric, Record

# As Bazel writes it for a test that wrote none, and as gtest writes it.
BAZEL = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="kernels/add_test" tests="1" failures="0" errors="1">
    <testcase name="kernels/add_test" status="run" duration="2" time="2"><error message="exited with error code 1"></error></testcase>
    <system-out><![CDATA[Generated test.log]]></system-out>
  </testsuite>
</testsuites>
"""  # noqa: E501
GTEST = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="4" failures="1" disabled="1" errors="0" name="AllTests">
  <testsuite name="Gemm" tests="4" failures="1" disabled="1" skipped="1">
    <testcase name="Größe" status="run" result="completed" time="0.25" classname="Gemm" />
    <testcase name="Half" status="run" result="completed" time="0." classname="Gemm">
      <failure message="a.cc:3&#x0A;1 != 2" type=""><![CDATA[a.cc:3
1 != 2]]></failure>
    </testcase>
    <testcase name="Fp8" status="run" result="skipped" time="0." classname="Gemm" />
    <testcase name="DISABLED_Big" status="notrun" result="suppressed" time="0" classname="Gemm" />
  </testsuite>
</testsuites>
"""
GTEST_CASES = [
    Case("Gemm.Größe", "passed", 0.25),
    Case("Gemm.Half", "failed", 0.0, "a.cc:3\n1 != 2"),
    Case("Gemm.Fp8", "skipped"),
    Case("Gemm.DISABLED_Big", "skipped"),
]
quick = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "t.xml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return junit.read(path)

    return read


def outcomes(cases):
    return {case.name: case.outcome for case in cases}


def test_bazel_reports_failure_as_an_error(read):
    assert read(BAZEL) == [Case("kernels/add_test", "failed", 2.0, "exited with error code 1")]


def test_real_pytest(tmp_path):
    (tmp_path / "test_x.py").write_text(
        "import pytest\n"
        "@pytest.fixture\n"
        "def dirty():\n    yield\n    raise OSError('in teardown')\n"
        "@pytest.mark.parametrize('n', ['<a>', 2])\n"
        "def test_p(n): assert n == 2\n"
        "def test_twice(dirty): assert 0\n"
        "def test_skip(): pytest.skip('no GPU')\n"
    )
    argv = [sys.executable, "-m", "pytest", "--junitxml=r.xml", "--disable-plugin-autoload"]
    subprocess.run(argv, cwd=tmp_path, capture_output=True)
    assert outcomes(junit.read(tmp_path / "r.xml")) == {
        "test_x.test_p[<a>]": "failed",
        "test_x.test_p[2]": "passed",
        "test_x.test_twice": "failed",
        "test_x.test_skip": "skipped",
    }


def test_real_ctest(tmp_path):
    (tmp_path / "CTestTestfile.cmake").write_text(
        'add_test(good "true")\nadd_test(bad "sh" "-c" "echo wrong sum; exit 1")\n'
        'add_test(off "true")\nset_tests_properties(off PROPERTIES DISABLED TRUE)\n'
        'add_test(unbuilt "./missing")\n'
    )
    subprocess.run(["ctest", "--output-junit", "r.xml"], cwd=tmp_path, capture_output=True)
    cases = junit.read(tmp_path / "r.xml")
    assert outcomes(cases) == {
        "good": "passed",
        "bad": "failed",
        "off": "skipped",
        "unbuilt": "failed",
    }
    assert "wrong sum" in cases[1].message


@pytest.mark.parametrize(
    "content",
    [
        GTEST,
        codecs.BOM_UTF8 + GTEST.encode(),
        GTEST.encode("utf-16"),
        GTEST.encode("utf-16-be"),
        GTEST.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        GTEST.replace("\n", "\r\n"),
        GTEST.replace(">\n", "> \t\n"),
        "\n\n" + GTEST,
        "".join(f"\x1b[32m{line}\x1b[0m\n" for line in GTEST.splitlines()),
        "".join(f"2026-01-02T03:04:05.6789012Z {line}\n" for line in GTEST.splitlines()),
    ],
    ids=range(10),
)
def test_gtest_however_it_was_saved(read, content):
    assert read(content) == GTEST_CASES


def test_raw_output_in_a_message_is_spelled_out(read):
    content = (
        b'<testsuite><testcase name="a"><failure>\x00\xff&#x1b;</failure></testcase></testsuite>'
    )
    assert read(content) == [Case("a", "failed", 0.0, "\\x00\ufffd&#x1b;")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", r"t.xml:1: .*empty"),
        (GTEST[:300], r"t.xml:\d: the XML is broken"),
        ("\n<html/>", r"t.xml:2: <html> is not"),
        (GTEST.encode("cp1252"), r"t.xml:4: a test's name is not UTF-8"),
        ('<!DOCTYPE x [<!ENTITY a "aa">]><testsuite>&a;</testsuite>', "t.xml:1: entity"),
        ("<testsuite>" * 100_000, "t.xml:1: nested more than 64"),
    ],
    ids=range(6),
)
def test_bad_files_name_the_line_and_cause(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


@pytest.mark.parametrize("chunk", [61, 4099])
@pytest.mark.parametrize(
    "form",
    ['<failure message="{}"/>', "<failure>{}</failure>", '<error><![CDATA[ message="{}]]></error>'],
)
def test_a_huge_output_is_never_held_whole(tmp_path, monkeypatch, chunk, form):
    monkeypatch.setattr(junit, "CHUNK", chunk)
    monkeypatch.setattr(junit, "_LONGEST_TAG", 10_000)
    monkeypatch.setattr(xml_repair, "LONGEST_MESSAGE", 10_000)
    failure = form.format("first " + "é&lt;x " * 100_000 + "last")
    cases = f'<testcase name="a">{failure}</testcase><testcase name="b"/>'
    (tmp_path / "t.xml").write_text(f"<testsuite>{cases}</testsuite>", encoding="utf-8")
    tracemalloc.start()
    try:
        failed, passed = junit.read(tmp_path / "t.xml")
        _, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (failed.outcome, passed.outcome) == ("failed", "passed") and most < 300_000
    assert "first" in failed.message and failed.message.endswith("last")


def test_a_repair_does_not_depend_on_where_the_chunks_end(read, monkeypatch):
    saved = "".join(f"\x1b[32m03:04:05.6 {line}\r\n" for line in GTEST.splitlines())
    for chunk in range(4, 40):
        monkeypatch.setattr(junit, "CHUNK", chunk)
        assert read(saved) == read(saved.encode("utf-16")) == GTEST_CASES


def test_a_name_in_two_suites_stays_apart_when_one_suite_goes(tmp_path):
    a, b = (f'<testsuite name="{name}"><testcase name="t"/></testsuite>' for name in "ab")
    (tmp_path / "old.xml").write_text(f"<testsuites>{a}{b}</testsuites>")
    (tmp_path / "new.xml").write_text(a)
    assert outcomes(junit.read(tmp_path / "old.xml")) == {"a/t": "passed", "b/t": "passed"}
    found = diff.compare(
        *sides.records(*(sides.read(tmp_path / n) for n in ("old.xml", "new.xml")))
    )
    assert found.summary == "1 vanished."
    assert found.changes["vanished"][0].test == "b/t"


def test_a_folder_of_bazel_logs_counts_each_test_once(tmp_path):
    (tmp_path / "add/test_attempts").mkdir(parents=True)
    (tmp_path / "add/test.xml").write_text(GTEST)
    (tmp_path / "add/test_attempts/attempt_1.xml").write_text(BAZEL)
    assert outcomes(junit.flatten(sides.read(tmp_path), ())) == outcomes(GTEST_CASES) | {
        "Gemm.Größe": "flaky"
    }


def test_merged_file_shows_cells_that_have_no_tests(tmp_path):
    cells = [
        CellResult(id="p/7.2/gfx942/gpu", outcome="not-run", reason="no GPU"),
        CellResult(id="p/7.2/gfx942/build", outcome="failed", status=1),
        CellResult(id="p/7.2/gfx942/cpu", outcome="failed", status=1, cases=[Case("t", "passed")]),
    ]
    junit_writer.write(tmp_path / "j.xml", Record(cells=cells, planned=["p/7.2/gfx942/late"]))
    root = ET.parse(tmp_path / "j.xml").getroot()
    assert (root.get("tests"), root.get("failures"), root.get("skipped")) == ("5", "3", "1")
    assert root.find("testsuite/testcase/skipped").get("message") == "not-run: no GPU"


KINDS = ["passed", "failed", "flaky", "skipped", "expected-failure", "unexpected-pass"]
anything = st.text(
    st.characters() | st.sampled_from("<>&\"'\0\x1b\r\n\t \ud800\uffff]"), max_size=8
)
cases = st.lists(
    st.builds(Case, anything, st.sampled_from(KINDS), st.floats(0, 1e6), anything),
    max_size=5,
    unique_by=lambda case: case.name,
)


@quick
@given(cases, anything)
def test_a_merged_file_is_xml_and_reads_back_as_its_run(tmp_path, cases, reason):
    metrics = [Metric("m", [1.5, 2.0], "ms", False)]
    cell = CellResult(
        id="p/7.2/gfx942/s", outcome="failed", status=1, reason=reason, cases=cases, metrics=metrics
    )
    junit_writer.write(tmp_path / "j.xml", Record(cells=[cell]))
    ET.parse(tmp_path / "j.xml")
    (back,) = sides.read(tmp_path / "j.xml").cells
    assert [(c.name, c.outcome, c.seconds) for c in back.cases] == [
        (c.name, c.outcome, c.seconds) for c in cases
    ]
    assert (back.id, back.outcome, back.reason, back.metrics) == (
        cell.id,
        "failed",
        reason,
        metrics,
    )


@quick
@given(st.integers(0, len(GTEST)), st.integers(0, 20), st.binary(max_size=6))
def test_a_damaged_file_is_read_or_refused(read, at, length, junk):
    data = GTEST.encode()
    try:
        found = read(data[:at] + junk + data[at + length :])
    except BadInput as error:
        assert "t.xml:" in str(error)
    else:
        assert len(outcomes(found)) == len(found)
