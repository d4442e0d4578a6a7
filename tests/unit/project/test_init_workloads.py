"""The first suite of a GPU program that has no tests."""

import re

import pytest
import yaml

from rocmports.project.init.workloads import Workload
from tests.support import write


def workload(tmp_path, text):
    return Workload("app", [write(tmp_path / "app.hip", text)])


def suite(tmp_path, text):
    return yaml.safe_load(workload(tmp_path, text).suite("program", "./app"))["program"]


@pytest.mark.parametrize(
    ("text", "arguments", "emulate"),
    [
        ("int n = 1 << 25;", [], True),
        ('int n = 1000; puts("GB/s");', [], True),
        ('int n = 32 * 1024 * 1024; puts("GB/s"); flag("--iterations");', [], False),
        ('n = 33554432; f("--arraysize", "--reps");', ["--arraysize", 4096, "--reps", 2], True),
    ],
)
def test_a_large_benchmark_is_made_small_or_not_emulated(tmp_path, text, arguments, emulate):
    written = suite(tmp_path, text)
    assert (written["run"], written.get("emulate")) == (["./app", *arguments], emulate)
    assert written["gpu"]


@pytest.mark.parametrize(
    ("source", "wrong", "right"),
    [
        ('std::cerr << "Validation failed on a[]";', "a\nValidation failed on a[]\n", "Triad 1\n"),
        ('printf("Result: %s", ok ? "PASS" : "FAIL");', "Result: FAIL\n", "Result: PASS\n"),
        ('printf("%d FAILED", wrong);', "10 FAILED\n", "0 FAILED\n"),
        ('printf("\\nFAIL: %d", wrong);', "FAIL: 1\n", "FAIL:  0\n"),
    ],
)
def test_a_complaint_fails_it_whatever_its_status(tmp_path, source, wrong, right):
    reject = suite(tmp_path, source)["reject"]
    assert re.search(reject, wrong, re.M) and not re.search(reject, right, re.M)


def test_a_program_that_demands_arguments(tmp_path):
    assert workload(tmp_path, 'if (argc < 2) { puts("Usage: app FILE"); }').demands_arguments
