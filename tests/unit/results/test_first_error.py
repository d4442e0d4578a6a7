"""The first error of a build, among all else that its tools print."""

import textwrap
import time
import tracemalloc
from itertools import chain, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.results.first_error import find

# Each has its headline marked with `!`, and with `-` what is no part of the excerpt.
COMPILERS = {
    "clang": """
        In file included from /s/main.hip:3:
       !/s/k.h:2:41: error: no matching function for call to 'f'
            2 | __global__ void k(int* p, int v) { *p = f(v); }
              |                                         ^
        /s/k.h:1:16: note: candidate function not viable
            1 | __device__ int f(int a, int b) { return a; }
              |                ^ ~~~~~~~~~~~~
       -1 error generated when compiling for gfx1030.
    """,
    "old clang": """
       !my src/a.cpp:1:10: fatal error: 'x.h' file not found
        #include "x.h"
                 ^~~~~
       -1 error generated.
    """,
    "gcc": """
        In file included from a.h:1,
                         from a.cpp:2:
        b.h: In instantiation of 'void g(T) [with T = int]':
        a.cpp:4:3:   required from here
            4 |  g(1);
              |  ~^~~
       !b.h:1:35: error: request for member 'x' in 't'
            1 | template <class T> void g(T t) { t.x; }
              |                                  ~~^
       -a.cpp: In function 'int main()':
       -a.cpp:5:2: error: 'y' was not declared in this scope
    """,
    "a warning as an error": "!a.c:1:5: error: unused variable 'x' [-Werror=unused-variable]",
    "hipcc": "!clang++-17: error: cannot find ROCm device library; provide its path",
    "Windows": r"!C:\s\a.cpp(3,5): error C2065: 'x': undeclared identifier",
    "assembler": "!/tmp/cc1.s:12: Error: no such instruction: `foo'",
    "ld": """
        /usr/bin/ld: main.o: in function `main':
       !main.c:(.text+0x5): undefined reference to `f'
       -collect2: error: ld returned 1 exit status
    """,
    "ld with -g": "!/usr/bin/ld: /s/main.c:3:(.text+0x5): undefined reference to `f(int)'",
    "ld, twice": "!b.c:(.text+0x0): multiple definition of `f'; a.o:a.c:(.text+0x0): first here",
    "ld's library": "!/usr/bin/ld: cannot find -lrocfft: No such file or directory",
    "ld's relocation": "!/usr/bin/ld: a.o: relocation R_X86_64_32 can not be used; use -fPIC",
    "gold": "!main.o:main.c:function main: error: undefined reference to 'f'",
    "lld": """
       !ld.lld: error: undefined symbol: f()
        >>> referenced by main.cpp
        >>>               main.o:(main)
       -clang++: error: linker command failed with exit code 1 (use -v to see invocation)
    """,
}
OTHERS = {
    "make's rule": "!make: *** No rule to make target 'a.c', needed by 'a.o'.  Stop.",
    "make's syntax": "!Makefile:3: *** missing separator.  Stop.",
    "make's program": """
       -/bin/sh: 1: git: not found
       !make: hipcc: No such file or directory
        make: *** [Makefile:2: all] Error 127
    """,
    "a silent recipe": """
        ./check
        the table is stale
       !make: *** [Makefile:2: all] Error 1
    """,
    "an ignored error": """
       -probe.c:1:1: error: unknown type name 'x'
       -make: [Makefile:2: probe] Error 1 (ignored)
       !a.c:1:1: error: unknown type name 'y'
    """,
    "a probe": """
       -probe.c:1:10: fatal error: x.h: No such file or directory
       -compilation terminated.
       -cc main.c -o app
        In file included from main.c:1:
       !a.h:1:1: error: unknown type name 'y'
       -main.c:3:1: error: this follows from it
       -make: *** [Makefile:3: app] Error 1
    """,
    "a probe of the linker": """
       -/usr/bin/ld: cannot find -lnuma: No such file or directory
       -collect2: error: ld returned 1 exit status
       -/usr/bin/ld: missing --end-group; added as last command line option
       !main.c:(.text+0x5): undefined reference to `f'
       -b.c:(.text+0x5): undefined reference to `g'
       -collect2: error: ld returned 1 exit status
    """,
    "configure": """
       -conftest.c:1:10: fatal error: x.h: No such file or directory
       -checking for x.h... no
       !configure: error: HIP is required
    """,
    "the target that make blames": """
       !a.c:1:1: error: unknown type name 'y'
       -probe.c:1:1: error: no
       -make: *** [Makefile:3: out/a.o] Error 1
    """,
    "two sources in one command": """
       -cc a.c b.c
       !a.c:1:1: error: unknown type name 'y'
       -b.c:1:1: error: unknown type name 'z'
    """,
    "a script that goes on": """
       !a.c:1:1: error: unknown type name 'y'
       -/usr/bin/ld: cannot find a.o: No such file or directory
       -collect2: error: ld returned 1 exit status
    """,
    "a trial of setup.py's": """
       -gcc: error: unrecognized command-line option '-std=c++29'
       -building 'app.c' extension
       !a.c:1:1: error: unknown type name 'y'
    """,
    "a script's arguments": "!gen.py: error: the following arguments are required: out",
    "a compiler's flag": "!x86_64-linux-gnu-g++-14: error: unrecognized command-line option '-x'",
    "ninja's rule": "!ninja: error: 'a.c', needed by 'a.o', missing and no known rule to make it",
    "ninja": """
       -probe.c:1:1: error: this command went on to pass
        FAILED: a.o
       -cc -c a.c
       !a.c:1:1: error: unknown type name 'y'
       -FAILED: b.o
       -b.c:1:1: error: unknown type name 'z'
    """,
    "ninja's script": """
        FAILED: table.h
       !Error: no table
        Error: giving up
       -FAILED: b.o
       -b.c:1:1: error: unknown type name 'z'
    """,
    "Bazel": """
        ERROR: /s/BUILD:1:10: Compiling a.cc failed: (Exit 1): gcc failed: error executing
       !a.cc:1:1: error: 'x' does not name a type
       -ERROR: Build did NOT complete successfully
    """,
    "Bazel's files": "!ERROR: /s/BUILD:3:1: name 'cc_binry' is not defined",
    "Bazel's targets": """
       !ERROR: Skipping '//a:b': no such target '//a:b'
        WARNING: Target pattern parsing failed.
        ERROR: command succeeded, but there were errors parsing the target pattern
        ERROR: Build did NOT complete successfully
    """,
    "meson": "!../meson.build:4:0: ERROR: Dependency hip not found",
    "Python": """
       -Traceback (most recent call last):
       -  File "setup.py", line 2, in <module>
       -ImportError: no torch
       -
       -During handling of the above exception, another exception occurred:
       -
        Traceback (most recent call last):
          File "setup.py", line 4, in <module>
            raise Missing("install torch")
       !build.Missing: install torch
    """,
    "Python's syntax": """
          File "setup.py", line 1
            def (
                ^
       !SyntaxError: invalid syntax
    """,
    "pip's index": """
        ERROR: Ignored the following yanked versions: 1.0
       !ERROR: Could not find a version that satisfies the requirement x
        ERROR: No matching distribution found for x
    """,
}
HARMLESS = [
    "-- Looking for error.h - not found",
    "-- Performing Test HAS_WERROR - Failed",
    "cc -Werror -Wno-error=unused -c error.c -o error.o",
    "a.c:3:5: warning: ignoring error: code [-Wunused-result]\n"
    '    3 |  puts("b.c:1:1: error: no");\n      |  ^~~~',
    "a.c:9:2: warning: #warning error: old [-Wcpp]",
    "/usr/bin/ld: warning: a.o: undefined reference to `weak' is ignored",
    "/usr/bin/ld: NOTE: This behaviour is deprecated",
    "/usr/bin/ld: skipping incompatible /usr/lib/libm.so when searching for -lm",
    "CMake Error handling is on",
    "checks: error: none",
    "error: this is only a banner",
    "copying pkg/errors.py -> build/lib/pkg",
    "fatal: not a git repository (or any of the parent directories): .git",
    "/bin/sh: 1: git: not found",
    "CMake Warning at CMakeLists.txt:3 (message):\n  t.c:1:1: error: a trial failed\n\n-- Next",
    'Traceback (most recent call last):\n  File "v.py", line 1, in <module>\nOSError: no tag',
    "0 errors, 0 FAILED",
]
PROGRESS = ["[ 50%] Building CXX object error.cpp.o", "[3/9] Linking liberror.a"]
PIPS_END = """\
  error: command '/usr/bin/gcc' failed with exit code 1
  error: subprocess-exited-with-error

  Building wheel for app (pyproject.toml) did not run successfully.
  note: This error originates from a subprocess, and is likely not a problem with pip.
  ERROR: Failed building wheel for app
ERROR: Failed to build one or more wheels
""".splitlines()


def sample(text):
    """Return what was printed, the headline and the excerpt."""
    marked = [text] if "\n" not in text else [x[7:] for x in text.splitlines()[1:-1]]
    headline = next(line[1:] for line in marked if line[0] == "!")
    return [x[1:] for x in marked], headline, [x[1:] for x in marked if x[0] != "-"]


@pytest.mark.parametrize("name", COMPILERS | OTHERS)
@pytest.mark.parametrize("margin", ["", "    "], ids=["alone", "under pip"])
def test_each_tool(name, margin):
    printed, headline, excerpt = sample((COMPILERS | OTHERS)[name])
    found = find([*(margin + line for line in printed), *(["", *PIPS_END] if margin else [])])
    assert found.headline == headline
    assert found.lines == excerpt


errors = st.sampled_from(list(COMPILERS.values())).map(sample)
noise = st.lists(st.sampled_from(HARMLESS + PROGRESS)).map(lambda x: "\n".join(x).splitlines())


@given(noise, errors, st.lists(errors), noise, st.sampled_from(["", "  "]), st.randoms())
def test_the_first_error_is_found_whole_in_a_parallel_build(
    before, first, later, after, margin, random
):
    printed, headline, excerpt = list(first[0]), *first[1:]
    for _ in range(random.randrange(4)):
        printed.insert(random.randrange(len(printed) + 1), random.choice(PROGRESS))
    ending = ["make: *** [Makefile:9: a.o] Error 1", *chain(*(each[0] for each in later)), *after]
    found = find(margin + line for line in (*before, "cc -c a.c", *printed, *ending))
    assert (found.headline, found.lines) == (headline, excerpt)


@given(noise)
def test_what_is_harmless_and_long_past_is_no_error(printed):
    assert find([*printed, *repeat("cc -c a.c", 30)]) is None


@given(st.lists(st.one_of(st.text(), st.sampled_from("\n".join(OTHERS.values()).split("\n")))))
def test_any_text_gives_nothing_or_lines_of_its_own(printed):
    printed = "\n".join(printed).split("\n")
    if found := find(printed):
        assert {line.strip() for line in found.lines} <= {line.strip() for line in printed}


def test_cmakes_error_is_whole():
    error = textwrap.dedent("""\
        CMake Error at cmake/find.cmake:2 (message):
          The compiler is not able to compile
          a simple test program.

            FAILED: t.o
            t.c:1:1: error: no
            gmake: *** [Makefile:1: t] Error 1
        """).splitlines()
    error += [*(f"  path {n}" for n in range(100)), "Call Stack (most recent call first):", "  a:1"]
    found = find(["-- Detecting", *error, "", "", "CMake Error: another", "-- Configuring failed"])
    assert found.lines == error
    assert found.headline.startswith("CMake Error at cmake/find.cmake:2 (message): The compiler is")


def test_a_script_that_setup_py_ran_is_the_cause_and_not_its_traceback():
    frames = ['  File "setup.py", line 1, in <module>', "    run()"] * 30
    wrapper = ["Traceback (most recent call last):", *frames, "subprocess.CalledProcessError: gen"]
    assert find(["error: no table", *wrapper, *PIPS_END]).headline == "error: no table"


@pytest.mark.parametrize(
    "cause", ["b.c:1:1: error: no", "the table is stale", "RuntimeError: the check failed"]
)
def test_whatever_else_may_be_the_cause_is_listed(cause):
    probe = "probe.c:1:1: error: no"
    found = find([probe, cause, "make: *** [Makefile:2: all] Error 1"])
    assert {found.headline, *found.others} == {probe, cause}


@pytest.mark.parametrize("piece", ["(a):", "a:", ":1", "cc-", "a: ", "(1)", ": ", "/ld"])
def test_a_long_line_takes_little_time(piece):
    started, line = time.process_time(), "ld" + piece * 2000
    find([line, "a.c:1:1: error: no", line, "make: *** [all] Error 1"])
    assert time.process_time() - started < 2


def test_the_folders_that_make_is_in():
    moves = [("Entering", "a"), ("Entering", "b"), ("Leaving", "a"), ("Entering", "c")]
    printed = [f"make[1]: {verb} directory '/{name}'" for verb, name in moves]
    assert find([*printed, "a.c:1:1: error: no"]).folders == ["/c", "/b"]


def test_a_huge_log_takes_little_memory():
    def printed():
        yield from (f"{n} error{' a:1' * 250}" for n in range(3000))
        yield "a.c:1:1: error: no"
        yield from (f"{n} {'x' * 1000}" for n in range(3000))

    tracemalloc.start()
    try:
        assert find(printed()).lines == ["a.c:1:1: error: no"]
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()
