"""Caffe2's plans, its hipify step, and how gtest's results are read."""

import os
import shutil
import subprocess
import sys

import pytest

from frameworks.caffe2 import build, layout
from frameworks.caffe2.tasks import build_environment
from rocmports.errors import BadInput
from rocmports.plan.steps import Output
from rocmports.recipes import gtest
from tests.helpers.caffe2 import EARLY, TODAY
from tests.support import write


def test_layouts(tmp_path):
    today, early = layout.inspect(TODAY), layout.inspect(EARLY)
    assert (today.caffe2, today.library) == (False, "torch_hip")
    assert {"hip", "miopen", "hipblaslt"} < set(today.packages) and "hipfile" not in today.packages
    assert (early.caffe2, early.successor, early.library) == (True, False, "caffe2_hip")
    with pytest.raises(BadInput, match="top folder of a PyTorch checkout"):
        layout.inspect(tmp_path)


def test_hipify_sees_pristine_files_and_touches_only_what_changed(tmp_path):
    source, tree = shutil.copytree(TODAY, tmp_path / "source"), tmp_path / "tree"

    def hipify():
        argv = [sys.executable, build.HIPIFY, source, tree, "tools/amd_build/build_amd.py"]
        status = subprocess.run(argv, capture_output=True).returncode
        found = (path for path in tree.rglob("*") if path.is_file())
        return status, {str(path.relative_to(tree)): path.stat().st_mtime_ns for path in found}

    hipify()
    _, before = hipify()
    write(tree / "made/by/the-build.h")
    (source / "aten/cuda/cuda_fill_test.cpp").unlink()
    os.utime(write(source / "aten/cuda/Fill.cu", "cudaNew"), ns=(1, 1))
    (source / "c10/passes.h").rename(tmp_path / "passes.h")
    assert hipify()[0] == 1  # Cut short, after it wrote most files.
    (tmp_path / "passes.h").rename(source / "c10/passes.h")
    status, after = hipify()
    assert status == 0 and not (tree / "made").exists()
    assert {name for name in before if before[name] != after.get(name)} == {
        *("aten/cuda/Fill.cu", "aten/hip/Fill.hip"),
        *("aten/cuda/cuda_fill_test.cpp", "aten/hip/hip_fill_test.cpp"),
    }
    assert not (tree / "aten/hip/hip_fill_test.cpp").exists()
    assert (tree / "c10/passes.h").read_text().count("+ 1") == 1


def test_a_failure_after_the_last_test_is_not_lost(tmp_path):
    program = '<testcase name="a" status="fail"><failure/><system-out>double free</system-out>'
    write(tmp_path / "ctest.xml", f"<testsuite>{program}</testcase></testsuite>")
    write(tmp_path / "gtest/a.xml", '<testsuite><testcase classname="S" name="T"/></testsuite>')
    log = write(tmp_path / "log", "1/1 Test #1: a ....***Exception: SegFault  0.1 sec\n")
    passed, failed = gtest.read({}, (), Output(8, log, tmp_path)).cases
    assert (passed.name, passed.outcome) == ("a/S.T", "passed")
    assert (failed.name, failed.outcome) == ("a", "failed")
    assert failed.message == "a failed after its tests (SegFault)\ndouble free"


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("py2-clang3.8-rocm1.7.1-ubuntu16.04", ["2", "clang3.8", "1.7.1", "ubuntu16.04"]),
        ("caffe2-py3-gcc-rocm6.4-debian-test", ["gcc", "6.4-debian", "debian"]),
        ("Linux-ROCm7.10", ["7.10"]),
    ],
)
def test_build_environments(name, parts):
    assert list(build_environment(name).values()) == parts
