"""The readers of CTest and gtest account for how each program ended."""

import subprocess

import pytest

from rocmports.plan.steps import Output
from rocmports.recipes import ctest, gtest_results
from tests.support import write

FAILURE = '<testsuite><testcase classname="A" name="b"><failure/></testcase></testsuite>'


def run_by_ctest(folder, script):
    program = write(folder / "program", f"#!/bin/sh\n{script}", executable=True)
    write(folder / "CTestTestfile.cmake", f"add_test(program {program})")
    write(folder / ctest.DEFAULTS, "")
    with (folder / "log").open("w") as log:
        argv = "ctest", "--verbose", "--output-junit", "ctest.xml", "--test-action", "Test"
        status = subprocess.call(argv, cwd=folder, stdout=log, stderr=log)
    return Output(status, folder / "log", folder)


@pytest.mark.parametrize(
    ("ending", "more"),
    [
        ("exit 1", []),
        ("exit 23", ["program"]),
        ("kill -SEGV $$", ["program"]),
        ("kill -HUP $$", ["program"]),
        ("echo 'SUMMARY: AddressSanitizer: 4 byte(s) leaked'; exit 1", ["program"]),
    ],
)
def test_a_failed_gtest_accounts_for_gtests_own_status_alone(tmp_path, ending, more):
    write(tmp_path / "gtest/program.xml", FAILURE)
    cases = gtest_results.read({}, (), run_by_ctest(tmp_path, ending)).cases
    assert [case.name for case in cases if case.outcome == "failed"] == ["program/A.b", *more]


def test_a_test_that_aborts_for_want_of_a_gpu_is_skipped(tmp_path):
    output = run_by_ctest(tmp_path, "echo ':3:rocdevice.cpp :445 : 1234 us: x'; kill -ABRT $$")
    (case,) = ctest.skip_those_that_need_a_gpu(output, ctest.read(output)).cases
    assert case.outcome == "skipped"
