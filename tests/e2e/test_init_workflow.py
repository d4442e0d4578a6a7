"""What `init --ci` writes, run with its workflow's own command on a machine with no GPU."""

import shlex

import yaml

from tests.support import write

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


def test_the_workflow_fails_just_the_tests_that_fail_on_a_gpu(warm_cli):
    write(warm_cli.cwd / "CMakeLists.txt", PROJECT)
    write(warm_cli.cwd / "app.hip", PROGRAM)
    warm_cli("init", "--ci=github")
    workflow = yaml.safe_load((warm_cli.cwd / ".github/workflows/rocm.yml").read_text())
    scripts = [step.get("run", "") for job in workflow["jobs"].values() for step in job["steps"]]
    [(_, *command)] = (shlex.split(text) for text in scripts if text.startswith("rocm-ports"))
    cells = warm_cli.cells(*command, "--suite=cpu,gpu", status=1)
    found = {case["name"]: case["outcome"] for case in cells["gpu"]["cases"]}
    assert found == {"sound": "passed", "wrong-kernel": "failed", "wrong-parser": "failed"}
    assert cells["cpu"]["outcome"] == "not-run"
