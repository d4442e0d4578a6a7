"""Caffe2's plans, its hipify step, and how gtest's results are read."""

import os
import shutil
import subprocess
import sys

import pytest

from frameworks.caffe2 import build, evidence, gtest, layout
from frameworks.caffe2.tasks import build_environment
from rocmports.errors import BadInput
from rocmports.plan.steps import Output
from tests.support import REPOSITORY, WORKSPACES, stand_in_rocm, write

TODAY, EARLY = WORKSPACES / "caffe2-today", WORKSPACES / "caffe2-2018"
SUCCESSOR, LEGACY = {"c10-hip", "torch-hip"}, {"legacy-cpu", "legacy-cc", "legacy-py"}


def planned(cli, *flags):
    """The suites that would run, and the steps by the last part of their names."""
    plan = cli.json(*flags, "--dry-run")
    suites = {cell["id"].split("/")[3] for cell in plan["cells"] if "steps" in cell}
    return suites - {"audit"}, {step["name"].rpartition("/")[2]: step for step in plan["steps"]}


@pytest.mark.parametrize(
    ("flags", "suites", "caffe2"),
    [
        (["--rocm", "7.2"], SUCCESSOR, "OFF"),
        (["--rocm", "6.4", "--ref", "release/2.3"], SUCCESSOR | LEGACY, "ON"),
        (["--rocm", "7.0", "--ref", "v2.3.1"], SUCCESSOR, "OFF"),
        (["--rocm", "6.4-debian", "--source", EARLY], LEGACY, "ON"),
    ],
)
def test_suites_follow_the_checkout_and_the_release(cli, flags, suites, caffe2):
    found, steps = planned(cli, "caffe2.test", *flags, "--gfx", "gfx90a,gfx942")
    assert found == suites
    configure = steps["configure"]
    wanted = {f"-DBUILD_CAFFE2={caffe2}", "-DUSE_ROCM=ON", "-DPYTORCH_ROCM_ARCH=gfx90a;gfx942"}
    assert wanted <= set(configure["argv"])
    assert configure["env"]["HCC_AMDGPU_TARGET"] == "gfx90a,gfx942"
    assert ("hipify" in steps) == (EARLY not in flags)


def test_every_release_row_has_a_source_or_a_reason(cli):
    plan = cli.json("caffe2.test", "--select", "caffe2/*/*/c10-hip", "--dry-run")
    cells = {cell["id"].split("/")[1]: cell for cell in plan["cells"]}
    refs = {"6.4": "2.7", "7.0": "2.8", "7.1": "2.8", "7.2": "2.9", "7.14": "2.11", "10.0": "2.11"}
    assert all(f"at release/{ref} " in cells[row]["origin"] for row, ref in refs.items())
    assert "MIOpen" in cells["6.4-debian"]["reason"]


def test_jobs_fit_the_memory(cli):
    _, steps = planned(cli, "caffe2.build", "--jobs", "64", "--memory", "12G")
    assert steps["build"]["argv"][-2:] == ["--parallel", "3"]


def test_layouts(tmp_path):
    today, early = layout.inspect(TODAY), layout.inspect(EARLY)
    assert (today.caffe2, today.library, today.packages) == (False, "torch_hip", ("hip", "rocblas"))
    assert (early.caffe2, early.successor, early.library) == (True, False, "caffe2_hip")
    with pytest.raises(BadInput, match="top folder of a PyTorch checkout"):
        layout.inspect(tmp_path)


def test_what_is_missing_fails_before_configuring(cli, tmp_path):
    rocm = stand_in_rocm(tmp_path / "rocm")
    flags = "caffe2.build", "--suite", "build", "--rocm-path", rocm, "--source", TODAY
    assert "has no include/hip/hip_runtime.h" in cli.cells(*flags, status=1)["build"]["reason"]
    write(rocm / "include/hip/hip_runtime.h")
    write(rocm / "lib/cmake/hip/hip-config.cmake")
    assert "development packages of rocblas," in cli.cells(*flags, status=1)["build"]["reason"]
    assert not list(tmp_path.glob("cache/builds/*/build-*"))


def test_one_targets_build_leaves_the_others_alone(cli, tmp_path):
    """Or an edit that was built for one suite, and then undone, would be tested by the other."""
    rocm, source = stand_in_rocm(tmp_path / "rocm"), tmp_path / "source"
    write(rocm / "include/hip/hip_runtime.h")
    write(source / "caffe2/CMakeLists.txt")
    write(source / "c10/hip/CMakeLists.txt")
    script = """
        #!/bin/sh
        if [ "$1" = -S ]; then
          mkdir -p "$4/CMakeFiles" "$4/bin" "$4/c10/hip" && touch "$4/CMakeCache.txt"
        elif [ "$1" = --build ]; then
          cp "$2/../source/state" "$2/built-from"
        fi
    """
    for name in ("cmake", "ninja", "ctest"):
        write(tmp_path / "tools" / name, script, executable=True)
    cli.env["PATH"] = f"{tmp_path / 'tools'}:{os.environ['PATH']}"
    for state, suite in (("old", "c10-hip"), ("edited", "build"), ("old", "c10-hip")):
        write(source / "state", state)
        cli("caffe2.test", "--suite", suite, "--rocm-path", rocm, "--source", source, status=None)
    found = tmp_path.glob("cache/builds/*/build-*/built-from")
    assert sorted(path.read_text() for path in found) == ["edited", "old"]


def test_hipify_sees_pristine_files_and_touches_only_what_changed(tmp_path):
    source, tree = shutil.copytree(TODAY, tmp_path / "source"), tmp_path / "tree"

    def hipify():
        argv = [sys.executable, build.HIPIFY, source, tree, "tools/amd_build/build_amd.py"]
        status = subprocess.run(argv, capture_output=True).returncode
        found = (path for path in tree.rglob("*") if path.is_file())
        return status, {str(path.relative_to(tree)): path.stat().st_mtime_ns for path in found}

    hipify()
    write(tree / "made-by-the-build.h")
    _, before = hipify()
    (source / "aten/cuda/cuda_fill_test.cpp").unlink()
    os.utime(write(source / "aten/cuda/Fill.cu", "cudaNew"), ns=(1, 1))
    (source / "c10/passes.h").rename(tmp_path / "passes.h")
    assert hipify()[0] == 1  # Cut short, after it wrote most files.
    (tmp_path / "passes.h").rename(source / "c10/passes.h")
    status, after = hipify()
    assert status == 0 and "made-by-the-build.h" in after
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


def test_the_runtimes_own_kernels_are_no_evidence(tmp_path):
    write(tmp_path / "hip-kernels_7", ":3:rocvirtual.cpp :1: ShaderName : __amd_rocclr_fill\n")
    assert not evidence.launched(tmp_path)
    write(tmp_path / "hip-kernels_8", ":3:rocvirtual.cpp :1: ShaderName : _Z4fillPi\n")
    assert evidence.launched(tmp_path) == "the HIP runtime launched _Z4fillPi"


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


def test_the_ci_scripts(cli, tmp_path):
    cli.env["BUILD_ENVIRONMENT"] = "py3.10-clang-rocm7.2-ubuntu24.04"
    cli.program = [REPOSITORY / "ci/caffe2_build.sh"]
    _, steps = planned(cli)
    assert steps["configure"]["name"] == "caffe2/7.2/configure"
    assert "-DCMAKE_CXX_COMPILER=clang++" in steps["configure"]["argv"]
    assert steps["image"]["build_args"]["PYTHON"] == "3.10"
    assert "not ubuntu22.04" in cli("py3-rocm7.2-ubuntu22.04", status=2).text
    assert "Name 3.8 or later" in cli("py2-rocm7.2", status=2).text
    assert "'cuda9' has no place" in cli("py3-cuda9", status=2).text
    cli.program = [REPOSITORY / "ci/caffe2_test.sh"]
    cli.env["ROCMPORTS_SYSFS"] = tmp_path
    assert "GPU" in cli(status=3).text
    assert planned(cli, "--gpu-policy", "off")[0] == SUCCESSOR
