"""The memory and time that it takes to judge a gigabyte of output. It needs 4 GB of disk."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import BIN, Row, run

SIZE = 10**9
MOST_MEGABYTES = 300
LINES = f"yes 'a line of the log that is about fifty letters' | head -c {SIZE}"
FIGURES = f"yes 'a line of the log in which a kernel took 1.25 ms' | head -c {SIZE}"
ONE_LINE = f"head -c {SIZE} /dev/zero | tr '\\0' ."
METRIC = {"time": {"pattern": "took ([0-9.]+) ms", "better": "lower"}}
PROGRAMS: dict[str, tuple[str, dict[str, object]]] = {
    "lines": (f"echo ✓; {LINES}; echo PASSED", {"expect": r"(?s)\A✓(?!.*ERROR).*PASSED$"}),
    "one-line": (f"{ONE_LINE}; echo PASSED", {"expect": "^.*PASSED"}),
    "metric": (FIGURES, {"metrics": METRIC}),
}
READ_JUNIT = "import sys, pathlib, rocmports.api as api; api.read_junit(pathlib.Path(sys.argv[1]))"
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""


def measured(folder: Path, *argv: object) -> tuple[float, float]:
    """Return a command's seconds, and the megabytes of the largest of its processes."""
    start = time.perf_counter()
    megabytes = float(run(folder, sys.executable, "-c", PEAK, *argv))
    return time.perf_counter() - start, megabytes


def memory(name: str, ours: float, idle: float) -> Row:
    return Row(
        f"{name}: memory, against a short output", ours, idle, MOST_MEGABYTES / idle, unit="MB"
    )


def programs(scratch: Path) -> Iterator[Row]:
    (scratch / "rocm/.info").mkdir(parents=True)
    (scratch / "rocm/.info/version").write_text("7.2.4\n")
    (project := scratch / "project").mkdir()
    every = PROGRAMS.copy()
    every["short"] = "echo PASSED", {"expect": "PASSED"}
    suites: dict[str, object] = {
        name: {"run": ["sh", "-c", text], **keys} for name, (text, keys) in every.items()
    }
    ports = {"ports": [{"id": "app", "source": ".", "suites": suites}]}
    (project / "rocm-ports.yaml").write_text(json.dumps(ports))
    places = "--rocm-path", scratch / "rocm", "--cache-dir", scratch / "cache"
    test = BIN / "rocm-ports", "app.test", "--engine=host", *places, "--suite"
    _, idle = measured(project, *test, "short")
    for name, (script, _) in PROGRAMS.items():
        seconds, megabytes = measured(project, *test, name)
        plain, _ = measured(scratch, "sh", "-c", f"({script}) > log; wc -lw log; rm log")
        yield memory(name, megabytes, idle)
        yield Row(f"{name}: time, against saving it and counting words", seconds, plain)


def junit(scratch: Path) -> Iterator[Row]:
    def peak(before: str, script: str, after: str) -> float:
        with (path := scratch / "junit.xml").open("wb", buffering=0) as file:
            file.write(f'<testsuite><testcase name="a">{before}'.encode())
            subprocess.run(["sh", "-c", script], stdout=file, check=True)
            file.write(f"{after}</testcase></testsuite>".encode())
        return measured(scratch, sys.executable, "-c", READ_JUNIT, path)[1]

    idle = peak("<failure>", "echo short", "</failure>")
    yield memory("JUnit text", peak("<failure>", LINES, "</failure>"), idle)
    yield memory("JUnit attribute", peak('<failure message="', ONE_LINE, '"/>'), idle)


MEASURES = (programs, junit)
