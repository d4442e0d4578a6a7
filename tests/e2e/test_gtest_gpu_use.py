"""Which of a gtest program's tests used the GPU, asked of the real runtime on an emulated GPU."""

import shutil
from pathlib import Path

from rocmports.results.outcomes import NO_EVIDENCE
from tests.helpers.yaml_ports import with_port

PROJECT = """
    cmake_minimum_required(VERSION 3.22)
    project(app CXX HIP)
    add_executable(t tests.cc launch.hip)
    target_compile_options(t PRIVATE -O0) # So the first launch also starts the heap.
    target_include_directories(t PRIVATE .)
    target_link_libraries(t ${CMAKE_SOURCE_DIR}/libgtest_main.a ${CMAKE_SOURCE_DIR}/libgtest.a)
"""
LAUNCH = """
    #include <hip/hip_runtime.h>
    __global__ void mine() {}
    int launch() { mine<<<1, 1>>>(); return hipDeviceSynchronize(); }
"""
TESTS = r"""
    #include <gtest/gtest.h>
    #include <sys/wait.h>
    using namespace testing::internal;
    int launch();
    TEST(A, HasNoChildren) { EXPECT_EQ(wait(nullptr), -1); }
    TEST(A, Captures) {
      CaptureStdout();
      EXPECT_EQ(launch(), 0);
      EXPECT_EQ(GetCapturedStdout(), "");
      CaptureStderr();
      launch();
      EXPECT_EQ(GetCapturedStderr(), "");
    }
    TEST(A, Cpu) { puts("a line of its own"); }
    TEST(A, Skips) { launch(); GTEST_SKIP(); }
    TEST(A, Dies) { EXPECT_DEATH((fputs("why", stderr), abort()), "^why$"); }
    TEST(Daemon, Stays) { launch(); ASSERT_EQ(system("sleep 600 >/dev/null 2>&1 &"), 0); }
    struct Shared : testing::Test { static void SetUpTestSuite() { launch(); } };
    TEST_F(Shared, Cpu) {}
    struct Each : testing::TestWithParam<bool> {};
    TEST_P(Each, Runs) { if (GetParam()) launch(); }
    INSTANTIATE_TEST_SUITE_P(On, Each, testing::Bool());
    struct Last : Each {};
    TEST_P(Last, Crashes) { launch(); abort(); }
    INSTANTIATE_TEST_SUITE_P(The, Last, testing::Values(true));
"""
PORT = """
    build: {cmake: {}}
    suites:
      all: {gtest: [t], gpu: true, emulate: true, env: {GTEST_COLOR: "yes"}}
      idle: {gtest: [t], gpu: true, emulate: true, filter: "A.Cpu:A.Sk*", env: {AMD_LOG_LEVEL: "3"}}
      brief: {gtest: [t], gpu: true, emulate: true, filter: "On/*", env: {GTEST_BRIEF: "1"}}
"""


def test_each_launch_falls_within_one_test(cli):
    with_port(cli, PORT, **{"CMakeLists.txt": PROJECT, "launch.hip": LAUNCH, "tests.cc": TESTS})
    del cli.env["ROCMPORTS_ROCM_PATH"]
    shutil.copytree("/usr/include/gtest", cli.cwd / "gtest")  # The image has none.
    for library in Path("/usr/lib").glob("*/libgtest*.a"):
        shutil.copy(library, cli.cwd)
    flags = "--rocm=7.2-debian", "--gfx=gfx1100", "--gpu-policy=emulated", "--suite=all,idle,brief"
    cells = cli.cells("mine.test", *flags, status=1)
    found = {c["name"]: (c["outcome"], c["used_gpu"]) for c in cells["all"]["cases"]}
    assert found == {
        "t/A.HasNoChildren": ("passed", "no"),
        "t/A.Captures": ("passed", "yes"),
        "t/A.Cpu": ("passed", "no"),
        "t/A.Skips": ("skipped", "yes"),
        "t/A.Dies": ("passed", "no"),
        "t/Daemon.Stays": ("passed", "yes"),
        "t/Shared.Cpu": ("passed", "fixture"),
        "t/On/Each.Runs/0": ("passed", "no"),
        "t/On/Each.Runs/1": ("passed", "yes"),
        "t/The/Last.Crashes/0": ("failed", "yes"),
    }
    assert cells["idle"]["reason"] == NO_EVIDENCE
    assert [case["used_gpu"] for case in cells["brief"]["cases"]] == ["program", "program"]
    log = (cli.record()["folder"] / cells["all"]["log"]).read_text()
    assert "a line of its own" in log and "ShaderName" not in log
    asked_for = (cli.record()["folder"] / cells["idle"]["log"]).read_text()
    assert asked_for.count("a line of its own") == asked_for.count("ShaderName : mine") == 1
