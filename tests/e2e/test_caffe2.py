"""Small Caffe2-shaped trees, built with Debian's ROCm, CMake and googletest. No GPU is used."""

import re
import shutil

import pytest

from tests.support import WORKSPACES, Cli, commit, git, outcomes, write

DEBIAN = "--rocm", "7.2-debian", "--gpu-policy", "off"


@pytest.fixture
def trial(cli):
    write(cli.cwd / "rocm-ports.yaml", f"ports: [{WORKSPACES / 'caffe2-ports/port.py'}]")
    return cli


def checkout(cli: Cli, name):
    return commit(shutil.copytree(WORKSPACES / name, cli.cwd.parent / "a checkout"))


def cases(cell):
    return {case["name"]: case["outcome"] for case in cell["cases"]}


def logs(cli, pattern):
    return "".join(path.read_text() for path in cli.record()["folder"].glob(f"logs/{pattern}"))


@pytest.mark.extended
def test_todays_tree(cli):
    tree = checkout(cli, "caffe2-today")
    flags = "caffe2.test", *DEBIAN, "--source", tree
    cells = cli.cells(*flags)
    packages = dict(re.findall(r"Package (\S+): found=(.*)", logs(cli, "*build*.log")))
    assert {"miopen", "hipblaslt", "rccl", "rocm_smi"} < packages.keys()
    assert set(packages.values()) <= {"1", "TRUE"}
    assert cells["torch-hip"]["notes"]["empty programs"] == (
        "2 of 3, whose sources CMake ignores: c10_hip_HIPAssertionsTest_1_var_test, hip_half_test"
    )
    assert outcomes(cells) == {
        "audit": "passed",
        "c10-hip": "passed",
        "torch-hip": "not-run",
        **dict.fromkeys(("torch-py", "legacy-cpu", "legacy-cc", "legacy-py"), "unsupported"),
    }
    good = {
        f"c10_hip_HIPTest/{name}": "passed" for name in ("Runtime.NamesSuccess", "Hipify.RanOnce")
    }
    assert cases(cells["c10-hip"]) == good
    assert "gfx1100" in logs(cli, "*audit*")
    assert git(tree, "status", "--porcelain", "--ignored") == ""

    bodies = {
        "Crash": 'TEST(S, Dies) { puts("last words"); fflush(stdout); raise(SIGSEGV); }',
        "Hang": "TEST(S, Waits) { pause(); }",
        "Wrong": 'TEST(S, Fails) { FAIL() << "as asked"; } TEST(S, Skips) { GTEST_SKIP(); }',
    }
    for name, body in bodies.items():
        write(
            tree / f"c10/cuda/{name}Test.cpp",
            f"#include <gtest/gtest.h>\n#include <csignal>\n{body}",
        )
    flags += "--suite", "c10-hip"
    cell = cli.cells(*flags, "--program-timeout", "5s", status=1)["c10-hip"]
    assert cases(cell) == good | {
        "c10_hip_CrashTest/S.Dies": "failed",
        "c10_hip_HangTest/S.Waits": "failed",
        "c10_hip_WrongTest/S.Fails": "failed",
        "c10_hip_WrongTest/S.Skips": "skipped",
    }
    said = "".join(case["message"] for case in cell["cases"])
    assert all(words in said for words in ("SegFault", "last words", "Timeout", "as asked"))

    one = "c10_hip_HIPTest/Hipify.RanOnce"
    assert cases(cli.cells(*flags, "--test", one)["c10-hip"]) == {one: "passed"}
    git(tree, "clean", "--force")
    assert cases(cli.cells(*flags)["c10-hip"]) == good


@pytest.mark.extended
def test_programs_whose_sources_cmake_ignores_do_not_pass_silently(trial):
    tree = checkout(trial, "caffe2-today")
    flags = "trial.test", *DEBIAN, "--source", tree, "--suite", "torch-hip"
    cell = trial.cells(*flags, status=1)["torch-hip"]  # It fails for want of a GPU.
    skipped = {c["name"]: c["message"] for c in cell["cases"] if c["outcome"] == "skipped"}
    assert skipped.keys() == {"hip_half_test", "c10_hip_HIPAssertionsTest_1_var_test"}
    assert all("CMake ignores .hip sources" in reason for reason in skipped.values())

    (tree / "aten/cuda/cuda_fill_test.cpp").unlink()
    assert "every program is empty" in trial.cells(*flags, status=1)["torch-hip"]["reason"]
    assert not logs(trial, "*-torch-hip.log").count("ctest")


def test_the_tree_of_2018(trial):
    tree = checkout(trial, "caffe2-2018")
    flags = "--rocm", "6.4-debian", "--gpu-policy", "off", "--source", tree, "--gfx", "gfx900"
    cells = trial.cells("caffe2.test", *flags)
    assert outcomes(cells) == {
        "audit": "passed",
        "legacy-cpu": "passed",
        "legacy-cc": "not-run",
        "legacy-py": "not-run",
        **dict.fromkeys(("c10-hip", "torch-hip", "torch-py"), "unsupported"),
    }
    assert cases(cells["legacy-cpu"]) == {"common_test/Common.HasHipRuntime": "passed"}
    assert "libcaffe2_hip.so: gfx900" in logs(trial, "*audit*")

    cells = trial.cells("trial.test", *flags, "--suite", "legacy-cc,legacy-py", status=1)
    assert cases(cells["legacy-cc"]) == {"relu_op_hip_test/Relu.CutsOffNegatives": "skipped"}
    assert cells["legacy-cc"]["outcome"] == "failed"
    assert cases(cells["legacy-py"]) == {"caffe2.python.core_test.test_has_hip": "passed"}
    assert git(tree, "status", "--porcelain", "--ignored") == ""


@pytest.mark.extended
def test_pytorchs_own_programs_run_through_the_runner(trial):
    """Debian's CPU build: this tests the runner, and is no ROCm result."""
    flags = "--rocm", "6.4-debian", "--suite", "libtorch", "--source", WORKSPACES / "caffe2-ports"
    cell = trial.cells("trial.test", *flags)["libtorch"]
    found = cases(cell)
    assert len({name.partition("/")[0] for name in found}) > 20
    assert list(found.values()).count("passed") > 300
    assert found["basic"] == found["scalar_test/TestScalar.TestConj"] == "skipped"
    assert found["scalar_test/TestScalar.TestEqual"] == "passed"
    assert not any("benchmark" in name for name in found)
