"""Runs a program's tests, and starts it again after one that ends it or takes too long."""

import os
import re
import select
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from conformance.results import Outcome, Result
from conformance.samples.programs import Program

BATCH = 250
"""The most tests for one process. Their names make one word of its command."""
STARTING_LIMIT = 120.0
"""Seconds of processor time in which a program must reach its first test, or end after its last."""
IDLE_SHARE = 0.02
"""The share of waiting time that counts as processor time, so that a deadlock also runs out."""
_RECORD = re.compile(r"[a-z-]+\t|opened$")
_MARK = re.compile(r"\[ +[A-Z]+ +\]")
"""gtest's own start or end of a test. Among a test's words, it would hide whose they are."""


@dataclass
class _Test:
    """The test that is running."""

    started: float
    launches: int = 0
    reports: list[str] = field(default_factory=list)
    """What the emulator said, which is kept however much follows."""
    words: deque[str] = field(default_factory=lambda: deque(maxlen=8))

    def hear(self, line: str) -> None:
        if "emulated GPU: " in line:
            self.reports.append(line)
        elif line.strip() and not _MARK.match(line):
            self.words.append(line[:1000])

    def result(self, name: str, outcome: Outcome, now: float) -> Result:
        if any("emulated GPU: unsupported:" in report for report in self.reports):
            outcome = "unsupported"
        words = "\n".join([*([] if outcome == "passed" else self.words), *self.reports])
        return Result(name, outcome, self.launches, round(now - self.started, 2), words)


def run(program: Program, tests: Sequence[str], limit: float) -> Iterator[Result]:
    """Yield a result for each test. `tests` are in the program's order."""
    left = list(tests)
    while left:
        for result in _run_once(program, left[:BATCH], limit):
            if result.name in left:
                left.remove(result.name)
            yield result


def _run_once(program: Program, tests: list[str], limit: float) -> Iterator[Result]:
    """Yield the results of one process, of which there is at least one."""
    command, first = program.command(tests), tests[0]
    # With the virtual GPU's log among what is printed, each launch falls within its test.
    env = {**os.environ, "VGPU_LOG": "/dev/stdout"}
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env)
    with process, Path(os.environ["VGPU_LOG"]).open("a", buffering=1) as log:
        test, has_begun, too_slow = _Test(_clock(process)), False, False
        for line in _lines(process):
            now = _clock(process)
            if _RECORD.match(line):
                print(line, file=log)
                test.launches += line.startswith("launch\t")
            else:
                test.hear(line)
            if (verdict := program.verdict(line)) and verdict[0] in tests:
                tests.remove(verdict[0])
                yield test.result(*verdict, now)
                test = _Test(now)
            if program.starts_a_test(line):
                test, has_begun = _Test(now), True
            if now - test.started > (limit if has_begun and tests else STARTING_LIMIT):
                too_slow = True
                process.kill()
                break
        now, status = _clock(process), process.wait()
    if too_slow and has_begun and tests:
        yield test.result(tests[0], "too slow", now)
        return
    test.hear(f"{'The' if has_begun else 'Before any test, the'} program ended with {status}.")
    if tests:
        yield from (
            test.result(name, "failed", now) for name in (tests[:1] if has_begun else tests)
        )
    elif status not in (0, 1):  # 1 says that a test has failed.
        yield test.result(f"the exit of the program that began with {first}", "failed", now)


def _clock(process: "subprocess.Popen[bytes]") -> float:
    """Return seconds on a clock that runs as the process works, however busy the machine is."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    user, system = int(fields[11]), int(fields[12])
    return (user + system) / os.sysconf("SC_CLK_TCK") + IDLE_SHARE * time.monotonic()


def _lines(process: "subprocess.Popen[bytes]") -> Iterator[str]:
    """Yield each line that is printed, and an empty one for each pause."""
    assert process.stdout
    rest = b""
    while True:
        if not select.select([process.stdout], [], [], 0.25)[0]:
            yield ""
        elif data := os.read(process.stdout.fileno(), 1 << 16):
            *whole, rest = (rest + data).split(b"\n")
            yield from (line.decode(errors="replace") for line in whole)
        else:
            yield rest.decode(errors="replace")
            return
