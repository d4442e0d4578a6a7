"""Runs each target of OUT/request.json in its own process, as Bazel would: run_targets.py TREE OUT.

Each attempt adds a line to OUT/journal.jsonl: its label, and the fields of `events.Attempt`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any

TREE, OUT = map(Path, sys.argv[1:])
REQUEST = json.loads((OUT / "request.json").read_text())
START = Path(__file__).with_name("start_test.py")
WORKSPACE = "org_tensorflow"
FREE_GPUS: "SimpleQueue[int]" = SimpleQueue()


def variables(target: Any, scratch: Path, gpu: int) -> "dict[str, str]":
    folders = {
        "TEST_SRCDIR": scratch / "test.runfiles",
        "TEST_TMPDIR": scratch / "tmp",
        "TEST_UNDECLARED_OUTPUTS_DIR": scratch / "outputs",
    }
    for folder in folders.values():
        folder.mkdir()
    (folders["TEST_SRCDIR"] / WORKSPACE).symlink_to(TREE)
    env = {**os.environ, **{name: str(folder) for name, folder in folders.items()}}
    env.update(TEST_TARGET=target["label"], TEST_WORKSPACE=WORKSPACE, TZ="UTC", PYTHONSAFEPATH="1")
    if REQUEST["gpus"] > 1:
        env["HIP_VISIBLE_DEVICES"] = str(gpu)
    # A folder of its own for the HIP runtime's logs shows whether this target used the GPU.
    if (log := Path(env.get("AMD_LOG_LEVEL_FILE", ""))).parent.name == "hip-logs":
        own = Path(tempfile.mkdtemp(dir=log.parent))
        (own / "program").write_text(target["label"], encoding="utf-8")
        env["AMD_LOG_LEVEL_FILE"] = str(own / log.name)
    return {**env, **target["env"]}


def attempt(target: Any, gpu: int, log: str, xml: str) -> str:
    """Run a target once, and return Bazel's word for how it ended."""
    with tempfile.TemporaryDirectory() as scratch, (OUT / log).open("ab", buffering=0) as file:
        env = {**variables(target, Path(scratch), gpu), "XML_OUTPUT_FILE": str(OUT / xml)}
        top = f"{env['TEST_SRCDIR']}/{WORKSPACE}"
        argv, limit = [sys.executable, str(START), top, *target["argv"]], target["seconds"]
        try:
            done = subprocess.run(argv, cwd=top, env=env, stdout=file, stderr=file, timeout=limit)
        except subprocess.TimeoutExpired:
            return "TIMEOUT"
        if done.returncode:
            file.write(f"Exited with status {done.returncode}.\n".encode())
        return {0: "PASSED", 1: "FAILED"}.get(done.returncode, "CRASHED")


def passes(target: Any, run: int) -> bool:
    gpu = FREE_GPUS.get()
    try:
        (OUT / target["logs"]).mkdir(parents=True, exist_ok=True)
        for number in range(1, target["attempts"] + 1):
            stem, start = f"{target['logs']}/run{run}-shard1-attempt{number}", time.monotonic()
            status = attempt(target, gpu, log := f"{stem}.log", xml := f"{stem}.xml")
            seconds, xml = time.monotonic() - start, xml if (OUT / xml).exists() else ""
            entry = target["label"], run, 1, number, status, seconds, xml, log
            with (OUT / "journal.jsonl").open("a") as journal:
                journal.write(json.dumps(entry) + "\n")
            print(f"{target['label']} {status} in {seconds:.1f}s\n", end="", flush=True)
            if status == "PASSED":
                return True
        return False
    finally:
        FREE_GPUS.put(gpu)


if __name__ == "__main__":
    for slot in range(slots := REQUEST["gpus"] * REQUEST["tests_per_gpu"]):
        FREE_GPUS.put(slot % REQUEST["gpus"])
    with ThreadPoolExecutor(slots) as pool:
        runs = range(1, REQUEST["runs"] + 1)
        results = [pool.submit(passes, each, run) for each in REQUEST["targets"] for run in runs]
    sys.exit(sum(not result.result() for result in results) > 0)
