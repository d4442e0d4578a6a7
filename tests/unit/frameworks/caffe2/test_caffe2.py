"""Caffe2's plans, and how gtest's results are read."""

import pytest

from frameworks.caffe2 import layout
from frameworks.caffe2.tasks import build_environment
from rocmports.errors import BadInput
from rocmports.plan.steps import Output
from rocmports.recipes import gtest_results
from tests.helpers.caffe2 import EARLY, TODAY
from tests.support import write


def test_layouts(tmp_path):
    today, early = layout.inspect(TODAY), layout.inspect(EARLY)
    assert (today.caffe2, today.library) == (False, "torch_hip")
    assert {"hip", "miopen", "hipblaslt"} < set(today.packages) and "hipfile" not in today.packages
    assert (early.caffe2, early.successor, early.library) == (True, False, "caffe2_hip")
    with pytest.raises(BadInput, match="top folder of a PyTorch checkout"):
        layout.inspect(tmp_path)


def test_a_failure_after_the_last_test_is_not_lost(tmp_path):
    program = '<testcase name="a" status="fail"><failure/><system-out>double free</system-out>'
    write(tmp_path / "ctest.xml", f"<testsuite>{program}</testcase></testsuite>")
    write(tmp_path / "gtest/a.xml", '<testsuite><testcase classname="S" name="T"/></testsuite>')
    log = write(tmp_path / "log", "1/1 Test #1: a ....***Exception: SegFault  0.1 sec\n")
    passed, failed = gtest_results.read({}, (), Output(8, log, tmp_path)).cases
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
