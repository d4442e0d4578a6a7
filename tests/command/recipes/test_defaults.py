"""Our defaults leave a project's tests as they are: its build type, variables and folders."""

import pytest

from tests.helpers.yaml_ports import cases, with_port
from tests.support import write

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
        (OWN_DEFAULT, "", RELEASE),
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


def test_the_narrower_variable_wins_and_a_repeat_gives_the_same_values(cli):
    port = """
        env: {A: port, B: port}
        build: {run: [[sh, -c, "echo $A $C $MAX_JOBS > built"]]}
        suites:
          own: {run: [sh, -c, "echo $A $B $C $(cat built) > {out}/seen; false"], env: {A: suite}}
    """
    with_port(cli, port)
    settings = cli.cwd / "rocm-ports.yaml"
    write(settings, f"env: {{A: run, B: run, C: run, MAX_JOBS: 77}}\n{settings.read_text()}")

    def seen():
        (path,) = cli.record()["folder"].glob("steps/*/seen")
        return path.read_text().split()

    repeat = cli.cells("mine.test", "--suite=own", status=1)["own"]["repeat"]
    assert seen() == ["suite", "port", "run", "port", "run", "77"]
    assert not cli.record()["warnings"]
    for argv in (["run", "--rerun=failed"], repeat[1:]):
        cli(*argv, status=1)
        assert seen() == ["suite", "port", "run", "port", "run", "77"]
    done = cli("mine.test", "--suite=own", "--env=A=flag", "--env=C=flag", "--dry-run")
    assert "--env A does not apply to mine/" in done.text and "--env C" not in done.text
