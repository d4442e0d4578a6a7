"""What counts as the failure of a rehearsed program, and what its message says."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.gpus.virtual import code_object
from rocmports.gpus.virtual.diagnosis import Ending
from rocmports.gpus.virtual.trace import Launch, Trace
from rocmports.rocm.targets import TARGETS

DATA = "/lib/rocblas/library/TensileLibrary_Type_SS_gfx90a"
MIOPEN_SAID = """\
/usr/include/c++/16/cmath:55:15: fatal error: 'math.h' file not found
1 error generated when compiling for gfx90a.
F rocm_dnn.cc:3739] call to miopenFindConvolutionForwardAlgorithm failed: miopenStatusUnknownError
"""
NOT_THERE = "cannot open shared object file: No such file or directory"


def ending(status=0, printed="", launched=True, reaction="ignores", others=None, **seen):
    launches = [Launch("kernel", (64, 1, 1))] if launched else []
    return Ending(
        gfx="gfx90a",
        trace=Trace(opened=True, launches=launches, **seen),
        status=status,
        printed=printed,
        other_targets=others or {},
        on_wrong_results=reaction,
    )


@pytest.mark.parametrize(
    "sound",
    [
        ending(),
        ending(status=1, printed="error: the result is wrong"),
        ending(status=255),
        ending(status=134, reaction="aborts"),
        ending(status=None, reaction="waits"),
        ending(missed=[f"{DATA}-xnack-.hsaco"], files=[f"{DATA}.hsaco"]),
        ending(missed=["/elsewhere/more.co"], files=["/lib/more.co"]),
        ending(missed=[f"{DATA}.dat.zlib", f"{DATA}.yaml"], files=[f"{DATA}.dat"]),
        ending(missed=["libMIOpen.so"]),
        ending(status=1, missed=["libMIOpen.so.2"], files=["/lib/libMIOpen.so.1.0"]),
        ending(1, f"W] dlerror: libcuda.so.1: {NOT_THERE}", missed=["libcuda.so.1"]),
    ],
)
def test_wrong_results_and_searches_are_no_failure(sound):
    assert sound.failure() == ""


@pytest.mark.parametrize(
    ("failed", "words"),
    [
        (ending(launched=False), "no kernel of its own"),
        (ending(launched=False, status=134, reaction="aborts"), "SIGABRT"),
        (ending(launched=False, status=None, reaction="waits"), "ran out of time"),
        (ending(status=139, reaction="aborts"), "SIGSEGV"),
        (ending(crashes=["SIGSEGV"]), "SIGSEGV"),
        (ending(crashes=["SIGSEGV"], crashed_in=["/libc.so.6", "/liba.so"]), "SIGSEGV in liba.so)"),
        (ending(crashes=["SIGSEGV"], crashed_in=["/a.so", "/libLLVM.so.17"]), "=libLLVM.so.17,"),
        (ending(134, MIOPEN_SAID, reaction="aborts"), "ran (fatal error: 'math.h' file not found)"),
        (ending(1, f"ImportError: librccl.so.1: {NOT_THERE}"), "library librccl.so.1 is missing"),
        (ending(1, "ImportError: /a/libb.so: undefined symbol: c"), "libb.so needs the symbol c,"),
        (ending(127, "a: symbol lookup error: ./a: undefined symbol: c"), "a needs the symbol c,"),
        (ending(launched=False, missed=["libMIOpen.so", "libhipfft.so"]), "Open.so, libhipfft.so"),
        (ending(134, reaction="aborts", missed=["libhipblaslt.so"]), "vain for libhipblaslt.so"),
        (ending(1, missed=["/lib/librocblas.so.4"]), "vain for librocblas.so.4"),
        (ending(1, "ValueError: x\ncould not read NUMA node", False), '"ValueError: x"'),
        (ending(printed="error: x\namdgpu.ids: No such file", launched=False), '"error: x"'),
        (ending(missed=[f"{DATA}-xnack-.co", f"{DATA}.co"]), f"{DATA}.co"),
        (ending(missed=[f"{DATA}.co"], files=[f"{DATA}.dat"]), f"{DATA}.co"),
        (ending(missed=[f"{DATA}.dat"], files=[f"{DATA}.co"]), f"{DATA}.dat"),
        (ending(load_errors=["x"], others={"liba.so": ["gfx942"]}), "gfx942, and none for gfx90a"),
        (ending(134, "Cannot read /x/TensileLibrary.dat: No", reaction="aborts"), "/x/TensileL"),
        (ending(127, "a: error while loading shared libraries: libb.so: c", False), "libb.so"),
        (ending(printed="I] Ignoring visible gpu device (0)\nok", launched=False), "Ignoring"),
    ],
)
def test_failures_name_their_cause(failed, words):
    assert words in failed.failure()


@pytest.mark.parametrize("status", [126, 127])
def test_a_program_that_is_not_there_is_not_blamed_for_its_build(status):
    failure = replace(ending(status, "sh: nothing: not found"), trace=Trace()).failure()
    assert "could not be started" in failure and "nothing: not found" in failure


@given(st.text(), st.none() | st.integers(0, 255))
def test_a_program_that_launches_nothing_always_fails(printed, status):
    assert ending(status, printed, launched=False, reaction="aborts").failure()


def test_every_target_has_a_test_kernel():
    assert code_object.MACHINE_NUMBERS.keys() == TARGETS.keys()
