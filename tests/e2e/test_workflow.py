"""What `init --ci` writes, run with its workflow's own command on a machine with no GPU."""

import json
import os
import shutil

import yaml

from tests.support import BIN, Cli, write

PROJECT = """
    cmake_minimum_required(VERSION 3.21)
    project(app HIP)
    add_executable(app app.hip)
    enable_testing()
    add_test(NAME sound COMMAND app 42)
    add_test(NAME wrong-kernel COMMAND app 41)
    add_test(NAME wrong-parser COMMAND app 42 unknown)
"""
PROGRAM = """
    #include <hip/hip_runtime.h>

    #include <cstdlib>

    __global__ void answer(int *number) { *number = 42; }

    int main(int count, char **words) {
      int *on_gpu, number = 0;
      if (hipMalloc(&on_gpu, sizeof number)) return 2;
      answer<<<1, 1>>>(on_gpu);
      if (hipMemcpy(&number, on_gpu, sizeof number, hipMemcpyDefault)) return 2;
      return count != 2 || number != std::atoi(words[1]);
    }
"""


def test_the_workflow_fails_just_the_tests_that_fail_on_a_gpu(warm_cli, tmp_path):
    (warm_cli.cwd / ".git").mkdir()
    top, warm_cli.cwd = warm_cli.cwd, warm_cli.cwd / "an app"
    write(warm_cli.cwd / "CMakeLists.txt", PROJECT)
    write(warm_cli.cwd / "app.hip", PROGRAM)
    warm_cli("init", "--ci=github")
    workflow = yaml.safe_load((top / ".github/workflows/rocm-an-app.yml").read_text())
    steps = {step.get("name"): step for step in workflow["jobs"]["test"]["steps"]}
    matrix = workflow["jobs"]["test"]["strategy"]["matrix"]
    temp, summary = tmp_path / "runner", tmp_path / "summary.md"
    runner = Cli(
        top / steps["Build and test"]["working-directory"],
        PATH=f"{BIN}:{os.environ['PATH']}",
        RUNNER_TEMP=str(temp),
        GITHUB_STEP_SUMMARY=str(summary),
        ROCM=matrix["rocm"][0],
        GFX=matrix["gfx"][1],
        ROCMPORTS_SUITE="gpu",
    )
    runner(steps["Build and test"]["run"], program=["bash", "-ec"], status=1)
    runner(steps["Show the summary"]["run"], program=["bash", "-ec"])

    [record] = temp.glob("results/runs/*/run.json")
    [cell] = json.loads(record.read_text())["cells"]
    found = {case["name"]: case["outcome"] for case in cell["cases"]}
    assert cell["id"] == "app/7.2-debian/gfx942/gpu"
    assert found == {"sound": "passed", "wrong-kernel": "failed", "wrong-parser": "failed"}
    assert "wrong-kernel" in summary.read_text()
    for step in steps.values():
        for path in step.get("with", {}).get("path", "").splitlines():
            is_made_last = path.endswith(".tar.zst")
            assert is_made_last or list(temp.glob(path.removeprefix("${{ runner.temp }}/")))
    shutil.rmtree(temp)
