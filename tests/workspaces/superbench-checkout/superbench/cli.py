"""Shaped like `sb exec`: it runs programs from PATH, writes results, and always exits 0."""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

import yaml

PROGRAMS = {"gemm-flops": "rocblas-bench", "hipblaslt-gemm": "hipblaslt-bench"}


def result(name):
    if name not in PROGRAMS:
        return None
    if not shutil.which(PROGRAMS[name]):
        return {"name": name, "return_code": 31, "result": {"return_code": [31]}}
    log = subprocess.check_output([PROGRAMS[name]], text=True)
    metrics = {"return_code": [0], "fp32_flops": [float(log.split(",")[-2])]}
    return {"name": name, "return_code": 0, "result": metrics, "raw_data": {"raw_output": [log]}}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=["exec"])
    parser.add_argument("-c", type=Path)
    parser.add_argument("-C", nargs="+", default=[])
    parser.add_argument("--output-dir", type=Path)
    args = parser.parse_args()
    config = yaml.safe_load(args.c.read_text())["superbench"]
    overrides = dict(text.removeprefix("superbench.").split("=") for text in args.C)
    assert "monitor" in config or "monitor.enable" in overrides
    enabled = [overrides["enable"]] if "enable" in overrides else config["enable"]
    for name in (name for name in config["benchmarks"] if name in enabled):
        folder = args.output_dir / "benchmarks" / name / "rank0"
        folder.mkdir(parents=True)
        (folder / "results.json").write_text(json.dumps([result(name)]))
