"""Tells apart the processes in a log whose lines mpirun, srun or pdsh has labelled."""

import re
from collections.abc import Iterator, Sequence

Lines = Sequence[tuple[int, str]]
"""Lines of a log, each with its number."""

# Open MPI's `[1,0]<stdout>:`, MPICH's `[0] `, srun's ` 0: ` and pdsh's `node1: `.
_LABEL = re.compile(
    r"(?:\w{3} \w{3} [ \d]\d [\d:]{8} \d{4})?\[([^\]\s]{1,200})\]<std(?:out|err)>: ?"
    r"|\s{0,9}\[(\d{1,9})\] "
    r"|\s{0,9}(?![Ww]inner:)([\w.-]{1,200}):(?: |$)"
)
_MOST_LABELS = 3
"""One launcher may start another, and each adds its label."""
_TABLE = re.compile(r"\s*(?:#\s*size\s.*busbw|\S*[,;].*(?:-gflops|busbw)|STREAM_[A-Z]+_)", re.I)


def _readings(line: str) -> Iterator[tuple[str, str]]:
    """Yield each way to split a line into labels and the rest, fewest labels first."""
    labels: list[str] = []
    while len(labels) < _MOST_LABELS and (match := _LABEL.match(line)):
        labels.append(match[match.lastindex or 0])
        line = line[match.end() :]
        yield " ".join(labels), line


def by_process(lines: Sequence[str]) -> dict[str, Lines]:
    """Return the lines of each process that printed a table, and all others under an empty label.

    Only what stands before a table counts as a label, since `warning: ` looks like one too.
    """
    labels = {
        label for line in lines for label, rest in [*_readings(line)][-1:] if _TABLE.match(rest)
    }
    processes: dict[str, list[tuple[int, str]]] = {}
    for number, line in enumerate(lines, 1):
        known = [reading for reading in _readings(line) if reading[0] in labels] if labels else []
        label, rest = known[-1] if known else ("", line)
        processes.setdefault(label, []).append((number, rest))
    return dict(processes)
