"""What counts as the failure of a rehearsed program, and what its message says."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.gpus.virtual import code_object
from rocmports.gpus.virtual.diagnosis import Ending
from rocmports.gpus.virtual.loading import Loading
from rocmports.gpus.virtual.trace import Launch, Process, Trace
from rocmports.rocm.targets import TARGETS

DATA = "/lib/rocblas/library/TensileLibrary_Type_SS_gfx90a"
MIOPEN_SAID = """\
/usr/include/c++/16/cmath:55:15: fatal error: 'math.h' file not found
1 error generated when compiling for gfx90a.
F rocm_dnn.cc:3739] call to miopenFindConvolutionForwardAlgorithm failed: miopenStatusUnknownError
"""
NOT_THERE = "cannot open shared object file: No such file or directory"
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    f()\n'
BLAS = "/opt/rocm/lib/librocblas.so.4"
RUNTIME = "/opt/rocm/lib/libamdhip64.so.6.4"


def ending(status=0, printed="", launched=True, reaction="ignores", targets=None, **seen):
    launches = [Launch("kernel", (64, 1, 1))] if launched else []
    gfx, children = seen.pop("gfx", "gfx90a"), seen.pop("children", [])
    processes = {str(number): process for number, process in enumerate(children)}
    loading = Loading(
        gfx=gfx,
        trace=Trace(opened=True, launches=launches, processes=processes, **seen),
        printed=printed,
        targets=targets or {},
        is_the_releases=lambda path: path.startswith("/opt/rocm/"),
    )
    return Ending(loading=loading, status=status, on_wrong_results=reaction)


def child(launched=True, **how):
    return Process(name="child", used_gpu=True, has_launched=launched, **how)


def crashed(*libraries, number=11):
    return [child(signal=number, has_crashed=True, frames=[(path, "f") for path in libraries])]


def unloadable(path, *targets, **more):
    return ending(load_errors=[f"{path} (error)"], targets={path: targets}, **more)


@pytest.mark.parametrize(
    "sound",
    [
        ending(),
        ending(status=1, printed="error: the result is wrong", reaction="exits"),
        ending(status=255, reaction="aborts"),
        ending(1, f"{TRACEBACK}AssertionError: 0 != 7", reaction="exits"),
        ending(1, f"{TRACEBACK}ImportError: fast\n{TRACEBACK}AssertionError", reaction="exits"),
        ending(0, "probe: error while loading shared libraries: libcuda.so.1: cannot open"),
        ending(150, children=[child(status=150)], reaction="exits"),
        ending(1, f"OSError: libfast.so: {NOT_THERE}\nwrong", reaction="exits"),
        ending(0, f"{TRACEBACK}OSError: libfast.so: {NOT_THERE}"),
        ending(status=134, reaction="aborts"),
        ending(status=None, reaction="waits"),
        ending(children=[child(status=1)], reaction="exits"),
        ending(children=[child(signal=15, stopped_by=15)]),
        ending(children=[child(status=143, stopped_by=15)]),
        ending(children=[Process(name="death test", signal=6, has_crashed=True)]),
        ending(machines=[("gfx1031", 0x36), ("gfx1100", 0x54), ("gfx90a", 0x3F)]),
        ending(missed=[f"{DATA}-xnack-.hsaco"], files=[f"{DATA}.hsaco"]),
        ending(missed=["/elsewhere/more.co"], files=["/lib/more.co"]),
        ending(missed=["/cache/0123.hsaco"], made=["0123.hsaco"]),
        ending(missed=[f"{DATA}.dat.zlib", f"{DATA}.yaml"], files=[f"{DATA}.dat"]),
        ending(missed=["libMIOpen.so"]),
        ending(1, reaction="exits", missed=["libMIOpen.so.2"], files=["/lib/libMIOpen.so.1.0"]),
        ending(0, f"W] dlerror: libcuda.so.1: {NOT_THERE}", missed=["libcuda.so.1"]),
    ],
)
def test_declared_endings_notices_and_searches_are_no_failure(sound):
    assert sound.failure() == ""


@pytest.mark.parametrize(
    ("failed", "words"),
    [
        (ending(launched=False), "no kernel of its own"),
        (ending(launched=False, status=134, reaction="aborts"), "SIGABRT"),
        (ending(launched=False, status=None, reaction="waits"), "ran out of time"),
        (ending(status=139, reaction="aborts"), "SIGSEGV"),
        (ending(1, "wrong: 0"), 'status 1; it said "wrong: 0". If it checks its results'),
        (ending(1, f"{TRACEBACK}AssertionError"), "rocm-ports emulate"),
        (ending(1, f"{TRACEBACK}AttributeError: x", reaction="exits"), '"AttributeError: x"'),
        (ending(1, f"{TRACEBACK}OSError: libcudart.so: no", reaction="exits"), "libcudart.so"),
        (ending(127, "sh: 1: next: not found", reaction="exits"), "could not be started"),
        (ending(1, "3 wrong\nResource leak detected by SharedSignalPool, 1"), '"3 wrong"'),
        (ending(None, f"{TRACEBACK}KeyError: 1", reaction="waits"), '"KeyError: 1"'),
        (ending(children=[child(status=2)]), "child exited with status 2"),
        (ending(children=[child(False, status=2)], reaction="exits"), "launched no kernel"),
        (ending(children=[child(signal=9)]), "child was ended by a signal (SIGKILL)"),
        (ending(children=crashed(), reaction="aborts"), "child crashed (SIGSEGV)"),
        (ending(children=crashed("/libc.so.6", "/liba.so")), "SIGSEGV in liba.so)"),
        (ending(children=crashed("/libc.so.6", "/liba.so")), "Backtrace:\n  libc.so.6 f\n"),
        (ending(children=crashed("/a.so", "/libLLVM.so.17")), "=libLLVM.so.17,"),
        (ending(255, "It needs 32 lanes.\n", False), '"It needs 32 lanes."'),
        (ending(machines=[("gfx1201", 0x36)]), "gfx1201 was given code for gfx1030"),
        (unloadable("/a", "gfx90a:xnack+"), "--env HSA_XNACK=1"),
        (unloadable("/a", "gfx90a:xnack-"), "--env HSA_XNACK=0"),
        (ending(134, MIOPEN_SAID, reaction="aborts"), "ran (fatal error: 'math.h' file not found)"),
        (
            ending(1, f"ImportError: librccl.so.1: {NOT_THERE}"),
            "library librccl.so.1 is missing",
        ),
        (ending(1, f"ImportError: librocfft.so.0: {NOT_THERE}"), "Add `rocfft` to the port's"),
        (ending(1, f"OSError: libroctracer64.so.4: {NOT_THERE}"), "no ROCTracer in Debian's"),
        (ending(1, "ImportError: /a/libb.so: undefined symbol: c"), "libb.so needs the symbol c,"),
        (ending(127, "a: symbol lookup error: ./a: undefined symbol: c"), "a needs the symbol c,"),
        (ending(launched=False, missed=["libMIOpen.so", "libhipfft.so"]), "Open.so, libhipfft.so"),
        (ending(134, reaction="aborts", missed=["libhipblaslt.so"]), "not find libhipblaslt.so"),
        (ending(1, missed=["/lib/librocblas.so.4"]), "not find librocblas.so.4"),
        (ending(1, "ValueError: x\ncould not read NUMA node", False), '"ValueError: x"'),
        (ending(printed="error: x\namdgpu.ids: No such file", launched=False), '"error: x"'),
        (ending(missed=[f"{DATA}-xnack-.co", f"{DATA}.co"]), f"{DATA}.co"),
        (ending(missed=[f"{DATA}.co"], files=[f"{DATA}.dat"]), f"{DATA}.co"),
        (ending(missed=[f"{DATA}.dat"], files=[f"{DATA}.co"]), f"{DATA}.dat"),
        (unloadable("/liba.so", "gfx942"), "gfx942, and none for gfx90a"),
        (ending(134, "Cannot read /x/TensileLibrary.dat: No", reaction="aborts"), "/x/TensileL"),
        (ending(127, "a: error while loading shared libraries: libb.so: c", False), "libb.so"),
        (ending(printed="I] Ignoring visible gpu device (0)\nok", launched=False), "Ignoring"),
    ],
)
def test_failures_name_their_cause(failed, words):
    assert words in failed.failure()


def test_a_crash_is_not_blamed_on_an_earlier_line():
    failure = ending(139, "error: no cache\n", children=crashed("/liba.so")).failure()
    assert failure.splitlines()[0] == "child crashed (SIGSEGV in liba.so)."
    assert failure.endswith("Its last lines:\n  error: no cache")


@pytest.mark.parametrize(
    ("met", "words"),
    [
        (unloadable(BLAS, "gfx1100"), "librocblas.so.4 has code for gfx1100, and none for gfx90a"),
        (ending(134, "Cannot read /opt/rocm/lib/TensileLibrary.dat: No"), "no kernel files"),
        (unloadable("/a", "gfx11-generic", gfx="gfx1152", files=[RUNTIME]), "gfx11-generic code"),
    ],
)
def test_what_the_release_lacks_is_not_the_programs_to_build(met, words):
    assert words in met.loading.lack_of_release() and "Build it" not in met.failure()


@pytest.mark.parametrize(
    "met",
    [
        unloadable("/bundle/lib/librocblas.so.4", "gfx1100"),
        unloadable("/a", "gfx11-generic", gfx="gfx1100", files=[RUNTIME]),
        ending(139, launched=False, targets={BLAS: ["gfx1100"]}),
        ending(134, "Cannot read /bundle/lib/TensileLibrary.dat: No"),
    ],
)
def test_the_release_excuses_no_other_failure(met):
    assert met.failure() and not met.loading.lack_of_release()


@pytest.mark.parametrize("status", [126, 127])
def test_a_program_that_is_not_there_is_not_blamed_for_its_build(status):
    loading = Loading(gfx="gfx90a", trace=Trace(), printed="sh: nothing: not found")
    failure = Ending(loading=loading, status=status).failure()
    assert "could not be started" in failure and "nothing: not found" in failure


@given(st.text(), st.none() | st.integers(0, 255))
def test_a_program_that_launches_nothing_always_fails(printed, status):
    assert ending(status, printed, launched=False, reaction="aborts").failure()


def test_every_target_has_a_test_kernel():
    assert code_object.MACHINE_NUMBERS.keys() == TARGETS.keys()
