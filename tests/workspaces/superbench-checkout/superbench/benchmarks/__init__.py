import argparse
import os
import shutil
import subprocess

import torch  # noqa: F401  Every command of `sb` imports it.

from superbench.benchmarks.micro_benchmarks import (
    gpu_copy_bw_performance,
    gpu_stream,
    hipblaslt_function,
    kernel_launch_overhead,
    rocm_gemm_flops_performance,
)

ANY_PLATFORM = {
    "kernel-launch": kernel_launch_overhead,
    "gpu-copy-bw": gpu_copy_bw_performance,
    "gpu-stream": gpu_stream,
}
ROCM_ONLY = {"gemm-flops": rocm_gemm_flops_performance, "hipblaslt-gemm": hipblaslt_function}


def launch(name, words, has_gpu):
    """Return a benchmark's result, or None if this platform does not have it."""
    known = ANY_PLATFORM | ROCM_ONLY if has_gpu else ANY_PLATFORM
    if not (benchmark := known.get(name.partition(":")[0])):
        return None
    code, log, metrics = _run(benchmark, words)
    result = {key: [value] for key, value in {"return_code": code, **metrics}.items()}
    return {
        "name": name,
        "return_code": code,
        "raw_data": {"raw_output_0": [log]},
        "result": result,
    }


def _run(benchmark, words):
    parser = argparse.ArgumentParser()
    for option, default in benchmark.OPTIONS.items():
        several = "*" if isinstance(default, list) else None
        parser.add_argument(f"--{option}", default=default, nargs=several)
    options, unknown = parser.parse_known_args(words)
    if unknown:
        return 1, "", {}
    program, *arguments = benchmark.command(options).split()
    folders = f"{os.environ.get('SB_MICRO_PATH')}/bin:{os.environ['PATH']}"
    if not (path := shutil.which(program, path=folders)):
        return 31, "", {}
    done = subprocess.run([path, *arguments], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        return 32, done.stdout, {}
    try:
        return 0, done.stdout, benchmark.read(done.stdout)
    except (ValueError, LookupError):
        return 33, done.stdout, {}
