"""Reads benchmarks' output by column name, and refuses impossible figures."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

from rocmports.api import MIB, clean_text, read_text

from . import bandwidth, gemm, results
from .model import Lines, Problem, Reading

MAX_BYTES = 64 * MIB
# Launchers label each line with its process:
# Open MPI's `[1,0]<stdout>:`, MPICH's `[0] `, srun's ` 0: ` and pdsh's `node1: `.
_LABEL = re.compile(
    r"(?:\w{3} \w{3} [ \d]\d [\d:]{8} \d{4})?\[([^\]\s]{1,200})\]<std(?:out|err)>: ?"
    r"|\s{0,9}\[(\d{1,9})\] "
    r"|\s{0,9}(?![Ww]inner:)([\w.-]{1,200}):(?: |$)"
)
_MOST_LABELS = 3
"""One launcher may start another, and each adds its label."""
_TABLE = re.compile(
    r"\s*(?:#\s*size\s.*busbw|[^\s,;]*[,;].*(?:-gflops|busbw)|STREAM_[A-Z]+_)", re.I
)
_CRASH = re.compile(
    r"Memory access fault by GPU|HW Exception by GPU|aborting with error|Segmentation fault"
    r"|\(core dumped\)|terminate called|exited on signal|illegal memory access"
    r"|\b(?:Aborted|Killed|Terminated|Bus error|Illegal instruction)\b"
)
"""What ROCm's runtime, a shell, libstdc++ and launchers say of a program that has crashed."""
_KEYWORD = re.compile("|".join(map(re.escape, (*gemm.KEYWORDS, *bandwidth.KEYWORDS))))
_LINES_BEFORE_A_ROW = 1000
"""How many lines that look like its row are kept after a header, as other processes print too."""


def read_log(text: str, gfx: Collection[str] = ()) -> Reading:
    """Read a log that a user has saved. If `gfx` names targets, it must have run on one."""
    return read_lines(clean_text(text).split("\n"), gfx)


def _telling(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield the lines that a reader may look at, with their numbers. Debug logs take gigabytes."""
    awaited = 0
    for number, line in enumerate(lines, 1):
        if _KEYWORD.search(lower := line.lower()) or _CRASH.search(line):
            awaited = _LINES_BEFORE_A_ROW if "-gflops" in lower else awaited
        elif awaited and max(map(line.count, ",;\t")) > 1:
            awaited -= 1
        elif not any(bandwidth.ROW.match(rest) for _, rest in [("", line), *_splits(line)]):
            continue
        yield number, line


def read_lines(printed: Iterable[str], gfx: Collection[str] = ()) -> Reading:
    """Read what any of the programs printed. If `gfx` names targets, it must have run on one."""
    reading, every_line = Reading(), list(_telling(printed))
    for label, lines in by_process(every_line).items():
        found = gemm.read(lines, gfx)
        found.add(bandwidth.read_rccl(lines))
        found.add(bandwidth.read_stream(lines))
        if label:
            for row in found.rows:
                row.columns["process"] = label
        reading.add(found)
    for count, line in every_line:
        if _CRASH.search(line):  # It may have spoilt any figure before it.
            crash = Problem(count, "benchmark", f"it crashed: {line.strip()[:200]}")
            return Reading(problems=[crash, *reading.problems])
    return reading


def read(text: str, gfx: Collection[str] = (), name: str = "SuperBench") -> Reading:
    if results.START.match(text):
        return results.read(text, name, partial(read_log, gfx=gfx))
    return read_log(text, gfx)


def read_path(path: Path, gfx: Collection[str] = ()) -> Reading:
    """Read a file, or the output folder of `sb exec` or `sb run`."""
    if not path.is_dir():
        return read(read_text(path, MAX_BYTES), gfx)
    reading = Reading()
    for rank in sorted(path.glob("**/benchmarks/*/rank*")):
        if (rank / "results.json").exists():
            text = read_text(rank / "results.json", MAX_BYTES)
            reading.add(results.read(text or "[]", rank.parent.name, partial(read_log, gfx=gfx)))
        else:
            cause = "it began and left no results.json, so it crashed or was stopped"
            reading.problems.append(Problem(0, rank.parent.name, cause, unfinished=True))
    return reading


def _splits(line: str) -> Iterator[tuple[str, str]]:
    """Yield each way to split a line into labels and the rest, fewest labels first."""
    labels: list[str] = []
    while len(labels) < _MOST_LABELS and (match := _LABEL.match(line)):
        labels.append(match[match.lastindex or 0])
        line = line[match.end() :]
        yield " ".join(labels), line


def by_process(lines: Lines) -> dict[str, Lines]:
    """Return the lines of each process that printed a table, and all others under an empty label.

    Only what stands before a table counts as a label, since `warning: ` looks like one too.
    """
    labels = {
        label for _, line in lines for label, rest in [*_splits(line)][-1:] if _TABLE.match(rest)
    }
    processes: dict[str, list[tuple[int, str]]] = {}
    for number, line in lines:
        known = [reading for reading in _splits(line) if reading[0] in labels] if labels else []
        label, rest = known[-1] if known else ("", line)
        processes.setdefault(label, []).append((number, rest))
    return dict(processes)
