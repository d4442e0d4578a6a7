"""A change that Ninja alone would miss is built, and little else is."""

import os
import subprocess

import pytest

from tests.helpers import cmake_project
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


UNTOLD = {
    "a library named by -l": (
        "target_link_directories(main PRIVATE ${KIT})\ntarget_link_libraries(main level)",
        "echo 'int level = {n};' >l.c; cc -c l.c; rm -f liblevel.a; ar rc liblevel.a l.o;"
        "[ -e level.h ] || printf 'extern int level;\\n#define LEVEL level' >level.h",
    ),
    "a file in a DEPFILE": (
        "add_custom_command(OUTPUT level.h COMMAND sh ${KIT}/make.sh ${KIT} DEPFILE l.d)\n"
        "target_sources(main PRIVATE level.h)",
        "[ -e make.sh ] || echo 'cp $1/l.in level.h; echo level.h: $1/l.in >l.d' >make.sh;"
        "echo '#define LEVEL {n}' >l.in; touch -t 200101010000 l.in",
    ),
    "a file that a command only mentions": (
        "add_custom_command(OUTPUT level.h COMMAND cp ${KIT}/l.in level.h)\n"
        "target_sources(main PRIVATE level.h)",
        "echo '#define LEVEL {n}' >l.in",
    ),
    "a copy under the same name": (
        "add_custom_command(OUTPUT level.h COMMAND cp ${KIT}/api/level.h level.h)\n"
        "target_sources(main PRIVATE level.h)",
        "mkdir -p api; echo '#define LEVEL {n}' >api/level.h",
    ),
    "a name with a space, and an output in the source": (
        "set(made ${CMAKE_SOURCE_DIR}/level.h)\n"
        'add_custom_command(OUTPUT ${made} COMMAND cp "${KIT}/my l.in" ${made} VERBATIM)\n'
        "target_sources(main PRIVATE ${made})\ninclude_directories(.)",
        "echo '#define LEVEL {n}' >'my l.in'",
    ),
    "a file that is joined to its flag": (
        "target_link_options(main PRIVATE -no-pie -L${KIT} -Wl,-Tl.ld)",
        "echo 'level = {n}; SECTIONS {{ }} INSERT AFTER .data;' >l.ld;"
        "[ -e level.h ] || printf 'extern char level;\\n#define LEVEL (int)(long)&level' >level.h",
    ),
    "a library that the build makes": (
        "add_library(made ${KIT}/l.c)\nset_target_properties(made PROPERTIES OUTPUT_NAME level)\n"
        "add_dependencies(main made)\ntarget_link_libraries(main -L. -llevel)",
        "echo 'int level = {n};' >l.c;"
        "[ -e level.h ] || printf 'extern int level;\\n#define LEVEL level' >level.h",
    ),
    "a library in the source that the build makes": (
        "add_custom_target(made COMMAND cc -c ${KIT}/l.c -o l.o COMMAND ar rc liblevel.a l.o\n"
        "  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})\n"
        "add_dependencies(main made)\ntarget_link_libraries(main -L${CMAKE_SOURCE_DIR} -llevel)",
        "echo 'int level = {n};' >l.c;"
        "[ -e level.h ] || printf 'extern int level;\\n#define LEVEL level' >level.h",
    ),
    "a generator that the build makes": (
        "add_executable(gen ${KIT}/gen.c)\n"
        "add_custom_command(OUTPUT level.h COMMAND gen > level.h)\n"
        "target_sources(main PRIVATE level.h)",
        """echo 'int puts(const char *); int main() {{ puts("#define LEVEL {n}"); }}' >gen.c""",
    ),
    "a folder that a command copies": (
        "add_custom_command(OUTPUT stamp COMMAND cmake -E copy_directory ${KIT}/api .\n"
        "  COMMAND touch stamp)\ntarget_sources(main PRIVATE stamp)",
        "mkdir -p api; echo '#define LEVEL {n}' >api/level.h",
    ),
    "a deleted file that a command had copied": (
        "add_custom_target(copy COMMAND cmake -E copy_directory ${KIT}/api .)\n"
        "add_dependencies(main copy)",
        "mkdir -p api; rm -f api/level.h; [ {n} = 2 ] || echo '#define LEVEL 1' >api/level.h;"
        "[ -e level.h ] || echo '#define LEVEL 2' >level.h",
    ),
    "a file that a shell reads": (
        'add_custom_command(OUTPUT level.h COMMAND sh -c "cat ${KIT}/V* >level.h" VERBATIM)\n'
        "target_sources(main PRIVATE level.h)",
        "echo '#define LEVEL {n}' >VERSION",
    ),
    "a linker script that another target generates": (
        "add_custom_target(script COMMAND cp ${KIT}/l.in l.ld)\nadd_dependencies(main script)\n"
        "target_link_options(main PRIVATE -no-pie -Wl,-T,l.ld)",
        "echo 'level = {n}; SECTIONS {{ }} INSERT AFTER .data;' >l.in;"
        "[ -e level.h ] || printf 'extern char level;\\n#define LEVEL (int)(long)&level' >level.h",
    ),
    "a file that a linker script includes": (
        "target_link_options(main PRIVATE -no-pie -L${KIT} -Wl,-T,${KIT}/l.ld)",
        "echo 'level = {n};' >inner.ld; [ -e l.ld ] && exit;"
        "echo 'INCLUDE inner.ld SECTIONS {{ }} INSERT AFTER .data;' >l.ld;"
        "printf 'extern char level;\\n#define LEVEL (int)(long)&level' >level.h",
    ),
    "a file of flags": (
        "set_source_files_properties(main.c PROPERTIES COMPILE_OPTIONS @${KIT}/flags.txt)",
        "echo -DLEVEL={n} >flags.txt; [ -e level.h ] || : >level.h",
    ),
    "a file that the assembler reads": (
        'add_compile_definitions(DATA="${KIT}/data")',
        "printf '\\00{n}' >data; [ -e level.h ] && exit;"
        """echo '__asm__("level: .incbin \\\\"" DATA "\\\\""); extern char level;' >level.h;"""
        "echo '#define LEVEL level' >>level.h",
    ),
    "a new header that is only asked about": (
        "",
        "[ {n} = 2 ] && touch two.h && exit;"
        "printf '#if __has_include(<two.h>)\\n#define LEVEL 2\\n"
        "#else\\n#define LEVEL 1\\n#endif' >level.h",
    ),
    "a new header that an alias asks about": (
        "",
        "[ {n} = 2 ] && touch two.h && exit;"
        "printf '#define HAS __has_include\\n#if HAS(<two.h>)\\n#define LEVEL 2\\n"
        "#else\\n#define LEVEL 1\\n#endif' >level.h",
    ),
    "a deleted header that a macro asks about": (
        "add_compile_definitions(ONE=<one.h>)",
        "[ {n} = 2 ] && rm one.h && exit; touch one.h;"
        "printf '#if __has_include(ONE)\\n#define LEVEL 1\\n"
        "#else\\n#define LEVEL 2\\n#endif' >level.h",
    ),
    "a newly generated header that hides another": (
        "if(EXISTS ${KIT}/l.in)\n"
        "add_custom_command(OUTPUT level.h COMMAND cp ${KIT}/l.in level.h)\n"
        "target_sources(main PRIVATE level.h)\nendif()",
        "name=level.h; [ {n} = 1 ] || name=l.in; echo '#define LEVEL {n}' >$name",
    ),
    "an external project": (
        "include(ExternalProject)\n"
        "ExternalProject_Add(other SOURCE_DIR ${KIT} INSTALL_COMMAND true\n"
        "  CONFIGURE_COMMAND true BUILD_COMMAND sh ${KIT}/make.sh ${CMAKE_BINARY_DIR})\n"
        "add_dependencies(main other)",
        "echo 'echo \\\\#define LEVEL {n} >$1/level.h' >make.sh",
    ),
    "a checked-in header that a command rewrites only when it differs": (
        "add_custom_target(gen COMMAND cmake -E copy_if_different ${KIT}/l.in ${KIT}/level.h)\n"
        "add_dependencies(main gen)",
        "echo '#define LEVEL {n}' >l.in; [ -e level.h ] || cp l.in level.h",
    ),
    "a checked-in header that a script starts to rewrite": (
        "add_custom_target(gen COMMAND sh ${KIT}/make.sh ${KIT})\nadd_dependencies(main gen)",
        "[ {n} = 1 ] && echo '#define LEVEL 1' >level.h && : >make.sh && exit;"
        "echo 'echo \\\\#define LEVEL 2 >$1/level.h' >make.sh",
    ),
    "an undeclared header that a script starts to write, and that hides another": (
        "add_custom_target(gen COMMAND sh ${KIT}/make.sh)\nadd_dependencies(main gen)",
        "[ {n} = 1 ] && echo '#define LEVEL 1' >level.h && : >make.sh && exit;"
        "echo 'echo \\\\#define LEVEL 2 >level.h' >make.sh",
    ),
    "an undeclared header that a script starts to write, and that is asked about": (
        "add_custom_target(gen COMMAND sh ${KIT}/make.sh)\nadd_dependencies(main gen)",
        "[ {n} = 2 ] && echo touch two.h >make.sh && exit; : >make.sh;"
        "printf '#if __has_include(<two.h>)\\n#define LEVEL 2\\n"
        "#else\\n#define LEVEL 1\\n#endif' >level.h",
    ),
    "an undeclared header that a script stops writing, and that a macro asks about": (
        "add_custom_target(gen COMMAND sh ${KIT}/make.sh)\nadd_dependencies(main gen)",
        "[ {n} = 2 ] && : >make.sh && exit; echo touch one.h >make.sh;"
        "printf '#define NAMED(x) <x.h>\\n#if __has_include(NAMED(one))\\n#define LEVEL 1\\n"
        "#else\\n#define LEVEL 2\\n#endif' >level.h",
    ),
    "an undeclared header outside the build folder and the source": (
        "add_custom_target(gen COMMAND sh ${KIT}/make.sh ${KIT}/..)\nadd_dependencies(main gen)\n"
        "include_directories(${KIT}/..)",
        "echo 'echo \\\\#define LEVEL {n} >$1/level.h' >make.sh",
    ),
    "a generator that a rewritten header has changed": (
        "add_custom_target(rewrite COMMAND sh ${KIT}/make.sh ${KIT})\n"
        "add_executable(gen ${KIT}/gen.c)\nadd_dependencies(gen rewrite)\n"
        "add_custom_command(OUTPUT level.h COMMAND gen > level.h)\n"
        "target_sources(main PRIVATE level.h)",
        """[ {n} = 2 ] && echo 'sed -i s/1/2/ $1/text.h' >make.sh && exit; : >make.sh;"""
        """echo '"#define LEVEL 1"' >text.h;"""
        "echo 'int puts(const char *); int main() {{ puts(' >gen.c;"
        """echo '#include "text.h"' >>gen.c; echo '); }}' >>gen.c""",
    ),
    "a new header that a system header asks about": (
        "include_directories(SYSTEM ${KIT}/../system)",
        "[ {n} = 2 ] && touch two.h && exit; mkdir ../system;"
        "printf '#if __has_include(<two.h>)\\n#define LEVEL 2\\n"
        "#else\\n#define LEVEL 1\\n#endif' >../system/level.h",
    ),
    "another file of the same size and time that CMake copies": (
        "file(STRINGS ${KIT}/choice name)\nfile(COPY ${KIT}/${name}/level.h DESTINATION .)",
        "echo v{n} >choice; [ -e v1 ] && exit; for n in 1 2; do mkdir v$n;"
        'echo "#define LEVEL $n" >v$n/level.h; touch -t 200101010000 v$n/level.h; done',
    ),
    "a launcher of the compiler": (
        "add_library(made ${KIT}/l.c)\ntarget_link_libraries(main made)\n"
        'set_target_properties(made PROPERTIES C_COMPILER_LAUNCHER "sh;${KIT}/launch.sh")',
        """echo '"$@" -DN={n}' >launch.sh; [ -e l.c ] && exit; echo 'int level = N;' >l.c;"""
        "printf 'extern int level;\\n#define LEVEL level' >level.h",
    ),
    "a link among system headers": (
        "",
        "echo '#define LEVEL {n}' >v{n}.h; ln -sf v{n}.h level.h",
    ),
    "a link that gives way to a file": (
        "",
        "rm -f level.h; echo '#define LEVEL {n}' >v{n}.h; ln -s v{n}.h level.h;"
        "[ {n} = 1 ] || mv v{n}.h level.h",
    ),
    "a folder of system headers that moves": (
        "include_directories(SYSTEM ${KIT}/current)",
        "mkdir ../v{n}; echo '#define LEVEL {n}' >../v{n}/level.h; ln -sfn ../v{n} current",
    ),
    "an older file behind CMake's link": (
        "file(CREATE_LINK ${KIT}/a.h ${CMAKE_BINARY_DIR}/level.h SYMBOLIC)",
        "echo '#define LEVEL {n}' >a.h; touch -t 200101010000 a.h",
    ),
    "a link of CMake's that moves": (
        "file(STRINGS ${KIT}/choice name)\n"
        "file(CREATE_LINK ${KIT}/${name} ${CMAKE_BINARY_DIR}/level.h SYMBOLIC)",
        '[ -e v1.h ] || for n in 1 2; do echo "#define LEVEL $n" >v$n.h; done;echo v{n}.h >choice',
    ),
    "an older file that CMake copies and renames": (
        "file(COPY ${KIT}/a.h DESTINATION .)\n"
        "file(RENAME ${CMAKE_BINARY_DIR}/a.h ${CMAKE_BINARY_DIR}/level.h)",
        "echo '#define LEVEL {n}' >a.h; touch -t 20010101000{n} a.h",
    ),
}
"""Lines for CMake, and a script that makes LEVEL stand for n in a way that Ninja cannot see."""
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
