"""A change that Ninja alone would miss is built, and little else is."""

import os
import subprocess

import pytest

from tests.helpers import cmake_project
from tests.helpers.untold_changes import UNTOLD
from tests.support import write


@pytest.fixture
def small(tmp_path):
    return cmake_project.command(tmp_path)


OUTSIDE = """
    from pathlib import Path
    from rocmports.api import Case, Offer, Port, Suite, Verdict, cmake_build

    TOP = Path(__file__).parents[1]

    def prints(job):
        options = {"KIT": TOP / "kit"}
        built = cmake_build(job, source=TOP / "project", needs=[], options=options)
        read = lambda output: Verdict(cases=[Case(output.printed.strip(), "passed")])
        yield job.command("prints", built.folder / "main", needs=[built.step], read=read)

    PORT = Port(id="small", offer=lambda _: Offer(prebuilt="it"), suites={"prints": Suite(prints)})
"""
OUTSIDE_LISTS = """
    cmake_minimum_required(VERSION 3.21)
    set(CMAKE_C_COMPILER_FORCED ON)
    project(small C)
    configure_file(${KIT}/word.in word.h)
    include_directories(${CMAKE_BINARY_DIR} ${KIT}/first ${KIT}/current)
    add_executable(main main.c number.c word.h)
"""
OUTSIDE_MAIN = """
    #include "level.h"
    #include "word.h"
    int number(void), printf(const char *, ...);
    int main(void) { printf("%d %d %d", number(), LEVEL, WORD); }
"""


def printed_and_log(small):
    (case,) = small.cells("small.test")["prints"]["cases"]
    logs = small.record()["folder"].glob("logs/*-build.log")
    return case["name"], "".join(path.read_text() for path in logs)


def test_older_files_in_folders_that_the_port_names(small, tmp_path):
    def put(name, text):
        os.utime(write(tmp_path / name, text), (1e9, 1e9))

    def printed_and_compiled():
        printed, log = printed_and_log(small)
        return printed, [name for name in ("main", "number") if f"{name}.c.o" in log]

    write(small.cwd / "small.py", OUTSIDE)
    put("project/CMakeLists.txt", OUTSIDE_LISTS)
    put("project/main.c", OUTSIDE_MAIN)
    put("project/number.c", "int number(void) { return 1; }")
    put("kit/word.in", "#define WORD 1")
    put("kit/v1/level.h", "#define LEVEL 1")
    put("kit/v2/level.h", "#define LEVEL 2")
    (tmp_path / "kit/current").symlink_to("v1")
    assert printed_and_compiled() == ("1 1 1", ["main", "number"])
    put("project/number.c", "int number(void) { return 2; }")
    assert printed_and_compiled() == ("2 1 1", ["number"])
    put("kit/v1/level.h", "#define LEVEL 3")
    assert printed_and_compiled() == ("2 3 1", ["main"])
    put("kit/word.in", "#define WORD 2")
    assert printed_and_compiled() == ("2 3 2", ["main"])
    (tmp_path / "kit/current").unlink()
    (tmp_path / "kit/current").symlink_to("v2")
    assert printed_and_compiled()[0] == "2 2 2"
    put("kit/first/level.h", "#define LEVEL 4")
    assert printed_and_compiled() == ("2 4 2", ["main"])
    (tmp_path / "project/main.c").rename(tmp_path / "aside.c").rename(tmp_path / "project/main.c")
    assert printed_and_compiled() == ("2 4 2", [])


UNTOLD_LISTS = """
    cmake_minimum_required(VERSION 3.21)
    set(CMAKE_C_COMPILER_FORCED ON)
    project(small C)
    add_executable(main main.c number.c)
    include_directories(${CMAKE_BINARY_DIR})
    include_directories(SYSTEM ${KIT})
    include(more.cmake)
"""
UNTOLD_MAIN = """
    #include <level.h>
    int printf(const char *, ...);
    int main(void) { printf("%d", LEVEL); }
"""


@pytest.fixture
def project(small, tmp_path):
    """A function that writes a project with a further piece of CMake, and returns its folder."""

    def written(lines):
        write(small.cwd / "small.py", OUTSIDE)
        write(tmp_path / "project/CMakeLists.txt", UNTOLD_LISTS)
        write(tmp_path / "project/more.cmake", lines)
        write(tmp_path / "project/main.c", UNTOLD_MAIN)
        write(tmp_path / "project/number.c", "int number;")
        write(tmp_path / "kit/level.h", "#define LEVEL 1")
        return tmp_path / "project"

    return written


@pytest.mark.parametrize("way", UNTOLD)
def test_a_change_that_ninja_cannot_see(small, project, tmp_path, way):
    lines, script = UNTOLD[way]
    project(lines)
    (tmp_path / "kit/level.h").unlink()
    for level in "12":
        subprocess.run(["sh", "-ec", script.format(n=level)], cwd=tmp_path / "kit", check=True)
        printed, log = printed_and_log(small)
        assert printed == level
    assert ("number.c" in log) == (way == "a folder of system headers that moves")


def test_a_file_that_no_build_reads_costs_no_compiling_or_linking(small, project, tmp_path):
    lines = 'include_directories(include/tool)\nadd_compile_definitions(DATA="${KIT}/data.txt")'
    lines += "\nadd_library(shared SHARED number.c)\ntarget_link_libraries(main shared m)"
    lines += "\nset_target_properties(shared PROPERTIES VERSION 1.2 SOVERSION 1)"
    project(lines)
    for text in ("one", "two"):
        write(tmp_path / "kit/data.txt", text)
        write(tmp_path / "project/scripts/tool", text)
        _, log = printed_and_log(small)
    assert "no work to do" in log


def test_files_of_one_name_are_told_apart(small, project):
    top = project("add_library(a a/same.c)\nadd_library(b b/same.c)")
    for name in "ab":
        write(top / name / "same.c", '#include "same.h"')
        write(top / name / "same.h", "int first;")
    printed_and_log(small)
    write(top / "a/same.h", "int second;")
    _, log = printed_and_log(small)
    assert "a/same.c.o" in log and "b/same.c.o" not in log


def test_a_header_under_another_if_counts_though_its_namesake_was_read(small, project):
    top = project("")
    write(top / "number.c", '#include <math.h>\n#if ON_THE_GPU\n#include "gpu/math.h"\n#endif')
    for text in ("int first;", "int second;"):
        write(top / "gpu/math.h", text)
        _, log = printed_and_log(small)
        assert "number.c.o" in log
    assert "main.c.o" not in log


@pytest.mark.parametrize(
    "lines",
    ["#define NAMED(x) <gpu/x.h>\n#include NAMED(math)", '#define PLUGIN "gpu/math.h"'],
    ids=["its own include", "a system header's include"],
)
def test_a_header_under_another_if_counts_though_a_macro_names_it(small, project, lines):
    top = project("")
    write(top / "number.c", f"#if ON_THE_GPU\n{lines}\n#endif\nint number;")
    for text in ("int first;", "int second;"):
        write(top / "gpu/math.h", text)
        _, log = printed_and_log(small)
        assert "number.c.o" in log
    write(top / "main.c", UNTOLD_MAIN + "int more;")
    assert "number.c.o" not in printed_and_log(small)[1]


def test_commands_that_write_what_they_wrote_before_cost_no_second_build(small, project):
    top = project(
        "add_custom_target(gen COMMAND touch made.h ${CMAKE_SOURCE_DIR}/also.h)\n"
        "add_dependencies(main gen)"
    )
    for text in ("one", "two", "three"):
        write(top / "README", text)
        _, log = printed_and_log(small)
        assert log.count("$ cmake") == 1 and ("main.c.o" in log) == (text == "one")


def test_a_stale_object_does_not_fail_a_build_that_a_new_header_mends(small, project):
    top = project(
        "add_custom_target(gen COMMAND sh ${KIT}/../project/gen)\nadd_dependencies(main gen)"
    )
    write(top / "gen", "")
    write(top.parent / "kit/level.h", "extern int missing;\n#define LEVEL missing")
    assert small.cells("small.test", status=1)["prints"]["outcome"] == "blocked"
    write(top / "gen", "echo '#define LEVEL 2' >level.h")
    printed, log = printed_and_log(small)
    assert printed == "2" and "running it again, since a custom command wrote" in log


def test_a_compilers_saved_files_are_there_after_an_edit(small, project):
    top = project(
        "target_compile_options(main PRIVATE -save-temps=obj)\n"
        "add_custom_command(TARGET main POST_BUILD COMMAND cat CMakeFiles/main.dir/number.c.s)"
    )
    for text in ("one", "two"):
        write(top / "README", text)
        assert printed_and_log(small)[0] == "1"


def test_a_checker_of_each_object_runs_again(small, project):
    top = project('set_target_properties(main PROPERTIES C_CPPCHECK "sh;${KIT}/../project/lint")')
    write(top / "lint", 'exit $(cat "$0.status")')
    write(top / "lint.status", "0")
    assert printed_and_log(small)[0] == "1"
    write(top / "lint.status", "1")
    assert small.cells("small.test", status=1)["prints"]["outcome"] == "blocked"


GENERATED = """
    add_custom_command(OUTPUT ${{place}}/level.h COMMAND {command} >${{place}}/level.h {more})
    add_custom_target(gen DEPENDS ${{place}}/level.h)
"""


def generating(place, command="echo \\\\\\#define LEVEL 2", more=""):
    return f"    set(place {place})" + GENERATED.format(command=command, more=more)


def test_a_header_is_not_generated_for_an_object_that_no_longer_waits_for_it(small, project):
    lines = generating("${CMAKE_BINARY_DIR}")
    top = project(f"{lines}    add_dependencies(main gen)")
    assert printed_and_log(small)[0] == "2"
    write(top / "more.cmake", lines)
    assert printed_and_log(small)[0] == "1"


def test_a_checked_in_header_is_not_generated_by_a_target_that_is_not_built(small, project):
    top = project(generating("${KIT}"))
    for text in ("one", "two"):
        write(top / "README", text)
        assert printed_and_log(small)[0] == "1"


def test_an_include_that_has_gone_makes_no_cycle(small, project):
    library = "    add_library(util util.c)\n    add_dependencies(main gen)\n"
    top = project(generating("${CMAKE_BINARY_DIR}") + library + "    add_dependencies(util gen)")
    write(top / "util.c", "#include <level.h>")
    assert printed_and_log(small)[0] == "2"
    write(top / "util.c", 'int puts(const char *); int main() { puts("#define LEVEL 3"); }')
    tool = "    add_executable(tool number.c)\n    target_link_libraries(tool util)"
    lines = generating("${CMAKE_BINARY_DIR}", "tool", "DEPENDS tool")
    write(top / "more.cmake", lines + library + tool)
    assert printed_and_log(small)[0] == "3"
