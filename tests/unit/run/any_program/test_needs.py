"""What files need of ROCm, and which failures a lack of it explains."""

import subprocess
import sys

import pytest

from rocmports.engines.base import Layout
from rocmports.gpus.virtual.trace import Incident, Launch, Trace
from rocmports.plan.steps import Output
from rocmports.results.model import WHOLE_STEP, Case
from rocmports.rocm import releases
from rocmports.run.any_program import ending, survey
from rocmports.run.any_program.lacks import culprits_of
from rocmports.run.any_program.needs import Needs, files_in, with_own_libraries
from tests.helpers.tiny_wheel import linking
from tests.support import write

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n'
SONAME = "libhiptensor.so.0"
MISSING = f"{SONAME}: cannot open shared object file: No such file or directory\n"
LOAD = f"import ctypes, sys, traceback\ntry: ctypes.CDLL('{SONAME}')\nexcept OSError as e:\n  "
LOADER = f"print('app: error while loading shared libraries: {MISSING.strip()}')"


def test_what_is_linked_opened_by_name_or_included_and_not_brought_along(tmp_path):
    package = tmp_path / "site-packages/app"
    libraries = {"librocfft.so.0": [], "librccl.so.1": [], "libroctracer64.so.4": ["roctracer_a"]}
    source = (
        'char *a = "libMIOpen.so.1", *b = "#include <hipcub/a.hpp>"; void f() { roctracer_a(); }'
    )
    linking(tmp_path / "built/core.so", source, libraries, "-shared").rename(
        write(package / "c.so")
    )
    write(package / "librccl.so.1")
    write(package / "load.py", "CDLL('libz.so.1'); CDLL(find_library('hiprand'))")
    write(package / "notes.txt", "librocsparse.so")
    needs = Needs()
    needs.add(files_in(package))
    assert needs.linked == {"librocfft.so.0": "app", "libroctracer64.so.4": "app"}
    assert needs.symbols == {"roctracer_a", "ROCTRACER_4.0"}
    rows = releases.table({})
    assert survey.to_install(needs, rows["7.2-debian"]) == ["hipcub", "hiprand", "miopen", "rocfft"]
    assert survey.to_install(needs, rows["6.4-debian"]) == ["hipcub", "rocfft"]


def test_a_programs_own_libraries_count(tmp_path):
    library = linking(tmp_path / "lib/libown.so", "", {"librocfft.so.0": []}, "-shared")
    path = "-Wl,-rpath,$ORIGIN/../lib"
    program = linking(tmp_path / "bin/app", "int main() {}", {"libown.so": []}, path)
    assert with_own_libraries(program) == [program, library]


@pytest.mark.parametrize(
    ("script", "culprit"),
    [
        (f"{LOADER}; exit(127)", SONAME),
        (f"{LOADER}; exit(1)", None),
        (f"{LOAD}raise", SONAME),
        (f"{LOAD}sys.excepthook = lambda *_: None; raise ImportError(f'==\\n{{e}}')", SONAME),
        (f"{LOAD}raise RuntimeError('no backend') from e", SONAME),
        ("raise Exception(\"a.cu:1:2: fatal error: 'ck/a.h' file not found\")", "ck/a.h"),
        ("raise Exception(\"a.cu:1:2: fatal error: 'mine.h' file not found\")", None),
        (f"{LOAD}raise KeyError(1)", None),
        (f"{LOAD}assert False, e", None),
        (f"{LOAD}traceback.print_exc()\nsys.exit('WRONG RESULT')", None),
        (f"{LOAD}print(e)\nsys.exit(1)", None),
        ("import ctypes; ctypes.CDLL('libmine.so')", None),
    ],
)
def test_only_what_ended_a_program_excuses_it(tmp_path, script, culprit):
    layout, log = Layout(tmp_path, tmp_path), tmp_path / "log"
    start = [layout.resolve(word, tmp_path, contained=False) for word in ending.NOTING]
    with log.open("w") as file:
        done = subprocess.run([*start, sys.executable, "-c", script], stdout=file, stderr=file)
    output = ending.cause(Output(done.returncode, log, tmp_path), is_pytest=False)
    failures, absent = [Case("program", "failed")], Needs(headers={"ck/a.h"})
    assert culprits_of(failures, output, Trace(), absent, is_runner=False).get("program") == culprit
    faulted = Trace(incidents=[Incident("finding", "a race")])
    assert not culprits_of(failures, output, faulted, absent, is_runner=False)


def test_each_test_is_judged_by_its_own_exception():
    failures = [
        Case("a.test_lacking", "failed", message=f"    load()\nE   OSError: {MISSING}"),
        Case("a.test_wrong", "failed", message=f"E   assert 1 == 2\n--- stderr ---\n{MISSING}"),
        Case("a.test_printing", "failed", message=f"E   assert 0\n{TRACEBACK}OSError: {MISSING}"),
        Case(WHOLE_STEP, "failed", message="a coverage gate"),
    ]
    seen = Trace(launches=[Launch("kernel", (1, 1, 1))])
    assert culprits_of(failures, "", seen, Needs(), is_runner=True) == {"a.test_lacking": SONAME}
