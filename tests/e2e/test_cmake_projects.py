"""A CMake project's tests run as the project runs them, and --test takes any name of theirs."""

import os

import pytest

from tests.helpers.yaml_ports import cases, with_port
from tests.support import BIN, outcomes, write

PROJECT = """
    cmake_minimum_required(VERSION 3.21)
    project(app C)
    {}
    enable_testing()
    add_subdirectory(tests)
"""
TESTS = """
    add_executable(check check.c)
    add_test(NAME asserts COMMAND check)
    add_test(NAME optimised COMMAND check optimised)
    add_test(NAME in-release COMMAND true CONFIGURATIONS Release)
"""
CHECK = """
    #include <assert.h>
    int main(int argc, char **argv) {
      assert(argc > 1);
    #ifndef __OPTIMIZE__
      return argc > 1;
    #endif
    }
"""
OWN_DEFAULT = "if(NOT CMAKE_BUILD_TYPE)\nset(CMAKE_BUILD_TYPE Release)\nendif()"
RELEASE = {"asserts": "passed", "optimised": "passed", "in-release": "passed"}
SEVERAL = "CMAKE_GENERATOR: Ninja Multi-Config"


@pytest.mark.parametrize(
    ("lines", "options", "wanted"),
    [
        ("set(CMAKE_C_FLAGS -Wall)", "", {"asserts": "failed", "optimised": "passed"}),
        ("set(CMAKE_C_FLAGS -O0)", "", {"asserts": "failed", "optimised": "failed"}),
        ("add_definitions(-O0)", "", {"asserts": "failed", "optimised": "failed"}),
        (OWN_DEFAULT, "", RELEASE),
        (OWN_DEFAULT.replace("Release", "Debug"), "", {"asserts": "failed", "optimised": "failed"}),
        ("", f"{SEVERAL}, CMAKE_BUILD_TYPE: Release", RELEASE),
        (OWN_DEFAULT, SEVERAL, {"asserts": "failed", "optimised": "failed"}),
    ],
)
def test_assertions_stay_on_unless_a_build_type_is_named(cli, lines, options, wanted):
    files = {
        "CMakeLists.txt": PROJECT.format(lines),
        "tests/CMakeLists.txt": TESTS,
        "tests/check.c": CHECK,
    }
    port = f"build: {{cmake: {{{options}}}}}\nsuites: {{unit: {{ctest: {{}}}}}}"
    cells = with_port(cli, port, **files).cells("mine.test", "--suite=unit", status=None)
    assert cases(cells["unit"]) == wanted


def test_external_projects_a_ports_own_hook_and_ctests_folder(cli):
    lists = """
        cmake_minimum_required(VERSION 3.21)
        project(app C)
        enable_testing()
        include(ExternalProject)
        foreach(type "" Debug)
          ExternalProject_Add(inner${type} SOURCE_DIR ${CMAKE_SOURCE_DIR}/inner INSTALL_COMMAND ""
            BINARY_DIR ${CMAKE_BINARY_DIR}/in${type} CMAKE_ARGS -DCMAKE_BUILD_TYPE=${type})
          add_test(NAME in${type}-asserts COMMAND in${type}/check)
          add_test(NAME in${type}-optimised COMMAND in${type}/check optimised)
        endforeach()
        add_executable(own inner/check.c)
        set_target_properties(own PROPERTIES COMPILE_FLAGS -O0)
        add_test(NAME own-optimised COMMAND own optimised)
        add_executable(usual inner/check.c)
        add_test(NAME ${FROM_HOOK}-optimised COMMAND usual optimised)
        add_test(NAME prepared COMMAND test -f ready)
        file(WRITE ${CMAKE_BINARY_DIR}/CTestCustom.cmake
          [[set(CTEST_CUSTOM_PRE_TEST "touch ready")]])
    """
    files = {
        "CMakeLists.txt": lists,
        "hook.cmake": "set(FROM_HOOK hook)",
        "inner/CMakeLists.txt": PROJECT.format("add_executable(check check.c)"),
        "inner/tests/CMakeLists.txt": "",
        "inner/check.c": CHECK,
    }
    build = "build: {cmake: {CMAKE_PROJECT_INCLUDE_BEFORE: '{source}/hook.cmake'}}"
    with_port(cli, f"{build}\nsuites: {{unit: {{ctest: {{}}}}}}", **files)
    found = cases(cli.cells("mine.test", "--suite=unit", status=1)["unit"])
    failed = "in-asserts", "inDebug-asserts", "inDebug-optimised", "own-optimised"
    passed = "in-optimised", "hook-optimised", "prepared"
    assert found == dict.fromkeys(failed, "failed") | dict.fromkeys(passed, "passed")
    named = cli.cells("mine.test", "--suite=unit", "--test=prepared")
    assert cases(named["unit"]) == {"prepared": "passed"}


GTEST_PROJECT = """
    cmake_minimum_required(VERSION 3.21)
    project(app CXX)
    enable_testing()
    include(GoogleTest)
    add_library(tests OBJECT tests.cc)
    target_compile_options(tests PRIVATE -O0)
    link_libraries(tests gtest gtest_main pthread)
    add_test(NAME reads COMMAND echo "a;b" /unlisted $<TARGET_FILE:listed> "[")
    add_test(NAME namesake COMMAND true WORKING_DIRECTORY ${CMAKE_BINARY_DIR}/unlisted)
    add_executable(listed)
    gtest_discover_tests(listed WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/data TEST_FILTER "Some/*"
                         DISCOVERY_TIMEOUT 100)
    add_executable(unlisted)
    set_target_properties(unlisted PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
    file(WRITE ${CMAKE_BINARY_DIR}/bin/data.txt "")
    foreach(number RANGE 999)
      add_test(NAME "a test with a name of (some) length, of which there are many: ${number}"
               COMMAND true)
    endforeach()
"""
GTESTS = """
    #include <gtest/gtest.h>
    #include <fstream>
    TEST(Data, Opens) { EXPECT_TRUE(std::ifstream("data.txt").good()); }
    struct Pointers : testing::TestWithParam<int *> {};
    TEST_P(Pointers, Read) { EXPECT_NE(*GetParam(), 2); }
    INSTANTIATE_TEST_SUITE_P(Some, Pointers, testing::Values(new int(1), new int(2), new int(3)));
    struct Many : testing::TestWithParam<int> {};
    TEST_P(Many, HaveANameOfSomeLengthThatNoSingleArgumentCouldHoldForAllOfThem) {}
    INSTANTIATE_TEST_SUITE_P(All, Many, testing::Range(0, 2001));
"""
OBJECTS = """
    import pytest
    @pytest.mark.parametrize("thing", [object(), object()], ids=repr)
    def test_it(thing): pass
    def test_other(): assert False
"""


def test_working_folders_addresses_and_long_lists_of_names(cli):
    port = """
        build: {cmake: {CMAKE_CXX_COMPILER: g++}}
        suites:
          usual: {gtest: [listed, unlisted], filter: "Data.*"}
          placed: {gtest: [unlisted], filter: "Data.*", cwd: "{source}/data"}
          elsewhere: {gtest: [listed], filter: "Data.*", cwd: "{out}"}
          pointers: {ctest: {arguments: [-R, Pointers, -j3, --schedule-random]}}
          all: {ctest: {}}
          objects: {pytest: [test_objects.py]}
    """
    files = {"CMakeLists.txt": GTEST_PROJECT, "tests.cc": GTESTS, "test_objects.py": OBJECTS}
    with_port(cli, port, **files, **{"data/data.txt": ""})
    cli.env["PATH"] = f"{BIN}:{os.environ['PATH']}"
    cells = cli.cells("mine.test", "--suite=usual,placed,elsewhere,pointers", status=1)
    assert cases(cells["usual"]) == {"listed/Data.Opens": "passed", "unlisted/Data.Opens": "passed"}
    assert (cells["placed"]["outcome"], cells["elsewhere"]["outcome"]) == ("passed", "failed")
    first, second, third = (f"Some/Pointers.Read/0x... ({number})" for number in (1, 2, 3))
    assert cases(cells["pointers"]) == {first: "passed", second: "failed", third: "passed"}

    write(cli.cwd / "../expected.yaml", f"- {{test: '{second}', reason: known}}")
    thing = "test_objects.test_it[<object object at 0x...>] (2)"
    long = "a test with a name of (some) length, of which there are many: "
    many = "listed/All/Many.HaveANameOfSomeLengthThatNoSingleArgumentCouldHoldForAllOfThem/"
    named = {
        "all": [second, *(f"{long}{number}" for number in range(999))],
        "usual": [f"{many}{number}" for number in range(2000)],
        "objects": [thing],
    }
    flags = (f"--test={name}" for names in named.values() for name in names)
    flags = "--suite=all,usual,objects", "--expected-failures=../expected.yaml", *flags
    cells = cli.cells("mine.test", *flags)
    assert {suite: set(cases(cells[suite])) for suite in named} == {
        suite: set(names) for suite, names in named.items()
    }
    assert outcomes(cells) == {"all": "expected-failure", "usual": "passed", "objects": "passed"}


def test_a_test_can_compile_in_its_container(cli):
    lists = """
        cmake_minimum_required(VERSION 3.21)
        project(app C)
        enable_testing()
        add_subdirectory(tests)
        add_subdirectory(empty)
        foreach(name sound wrong)
          add_library(${name} EXCLUDE_FROM_ALL ${name}.c)
          add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} --build . --target ${name})
          set_tests_properties(${name} PROPERTIES WILL_FAIL ON)
        endforeach()
    """
    files = {"CMakeLists.txt": lists, "sound.c": "int number;", "wrong.c": "#error"}
    files |= {"tests/CMakeLists.txt": TESTS, "tests/check.c": CHECK, "empty/CMakeLists.txt": ""}
    with_port(cli, "build: {cmake: {}}\nsuites: {unit: {ctest: {}}}", **files)
    del cli.env["ROCMPORTS_ROCM_PATH"]
    cells = cli.cells("mine.test", "--rocm=7.2-debian", "--suite=unit", status=1)
    untyped = {"asserts": "failed", "optimised": "passed"}  # Its CMake is newer than the host's.
    assert cases(cells["unit"]) == {"sound": "failed", "wrong": "passed", **untyped}
