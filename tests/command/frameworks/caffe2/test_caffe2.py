"""Caffe2's plans, its hipify step, and how gtest's results are read."""

import os
import shutil

import pytest

from tests.helpers.caffe2 import EARLY, TODAY
from tests.support import REPOSITORY, stand_in_rocm, write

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
        (["--rocm", "6.4", "--ref", "release/2.3"], SUCCESSOR | LEGACY - {"legacy-py"}, "ON"),
        (["--rocm", "6.4", "--ref", "v1.10.2"], SUCCESSOR | LEGACY, "ON"),
        (["--rocm", "7.0", "--ref", "v2.3.1"], SUCCESSOR, "OFF"),
        (["--rocm", "6.4-debian", "--source", EARLY], LEGACY, "ON"),
    ],
)
def test_suites_follow_the_checkout_and_the_release(cli, flags, suites, caffe2):
    found, steps = planned(cli, "caffe2.test", *flags, "--gfx", "gfx90a,gfx942")
    assert found == suites
    wanted = {f"-DBUILD_CAFFE2={caffe2}", "-DUSE_ROCM=ON", "-DPYTORCH_ROCM_ARCH=gfx90a;gfx942"}
    assert wanted <= set(steps["build"]["before"][0])
    assert steps["build"]["env"]["HCC_AMDGPU_TARGET"] == "gfx90a,gfx942"
    assert ("hipify" in steps) == (EARLY not in flags)


def test_every_release_row_has_a_source_or_a_reason(cli):
    plan = cli.json("caffe2.test", "--select", "caffe2/*/*/c10-hip", "--dry-run")
    cells = {cell["id"].split("/")[1]: cell for cell in plan["cells"]}
    refs = {"6.4": "2.7", "7.0": "2.8", "7.1": "2.8", "7.2": "2.9", "7.14": "2.11", "10.0": "2.11"}
    refs |= dict.fromkeys(("10.1", "10.2", "10.2-pip"), "2.13")
    assert all(f"at release/{ref} " in cells[row]["origin"] for row, ref in refs.items())
    assert "MIOpen" in cells["6.4-debian"]["reason"]
    assert cells["7.2-debian"]["reason"].endswith("pass --ref release/2.9 or --source")
    assert not [step for step in plan["steps"] if "debian" in step["name"]]


def test_the_long_build_waits_for_the_quick_one(cli):
    names = list(planned(cli, "caffe2.build")[1])
    assert names.index("build c10_hip") < names.index("build")


def test_what_differs_between_releases(cli):
    old, new = (planned(cli, "caffe2.build", "--rocm", row)[1] for row in ("7.2", "7.14"))
    assert {"-DUSE_FBGEMM_GENAI=OFF", "-DUSE_MSLK=OFF"} <= set(old["build"]["before"][0])
    assert "-DUSE_ROCM_CK_GEMM=OFF" in old["build"]["before"][0]
    assert "CK_GEMM" not in str(planned(cli, "caffe2.build", "--rocm", "7.1")[1]["build"])
    assert {steps["build"]["env"]["HIP_CLANG_LAUNCHER"] for steps in (old, new)} == {"ccache"}
    wanted = {
        "PKG_CONFIG_PATH": "/opt/rocm/lib/rocm_sysdeps/lib/pkgconfig",
        "CXXFLAGS": "-I/opt/rocm/lib/rocm_sysdeps/include",
        "LDFLAGS": "-L/opt/rocm/lib/rocm_sysdeps/lib",
    }
    assert wanted.items() <= new["build"]["env"].items()
    assert not wanted.keys() & old["build"]["env"].keys()


def test_a_caffe2_that_imports_torch_has_no_python_suite(cli, tmp_path):
    tree = shutil.copytree(EARLY, tmp_path / "tree")
    write(tree / "caffe2/__init__.py", "import warnings\nfrom torch.onnx import something\n")
    flags = "caffe2.test", "--rocm", "6.4", "--source", tree, "--suite", "legacy-py", "--dry-run"
    assert "imports torch" in cli.cells(*flags)["legacy-py"]["reason"]
    header = "--- a/caffe2/__init__.py\n+++ b/caffe2/__init__.py\n@@ -1,2 +1 @@\n"
    torch = "from torch.onnx import something\n"
    patch = tmp_path / "a.patch"
    patch.write_text(f"{header}-import warnings\n {torch}")
    assert "imports torch" in cli.cells(*flags, "--patch", patch)["legacy-py"]["reason"]
    patch.write_text(f"{header} import warnings\n-{torch}")
    assert cli.cells(*flags, "--patch", patch)["legacy-py"]["steps"]


def test_jobs_fit_the_memory(cli):
    _, steps = planned(cli, "caffe2.build", "--jobs", "64", "--memory", "12G")
    assert steps["build"]["argv"][-2:] == ["--parallel", "3"]


def test_what_is_missing_fails_before_configuring(cli, tmp_path):
    rocm = stand_in_rocm(tmp_path / "rocm")
    flags = "caffe2.build", "--suite", "build", "--rocm-path", rocm, "--source", TODAY
    assert "has no include/hip/hip_runtime.h" in cli.cells(*flags, status=1)["build"]["reason"]
    write(rocm / "include/hip/hip_runtime.h")
    write(rocm / "lib/cmake/hip/hip-config.cmake")
    assert "packages of amd_comgr, rocrand," in cli.cells(*flags, status=1)["build"]["reason"]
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
    found = tmp_path.glob("cache/builds/*/build-*/build/built-from")
    assert sorted(path.read_text() for path in found) == ["edited", "old"]


def test_the_ci_scripts(cli, tmp_path):
    cli.env["BUILD_ENVIRONMENT"] = "py3.10-clang-rocm7.2-ubuntu24.04"
    cli.program = [REPOSITORY / "ci/caffe2_build.sh"]
    _, steps = planned(cli)
    assert steps["build"]["name"] == "caffe2/7.2/build"
    assert "-DCMAKE_CXX_COMPILER=clang++" in steps["build"]["before"][0]
    assert steps["image"]["build_args"]["PYTHON"] == "3.10"
    assert "not ubuntu22.04" in cli("py3-rocm7.2-ubuntu22.04", status=2).text
    assert "Name 3.8 or later" in cli("py2-rocm7.2", status=2).text
    assert "'cuda9' has no place" in cli("py3-cuda9", status=2).text
    cli.program = [REPOSITORY / "ci/caffe2_test.sh"]
    cli.env["ROCMPORTS_SYSFS"] = tmp_path
    assert "GPU" in cli(status=3).text
    assert planned(cli, "--gpu-policy", "off")[0] == SUCCESSOR
