"""Reads the log that the library writes.

A line is a kind of event and its fields, separated by tabs. A backslash, a tab or a newline in a
field is written as in C. Lines of other kinds, and lines that were cut short, are skipped.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

_ESCAPE = re.compile(r"\\([\\tn])")
_UNESCAPED = {"\\": "\\", "t": "\t", "n": "\n"}
_GRID = re.compile(r"([0-9]{1,10}),([0-9]{1,10}),([0-9]{1,10})")
_XNACK = re.compile(r"-xnack[+-](?=\.\w+$)")


class Launch(NamedTuple):
    name: str
    """The kernel's symbol, which C++ mangles."""
    grid: tuple[int, int, int]
    """The number of work items, not of blocks, in each dimension."""


class Incident(NamedTuple):
    """What the emulator had to say of one launch."""

    kind: str
    """`unsupported` for what it lacks, `fault`, or `finding` for what the sanitizer found."""
    message: str
    pytest_test: str = ""
    """The value of PYTEST_CURRENT_TEST."""


@dataclass
class Trace:
    """What the processes of one command did. Only `launches` and `incidents` hold repeats."""

    opened: bool = False
    """Whether some process opened the virtual /dev/kfd."""
    launches: list[Launch] = field(default_factory=list)
    """In order, without the runtime's own kernels, which copy and fill memory."""
    kernels: dict[str, int] = field(default_factory=dict)
    """How often each kernel was launched."""
    code_objects: list[str] = field(default_factory=list)
    """What was loaded: `PATH#offset=N&size=N`, or `memory#digest=HEX&size=N`."""
    files: list[str] = field(default_factory=list)
    """The files of GPU code and kernel data that were opened, and the programs and shared
    libraries mapped, in the processes that opened the GPU."""
    missed: list[str] = field(default_factory=list)
    """Such files that were looked for and absent, and the libraries that dlopen did not find.
    A search makes harmless misses too."""
    load_errors: list[str] = field(default_factory=list)
    """Code that the runtime was asked for and could not load, as `FILE (REASON)`."""
    crashes: list[str] = field(default_factory=list)
    """The processes that died of a fault or aborted."""
    crashed_in: list[str] = field(default_factory=list)
    """The libraries on the stacks of those processes, the innermost first."""
    shortfalls: list[str] = field(default_factory=list)
    """What the virtual GPU could not do. These are never the program's failures."""
    unanswered: list[str] = field(default_factory=list)
    """The requests that the driver does not know, and refused. The runtime can do without many."""
    incidents: list[Incident] = field(default_factory=list)

    def first_unanswered(self, harmless: Collection[str] = ()) -> str:
        """Return a shortfall to blame if the program has failed, or nothing."""
        return next((f"unanswered: {each}" for each in self.unanswered if each not in harmless), "")


def read(log: Path) -> Trace:
    """Read a log. A missing one gives an empty trace, since no process had anything to say."""
    trace, modules = Trace(), list[str]()
    texts = {
        "miss": trace.missed,
        "crash": trace.crashes,
        "stack": trace.crashed_in,
        "module": modules,
        "unanswered": trace.unanswered,
    }
    failed_modules: list[tuple[str, str]] = []
    for kind, *fields in _lines(log):
        match kind, fields:
            case "opened", []:
                trace.opened = True
            case "launch", [_, name, grid] if size := _GRID.fullmatch(grid):
                trace.launches.append(Launch(name, (int(size[1]), int(size[2]), int(size[3]))))
                trace.kernels[name] = trace.kernels.get(name, 0) + 1
            case "load", [code_object]:
                trace.code_objects.append(unquote(code_object.removeprefix("file://")))
            case "open" | "map", [path]:
                trace.files.append(path)
            case "miss" | "crash" | "stack" | "module" | "unanswered", [text]:
                texts[kind].append(text)
            case "code-failed", [path, reason]:
                trace.load_errors.append(f"{path} ({reason})")
            case "module-failed", [path, reason]:
                failed_modules.append((path, reason))
            case "unemulated" | "fault", [text]:
                trace.shortfalls.append(f"{kind}: {text}")
            case "kernel-unsupported" | "kernel-fault" | "kernel-finding", [message, _, test]:
                trace.incidents.append(Incident(kind.removeprefix("kernel-"), message, test))
    # Tensile tries the variants of a file for each xnack mode, until one of them loads.
    loaded = {_XNACK.sub("", path) for path in modules}
    lost = (each for each in failed_modules if _XNACK.sub("", each[0]) not in loaded)
    trace.load_errors += (f"{path} ({reason})" for path, reason in lost)
    others = trace.code_objects, trace.files, trace.load_errors, trace.shortfalls
    for items in (*texts.values(), *others):
        items[:] = dict.fromkeys(items)
    return trace


def _lines(log: Path) -> Iterator[list[str]]:
    with suppress(FileNotFoundError), log.open("rb") as file:
        for line in file:
            if line.endswith(b"\n"):
                fields = line[:-1].decode(errors="replace").split("\t")
                yield [_ESCAPE.sub(lambda found: _UNESCAPED[found[1]], text) for text in fields]
