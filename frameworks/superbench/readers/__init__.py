"""Reads benchmarks' output by column name, and refuses impossible figures."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from rocmports.api import MIB, clean_text, read_text

from . import bandwidth, gemm, launchers, results
from .model import Problem, Reading

MAX_BYTES = 64 * MIB


def read_log(text: str, gfx: Collection[str] = ()) -> Reading:
    """Read what any of the programs printed. If `gfx` names targets, it must have run on one."""
    reading = Reading()
    for label, lines in launchers.by_process(clean_text(text).split("\n")).items():
        found = gemm.read(lines, gfx)
        found.add(bandwidth.read_rccl(lines))
        found.add(bandwidth.read_stream(lines))
        if label:
            for row in found.rows:
                row.columns["process"] = label
        reading.add(found)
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
            reading.problems.append(Problem(0, rank.parent.name, cause))
    return reading
