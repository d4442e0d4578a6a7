"""A small CMake project whose every feature shows in its verdict, and a port that builds it."""

import json

from tests.support import Cli, stand_in_rocm, write

PORT = """
    from rocmports.api import Case, Port, Suite, Verdict, cmake_build, run_ctest

    def build(job):
        return cmake_build(job, outputs=["bin/main"])

    def prints(job):
        built = build(job)
        read = lambda output: Verdict(cases=[Case(output.printed.strip(), "passed")])
        yield job.command("prints", built.folder / "bin/main", needs=[built.step], read=read)

    PORT = Port(id="small", suites={
        "ctest": Suite(lambda job: [run_ctest(job, build(job))], origins=("source",)),
        "prints": Suite(prints, origins=("source",)),
    })
"""

FEATURES = {
    "number": ("1", "2", "a syntax error"),
    "option": ("OFF", "ON"),
    "tests": ("enable_testing()", "", "message(FATAL_ERROR broken)"),
    "extra": (
        "add_executable(extra extra.c)",
        "",
        "add_executable(extra EXCLUDE_FROM_ALL extra.c)",
    ),
    "copy": ("add_custom_command(TARGET main POST_BUILD COMMAND cp bin/main bin/copy)", ""),
    "generated": (
        "configure_file(level.in generated/level.h)",
        "",
        "configure_file(level.in ${CMAKE_SOURCE_DIR}/level.h)",
        'file(STRINGS level.in line)\nfile(APPEND ${CMAKE_SOURCE_DIR}/level.h "${line}+1\\n")',
    ),
    "level": ("1", "2"),
    "shadow": ("", "#define WIDTH 2"),
    "link": ("one.h", "two.h"),
}
"""The values that each feature can take. The first of each make a project that passes."""
SOUND = {name: values[0] for name, values in FEATURES.items()}

_LISTS = """
    cmake_minimum_required(VERSION 3.21)
    set(CMAKE_C_COMPILER_FORCED ON) # It saves time.
    project(small C)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY bin)
    option(BROKEN "" {option})
    {generated}
    include_directories(${{CMAKE_BINARY_DIR}}/generated first second)
    add_executable(main main.c number.c)
    target_compile_definitions(main PRIVATE BROKEN=$<BOOL:${{BROKEN}}> WORD=0$ENV{{WORD}})
    {extra}
    {copy}
    {tests}
    foreach(name main extra copy)
      add_test(NAME ${{name}} COMMAND ${{CMAKE_BINARY_DIR}}/bin/${{name}})
    endforeach()
    add_test(NAME once COMMAND mkdir made-by-a-test ${{CMAKE_SOURCE_DIR}}/made-by-a-test)
"""
_MAIN = """
    #include "level.h"
    #include "linked.h"
    #include "width.h"
    #ifndef FLAG
    #define FLAG 0
    #endif
    int number(void), printf(const char *, ...);
    int main(void) {
      printf("%d %d %d %d %d %d\\n", number(), LEVEL, WIDTH, LINKED, FLAG, WORD);
      return BROKEN;
    }
"""


def lay_out(folder, **changes):
    """Write the project. A file that is the same keeps its time."""
    features = SOUND | changes
    texts = {
        "CMakeLists.txt": _LISTS.format(**features),
        "main.c": _MAIN,
        "extra.c": "int main(void) { return 0; }",
        "number.c": f"int number(void) {{ return {features['number']}; }}",
        "level.in": f"#define LEVEL {features['level']}",
        "second/level.h": "#define LEVEL 0",
        "second/width.h": "#define WIDTH 1",
        "first/width.h": features["shadow"],
        "one.h": "#define LINKED 1",
        "two.h": "#define LINKED 2",
    }
    for name, text in texts.items():
        path = folder / name
        if not text:
            path.unlink(missing_ok=True)
        elif not path.exists() or path.read_text() != text.lstrip("\n") + "\n":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.lstrip("\n") + "\n")
    (folder / "linked.h").unlink(missing_ok=True)
    (folder / "linked.h").symlink_to(features["link"])
    return folder


def command(folder):
    """The command with the port `small`, on the host, with its cache in `folder`."""
    write(folder / "work/small.py", PORT)
    write(folder / "work/rocm-ports.yaml", "ports: [small.py]")
    rocm = stand_in_rocm(folder / "rocm")
    return Cli(folder / "work", ROCMPORTS_CACHE_DIR=folder / "cache", ROCMPORTS_ROCM_PATH=rocm)


def verdict(child):
    """The status of a run that was started with --json, and each cell's outcome and tests."""
    out, err = child.communicate()
    assert out and "Traceback" not in err, err
    cells = {
        cell["id"].rpartition("/")[2]: (
            cell["outcome"],
            {case["name"]: case["outcome"] for case in cell["cases"]},
        )
        for cell in json.loads(out)["cells"]
    }
    return child.returncode, cells
