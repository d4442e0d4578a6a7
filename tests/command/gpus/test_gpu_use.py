"""Which tests used the GPU, through the command. The GPU and its one program are stand-ins."""

import os

import pytest

from rocmports.results.outcomes import NO_EVIDENCE
from tests.helpers.gpu_use import KERNEL
from tests.support import BIN, outcomes, stand_in_gpus, stand_in_rocm, write

TESTS = """
    import os, pytest

    os.system("kernel")  # No test's doing.

    @pytest.fixture
    def own():
        os.system("kernel")

    @pytest.fixture(scope="module")
    def shared():
        os.system("kernel")
        yield
        os.system("kernel")

    def test_child(): os.system("kernel child")
    def test_own_fixture(own): pass
    def test_shared(shared): pass
    def test_shared_late(request): request.getfixturevalue("shared")
    def test_expected(): os.system("kernel"); assert False
    def test_skipped(): os.system("kernel"); pytest.skip("not on this GPU")
    def test_cpu(): pass
"""


@pytest.fixture
def project(cli, tmp_path):
    rocm = stand_in_rocm(tmp_path / "rocm")
    write(rocm / "bin/kernel", KERNEL, executable=True)
    cli.env |= stand_in_gpus(tmp_path, "gfx1100")
    cli.env |= {"PATH": f"{BIN}:{os.environ['PATH']}", "ROCMPORTS_ROCM_PATH": rocm}
    return cli


def suites(cli, text):
    write(cli.cwd / "rocm-ports.yaml", f"ports: [{{id: app, source: ., suites: {{{text}}}}}]")


def uses(cell):
    return {case["name"].rpartition("test_")[2]: case["used_gpu"] for case in cell["cases"]}


def test_pytest_and_what_the_reports_make_of_it(project):
    write(project.cwd / "test_a.py", TESTS)
    write(project.cwd / "known.yaml", "- {test: test_a.test_expected, reason: known}")
    suites(
        project,
        "all: {pytest: [], gpu: true}, xdist: {pytest: [-n2], gpu: true, default: false},"
        "idle: {pytest: [-k, cpu or skipped or expected], gpu: true, default: false}",
    )
    flags = "app.test", "--expected-failures=known.yaml"
    cells = project.cells(*flags, "--suite=all,xdist,idle", status=1)
    expected = dict.fromkeys(["child", "own_fixture", "expected", "skipped"], "yes")
    expected |= {"shared": "fixture", "shared_late": "fixture", "cpu": "no"}
    assert uses(cells["all"]) == uses(cells["xdist"]) == expected
    assert cells["all"]["gpu_use"] == {"yes": 3, "fixture": 2, "no": 1}
    assert (cells["all"]["status"], cells["idle"]["reason"]) == (0, NO_EVIDENCE)

    old = project.record()["folder"]
    count = "3 of 6 tests used the GPU, 2 shared a program or fixture that did"
    for report in ("summary.md", "report.html", "junit.xml"):
        assert count in (old / report).read_text()
    assert "<pre>test_a.test_cpu</pre>" in (old / "report.html").read_text()

    done = project(*flags, "--env=ON_CPU=child", "--baseline", old / "junit.xml", status=1)
    assert "2 of 6 tests used the GPU" in " ".join(done.stdout.split())
    new = project.record()["folder"]
    [change] = project.json("report.diff", old, new, "--fail-on=off-gpu", status=1)["off-gpu"]
    assert (change["test"], change["new"]) == ("test_a.test_child", "launched no kernel")
    assert "off-gpu" in done.stdout and "test_a.test_child" in done.stdout


def test_a_benchmark_needs_a_kernel_of_the_command_that_is_measured(project):
    script = '#!/bin/sh\nkernel $1; echo "time ${AMD_LOG_LEVEL:-0}"'
    write(project.cwd / "bench", script, executable=True)
    rest = "evidence-run: [./bench, short], gpu: true,"
    rest += "metrics: {t: {pattern: 'time (.)', better: lower}}"
    suites(project, f"gpu: {{run: [./bench, a], {rest}}}, cpu: {{run: [./bench, b], {rest}}}")
    cells = project.cells("app.test", "--env=ON_CPU=b", status=1)
    assert outcomes(cells) == {"gpu": "passed", "cpu": "failed"}
    assert uses(cells["gpu"]) | uses(cells["cpu"]) == {"gpu": "yes", "cpu": "no"}
    assert cells["gpu"]["metrics"][0]["values"] == [0]  # The timed run was not logged.


def test_a_command_with_gpus_needs_evidence_whatever_its_suite_says(project):
    write(project.cwd / "rocm-ports.yaml", "ports: [p.py]")
    port = """
        from rocmports.api import Offer, Port, Suite, run_program
        suite = Suite(lambda job: [run_program(job, "true", gpus=1)])
        PORT = Port(id="app", offer=lambda release: Offer(prebuilt="x"), suites={"unit": suite})
    """
    write(project.cwd / "p.py", port)
    assert project.cells("app.test", status=1)["unit"]["reason"] == NO_EVIDENCE


def test_users_get_the_log_that_they_ask_for(project):
    own = "{AMD_LOG_LEVEL_FILE: '{out}/mine'}"
    suites(project, f"a: {{run: [kernel], gpu: true}}, b: {{run: [kernel], gpu: true, env: {own}}}")
    cells = project.cells("app.test", "--env=AMD_LOG_LEVEL=1")
    folder = project.record()["folder"]
    [file] = folder.glob("steps/*/mine_*")
    for log in (folder / cells["a"]["log"], file):
        assert "a complaint" in log.read_text() and "ShaderName" not in log.read_text()


CTESTS = """
    cmake_minimum_required(VERSION 3.22)
    project(app NONE)
    enable_testing()
    add_test(NAME prepare COMMAND true)
    add_test(NAME "a;b" COMMAND kernel)
    add_test(NAME gpu COMMAND sh -c "kernel && test $A$B = 12")
    add_test(NAME gpu/cpu COMMAND true)
    add_test(NAME skipped COMMAND sh -c "kernel; exit 77")
    set_tests_properties(prepare PROPERTIES FIXTURES_SETUP ready)
    set_tests_properties(gpu PROPERTIES FIXTURES_REQUIRED ready
      ENVIRONMENT "A=1;AMD_LOG_LEVEL=0" ENVIRONMENT_MODIFICATION B=set:2)
    set_tests_properties(skipped PROPERTIES SKIP_RETURN_CODE 77)
    file(WRITE ${CMAKE_BINARY_DIR}/gpus.json [[{"version": {"major": 1, "minor": 0}, "local": []}]])
"""


def test_each_of_ctests_tests_has_its_own_log(project):
    write(project.cwd / "CMakeLists.txt", CTESTS)
    port = """
        ports:
          - id: app
            source: .
            build: {cmake: {}}
            suites:
              all: {ctest: {arguments: [-j4, --resource-spec-file, gpus.json]}, gpu: true}
              idle: {ctest: {arguments: [-R, cpu|skipped]}, gpu: true}
    """
    write(project.cwd / "rocm-ports.yaml", port)
    cells = project.cells("app.test", "--suite=all,idle", status=1)
    assert (cells["all"]["outcome"], cells["idle"]["reason"]) == ("passed", NO_EVIDENCE)
    expected = dict.fromkeys(["a;b", "gpu", "skipped"], "yes") | {"prepare": "no", "gpu/cpu": "no"}
    assert uses(cells["all"]) == expected


def test_a_tests_mocks_do_not_reach_our_plugins(project):
    tests = """
        import builtins, io, json, os, pathlib, sys, time
        def test_mocks(monkeypatch, tmp_path):
            os.system("kernel")
            monkeypatch.chdir(tmp_path)
            ours = [module for name, module in sys.modules.items() if "rocmports_pytest" in name]
            for owner in (builtins, io, json, os, time, pathlib.Path, *ours):
                for name in "open dumps stat listdir scandir glob time Path os json".split():
                    if hasattr(owner, name):
                        monkeypatch.setattr(owner, name, None)
        def test_later(): os.system("kernel")
    """
    write(project.cwd / "test_a.py", tests)
    suites(project, "unit: {pytest: [], gpu: true}")
    assert uses(project.cells("app.test")["unit"]) == {"mocks": "yes", "later": "yes"}
