"""Each named test, each exit status and each line of a log is accounted for."""

import pytest

from tests.support import outcomes, stand_in_gpus, write

RUN = "toy.test", "--suite", "cpu", "--script"
RUNNERS = """
    import sys
    from rocmports.api import Offer, Port, Suite, cmake_build, run_ctest, run_pytest

    def ctest(job):
        yield run_ctest(job, cmake_build(job))

    def impatient(job):
        arguments = "--stop-on-failure", "--repeat", "until-pass:2"
        yield run_ctest(job, cmake_build(job), arguments=arguments)

    def pytest(job):
        source = job.source()
        yield run_pytest(job, cwd=source.path, needs=[source.step], python=sys.executable)

    SUITES = {each.__name__: Suite(each) for each in (ctest, impatient, pytest)}
    PORT = Port(id="own", suites=SUITES)
"""


def expect(cli, test):
    write(cli.cwd / "rocm-ports-expected.yaml", f"expected:\n- {{test: '{test}', reason: known}}")


def cases(cell):
    return {case["name"]: case["outcome"] for case in cell["cases"]}


@pytest.fixture
def own(toy):
    write(toy.cwd / "own.py", RUNNERS)
    write(toy.cwd / "rocm-ports.yaml", "ports: [own.py]\nsource: source")
    return toy


def test_an_expected_failure_does_not_excuse_a_program_that_ctest_cannot_find(own):
    project = """
        cmake_minimum_required(VERSION 3.21)
        project(p NONE)
        enable_testing()
        add_test(known false)
        add_test(good true)
        add_test(gone no-such-program)
        add_test(off true)
        set_tests_properties(off PROPERTIES DISABLED ON)
    """
    write(own.cwd / "source/CMakeLists.txt", project)
    expect(own, "known")
    assert cases(own.cells("own.test", "--suite", "ctest", status=1)["ctest"]) == {
        "known": "expected-failure",
        "good": "passed",
        "gone": "failed",
        "off": "skipped",
    }


def test_an_expected_failure_does_not_excuse_pytest_giving_up(own):
    tests = """
        import pytest
        def test_known(): assert False
        def test_stop(): pytest.exit("broken", 3)
        def test_never(): pass
    """
    write(own.cwd / "source/test_a.py", tests)
    expect(own, "*test_known")
    cell = own.cells("own.test", "--suite", "pytest", status=1)["pytest"]
    assert cases(cell)["test_a.test_known"] == "expected-failure"
    assert "status 3" in cell["reason"]


@pytest.mark.parametrize(
    ("option", "body"), [("-x", "assert False"), ("-q", "pytest.exit('enough', 0)")]
)
def test_pytest_must_reach_its_last_test(own, option, body):
    write(own.cwd / "source/pytest.ini", f"[pytest]\naddopts = {option}")
    tests = f"import pytest\ndef test_known(): {body}\ndef test_never(): assert False"
    write(own.cwd / "source/test_a.py", tests)
    expect(own, "*test_known")
    cell = own.cells("own.test", "--suite", "pytest", status=1)["pytest"]
    assert "pytest stopped early" in cell["reason"] and "passed" not in cases(cell).values()


def test_ctest_must_reach_its_last_test_and_its_retries_are_flaky(own):
    project = """
        cmake_minimum_required(VERSION 3.21)
        project(p NONE)
        enable_testing()
        add_test(second-time sh -c "test -e tried || { touch tried; kill -ABRT $$; }")
        add_test(known false)
        add_test(never false)
    """
    write(own.cwd / "source/CMakeLists.txt", project)
    expect(own, "known")
    cell = own.cells("own.test", "--suite", "impatient", status=1)["impatient"]
    assert cases(cell) == {
        "second-time": "flaky",
        "known": "expected-failure",
        "exit status": "failed",
    }
    assert "1 of its 3 tests" in cell["reason"]


@pytest.mark.parametrize(
    "script", ["kill -SEGV $$", "sleep 60", "exit 1", "echo case a failed; kill -ABRT $$"]
)
def test_a_wildcard_excuses_no_crash_or_time_out(toy, script):
    expect(toy, "*")
    cell = toy.cells(*RUN, script, "--timeout=2", status=1)["cpu"]
    assert cases(cell)["exit status"] == "failed"


def test_a_crash_can_be_expected_by_its_own_name(toy):
    expect(toy, "exit status")
    assert toy.cells(*RUN, "kill -SEGV $$")["cpu"]["outcome"] == "expected-failure"


@pytest.mark.parametrize("other", ["", "echo case twoo skipped"])
def test_each_named_test_must_run(toy, other):
    flags = f"echo case one passed; {other}", "--test=one", "--test=twoo"
    cell = toy.cells(*RUN, *flags, status=1)["cpu"]
    assert cases(cell) == {"one": "passed", "twoo": "failed"}
    assert cell["reason"].startswith("twoo: it was named with --test")


def test_named_tests_may_be_in_different_suites(toy):
    flags = "--suite=cpu,second", "--script=echo case $0 passed", "--test=cpu", "--test=second"
    assert outcomes(toy.cells("toy.test", *flags)) == {"cpu": "passed", "second": "passed"}


@pytest.mark.parametrize("outcome", ["failed", "infra", "misspelt"])
def test_naming_one_test_hides_no_other_failure(toy, outcome):
    script = f"echo case a passed; echo case b passed; echo case cleanup {outcome}"
    cell = toy.cells(*RUN, script, "--test=a", status=3 if outcome == "infra" else 1)["cpu"]
    assert [*cases(cell)] == ["a", "cleanup"]


def test_a_suite_without_the_named_test_is_no_failure(toy):
    script = "[ $0 = cpu ] && echo case a passed; [ $0 = third ] && echo case a skipped; true"
    run = "toy.test", "--suite=cpu,second,third,gpu", "--script", script, "--test=a"
    cells = toy.cells(*run)
    assert outcomes(cells) == {"cpu": "passed"} | dict.fromkeys(
        ("second", "third", "gpu"), "not-run"
    )
    assert "--test" in cells["second"]["reason"]
    assert not toy.json(*run, "--baseline", toy.record()["folder"])["vanished"]
    cells = toy.cells(*run, "--test=typo", status=1)
    assert cases(cells["cpu"]) == {"a": "passed", "typo": "failed"}


def test_a_program_of_another_name_is_not_started(toy):
    port = "ports: [{id: a, source: ., suites: {one: {run: ['true']}, two: {run: ['false']}}}]"
    write(toy.cwd / "rocm-ports.yaml", port)
    assert outcomes(toy.cells("a.test", "--test=one")) == {"one": "passed", "two": "not-run"}
    assert "three: it was named" in toy("a.test", "--test=three", status=1).stdout


def test_a_rerun_keeps_each_test_that_was_named(toy, tmp_path):
    script = write(
        tmp_path / "tests.sh", "[ $0 = cpu ] && echo case a passed || echo case b failed"
    )
    flags = "--suite=cpu,second", "--test=a", "--test=b", f"--script=. {script}"
    toy("toy.test", *flags, status=1)
    script.write_text(script.read_text().replace("failed", "passed"))
    assert outcomes(toy.cells("run", "--rerun=failed")) == {"cpu": "passed", "second": "passed"}


def test_one_failed_test_lets_no_other_pass_without_evidence(toy, tmp_path):
    toy.env |= stand_in_gpus(tmp_path, "gfx942")
    script = "echo case a passed; echo case b failed; exit 1"
    cell = toy.cells("toy.test", "--suite=gpu", "--script", script, status=1)["gpu"]
    assert cases(cell) == {"a": "failed", "b": "failed"}
    assert cell["reason"].startswith("b: ")


def test_a_failure_in_the_middle_of_a_huge_log_counts(toy):
    noise = "yes {} | head -c {}; echo".format
    lines = "echo case a passed", noise("x" * 999, 50 << 20), "echo case b failed"
    cell = toy.cells(*RUN, "; ".join([*lines, noise("y" * 999, 11 << 20)]), status=1)["cpu"]
    assert cases(cell) == {"a": "passed", "b": "failed"}
    assert (toy.record()["folder"] / cell["log"]).stat().st_size < 57 << 20


SIBLINGS = """
    import sys
    from rocmports import api

    def beside_a_pass(make):
        return api.Suite(lambda job: [api.run_program(job, "true"), make(job)])

    def pytest(job):
        return api.run_pytest(job, cwd=api.OUT, python=sys.executable)

    def gtest(job):
        return api.run_gtest(job, api.GtestPrograms(folder=sys.prefix))

    def own(job):
        return job.command("silent", "true", read=lambda output: api.Verdict())

    def check(job):
        checked = job.command("check", "true", read=lambda output: api.Verdict())
        return api.run_program(job, "true", needs=[checked])

    SUITES = {make.__name__: beside_a_pass(make) for make in (pytest, gtest, own, check)}
    SUITES["build"] = api.Suite(lambda job: [])
    PORT = api.Port(id="own", suites=SUITES, offer=lambda release: api.Offer(prebuilt="it"))
"""


def test_no_step_without_tests_hides_behind_another(toy):
    write(toy.cwd / "toy.py", SIBLINGS)
    cells = toy.cells("own.test", status=1)
    failed = dict.fromkeys(["pytest", "gtest", "own", "build"], "failed")
    assert outcomes(cells) == {**failed, "check": "passed"}
    assert "no gtest program" in cells["gtest"]["reason"]
    assert "the suite has no steps" in cells["build"]["reason"]
    assert cells["own"]["reason"].startswith("no test ran in own/7.2.4/silent")
