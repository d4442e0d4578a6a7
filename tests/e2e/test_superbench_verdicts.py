"""The look-alike's `sb` on the host. The GPU and its programs are stand-ins."""

import os
import subprocess
import sys

import pytest

from tests.helpers.superbench_upstream import publish, small_lock
from tests.support import Cli, outcomes, stand_in_gpus, stand_in_rocm, write

pytestmark = pytest.mark.extended

BENCH = """
    #!/bin/sh
    echo "$(basename "$0") logged=${AMD_LOG_LEVEL:-no} $*" >>"$CALLS"
    if [ -n "$AMD_LOG_LEVEL_FILE" ]; then
      echo "ShaderName : ${KERNEL:-gemm}" >"$AMD_LOG_LEVEL_FILE"
    fi
    case "$*" in *"-m 16384 "*"--lda 8384"*) echo rocblas_status_invalid_size; exit 1 ;; esac
    echo "Device ID 0 : Card gfx942"
    echo "transA,transB,m,n,k,norm_error,TOOL-Gflops,us"
    echo "N,N,1000,1000,1000,${NORM:-0},2000,1000"
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """A function that runs suites, and the folder with all that it uses."""
    folder = tmp_path_factory.mktemp("host")
    rocm = stand_in_rocm(folder / "rocm")
    for tool in ("rocblas", "hipblaslt"):
        write(rocm / f"bin/{tool}-bench", BENCH.replace("TOOL", tool), executable=True)
    # As in AMD's images, the Python that has PyTorch is itself a virtual environment.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "outer"], check=True)
    write(next(folder.glob("outer/lib/*/site-packages")) / "torch.py")
    gpus = stand_in_gpus(folder, "gfx942")
    cli = Cli(
        folder / "work",
        ROCMPORTS_CACHE_DIR=folder / "cache",
        PATH=f"{folder / 'outer/bin'}:{os.environ['PATH']}",
        GIT_ALLOW_PROTOCOL="file",
        **gpus,
    )
    lock = small_lock(folder / "lock.txt", "omegaconf", "antlr4-python3-runtime", "pyyaml")
    mirror, tree = publish(folder / "github")
    flags = "superbench.test", "--rocm-path", rocm, *mirror, "--sb-lock", lock
    flags += "--env", f"LOOKALIKE_DEV={gpus['ROCMPORTS_DEV']}", "--env", f"CALLS={folder / 'calls'}"

    def run(suites, *more, status=0):
        (folder / "calls").unlink(missing_ok=True)
        source = () if "--source" in more else ("--source", tree)
        return cli.cells(*flags, *source, "--suite", suites, *more, status=status)

    return run, folder


def test_figures_come_from_a_run_that_is_not_logged(host):
    run, folder = host
    cells = run("gemm,hipblaslt")
    assert outcomes(cells) == {"gemm": "passed", "hipblaslt": "passed"}
    assert cells["gemm"]["metrics"] == [
        {"name": "gemm-flops/fp32_xdlops_flops", "values": [2000], "unit": "GFLOPS"}
        | {"higher_is_better": True}
    ]
    assert cells["hipblaslt"]["notes"]["program"] == "hipblaslt-bench"
    calls = (folder / "calls").read_text().splitlines()
    logged, timed = (call for call in calls if call.startswith("rocblas"))
    assert logged == timed.replace("logged=no", "logged=5")
    assert "logged=no" in timed and "-m 7680 -n 8192 -k 8192" in timed


def test_figures_without_a_kernel_do_not_pass(host):
    cells = host[0]("gemm,hipblaslt", "--env", "KERNEL=__amd_rocclr_copyBuffer", status=1)
    assert outcomes(cells) == {"gemm": "failed", "hipblaslt": "failed"}


def test_verdicts_come_from_the_result_files(host, tmp_path):
    config = "superbench: {enable: [gemm-flops, mem-bw], benchmarks: {gemm-flops: {}, mem-bw: {}}}"
    cells = host[0]("config", "--sb-config", write(tmp_path / "mine.yaml", config), status=1)
    found = {case["name"]: case["message"] for case in cells["config"]["cases"]}
    assert "its program failed" in found["gemm-flops"]  # SuperBench's default sizes are invalid.
    assert "it left no result" in found["mem-bw"]
    used = {case["name"]: case["used_gpu"] for case in cells["config"]["cases"]}
    assert used == {"gemm-flops": "yes", "mem-bw": "no"}

    cells = host[0]("gemm,hipblaslt", "--env", "NORM=1.5", status=1)
    assert all("verification failed" in cell["reason"] for cell in cells.values())


def test_a_tag_is_cloned_with_its_submodules_and_then_works_offline(host):
    run, folder = host
    source = "--source", "https://github.com/microsoft/superbenchmark.git", "--ref", "v0.12.0"
    assert outcomes(run("gemm", *source)) == {"gemm": "passed"}
    assert any(folder.glob("cache/sources/*/third_party/fio/Makefile"))
    assert outcomes(run("gemm", *source, "--offline")) == {"gemm": "passed"}


def test_the_look_alike_crashes_on_a_null_list_of_frameworks(host, tmp_path):
    run, folder = host
    run("gemm")
    python = next(folder.glob("cache/builds/*/venv/bin/python"))
    sb = next(folder.glob("cache/builds/*/python/bin/sb"))
    config = "superbench: {enable: a, monitor: {enable: no}, benchmarks: {a: {frameworks: null}}}"
    argv = [python, sb, "exec", "-c", write(tmp_path / "c.yaml", config), "--output-dir", tmp_path]
    done = subprocess.run(argv, env={"PYTHONPATH": sb.parents[1]}, capture_output=True, text=True)
    assert done.returncode and "TypeError" in done.stderr


def test_a_deleted_module_is_no_longer_installed(host):
    run, folder = host
    tree = folder / "github/microsoft/superbenchmark.git"
    for present in (True, False):
        if present:
            write(tree / "superbench/old.py")
        else:
            (tree / "superbench/old.py").unlink()
        run("gemm")
        assert any(folder.glob("cache/builds/*/python/superbench/old.py")) == present
