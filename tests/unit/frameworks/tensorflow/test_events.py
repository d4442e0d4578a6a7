"""Bazel's events and the checks' lines, in the cases that a small workspace does not produce."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from frameworks.tensorflow import events, programs
from rocmports.errors import Failed, Infra
from rocmports.plan.steps import Output
from tests.support import write

END = {"id": {"buildFinished": {}}, "lastMessage": True}


def output(folder, status, *lines, log=""):
    write(folder / events.FILE, "\n".join(map(json.dumps, lines)))
    return Output(status, write(folder / "log", log), folder)


def result(folder, status, xml, label="//a:b", **id):
    path = write(folder / f"the xml {id}", xml)
    made = [{"name": "test.xml", "uri": path.as_uri()}]
    found = {"status": status, "testActionOutput": made}
    return {"id": {"testResult": {"label": label, **id}}, "testResult": found}


def xml(**cases):
    rows = (
        f"<testcase name='{name}'>{'<failure/>' * (not ok)}</testcase>"
        for name, ok in cases.items()
    )
    return f"<testsuite>{''.join(rows)}</testsuite>"


def outcomes(found, named=()):
    return {case.name: case.outcome for case in events.tests("", named, found).cases}


def test_a_case_that_recovers_is_flaky_beside_one_that_does_not(tmp_path):
    first = result(tmp_path, "FAILED", xml(a=False, b=False, c=True), attempt=1)
    second = result(tmp_path, "FAILED", xml(a=True, b=False, c=True), attempt=2)
    found = outcomes(output(tmp_path, 3, second, first, END))
    assert found == {"//a:b::a": "flaky", "//a:b::b": "failed", "//a:b::c": "passed"}


def test_a_timeout_that_passes_on_retry_is_flaky(tmp_path):
    first = result(tmp_path, "TIMEOUT", "<testsuite><test", attempt=1)
    second = result(tmp_path, "PASSED", xml(a=True), attempt=2)
    found = outcomes(output(tmp_path, 0, first, second, END))
    assert found == {"//a:b": "flaky", "//a:b::a": "passed"}


def test_one_failure_among_repeats_fails(tmp_path):
    runs = [result(tmp_path, "PASSED" if n else "FAILED", xml(a=n), run=n + 1) for n in range(3)]
    (case,) = events.tests("", (), output(tmp_path, 3, *runs, END)).cases
    assert (case.outcome, case.message[:14]) == ("failed", "in 1 of 3 runs")


def test_a_crash_after_good_xml_fails_the_target_and_a_case_named_in_it(tmp_path):
    found = output(tmp_path, 3, result(tmp_path, "FAILED", xml(a=True), "@@xla+//xla:t"), END)
    assert outcomes(found, ["@xla//xla:t::z"]) == {
        "@xla//xla:t::a": "passed",
        "@xla//xla:t": "failed",
        "@xla//xla:t::z": "failed",
    }


@pytest.mark.parametrize(
    ("status", "lines", "log", "error", "said"),
    [
        (4, [END], "", Failed, "no test matches"),
        (2, [], "ERROR: --typo :: Unrecognized option", Failed, "--typo"),
        (0, [], "", Failed, "stopped early"),
        (33, [], "", Infra, "out of memory"),
        (1, [END], "ERROR: Error downloading [x] to y", Infra, "Check the network"),
    ],
)
def test_bazels_own_troubles(tmp_path, status, lines, log, error, said):
    with pytest.raises(error, match=said):
        outcomes(output(tmp_path, status, *lines, log=log))


def test_a_suite_without_the_named_target_has_no_result(tmp_path):
    found = output(tmp_path, 4, END)
    assert not events.none_of_the_named(found, events.tests("", ["//a:b"], found)).cases
    assert not events.built_tests(["//a:b"], output(tmp_path, 0, END)).cases


@pytest.mark.parametrize("status", [1, 3])
def test_a_tests_own_download_is_not_bazels(tmp_path, status):
    failed = result(tmp_path, "FAILED", xml(a=False))
    found = output(tmp_path, status, failed, END, log="ERROR: Error downloading the data set")
    assert outcomes(found)["//a:b::a"] == "failed"


def test_a_line_that_a_compiler_quotes_is_no_failed_download(tmp_path):
    found = output(tmp_path, 1, END, log='  12 | LOG(ERROR) << "Error downloading" << x')
    assert outcomes(found) == {"build": "failed"}


@pytest.mark.parametrize(
    ("inside", "said"),
    [("", "no test ran"), ("<testcase name='a'><skipped/></testcase>", "every test was skipped")],
)
def test_bazel_must_run_a_case_whatever_else_the_suite_holds(tmp_path, inside, said):
    idle = result(tmp_path, "PASSED", f"<testsuite>{inside}</testsuite>")
    last = events.tests("", (), output(tmp_path, 0, idle, END)).cases[-1]
    assert last.outcome == "failed" and last.message.startswith(said)


def test_a_check_that_was_never_reached_fails(tmp_path):
    found = programs.checks(
        "smoke.py", "GPU", output(tmp_path, 0, log="check MatMul: ok on /device:GPU:0\n")
    ).cases
    assert {case.name: case.outcome for case in found} == {"MatMul": "passed", "Conv2D": "failed"}


def test_the_kept_events_hold_no_credentials(tmp_path):
    outcomes(output(tmp_path, 0, END | {"args": ["--remote_cache=grpc://me:secret@cache"]}))
    assert "secret" not in (tmp_path / events.FILE).read_text()


KEYS = st.sampled_from(
    ["id", "testResult", "label", "targetCompleted", "completed", "aborted", "namedSet", "run"]
)
VALUES = st.recursive(
    st.none() | st.integers() | KEYS, lambda v: st.dictionaries(KEYS, v, max_size=2)
)


@given(st.lists(VALUES, max_size=3), st.integers(1, 20))
def test_malformed_or_cut_events_are_never_whole(values, cut):
    text = "\n".join(map(json.dumps, [*values, END]))
    assert not events.parse(text[:-cut]).whole


@pytest.mark.parametrize(("device", "outcome"), [("GPU", "passed"), ("CPU", "failed")])
def test_every_result_must_lie_on_the_gpu_and_that_is_no_evidence(tmp_path, device, outcome):
    log = f"check MatMul: ok on /device:GPU:0\ncheck Conv2D: ok on /device:{device}:0\n"
    found = programs.checks("capi.c", "GPU", output(tmp_path, 0, log=log))
    assert [case.outcome for case in found.cases] == ["passed", outcome]
    assert not found.gpu_evidence


BEGUN = "[==========] Running 2 tests from 2 test suites.\n[ RUN      ] A.b\n"
ENDED = "[==========] 2 tests from 2 test suites ran. (0 ms total)"


@pytest.mark.parametrize(
    ("log", "problem"),
    [
        ("a shell test", ""),
        (f"{BEGUN}[       OK ] A.b (0 ms)\n{ENDED}", ""),
        (f"{BEGUN}[       OK ] A.b (0 ms)\n[ RUN      ] A.c\nbye", "exited in the middle of A.c"),
        (f"{BEGUN}[       OK ] A.b (0 ms)", "exited before the end of its tests"),
        (f"{BEGUN}[  FAILED  ] A.b (0 ms)\n{ENDED}", "exited with status 0 though A.b failed"),
    ],
)
def test_a_target_with_no_xml_must_reach_its_end(tmp_path, log, problem):
    made_up = (
        "<testsuite><testcase name='b'/><system-out>Generated test.log</system-out></testsuite>"
    )
    event = result(tmp_path, "PASSED", made_up)
    kept = {"name": "test.log", "uri": write(tmp_path / "test.log", log).as_uri()}
    event["testResult"]["testActionOutput"].append(kept)
    (case,) = events.tests("", (), output(tmp_path, 0, event, END)).cases
    assert (case.name, case.outcome) == ("//a:b", "failed" if problem else "passed")
    assert case.message.startswith(problem)


def test_a_bazel_that_is_stopped_keeps_the_tests_that_had_ended(tmp_path):
    ended = result(tmp_path, "FAILED", xml(a=True, b=False))
    stopped = result(tmp_path, "INCOMPLETE", "", "//a:slow", run=1)
    found = output(tmp_path, 137, ended, stopped)
    with (tmp_path / events.FILE).open("a") as file:
        file.write('\n{"id": {"testRes')
    cases = {case.name: case.outcome for case in events.finished(found)}
    assert cases == {"//a:b::a": "passed", "//a:b::b": "failed"}
