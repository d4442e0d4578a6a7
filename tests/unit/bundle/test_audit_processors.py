"""Which processors files need, as gcc builds them."""

import random
import shutil

import pytest

from rocmports.bundle.audit.paths import audit
from rocmports.bundle.audit.report import Demands
from tests.helpers.bundle_samples import build, fat

GFX = "gfx1100"
LOOP = "void scale(int *restrict a, int *restrict b, int n) { while (n--) a[n] *= b[n]; }\n"
V4 = ["-O3", "-march=skylake-avx512", "-mprefer-vector-width=512"]
ON_AVX512 = '__attribute__((target("avx512f,prefer-vector-width=512"))) '
CACHE_SIZE = """
#include <cpuid.h>
int cache(void) { int a, b, c, d; __cpuid_count(4, 0, a, b, c, d); return b; }
"""
EVERYDAY = "".join(f"double f{n}(double *a) {{ return a[{n}]; }}\n" for n in range(30))


def library(path, source=LOOP, flags=(), **more):
    return build(path, source, sections=fat(GFX), flags=flags, **more)


def found(path):
    report = audit(path, Demands(gpus=(GFX,)))
    assert report.ok
    return report.as_json()["processor"], report.as_text()


@pytest.mark.parametrize(
    ("flags", "needed"),
    [
        (["-O3"], ""),
        (["-O3", "-march=x86-64-v2"], "SSE4"),
        (["-O3", "-mavx"], "AVX"),
        (["-O3", "-march=haswell"], "AVX2"),
        (["-O3", "-march=znver2"], "AVX2"),
        (V4, "AVX-512"),
        ([*V4, "-s"], "AVX-512"),
        (["-Wl,-z,x86-64-v3"], "AVX2"),
        (["-march=x86-64-v4", "-mneeded"], "AVX-512"),
    ],
)
def test_the_newest_instruction_set_is_told(tmp_path, flags, needed):
    processor, text = found(library(tmp_path / "liba.so", flags=flags))
    assert processor == needed
    assert (f"a CPU with {needed} (" in text) == bool(needed)
    assert ("warning" in text) == (needed == "AVX-512")


@pytest.mark.parametrize(
    "source",
    [
        f'__attribute__((target_clones("default", "avx2", "avx512f"))) {LOOP}',
        f'{ON_AVX512}{LOOP} int may(void) {{ return __builtin_cpu_supports("avx512f"); }}',
        f"{ON_AVX512}{LOOP}{CACHE_SIZE}",
        f"{ON_AVX512}{LOOP} int av_get_cpu_flags(void); int f() {{ return av_get_cpu_flags(); }}",
        f"{ON_AVX512}{LOOP} int ggml_backend_score(void) {{ return 0; }}",
        # The bytes of such instructions, as a constant and in tables.
        "long f(void) { return 0x90901058487cf162; }",
        f'asm(".text; .byte {str([*random.Random(1).randbytes(50_000)])[1:-1]}");',
        'asm(".text; .quad 0, 0x3c4, 0, 5, 0");',
    ],
    ids=["clones", "builtin", "cpuid", "library", "ggml", "constant", "table", "numbers"],
)
def test_code_that_is_chosen_as_it_runs_and_data_are_no_need(tmp_path, source):
    assert found(library(tmp_path / "liba.so", source, ["-O3"]))[0] == ""


def test_asking_for_the_size_of_a_cache_excuses_no_file_that_is_all_avx(tmp_path):
    path = library(tmp_path / "liba.so", LOOP + CACHE_SIZE + EVERYDAY, V4)
    assert found(path)[0] == "AVX-512"


@pytest.mark.parametrize(
    ("modest", "fast"),
    [
        ("libk.so", "libk_avx512.so"),
        ("libk-x64.so", "libk-skylakex.so"),
        ("libk.so", "glibc-hwcaps/x86-64-v4/libk.so"),
    ],
)
def test_of_builds_for_several_processors_the_most_modest_is_enough(tmp_path, modest, fast):
    library(tmp_path / fast, flags=V4)
    library(tmp_path / "libunrelated.so")
    assert found(tmp_path)[0] == "AVX-512"
    library(tmp_path / modest)
    assert found(tmp_path)[0] == ""


def test_a_build_that_a_program_links_is_needed(tmp_path):
    library(tmp_path / "libk.so")
    fast = library(tmp_path / "libk_avx512.so", flags=V4)
    build(tmp_path / "app", "int main(void) {}", needs=[fast])
    assert found(tmp_path)[0] == "AVX-512"


@pytest.mark.parametrize("record", ["-g", "-frecord-gcc-switches"])
def test_a_recorded_native_flag_is_told(tmp_path, record):
    assert "-march" not in found(library(tmp_path / "a/liba.so", "int i;", [record]))[1]
    path = library(tmp_path / "b/liba.so", "int i;", [record, "-march=native"])
    assert "was built with -march=native" in found(path)[1]


def test_the_flags_of_a_cmake_folder_are_seen(tmp_path):
    path = library(tmp_path / "build/lib/liba.so")
    (tmp_path / "build/CMakeCache.txt").touch()
    (tmp_path / "build/build.ninja").write_text("FLAGS = -O2 -march=native\n")
    assert "the build compiles with -march=native" in found(path)[1]
    assert "compiles with" not in found(shutil.copy(path, tmp_path / "liba.so"))[1]


def test_one_wide_multiplication_of_integers_needs_avx2(tmp_path):
    source = "int a[992], b[992]; void f(void) { for (int i = 0; i < 992; i++) a[i] *= b[i]; }"
    assert found(library(tmp_path / "liba.so", source, ["-O3", "-mavx2"]))[0] == "AVX2"


def test_a_function_of_its_own_is_no_question_to_a_library(tmp_path):
    source = LOOP + "int get_cpu_id(void) { return 0; }"
    assert found(library(tmp_path / "liba.so", source, V4))[0] == "AVX-512"
