"""Test runners on a virtual GPU, under Debian's real ROCm 6.4, whose rocBLAS lacks gfx942."""

import shutil

import pytest

from tests.support import WORKSPACES, Cli, write


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rehearsed") / "work"
    return Cli(shutil.copytree(WORKSPACES / "rehearsed-suites", folder))


@pytest.fixture(scope="module")
def cells(project):
    return project.cells("kernels.test", "--gpu-policy=virtual", "--skip=*/*/*/audit", status=1)


def by_name(cell):
    """Return the tests, by what is left of their names without their runner's part."""
    names = (case["name"].rpartition(".")[2].removeprefix("test_") for case in cell["cases"])
    return dict(zip(map(str.lower, names), cell["cases"], strict=True))


@pytest.mark.parametrize("runner", ["ctest", "gtest", "pytest"])
def test_wrong_results_excuse_only_an_assertion_after_a_launch(cells, runner):
    tests = by_name(cells[runner])
    failed = {name: test["message"] for name, test in tests.items() if test["outcome"] == "failed"}
    assert failed.pop("refused").startswith("the runtime refused a launch")
    assert failed.pop("badparser").startswith("it failed, and had launched no kernel")
    assert "crashed (SIGSEGV" in failed.pop("crashes")
    if runner == "ctest":
        assert failed.pop("hangs")
    if runner == "pytest":
        assert failed.pop("raises").startswith("AttributeError: 'int' object has no attribute")
    assert not failed
    assert "42" in tests["checks"]["message"]
    uses = [tests[name]["used_gpu"] for name in ("launches", "checks", "parses")]
    assert uses == ["yes", "yes", "no"]


def test_with_no_declaration_a_failed_test_points_to_emulation(cells):
    cell = cells["undeclared"]
    assert cell["outcome"] == "failed"
    assert cell["reason"].startswith("Checks: ") and "--gpu-policy emulated" in cell["reason"]
    assert by_name(cell)["hidden"]["message"].startswith("gtests exited with status 1")


def test_a_failed_test_does_not_hide_that_none_launched_a_kernel(cells):
    assert "never opened the GPU" in by_name(cells["idle"])["rehearsal"]["message"]


def test_death_tests_are_no_crash_and_no_test_passes(cells):
    assert cells["sound"]["outcome"] == "rehearsed"
    assert [case["outcome"] for case in cells["sound"]["cases"]] == ["skipped"] * 4


def test_what_the_release_lacks_is_unsupported_and_hides_no_other_failure(cells, project):
    emulated = project.cells(
        "kernels.test", "--gpu-policy=emulated", "--suite=blas,blas-and-parser", status=1
    )
    for found in (cells, emulated):
        assert found["blas"]["outcome"] == "unsupported"
        assert "this ROCm has no kernel files for gfx942" in found["blas"]["reason"]
        failed = [c["name"] for c in found["blas-and-parser"]["cases"] if c["outcome"] == "failed"]
        assert failed == ["gtests/Kernel.BadParser"]


def test_a_test_may_be_expected_to_fail(project, tmp_path):
    entries = write(
        tmp_path / "expected.yaml", "[{test: Checks, reason: a}, {test: Hidden, reason: b}]"
    )
    flags = "--gpu-policy=virtual", "--suite=undeclared", f"--expected-failures={entries}"
    assert project.cells("kernels.test", *flags)["undeclared"]["outcome"] == "rehearsed"
