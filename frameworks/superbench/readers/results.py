"""Reads SuperBench's results.json and results-summary.jsonl, and the JSON of rccl-tests."""

import json
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from rocmports.api import load_yaml

from .bandwidth import read_rccl_record
from .model import (
    Figure,
    Problem,
    Reading,
    Refused,
    Row,
    check_rate,
    number,
)

METRICS = load_yaml(Path(__file__).with_name("metrics.yaml"))
MAX_DEPTH = 8
START = re.compile(r'\s*(?:\{\s*"|\[\s*(?:\{|null|\]))')
_TIME_UNITS = ("ns", "us", "ms", "s")
_NO_BYTES = re.compile(r"[_:]0_time$")
"""A collective over no bytes, which may take no time."""
_SPACE = re.compile(r"\s*")


def _leaves(value: object, depth: int = 0) -> Iterator[object]:
    if isinstance(value, list | dict) and depth < MAX_DEPTH:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item, depth + 1)
    else:
        yield value


def _succeeded(code: object) -> bool:
    return str(code) in ("0", "0.0")


def _check_code(code: object) -> None:
    if not _succeeded(code):
        text = str(code)[:40].removesuffix(".0")
        meaning = METRICS["return_codes"].get(text)
        raise Refused(f"its return code is {text}" + (f": {meaning}" if meaning else ""))


def unit_of(benchmark: str, metric: str) -> tuple[str, bool | None]:
    """Return a metric's unit and whether higher is better, as far as SuperBench's list says."""
    kind = re.split("[:/]", benchmark)[0]
    for pattern, metrics in METRICS["units"].items():
        if fnmatchcase(kind, pattern):
            for glob, (unit, better) in metrics.items():
                if fnmatchcase(metric.lower(), glob):
                    return str(unit), {"higher": True, "lower": False}.get(better)
    return "", None


def _figure(benchmark: str, metric: str, text: object) -> Figure:
    unit, higher = unit_of(benchmark, metric)
    if not unit and higher is None and isinstance(text, int | float) and text < 0:
        return Figure(-number(-text, metric), unit, higher)  # An unknown metric may be negative.
    takes_time = unit in _TIME_UNITS and not _NO_BYTES.search(metric)
    value = number(text, metric, positive=takes_time or unit.endswith("FLOPS"))
    if unit.endswith("FLOPS"):
        check_rate(value * (1000 if unit == "TFLOPS" else 1))
    return Figure(value, unit, higher)


def _rows(benchmark: str, metrics: dict[str, object]) -> Iterator[Row]:
    for metric, values in metrics.items():
        stem = re.sub(r":\d+$", "", metric.rpartition("/")[2])  # Without its run and its rank.
        for text in _leaves(values):
            if stem == "return_code":
                _check_code(text)
            elif not (stem.endswith("_ratio") and text == -1):  # gpu-stream knows no peak.
                figures = {"value": _figure(benchmark, stem, text)}
                yield Row("superbench", f"{benchmark}/{metric}", figures, {"benchmark": benchmark})


def _benchmark(name: str, metrics: object, code: object, raw: Reading) -> Reading:
    """Return all of a benchmark's figures, or none. `raw` is what its programs printed."""
    try:
        _check_code(code)
        if raw.problems:
            raise Refused(raw.problems[0].cause)
        if not isinstance(metrics, dict) or not (rows := list(_rows(name, metrics))):
            raise Refused("it measured nothing")
    except Refused as refusal:
        causes = dict.fromkeys([str(refusal), *(problem.cause for problem in raw.problems[:1])])
        return Reading(
            problems=[Problem(0, name, "; ".join(causes), unfinished=not _succeeded(code))]
        )
    return Reading(rows)


def _entries(entry: object, name: str, read_log: Callable[[str], Reading]) -> Iterator[Reading]:
    if not isinstance(entry, dict):
        cause = "it left no result, as happens when SuperBench finds no GPU or no such benchmark"
        yield Reading(problems=[Problem(0, name, cause, unfinished=True)])
    elif "busbw" in map(str.lower, entry):
        yield read_rccl_record(entry)
    elif "return_code" in entry or "result" in entry:
        logs = (log for log in _leaves(entry.get("raw_data")) if isinstance(log, str))
        raw = Reading(problems=[problem for log in logs for problem in read_log(log).problems])
        name = str(entry.get("name", name))
        yield _benchmark(name, entry.get("result"), entry.get("return_code"), raw)
    else:  # One node's line of the summary.
        grouped: dict[str, dict[str, object]] = {}
        for key in (key for key in entry if "/" in key and not key.startswith("monitor/")):
            benchmark, _, metric = key.partition("/")
            grouped.setdefault(benchmark, {})[metric] = entry[key]
        if "node" in entry and not grouped:
            yield Reading(problems=[Problem(0, str(entry["node"]), "this node measured nothing")])
        for benchmark, metrics in grouped.items():
            reading = _benchmark(benchmark, metrics, 0, Reading())
            for row in reading.rows:
                row.columns["node"] = str(entry.get("node", ""))
            yield reading


def read(text: str, name: str, read_log: Callable[[str], Reading]) -> Reading:
    """Read one JSON document, or one a line. `name` is for a result that does not name itself."""
    reading, decoder, text, place = Reading(), json.JSONDecoder(), text.rstrip(), 0
    while place < len(text):
        space = _SPACE.match(text, place)
        try:
            document, place = decoder.raw_decode(text, space.end() if space else place)
        except (ValueError, RecursionError) as error:
            cause = f"this is not JSON ({getattr(error, 'msg', 'too long a number, or too deep')})"
            line = getattr(error, "lineno", 0)
            reading.problems.append(Problem(line, name, cause, unfinished=True))
            break
        for entry in (document or [None]) if isinstance(document, list) else [document]:
            for found in _entries(entry, name, read_log):
                reading.add(found)
    return reading
