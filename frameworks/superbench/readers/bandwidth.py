"""Reads the output of rccl-tests, and of gpu-stream or this port's STREAM program."""

import re
from collections.abc import Iterator, Mapping, Sequence

from .model import (
    LIMITS,
    Figure,
    Lines,
    Problem,
    Reading,
    Refused,
    Row,
    by_name,
    number,
)

KEYWORDS = (
    *("stream_copy", "stream_scale", "stream_add", "stream_triad", "stream: ", "busbw"),
    *("verification failed", "memory check failed", "error at index", "out of bounds values"),
    *(
        "nthread ",
        "using devices",
        "avg bus bandwidth",
        "nccl failure",
        "hip failure",
        "cuda failure",
    ),
)
"""Of the lines that are no row, only those reach this reader that hold one of these."""
ROW = re.compile(r'\s*"?\d+"?(?:\s+\d+\s|\s*,)')
_STREAM = re.compile(r"\s*(STREAM_(?:COPY|SCALE|ADD|TRIAD)_\w+)(?:\s+(.*))?")
_WRONG = re.compile(r"verification failed|Memory check failed|Error at index", re.I)
_BOUNDS = re.compile(r"Out of bounds values ?: *(\d+) *(\w*)")
_BANNER = re.compile(r"\s*#\s*(?:nThread |Using devices)")
_FOOTER = re.compile(r"Out of bounds values|Avg bus bandwidth")
_PLACES = ("out-of-place", "in-place")
_MEASURED = ("time", "cputime", "algbw", "busbw", "wrong", "error")


def _bandwidth(text: str, column: str, *, positive: bool = False) -> Figure:
    value = number(text, column, positive=positive)
    if value > float(LIMITS["bandwidth"]):
        raise Refused(f"{value:g} GB/s is impossible")
    return Figure(value, "GB/s")


def _stream_figures(values: Sequence[str]) -> dict[str, Figure]:
    if not 1 <= len(values) <= 2:
        raise Refused(f"the row has {len(values)} values, not a bandwidth and a share of the peak")
    figures = {"bw": _bandwidth(values[0], "the bandwidth", positive=True)}
    if values[1:] and not re.fullmatch(r"-1(\.0*)?|N/A", values[1]):  # The peak is not known.
        share = number(values[1].removesuffix("%"), "the share of the peak")
        if share > 100:
            raise Refused(f"{share:g}% of the memory's peak is impossible")
        figures["ratio"] = Figure(share, "%")
    return figures


def read_stream(lines: Lines) -> Reading:
    reading = Reading()
    wrong = next((line.strip()[:200] for _, line in lines if _WRONG.search(line)), "")
    for count, line in lines:
        if match := _STREAM.fullmatch(line):
            try:
                if wrong:
                    raise Refused(wrong)
                figures = _stream_figures((match[2] or "").split())
                reading.rows.append(Row("gpu-stream", match[1], figures))
            except Refused as refusal:
                reading.problems.append(Problem(count, match[1], str(refusal)))
        elif line.startswith("stream: ") and not line.startswith("stream: ran on "):
            reading.problems.append(Problem(count, "stream", line[8:208].strip()))
    return reading


def _words(line: str) -> list[str]:
    line = line.strip()
    words = line.removesuffix(",").split(",") if "," in line else line.lstrip("#").split()
    return [word.strip(' "#').lower() for word in words]


def _halves(header: list[str], values: list[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """The table has its measured columns twice, and the CSV a row for each."""
    if len(values) == len(header) - 1 and "redop" in header and header.count("busbw") == 2:
        place = header.index("redop")  # Older logs leave it blank where nothing is reduced.
        if re.fullmatch(r"-?[0-9.]+", values[min(place, len(values) - 1)]):
            values = [*values[:place], "none", *values[place:]]
    columns = by_name(header, values)
    if header.count("busbw") == 1:
        yield _PLACES[columns.get("inplace") == "1"], columns
        return
    pairs = list(zip(header, values, strict=True))
    first = dict(reversed(pairs))
    yield _PLACES[0], {name: first[name] if name in _MEASURED else v for name, v in pairs}
    yield _PLACES[1], columns


def _collective(place: str, columns: dict[str, str]) -> Row:
    if columns.get("wrong", "n/a") not in ("0", "n/a"):
        raise Refused(f"verification failed: {columns['wrong'][:40]} values are wrong")
    error = columns.get("error", "n/a")
    if error != "n/a" and number(error, "error") > float(LIMITS["norm_error"]["16"]):
        raise Refused(f"verification failed: the error is {error}")
    size = number(columns.get("size"), "size")
    time = number(columns.get("time", columns.get("cputime")), "time", positive=size > 0)
    figures = {name: _bandwidth(columns.get(name, ""), name) for name in ("busbw", "algbw")}
    # The time is rounded to a tenth of a microsecond, or to a whole one when it is long.
    if figures["algbw"].value > 0.01 + 1.05 * size / max(time - 0.05, 1e-9) / 1000:
        raise Refused(f"{figures['algbw'].value:g} GB/s is impossible for its size and time")
    words = (columns.get(key) for key in ("collective", "type", "redop", "size"))
    name = "_".join(["rccl", *filter(None, words), place])
    return Row("rccl-tests", name, figures | {"time": Figure(time, "us", False)}, columns)


def read_rccl_record(record: Mapping[str, object]) -> Reading:
    """Read one measurement of the JSON that rccl-tests writes with `-Z json`."""
    columns = {key.lower(): str(value).lower() for key, value in record.items()}
    columns["collective"] = columns.pop("name", columns.get("collective", ""))
    place = _PLACES[columns.get("inplace") in ("1", "true")]
    try:
        return Reading([_collective(place, columns)])
    except Refused as refusal:
        return Reading(problems=[Problem(0, "rccl", str(refusal))])


def read_rccl(lines: Lines) -> Reading:
    reading = Reading()
    for run in _runs(lines):
        reading.add(_read_run(run))
    return reading


def _runs(lines: Lines) -> Iterator[Lines]:
    """Yield the lines of each run of rccl-tests, of which a log may hold several."""
    run: list[tuple[int, str]] = []
    has_table = has_ended = False
    for count, line in lines:
        is_header = bool(_header(line))
        if has_table and (_BANNER.match(line) or (is_header and has_ended)):
            yield run
            run, has_table, has_ended = [], False, False
        run.append((count, line))
        has_table |= is_header
        has_ended |= has_table and bool(_FOOTER.search(line))
    yield run


def _header(line: str) -> list[str]:
    words = _words(line) if "busbw" in line.lower() else []
    return words if {"size", "busbw"} <= set(words) else []


def _read_run(lines: Lines) -> Reading:
    """A run that began with its banner must end with its footer. A CSV file has neither."""
    reading, header, is_open = Reading(), list[str](), False
    for count, line in lines:
        is_open = bool(is_open or _BANNER.match(line)) and not _FOOTER.search(line)
        if names := _header(line):
            header = names
        elif bounds := _BOUNDS.search(line):
            header = []
            if bounds[1] != "0" or bounds[2] == "FAILED":
                reading.rows.clear()
                cause = f"verification failed: {bounds[1][:40]} values are out of bounds"
                reading.problems.append(Problem(count, "rccl", cause))
        elif re.search(r"Test (?:NCCL|HIP|CUDA) failure", line):
            reading.problems.append(Problem(count, "rccl", line.strip()[:200]))
        elif header and ROW.match(line):
            try:
                halves = _halves(header, _words(line))
                reading.rows += [_collective(place, columns) for place, columns in halves]
            except Refused as refusal:
                reading.problems.append(Problem(count, "rccl", str(refusal)))
    if is_open:
        cause = "the table stops before its footer, so the run or its log was cut short"
        return Reading(problems=[*reading.problems, Problem(lines[-1][0], "rccl", cause)])
    return reading
