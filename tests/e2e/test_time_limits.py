"""A suite that runs out of time keeps the results that its runner already had."""

from tests.helpers.yaml_project import Project
from tests.support import write

CMAKE = """
    cmake_minimum_required(VERSION 3.21)
    project(app CXX)
    enable_testing()
    add_executable(all_tests all_tests.cc)
    target_link_libraries(all_tests gtest gtest_main)
    add_test(NAME good COMMAND true)
    add_test(NAME bad COMMAND false)
    add_test(NAME hangs COMMAND sleep 600)
"""
GTEST = """
    #include <gtest/gtest.h>
    #include <unistd.h>
    TEST(A, good) {}
    TEST(A, bad) { FAIL(); }
    TEST(A, hangs) { sleep(600); }
"""
PYTEST = """
    import time
    def test_good(): pass
    def test_bad(): assert 0
    def test_hangs(): time.sleep(600)
"""


def test_expecting_a_hang_excuses_no_earlier_failure(tmp_path):
    project = Project(tmp_path)
    project.put("CMakeLists.txt", CMAKE)
    project.put("all_tests.cc", GTEST)
    project.put("test_a.py", PYTEST)
    suites = {"ctest": {"ctest": {}}, "gtest": {"gtest": ["all_tests"]}, "pytest": {"pytest": []}}
    project.port({"cmake": {"CMAKE_CXX_COMPILER": "g++"}}, **suites)
    expected = "expected: [{test: exit status, reason: It hangs.}]"
    write(project.cli.cwd / "rocm-ports-expected.yaml", expected)
    project.cli("app.build", "--suite=build")
    cells = project.cli.cells("app.test", "--suite", project.suites, "--timeout=10s", status=1)
    for suite, prefix in ("ctest", ""), ("gtest", "all_tests/A."), ("pytest", "test_a.test_"):
        assert {case["name"]: case["outcome"] for case in cells[suite]["cases"]} == {
            f"{prefix}good": "passed",
            f"{prefix}bad": "failed",
            "exit status": "expected-failure",
        }
