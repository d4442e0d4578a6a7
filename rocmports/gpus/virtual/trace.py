"""Reads the log that the library writes.

A line is a kind of event and its fields, separated by tabs. A backslash, a tab or a newline in a
field is written as in C. Lines of other kinds, and lines that were cut short, are skipped.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

_ESCAPE = re.compile(r"\\([\\tn])")
_UNESCAPED = {"\\": "\\", "t": "\t", "n": "\n"}
_GRID = re.compile(r"([0-9]{1,10}),([0-9]{1,10}),([0-9]{1,10})")
_NUMBER = re.compile("[0-9]{1,10}")
_OF_A_PROCESS = {"process", "test", "launcher", "exit", "crash", "killed", "stopped", "frame"}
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
class Process:
    """One that used the GPU, or that died of a signal."""

    name: str = ""
    used_gpu: bool = False
    log_folder: str = ""
    """The name of the folder of its HIP log, by which a test runner tells its programs apart."""
    pytest_test: str = ""
    has_launched: bool = False
    status: int = 0
    signal: int = 0
    has_crashed: bool = False
    """Whether its signal was that of a fault or an abort."""
    stopped_by: int = 0
    """The last signal that another process of the command sent it."""
    frames: list[tuple[str, str]] = field(default_factory=list)
    """Its backtrace, the innermost first: a file, and a function or an offset in it."""

    def note(self, kind: str, first: str, second: str) -> None:
        number = int(first) if _NUMBER.fullmatch(first) else 0
        match kind:
            case "process":
                self.name, self.used_gpu = first, True
            case "test":
                self.log_folder, self.pytest_test = PurePosixPath(first).parent.name, second
            case "launcher":
                self.has_launched = True
            case "exit":
                self.status = number
            case "crash":
                self.name, self.signal, self.has_crashed = second, number, True
            case "killed":
                self.signal = self.signal or number
            case "stopped":
                self.stopped_by = number
            case "frame":
                self.frames.append((first, second))


@dataclass
class Trace:
    """What the processes of one command did. Its lists of texts hold no repeats."""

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
    read: list[str] = field(default_factory=list)
    """With VGPU_INPUTS, every file that was read, and every program that was started."""
    absent: dict[str, int] = field(default_factory=dict)
    """What was last looked for in vain after how many launches. That is `missed`, and with
    VGPU_INPUTS any other file."""
    load_errors: list[str] = field(default_factory=list)
    """Code that the runtime was asked for and could not load, as `FILE (REASON)`."""
    made: list[str] = field(default_factory=list)
    """The files of GPU code that were written."""
    refused: list[tuple[str, str]] = field(default_factory=list)
    """Some of the launches that the runtime refused: the kernel, and the error."""
    machines: list[tuple[str, int]] = field(default_factory=list)
    """Each GPU's target, with the ELF number of each target whose kernels it was given."""
    processes: dict[str, Process] = field(default_factory=dict)
    """By id."""
    shortfalls: list[str] = field(default_factory=list)
    """What the virtual GPU could not do. These are never the program's failures."""
    unanswered: list[str] = field(default_factory=list)
    """The requests that the driver does not know, and refused. The runtime can do without many."""
    incidents: list[Incident] = field(default_factory=list)
    stand_in_calls: dict[str, str] = field(default_factory=dict)
    """The libraries whose empty stand-in was called, by the value of PYTEST_CURRENT_TEST."""

    def first_unanswered(self, harmless: Collection[str] = ()) -> str:
        """Return a shortfall to blame if the program has failed, or nothing."""
        return next((f"unanswered: {each}" for each in self.unanswered if each not in harmless), "")


def read(log: Path) -> Trace:
    """Read a log. A missing one gives an empty trace, since no process had anything to say."""
    reader = _Reader()
    for kind, *fields in _lines(log):
        reader.add(kind, fields)
    return reader.finish()


class _Reader:
    def __init__(self) -> None:
        self.trace = trace = Trace()
        self.modules, self.failed_modules = list[str](), list[tuple[str, str]]()
        self.sent_to_groups = set[str]()
        self.texts = {
            "open": trace.files,
            "map": trace.files,
            "read": trace.read,
            "made": trace.made,
            "module": self.modules,
            "unanswered": trace.unanswered,
        }

    def add(self, kind: str, fields: list[str]) -> None:
        trace = self.trace
        match kind, fields:
            case "launch", [_, name, grid] if size := _GRID.fullmatch(grid):
                trace.launches.append(Launch(name, (int(size[1]), int(size[2]), int(size[3]))))
                trace.kernels[name] = trace.kernels.get(name, 0) + 1
            case "opened", []:
                trace.opened = True
            case "load", [code_object]:
                trace.code_objects.append(unquote(code_object.removeprefix("file://")))
            case "machine", [gfx, number] if _NUMBER.fullmatch(number):
                trace.machines.append((gfx, int(number)))
            case "stopped", ["0", number, _]:
                self.sent_to_groups.add(number)
            case _, [id, first, second] if kind in _OF_A_PROCESS:
                trace.processes.setdefault(id, Process()).note(kind, first, second)
            case "miss" | "absent", [path]:
                trace.absent[path] = len(trace.launches)
                if kind == "miss":
                    trace.missed.append(path)
            case _, [text] if kind in self.texts:
                self.texts[kind].append(text)
            case _:
                self._add_trouble(kind, fields)

    def _add_trouble(self, kind: str, fields: list[str]) -> None:
        trace = self.trace
        match kind, fields:
            case "refused", [kernel, error]:
                trace.refused.append((kernel, error))
            case "code-failed", [path, reason]:
                trace.load_errors.append(f"{path} ({reason})")
            case "module-failed", [path, reason]:
                self.failed_modules.append((path, reason))
            case "stand-in", [soname, test]:
                trace.stand_in_calls[test] = soname
            case "unemulated" | "fault", [text]:
                trace.shortfalls.append(f"{kind}: {text}")
            case "kernel-unsupported" | "kernel-fault" | "kernel-finding", [message, _, test]:
                trace.incidents.append(Incident(kind.removeprefix("kernel-"), message, test))

    def finish(self) -> Trace:
        trace = self.trace
        for process in trace.processes.values():
            if str(process.signal) in self.sent_to_groups:
                process.stopped_by = process.signal
        # Tensile tries the variants of a file for each xnack mode, until one of them loads.
        loaded = {_XNACK.sub("", path) for path in self.modules}
        lost = (each for each in self.failed_modules if _XNACK.sub("", each[0]) not in loaded)
        trace.load_errors += (f"{path} ({reason})" for path, reason in lost)
        others = trace.missed, trace.code_objects, trace.load_errors, trace.shortfalls
        for items in (*self.texts.values(), *others):
            items[:] = dict.fromkeys(items)
        return trace


def _lines(log: Path) -> Iterator[list[str]]:
    with suppress(FileNotFoundError), log.open("rb") as file:
        for line in file:
            if line.endswith(b"\n"):
                fields = line[:-1].decode(errors="replace").split("\t")
                yield [_ESCAPE.sub(lambda found: _UNESCAPED[found[1]], text) for text in fields]
