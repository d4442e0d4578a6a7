"""Benchmark output in every known layout. The inputs are made here, with made-up figures."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from frameworks.superbench import readers
from tests.helpers.superbench_readers import (
    BANNER,
    LAYOUTS,
    NEW,
    RCCL,
    RCCL_CSV,
    RCCL_JSON,
    RCCL_OLD,
    STREAM,
    table,
)
from tests.support import write

VERIFIED = f"{NEW},CPU-Gflops,CPU-us,norm_error,atol,rtol"


def rates(reading):
    return [row.document()["gflops"] for row in reading.rows]


def refusal(text, gfx=()):
    reading = readers.read(text, gfx)
    assert not reading.rows
    assert {case.outcome for case in reading.verdict().cases} == {"failed"}
    return reading.problems[0].cause


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_figures(layout):
    reading = readers.read(BANNER + table(LAYOUTS[layout], "1.25e+05"))
    assert (rates(reading), reading.problems) == ([125000], [])
    name = "rocblas_NT" if "rocblas" in layout else "hipblaslt_f16_r_NT"
    metrics = [(m.name, m.values, m.unit, m.higher_is_better) for m in reading.verdict().metrics]
    assert metrics == [
        (f"{name}_1000x2000x500/gflops", [125000], "GFLOPS", True),
        (f"{name}_1000x2000x500/time", [16], "us", False),
    ]
    assert not reading.verdict().gpu_evidence


@given(st.permutations(NEW[4:].split(",")))
def test_columns_are_found_by_name(names):
    assert rates(readers.read(table(",".join(names)))) == [100000]


@pytest.mark.parametrize("prefix", ["Winner: \n[1]:", "Winner: \n", "Winner: [1]:"])
def test_a_winner_counts_once(prefix):
    search = "".join(
        table(f"[{index}]:{NEW[4:]}", gflops) + "    --Solution index: 7\n"
        for index, gflops in enumerate([50000, 200000, 80000])
    )
    reading = readers.read(2 * (search + table(prefix + NEW[4:], 200000)))
    assert rates(reading) == [50000, 200000, 80000] * 2
    assert [row.best for row in reading.rows] == [False, True, False] * 2
    assert reading.verdict().metrics[0].values == [200000, 200000]


def test_a_winner_alone_counts_and_equal_runs_both_count():
    assert rates(readers.read("Winner:\n" + table())) == [100000]
    assert readers.read(table() * 2).verdict().metrics[0].values == [100000, 100000]


@pytest.mark.parametrize("separator", [";", "\t", '","'])
def test_a_table_from_a_spreadsheet_reads_the_same(separator):
    text = table(LAYOUTS["rocblas"], m="1000.0").replace(",", separator)
    assert readers.read(text).verdict() == readers.read(table(LAYOUTS["rocblas"])).verdict()


def test_grouped_products_and_batches():
    grouped = readers.read(table(grouped_gemm=2, m="(64,128)", n="(32,32)", k="(8,16)"))
    assert (rates(grouped), grouped.rows[0].columns["m"]) == ([100000], "(64,128)")
    assert rates(readers.read(table(batch_count=4, us=80))) == [100000]


def test_a_warning_between_a_header_and_its_row_is_passed_over():
    assert rates(readers.read(table().replace("\n", "\nwarning: slow clock\n", 1))) == [100000]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table(gflops="-nan"), "not a possible value"),
        (table(gflops="inf"), "not a possible value"),
        (table(gflops=0), "not a possible value"),
        (table(m=""), "not a possible value"),
        (table(m="1.024"), "no whole number"),
        (table(us=40), "its size and time give 50000"),
        (table(us=10), "its size and time give 200000"),
        (BANNER + table(gflops=2e6), "impossible on gfx942"),
        (BANNER + table(gflops=1e6, a_type="f32_r", b_type="f32_r"), "impossible on gfx942"),
        (table(gflops=1e9), "impossible on any GPU"),
        (table(VERIFIED, norm_error=0.9), "the norm error is 0.9"),
        (table(VERIFIED, norm_error="-nan"), "not a possible value"),
        (table(VERIFIED, atol="failed"), "verification failed"),
        (table(f"{LAYOUTS['rocblas']},norm_error_1", norm_error_1=1.5), "verification failed"),
        (table().rstrip() + ",7\n", "40 values and its header 39"),
        (table()[:-30], "its header 39"),
        (NEW, "cut short"),
        (BANNER + "warning: No paths matched /lib/*gfx942*co\n" + table(), "no kernels for gfx942"),
        ("error: NO solution found!\n", "no kernels"),
    ],
)
def test_figures_that_cannot_be_true_are_refused(text, cause):
    assert cause in refusal(text)


def test_a_verified_product_is_accepted():
    assert rates(readers.read(table(VERIFIED, norm_error=3e-5, atol=1e-5, rtol=0.01))) == [100000]


def test_only_the_run_with_the_wrong_gpu_is_refused():
    assert refusal(BANNER + table(), ["gfx950"]) == "it ran on gfx942, not on gfx950"
    reading = readers.read(BANNER + "No paths matched x\n" + table() + BANNER + table(gflops=5000))
    assert (rates(reading), [problem.line for problem in reading.problems]) == ([5000], [5])


@pytest.mark.parametrize("text", [RCCL, RCCL_OLD, RCCL_OLD.replace("sum", ""), RCCL_CSV, RCCL_JSON])
def test_rccl_tests_give_both_placements(text):
    reading = readers.read(text)
    assert not reading.problems
    assert [row.name.rpartition("_")[2] for row in reading.rows[-2:]] == [
        "out-of-place",
        "in-place",
    ]
    figures = [[figure.value for figure in row.figures.values()] for row in reading.rows[-2:]]
    assert figures == [[70, 40, 100], [87.5, 50, 80]]


def test_rccl_tests_json_and_csv_give_the_same_metrics():
    assert readers.read(RCCL_JSON).verdict() == readers.read(RCCL_CSV).verdict()


RCCL_RUN = "# nThread 1 nGpus 2 minBytes 8 maxBytes 4000000\n# Using devices\n" + RCCL


def test_a_run_of_rccl_tests_that_is_cut_anywhere_gives_no_figures():
    lines = RCCL_RUN.splitlines(keepends=True)
    whole = readers.read(RCCL_RUN)
    assert (len(whole.rows), whole.problems) == (4, [])
    for count in range(1, len(lines) - 1):
        cut = "".join(lines[:count])
        reading = readers.read(cut)
        assert not reading.rows and "cut short" in reading.problems[0].cause
        after_a_whole_one = readers.read(RCCL_RUN + cut)
        assert after_a_whole_one.rows == whole.rows and after_a_whole_one.problems
    cut = "".join(lines[:-2])
    before_a_whole_one = readers.read(cut + RCCL_RUN)
    assert before_a_whole_one.rows == whole.rows and before_a_whole_one.problems


@pytest.mark.parametrize("text", [RCCL_RUN.partition("# Out")[0], RCCL_CSV, STREAM, table()])
@pytest.mark.parametrize(
    "fault", ["Memory access fault by GPU node-2.", "Killed", "srun: error: n1: task 0: Aborted"]
)
def test_a_crash_is_named_and_leaves_no_figures(text, fault):
    reading = readers.read(f"{text}{fault}\n")
    assert not reading.rows and fault in reading.problems[0].cause


def test_stream_gives_bandwidth_and_a_known_share():
    metrics = readers.read(STREAM).verdict().metrics
    assert [(m.name.rpartition("/")[2], m.values, m.unit) for m in metrics] == [
        ("bw", [3000.5], "GB/s"),
        ("ratio", [56.5], "%"),
        ("bw", [3100], "GB/s"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (RCCL.replace(": 0 OK", ": 3 FAILED"), "3 values are out of bounds"),
        (RCCL_OLD.replace("2e-07", "1e+00"), "the error is"),
        (RCCL_OLD.replace("error", "#wrong").replace("2e-07", "12"), "12 values are wrong"),
        (RCCL_OLD.replace("100.0", "0.0"), "time is '0.0'"),
        (RCCL_OLD.replace("40.00", "400.00"), "impossible"),
        (RCCL_JSON.replace('"0"', '"7"'), "7 values are wrong"),
        (RCCL_JSON.replace("4000000", "4000"), "impossible"),
        (RCCL_JSON.replace('"size"', '"bytes"'), "size is"),
        (RCCL_CSV.replace("\n1,", "\n1,8,"), "11 values and its header 10"),
        (STREAM + "stream: verification failed: a[3] is 0, not 1\n", "verification failed"),
        ("STREAM_ADD_double 9000 170\n", "170% of the memory's peak"),
        ("STREAM_ADD_double inf 1\n", "not a possible value"),
        ("stream: hipMalloc(&a, bytes): out of memory\n", "out of memory"),
    ],
)
def test_bandwidths_that_cannot_be_true_are_refused(text, cause):
    assert cause in refusal(text)


def result(name="hipblaslt-gemm", code=0, raw="", **metrics):
    entry = {"name": name, "return_code": code, "raw_data": {"raw_output_0": [raw]}}
    return json.dumps([entry | {"result": {"return_code": [code], **metrics}}], indent=2)


@pytest.mark.parametrize(
    ("benchmark", "metric", "unit", "higher", "gflops"),
    [
        ("hipblaslt-gemm", "fp16_1_64_64_64_flops", "TFLOPS", True, 2000),
        ("gemm-flops", "fp64_flops", "GFLOPS", True, 2),
        ("rccl-bw:big", "allreduce_8_busbw", "GB/s", True, None),
        ("rccl-bw", "allreduce_8_time", "us", False, None),
        ("kernel-launch", "event_time", "ms", False, None),
        ("gpu-copy-bw", "cpu_to_gpu0_by_sm_under_numa0_bw", "GB/s", True, None),
        ("gpu-stream", "STREAM_ADD_double_ratio", "%", True, None),
    ],
)
def test_superbench_metrics_have_units_and_direction(benchmark, metric, unit, higher, gflops):
    reading = readers.read(result(benchmark, **{metric: [2, 3]}))
    verdict = reading.verdict()
    assert [(case.name, case.outcome) for case in verdict.cases] == [(benchmark, "passed")]
    [found] = verdict.metrics
    assert (found.name, found.values) == (f"{benchmark}/{metric}", [2, 3])
    assert (found.unit, found.higher_is_better, rates(reading)[0]) == (unit, higher, gflops)
    assert not verdict.gpu_evidence


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[null]", "left no result"),
        ("[]", "left no result"),
        (result(code=31), "31: its program is missing"),
        (result(code=32, x_flops=[1]), "32: its program failed"),
        (result(), "measured nothing"),
        (result("kernel-launch", event_time=[0.0], wall_time=[0.001]), "not a possible value"),
        (result(x_flops=[float("nan")]), "not a possible value"),
        (result(x_flops=[1], raw=table(VERIFIED, norm_error=2)), "verification failed"),
        (result(x_flops=[1])[:-20], "not JSON"),
        ('[{"a": ' + "[" * 100_000, "too deep"),
        ('{"node": "a", "mem-bw/return_code:1": 124, "mem-bw/h2d_bw:0": 5}', "ran out of time"),
        ('{"node": "a"}', "this node measured nothing"),
    ],
    ids=range(12),
)
def test_superbench_failures_are_failures(text, cause):
    assert cause in refusal(text)


SUMMARY = "".join(
    json.dumps({"node": node, "mem-bw/return_code:0": 0, "mem-bw/1/h2d_bw:0": rate}) + "\n"
    for node, rate in [("a", 25), ("b", 26)]
)


def test_the_summary_has_a_line_for_each_node():
    rows = readers.read(SUMMARY).rows
    assert [(row.columns["node"], row.figures["value"].value) for row in rows] == [
        ("a", 25),
        ("b", 26),
    ]


def test_a_folder_names_the_benchmarks_that_left_nothing(tmp_path):
    write(tmp_path / "benchmarks/mem-bw/rank0/results.json", result("mem-bw", h2d_bw=[25]))
    write(tmp_path / "benchmarks/gemm-flops/rank0/results.json", "[null]")
    (tmp_path / "benchmarks/rccl-bw/rank0").mkdir(parents=True)
    cases = {case.name: case.outcome for case in readers.read_path(tmp_path).verdict().cases}
    assert cases == {"mem-bw": "passed", "gemm-flops": "failed", "rccl-bw": "failed"}


SAMPLES = [
    BANNER + table(VERIFIED),
    RCCL,
    RCCL_CSV,
    RCCL_JSON,
    STREAM,
    result(x_flops=[1]),
    SUMMARY,
]


@given(
    st.sampled_from(SAMPLES),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]),
    st.sampled_from(["", "2026-01-02T03:04:05.1234567Z ", "[03:04:05] ", "\x1b[1;32m", "  "]),
    st.sampled_from(["\n", "\r\n", "\r", " \t\n", "\x1b[0m\r\n", "\n\n"]),
)
def test_how_a_log_was_saved_changes_nothing(tmp_path, text, encoding, before, after):
    path = tmp_path / "log"
    path.write_bytes("".join(before + line + after for line in text.splitlines()).encode(encoding))
    assert readers.read_path(path) == readers.read(text)
    assert readers.read(text).rows


PIECES = [
    "",
    ",",
    "\n",
    " ",
    "(",
    "-",
    "0",
    "nan",
    "1e999",
    "9" * 5000,
    "null",
    "[",
    '"',
    "²",
    "{}",
]


@given(
    st.sampled_from(SAMPLES),
    st.lists(
        st.tuples(
            st.floats(0, 1), st.integers(0, 12), st.sampled_from(PIECES) | st.text(max_size=4)
        ),
        max_size=5,
    ),
)
def test_damaged_output_never_gives_a_wild_figure(text, edits):
    for where, length, piece in edits:
        place = int(where * len(text))
        text = text[:place] + piece + text[place + length :]
    reading = readers.read(text)
    json.dumps([row.document() for row in reading.rows], allow_nan=False)
    assert all(value >= 0 for metric in reading.verdict().metrics for value in metric.values)
    assert not reading.problems or "failed" in {case.outcome for case in reading.verdict().cases}
