"""What the emulator reports is charged to the test in which it happened."""

import pytest

from rocmports.gpus.virtual import trace
from rocmports.gpus.virtual.emulator import blame
from rocmports.gpus.virtual.trace import Incident
from rocmports.results.model import WHOLE_STEP, Case

LACK, LACKED = (
    Incident("unsupported", "no `image_load`"),
    "emulated GPU: unsupported: no `image_load`",
)
FINDING, FOUND = Incident("finding", "a race"), "emulated GPU: sanitizer: a race"
FAULT, FAULTED = Incident("fault", "a bad address"), "emulated GPU: fault: a bad address"


def judged(outcomes, logged, **outputs):
    cases = [Case(name, outcome) for name, outcome in outcomes.items()]
    blame.apply(blame.place(logged, outputs.items(), outcomes), cases)
    return {case.name: case for case in cases}


def outcomes_of(*arguments, **outputs):
    return {name: case.outcome for name, case in judged(*arguments, **outputs).items()}


def during(test, line, end="OK"):
    return f"[ RUN      ] {test}\n{line}\n" + (f"[       {end} ] {test} (1 ms)\n" if end else "")


def test_the_log_gives_each_incident_with_its_test(tmp_path):
    log = tmp_path / "log"
    log.write_text("kernel-finding\ta race\tpython3\ta.py::test (call)\n" * 2)
    assert trace.read(log).incidents == [Incident("finding", "a race", "a.py::test (call)")] * 2


@pytest.mark.parametrize("between", ["/", "::"])
@pytest.mark.parametrize("own", ["passed", "failed", "flaky", "skipped"])
def test_only_the_test_that_met_a_lack_loses_its_verdict(between, own):
    before = {f"p{between}S.A": own, f"p{between}S.B": "failed", f"q{between}S.A": "passed"}
    after = outcomes_of(before, [LACK], p=during("S.A", LACKED) + during("S.B", ""))
    assert after == before | {f"p{between}S.A": "infra"}


def test_a_lack_outside_any_test_voids_its_program_alone():
    before = {"p/S.A": "passed", "p/S.B": "failed", "p/S.C": "skipped", "pq/S.A": "failed"}
    after = outcomes_of(before, [LACK], p=during("S.A", "") + LACKED)
    assert after == before | {"p/S.A": "infra", "p/S.B": "infra"}


def test_a_lack_that_is_logged_more_often_than_printed_voids_the_step():
    after = outcomes_of({"a": "passed", "b": "failed"}, [LACK, LACK], a=LACKED)
    assert after == {"a": "infra", "b": "infra"}


@pytest.mark.parametrize(("mistake", "printed"), [(FAULT, FAULTED), (FINDING, FOUND)])
def test_a_hidden_lack_does_not_excuse_another_programs_own_mistake(mistake, printed):
    after = outcomes_of({"quiet": "passed", "wrong": "failed"}, [LACK, mistake], wrong=printed)
    assert after == {"quiet": "infra", "wrong": "failed"}


def test_a_lack_with_no_test_at_all_is_still_told():
    assert outcomes_of({}, [LACK]) == {WHOLE_STEP: "infra"}


def test_a_line_that_is_only_printed_counts_for_nothing():
    before = {"a": "passed", "b": "failed"}
    assert outcomes_of(before, [FAULT], a=FOUND, b=f"{LACKED}\n{FAULTED}") == before


def test_a_crash_after_a_lack_is_ours_but_not_one_in_a_later_test():
    before = {"p/S.A": "failed", "p": "failed", WHOLE_STEP: "failed"}
    assert set(outcomes_of(before, [LACK], p=during("S.A", LACKED, "")).values()) == {"infra"}
    printed = during("S.A", LACKED) + during("S.B", "", "")
    after = outcomes_of({"p/S.B": "failed", "p": "failed"}, [LACK], p=printed)
    assert after == {"p/S.B": "failed", "p": "infra"}


def test_pytest_names_the_test_itself():
    name = "tests.test_a.Group.test_b[x/y.py::z (1)]"
    logged = [LACK._replace(pytest_test="tests/test_a.py::Group::test_b[x/y.py::z (1)] (call)")]
    before = {name: "passed", "tests.test_a.test_c": "failed"}
    assert outcomes_of(before, logged, **{"": LACKED}) == before | {name: "infra"}


def test_a_lack_in_a_fixture_may_have_spoiled_any_test():
    logged = [LACK._replace(pytest_test="a.py::test_b (setup)")]
    after = outcomes_of({"a.test_b": "passed", "a.test_c": "failed"}, logged)
    assert set(after.values()) == {"infra"}


def test_pytest_within_one_of_ctests_tests():
    logged = [LACK._replace(pytest_test="test_a.py::test_b (call)")]
    assert outcomes_of({"a": "passed", "b": "passed"}, logged, a=LACKED)["b"] == "passed"


def test_a_finding_fails_its_test_or_else_the_step():
    before = {"a": "passed", "b": "passed"}
    assert outcomes_of(before, [FINDING], a=FOUND) == before | {"a": "failed"}
    assert outcomes_of(before, [FINDING]) == before | {WHOLE_STEP: "failed"}
    assert outcomes_of({"a": "passed"}, [FINDING]) == {"a": "failed"}


def test_a_finding_in_a_test_that_met_a_lack_is_not_believed():
    assert outcomes_of({"a": "passed"}, [LACK, FINDING], a=f"{LACKED}\n{FOUND}") == {"a": "infra"}


def test_a_fault_explains_a_failure_and_makes_none():
    cases = judged({"a": "failed", "dies": "passed"}, [FAULT] * 2, a=FAULTED, dies=FAULTED)
    assert (cases["a"].message, cases["dies"].outcome) == ("a bad address", "passed")
