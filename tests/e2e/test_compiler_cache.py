"""Fresh builds with the real ccache and HIP compiler. No GPU computes anything here."""

import pytest

from frameworks.caffe2.build import DISTRIBUTION
from tests.support import write

SETTINGS = """
    ports:
      - id: warm
        source: project
        build: {cmake: {}}
        suites:
          marks: {run: [grep, -aoE, "mark-[a-z]*|[.]debug_line", "{build}/libwarm.so"]}
"""
LISTS = """
    cmake_minimum_required(VERSION 3.21)
    project(warm CXX)
    include_directories(${CMAKE_BINARY_DIR} first second)
    include(${CMAKE_SOURCE_DIR}/library.cmake)
"""
LIBRARIES = {
    "HIP as a language": """
        enable_language(HIP)
        add_library(warm SHARED host.cpp kernel.hip)
    """,
    "hipcc as the C++ compiler": """
        set_source_files_properties(kernel.hip PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xhip)
        add_library(warm SHARED host.cpp kernel.hip)
    """,
    "FindHIP": """
        include(${CMAKE_SOURCE_DIR}/distribution.cmake)
        find_package(HIP MODULE REQUIRED)
        set_source_files_properties(kernel.hip PROPERTIES HIP_SOURCE_PROPERTY_FORMAT 1)
        hip_add_library(warm SHARED host.cpp kernel.hip)
    """,
}
GENERATES = """
    add_custom_target(made COMMAND touch made.h)
    add_dependencies(warm made)
"""
LINKS_BITCODE = """
    add_custom_target(bitcode
      COMMAND ${CMAKE_HIP_COMPILER} -fPIC -emit-llvm -c -x c ${CMAKE_SOURCE_DIR}/text.c -o text.bc)
    add_dependencies(warm bitcode)
    set_source_files_properties(kernel.hip PROPERTIES COMPILE_FLAGS
      "--offload-host-only -Xclang -mlink-builtin-bitcode -Xclang ${CMAKE_BINARY_DIR}/text.bc")
"""
ASKS_FOR_TBB = """
    #include <cstddef>
    #if _GLIBCXX_USE_TBB_PAR_BACKEND
    const char *backend = "mark-parallel";
    #else
    const char *backend = "mark-serial";
    #endif
"""
KERNEL = """
    #include <hip/hip_runtime.h>
    #if defined(__HIP_DEVICE_COMPILE__)
    #include "device.h"
    #endif
    __global__ void kernel(const char **text) {
    #if defined(__HIP_DEVICE_COMPILE__)
      *text = MARK;
    #endif
    }
"""


@pytest.fixture
def project(cli):
    project = cli.cwd / "project"
    write(cli.cwd / "rocm-ports.yaml", SETTINGS)
    write(project / "CMakeLists.txt", LISTS)
    write(project / "distribution.cmake", DISTRIBUTION.read_text())
    write(project / "kernel.hip", KERNEL)
    write(project / "host.cpp", "int number = 0;")
    write(project / "device.h", '#include "mark.h"')
    write(project / "second/mark.h", '#define MARK "mark-one"')
    return project


def logs_of_a_run(cli, *flags, status=0):
    flags += "--rocm=7.2-debian", "--suite=marks", "--env=CCACHE_STATSLOG=/dev/stderr"
    cli("warm.test", *flags, status=status)
    return "".join(path.read_text() for path in (cli.record()["folder"] / "logs").iterdir())


@pytest.mark.parametrize("way", LIBRARIES)
def test_a_header_of_gpu_code_alone_is_seen_and_an_untouched_kernel_is_spared(cli, project, way):
    write(project / "library.cmake", LIBRARIES[way])
    assert "mark-one" in logs_of_a_run(cli)
    for folder, mark in (("second", "mark-two"), ("first", "mark-three")):
        write(project / folder / "mark.h", f'#define MARK "{mark}"')
        assert mark in logs_of_a_run(cli)

    write(project / "CMakeLists.txt", LISTS + GENERATES)
    write(project / "device.h", '#include "mark.h"\n#include "made.h"')
    logs_of_a_run(cli)
    write(project / "host.cpp", "int number = 1;")
    printed = logs_of_a_run(cli)
    assert printed.count("\ncache_miss") == printed.count("_cache_hit\n") == 1
    write(project / "unused.h", "")
    printed = logs_of_a_run(cli)
    assert "\npreprocessed_cache_hit" in printed and "\ncache_miss" not in printed


def test_an_edit_costs_the_other_files_no_preprocessor(cli, project):
    write(project / "library.cmake", LIBRARIES["HIP as a language"])
    logs_of_a_run(cli)
    write(project / "host.cpp", 'const char *here = __FILE__[0] == \'/\' ? "mark-whole" : "";')
    printed = logs_of_a_run(cli)
    assert printed.count("\ndirect_cache_hit") == printed.count("\ncache_miss") == 1
    assert "mark-whole" in printed


def test_a_new_header_that_is_named_like_a_library_is_seen(cli, project):
    write(project / "library.cmake", LIBRARIES["HIP as a language"])
    write(project / "device.h", '#include "libmark.so"')
    for folder, mark in (("second", "mark-one"), ("first", "mark-two")):
        write(project / folder / "libmark.so", f'#define MARK "{mark}"')
        assert mark in logs_of_a_run(cli)


def test_ccache_does_not_hide_the_flags_that_hipcc_takes_from_a_variable(cli, project):
    write(project / "library.cmake", LIBRARIES["hipcc as the C++ compiler"])
    assert "\n.debug_line" not in logs_of_a_run(cli)
    assert "\n.debug_line" in logs_of_a_run(cli, "--env=HIPCC_COMPILE_FLAGS_APPEND=-g1")


def test_ccache_does_not_hide_a_warning_that_a_comment_had_silenced(cli, project):
    strict = 'set_source_files_properties(host.cpp PROPERTIES COMPILE_FLAGS "-Wextra -Werror")'
    falls = "int f(int n) { switch (n) { case 0: n++; /* fall through */ case 1: n++; } return n; }"
    write(project / "library.cmake", LIBRARIES["HIP as a language"] + strict)
    write(project / "host.cpp", falls)
    logs_of_a_run(cli)
    write(project / "host.cpp", falls.replace("fall through", "next"))
    assert "implicit-fallthrough" in logs_of_a_run(cli, status=1)


def test_ccache_does_not_hide_a_warning_that_a_macro_had_silenced(cli, project):
    strict = 'set_source_files_properties(kernel.hip PROPERTIES COMPILE_FLAGS "-Wall -Werror")'
    same = "#define SAME(n) n == n\nbool same(int n) {{ return {}; }}"
    write(project / "library.cmake", LIBRARIES["HIP as a language"] + strict)
    write(project / "kernel.hip", KERNEL + same.format("SAME(n)"))
    logs_of_a_run(cli)
    write(project / "kernel.hip", KERNEL + same.format("n == n"))
    assert "tautological-compare" in logs_of_a_run(cli, status=1)


def test_ccache_does_not_hide_a_file_that_the_assembler_includes(cli, project):
    folder = (
        "set_source_files_properties(host.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_SOURCE_DIR})"
    )
    write(project / "library.cmake", LIBRARIES["HIP as a language"] + folder)
    write(project / "host.cpp", r'asm(".include \"text.s\"");')
    for mark in ("mark-early", "mark-late"):
        write(project / "text.s", f'.pushsection .rodata\n.asciz "{mark}"\n.popsection\n')
        assert mark in logs_of_a_run(cli)


def test_ccache_does_not_hide_bitcode_that_a_flag_names(cli, project):
    write(project / "library.cmake", LIBRARIES["HIP as a language"] + LINKS_BITCODE)
    write(
        project / "kernel.hip",
        'extern "C" const char *text(); const char *use() { return text(); }',
    )
    for mark in ("mark-early", "mark-late"):
        write(project / "text.c", f'const char *text(void) {{ return "{mark}"; }}')
        assert mark in logs_of_a_run(cli)


def test_ccache_sees_the_header_that_a_command_starts_to_write(cli, project):
    generates = "add_custom_target(made COMMAND sh ${CMAKE_SOURCE_DIR}/make.sh)\n"
    generates += "add_dependencies(warm made)"
    write(project / "library.cmake", LIBRARIES["HIP as a language"] + generates)
    write(project / "make.sh", "")
    assert "mark-one" in logs_of_a_run(cli)
    write(project / "make.sh", """echo '#define MARK "mark-two"' >mark.h""")
    assert "mark-two" in logs_of_a_run(cli)


def test_a_new_header_that_only_the_standard_library_asks_about_is_seen(cli, project):
    write(project / "library.cmake", LIBRARIES["HIP as a language"])
    write(project / "host.cpp", ASKS_FOR_TBB)
    assert "mark-serial" in logs_of_a_run(cli)
    write(project / "first/tbb/tbb.h", "")
    assert "mark-parallel" in logs_of_a_run(cli)


def test_ccache_sees_the_header_that_a_moved_link_to_a_folder_brings(cli, project):
    write(project / "library.cmake", LIBRARIES["HIP as a language"])
    write(project / "without/other.h", "")
    write(project / "with/mark.h", '#define MARK "mark-two"')
    for folder, mark in (("without", "mark-one"), ("with", "mark-two")):
        (project / "first").unlink(missing_ok=True)
        (project / "first").symlink_to(folder)
        assert mark in logs_of_a_run(cli)
