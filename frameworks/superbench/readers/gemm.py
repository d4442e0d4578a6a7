"""Reads hipblaslt-bench and rocblas-bench, which print a line of names over a line of values."""

import re
from collections.abc import Collection
from math import prod

from .model import (
    LIMITS,
    Figure,
    Lines,
    Problem,
    Reading,
    Refused,
    Row,
    by_name,
    check_rate,
    number,
)

KEYWORDS = (
    *("-gflops", "winner:", "query device", "blas version", "blaslt version", "device id"),
    *("no paths matched", "tensilelibrary", "no kernel image", "nobinaryforgpu"),
    *("invalid device function", "no solution found"),
)
"""Of the lines that are no row, only those reach this reader that hold one of these."""
_RATE = re.compile(r"\b(hipblaslt|rocblas)-gflops\b", re.I)
_PREFIX = re.compile(r"\s*(winner:)?\s*(?:\[([0-9]{1,9})\]:?)?", re.I)
_BANNER = re.compile(r"Query device success|hipBLASLt version|rocBLAS version")
_DEVICE = re.compile(r"Device ID (\d+) ?:.{0,200}?\b(gfx[0-9a-f]{3,4})\b")
_NO_KERNELS = re.compile(
    r"No paths matched|(?:Cannot read|Could not load) \S{0,500}TensileLibrary|no kernel image"
    r"|hipErrorNoBinaryForGpu|invalid device function|NO solution found|Invalid Device ID",
    re.I,
)
_GROUP = re.compile(r"\([^()]*\)")


def _separator(header: str) -> str:
    """Return a comma, unless the table went through a spreadsheet."""
    return max(",;\t", key=header.strip().count)


def _split(line: str, separator: str) -> list[str]:
    """Return a line's values. Grouped products print (a,b) unquoted."""
    line = _GROUP.sub(lambda group: group[0].replace(",", "\0"), line.strip())
    return [value.strip(' \t"').replace("\0", ",") for value in line.split(separator)]


def _columns(header: str, line: str) -> dict[str, str]:
    names, values = (_split(text, _separator(header)) for text in (header.lower(), line))
    for cells in (names, values):
        while cells and not cells[-1]:
            cells.pop()
    columns = by_name(names, values)
    for key in ("m", "n", "k", "batch_count"):
        if key in columns and not columns[key].startswith("("):
            if not (size := number(columns[key], key, positive=True)).is_integer():
                raise Refused(f"{key} is {size:g}, which is no whole number")
            columns[key] = f"{size:.15g}"
    return columns


def _name(tool: str, columns: dict[str, str]) -> str:
    kind = columns.get("a_type") or columns.get("d_type", "")
    batch = columns.get("batch_count", "1")
    words = [
        columns.get("function", ""),
        re.sub("^fp", "f", kind),
        columns.get("transa", "") + columns.get("transb", ""),
        "x".join(columns[key] for key in "mnk" if key in columns),
        "" if batch == "1" else f"batch{batch}",
        columns.get("activation_type", "").replace("none", ""),
    ]
    return "_".join([tool, *filter(None, words)])


def _bits(columns: dict[str, str], *keys: str) -> int:
    """Return the width of the narrowest of these types, from 8 to 32, or 0 if none is named."""
    widths = (re.search(r"[0-9]{1,2}", columns.get(key, "")) for key in keys)
    return min(
        (32 if int(w[0]) > 16 else 16 if int(w[0]) > 8 else 8 for w in widths if w), default=0
    )


def _check_result(columns: dict[str, str]) -> None:
    """With -v, the tools print the error, and exit 0 whatever it is."""
    limit = LIMITS["norm_error"][str(_bits(columns, "a_type", "b_type", "d_type") or 16)]
    for key, text in columns.items():
        if key in ("atol", "rtol") and text == "failed":
            raise Refused("verification failed: the result is not close to the CPU's")
        if key.startswith("norm_error") and number(text, key) > float(limit):
            raise Refused(f"verification failed: the norm error is {text}")


def _check_time(columns: dict[str, str], gflops: float, time: float) -> None:
    """A product's rate follows from its size and time. Bias and activation add a little."""
    sizes = [columns.get(key, "") for key in "mnk"] + [columns.get("batch_count", "1")]
    plain = "transb" in columns and columns.get("grouped_gemm", "0") == "0"
    if not plain or not all(re.fullmatch("[0-9]{1,12}", size) for size in sizes):
        return
    expected = 2 * prod(map(int, sizes)) / (time * 1000)
    real = columns.get("a_type", columns.get("d_type", "")).endswith("_r")
    most = expected * (1 + 16 / max(1, int(sizes[2]))) * (1 if real else 4)
    if not expected * 0.95 <= gflops <= most * 1.05:
        raise Refused(f"{gflops:g} GFLOPS is impossible: its size and time give {expected:g}")


def _figures(tool: str, columns: dict[str, str], gfx: str) -> dict[str, Figure]:
    _check_result(columns)
    gflops = number(columns.get(f"{tool}-gflops"), "Gflops", positive=True)
    figures = {"gflops": Figure(gflops, "GFLOPS")}
    bits = _bits(columns, "a_type", "b_type")
    check_rate(gflops, gfx, bits)
    if "us" in columns:
        figures["time"] = Figure(number(columns["us"], "us", positive=True), "us", False)
        _check_time(columns, gflops, figures["time"].value)
    return figures


class _Log:
    """The state of one pass. A log may hold several runs, and a run several searches."""

    def __init__(self, wanted: Collection[str]) -> None:
        self.reading, self.wanted = Reading(), wanted
        self.search: list[Row] = []
        self.begin()

    def begin(self) -> None:
        self.gfx, self.device, self.fault = "", "0", ""
        self.warning: Problem | None = None

    def end(self) -> None:
        if self.warning:  # No row was refused for it.
            self.reading.problems.append(self.warning)
        self.end_search()
        self.begin()

    def end_search(self, winner: Row | None = None) -> None:
        """End a search for the best solution. Its winner is printed twice, and counts once."""
        if winner and not any(row.figures == winner.figures for row in self.search):
            self.search.append(winner)
            self.reading.rows.append(winner)
        equal = (row for row in self.search if winner and row.figures == winner.figures)
        fastest = max(self.search, key=lambda row: row.figures["gflops"].value, default=None)
        best = next(equal, fastest)
        for row in self.search:
            row.best = row is best
        self.search = []

    def other_line(self, number: int, line: str) -> None:
        if _BANNER.search(line):
            if self.gfx or self.search or not self.warning:
                self.end()
            if target := re.search(r"Target device ID is (\d+)", line):
                self.device = target[1]
        elif (device := _DEVICE.search(line)) and device[1] == self.device:
            self.gfx = device[2]
            if self.wanted and self.gfx not in self.wanted:
                self.fault = f"it ran on {self.gfx}, not on {' or '.join(self.wanted)}"
        elif _NO_KERNELS.search(line):
            self.fault = f"the library has no kernels for {self.gfx or 'this GPU'}"
            if "Invalid Device" in line:
                self.fault = "it found no GPU"
            self.fault += f" ({line.strip()[:200]})"
            self.warning = Problem(number, "benchmark", self.fault)

    def table(self, number: int, tool: str, names: str, values: str, winner: bool) -> None:
        prefix = _PREFIX.match(names)
        assert prefix
        winner, name = winner or bool(prefix[1]), tool
        if not winner and not int(prefix[2] or 0):
            self.end_search()
        try:
            if not values.strip():
                raise Refused("the header has no row, so the log is cut short")
            columns = _columns(names[prefix.end() :], values)
            name = _name(tool, columns)
            row = Row(f"{tool}-bench", name, _figures(tool, columns, self.gfx), columns)
            if self.fault:
                raise Refused(self.fault)
        except Refused as refusal:
            causes = dict.fromkeys(filter(None, [self.fault, str(refusal)]))
            self.reading.problems.append(Problem(number, name, "; ".join(causes)))
            self.warning = None
            return
        if winner:
            self.end_search(row)
        else:
            self.search.append(row)
            self.reading.rows.append(row)


def read(lines: Lines, wanted: Collection[str]) -> Reading:
    log, winner = _Log(wanted), False
    header: tuple[int, str, str] | None = None
    for count, line in lines:
        if (rate := _RATE.search(line)) and _separator(line) in line:
            if header:
                log.table(*header, "", winner)
            header = count, rate[1].lower(), line
        elif header and line.count(_separator(header[2])) > 1 and not _NO_KERNELS.search(line):
            log.table(count, *header[1:], line, winner)
            header, winner = None, False
        else:  # Warnings on standard error come anywhere, even between a header and its row.
            winner = winner or line.strip().lower() == "winner:"
            log.other_line(count, line)
    if header:
        log.table(*header, "", winner)
    log.end()
    return log.reading
