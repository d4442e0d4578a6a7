"""A project with CTest, gtest and pytest suites that are awkward to divide, and one that cannot be.

Its GPU is a stand-in: a test "launches a kernel" by writing the runtime's line into the log.
"""

import sys

from tests.helpers.yaml_ports import with_port

LAUNCH = ":3:rocvirtual.cpp :3000: 6 us: ShaderName : mine"
CMAKE = r"""
    cmake_minimum_required(VERSION 3.22)
    set(CMAKE_CXX_COMPILER /usr/bin/c++)
    project(app CXX)
    enable_testing()
    add_executable(many many.cc)
    add_executable(none none.cc)
    target_link_libraries(many gtest_main gtest)
    target_link_libraries(none gtest_main gtest)
    function(script name text)
      add_test(NAME "${name}" COMMAND sh -c "echo '${name}' >>\"\$TALLY\"; ${text}")
    endfunction()

    script(unpack "touch data")
    script(start "mv data server")
    script(stop "rm server")
    set_tests_properties(start PROPERTIES FIXTURES_SETUP server DEPENDS unpack)
    set_tests_properties(stop PROPERTIES FIXTURES_CLEANUP server)
    script(open "touch database")
    script(close "rm database")
    set_tests_properties(open PROPERTIES FIXTURES_SETUP database)
    set_tests_properties(close PROPERTIES FIXTURES_CLEANUP database)
    script(step0 "touch 0")
    foreach(number RANGE 1 6)
      math(EXPR before "${number} - 1")
      script(step${number} "mv ${before} ${number}")
      set_tests_properties(step${number} PROPERTIES DEPENDS step${before})
      script(ask${number} "test -e server")
      set_tests_properties(ask${number} PROPERTIES FIXTURES_REQUIRED server)
      script(query${number} "test -e database")
      set_tests_properties(query${number} PROPERTIES FIXTURES_REQUIRED database)
    endforeach()
    script(off false)
    set_tests_properties(off PROPERTIES DISABLED TRUE)
    script("odd [name]" true)
    script(known false)
    script(left-out false)
    add_test(NAME half COMMAND many --gtest_filter=All/*)
    set_tests_properties(half PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=1")
"""
GTEST = r"""
    #include <fstream>
    #include <gtest/gtest.h>
    TEST(Plain, Launches) {
      std::ofstream(getenv("AMD_LOG_LEVEL_FILE") + ("_" + std::to_string(getpid()))) << "%s\n";
    }
    TEST(Plain, Skips) { GTEST_SKIP(); }
    TEST(Plain, DISABLED_Off) { FAIL(); }
    TEST(PlainDeathTest, Dies) {
      testing::GTEST_FLAG(death_test_style) = "threadsafe";
      EXPECT_DEATH(abort(), "");
    }
    struct WithALongEnoughNameToNeedAFlagFile : testing::TestWithParam<int> {};
    TEST_P(WithALongEnoughNameToNeedAFlagFile, Runs) {}
    INSTANTIATE_TEST_SUITE_P(All, WithALongEnoughNameToNeedAFlagFile, testing::Range(0, 900));
"""
PYTEST = """
    import os, pytest

    @pytest.mark.parametrize("word", set("abcdefgh"))
    def test_word(word):
        with open(os.environ["TALLY"], "a") as tally:
            print(word, file=tally)
        assert word != "c"

    @pytest.mark.parametrize("thing", [object(), object()], ids=repr)
    def test_address(thing): pass

    def test_left_out(): assert False
"""
PORT = """
    build: {cmake: {}}
    suites:
      ctest: {ctest: {arguments: [-E, left-out, -LE, "rocm|port"]}}
      numbered: {ctest: {arguments: [-I, "4,4"]}}
      gtest: {gtest: [many, none], gpu: true}
      idle: {gtest: [many], gpu: true, filter: "All/*/1?"}
      python: {pytest: [tests, -k, not left_out]}
      single: {run: [sh, -c, 'echo single >>"$TALLY"']}
"""
OUTCOMES = {
    "ctest": "expected-failure",
    "gtest": "passed",
    "idle": "failed",
    "python": "failed",
    "single": "passed",
}
SUITES = f"--suite={','.join(OUTCOMES)}"


def make(cli):
    files = {
        "CMakeLists.txt": CMAKE,
        "many.cc": GTEST % LAUNCH,
        "none.cc": "",
        "tests/test_words.py": PYTEST,
        "tests/test_broken.py": "import nothing_of_that_name",
        "rocm-ports-expected.yaml": "- {test: known, suite: ctest, reason: known}",
    }
    with_port(cli, PORT, **files)
    cli.env["PATH"] = f"{sys.prefix}/bin:{cli.variables()['PATH']}"
    cli.env["ROCMPORTS_ENV"] = f"TALLY={cli.cwd.parent / 'tally'}"
    cli.env["ROCMPORTS_HARMLESS_ENV"] = "TALLY"
    return cli


def taken_tally(cli):
    """The names that tests have written since the last call."""
    path = cli.cwd.parent / "tally"
    lines = path.read_text().splitlines()
    path.unlink()
    return lines


def verdicts(document):
    """All that a record says of its cells, but for times, logs and messages."""
    keys = "outcome", "status", "needs_gpu", "gpu_kind", "gpu_evidence", "rocm_version"
    return {
        cell["id"]: (
            {key: cell[key] for key in keys},
            sorted((case["name"], case["outcome"], case["used_gpu"]) for case in cell["cases"]),
        )
        for cell in document["cells"]
    }
