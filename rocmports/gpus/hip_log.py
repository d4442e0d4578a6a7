"""The HIP runtime's log: how to turn it on, and which of its lines show that a kernel ran."""

import mmap
import os
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from rocmports.text import MIB

LEVEL, MASK, FILE = "AMD_LOG_LEVEL", "AMD_LOG_MASK", "AMD_LOG_LEVEL_FILE"
"""The runtime writes one log for each process, and adds the process's id to FILE."""
VARIABLE_NAMES = (LEVEL, MASK, FILE)
"""The variables that a test runner must pass on to its tests, if it clears the environment."""
KEPT = 64 << 10
"""How many bytes of a log's start stay on the disk."""
_END = 4096
_DETAILED = 5
# Packets, kernels, and every category newer than ROCm 7.2's, since launches move to one of those.
_CATEGORIES = 0x8 | 0x80 | 0x7FE00000
if sys.platform == "win32":
    _CATEGORIES |= 0x800  # The runtime's start, at which it names its own file.
CALLS = 0x1
"""The category of the calls of HIP's functions, and of what they return."""
_EVERY_CATEGORY = 0x7FFFFFFF
_RUNTIMES_OWN = b"__amd_rocclr_"
"""The start of the names of the kernels that copy and fill memory. They prove nothing."""
_STARTS_THE_HEAP = b"__amd_rocclr_initHeap"
"""The runtime launches it in the midst of the first kernel that may use the heap, as at -O0."""
_EVENT = re.compile(
    # A graph's kernel as the graph is launched, and any kernel on Windows.
    rb"(?:Graph [Ss]hader ?[Nn]ame|!\s+kernel) : (?P<launched>\S.*)"
    # This is logged for a launch, and also for a kernel that is only recorded in a graph.
    rb"|ShaderName : (?P<prepared>\S.*)"
    # For a launch, the same thread goes on to one of these.
    rb"|KernargSegmentByteSize = |(?P<dispatched>Dispatch Header = )"
)
_RETURNED = b": Returned hip"
_ERROR = re.compile(rb": Returned (hipError\w+)")
_LAUNCHING = re.compile(rb"hip(?:\w*Launch\w*|\w*AddKernelNode|\w*KernelNodeSetParams)$")
_DRIVERS_RUNTIME = re.compile(rb"HIP Library Path: (.{0,500}\\(?i:system32)\\\S+)")
_THREAD = re.compile(rb"tid: ?(\w+)")


def number(text: str) -> int:
    """Read a variable as the runtime does, which takes C's notations, and 0 for anything else."""
    match = re.match(r"\s*(-?)(?:0[xX]([0-9a-fA-F]+)|(0[0-7]*)|([0-9]+))", text)
    if not match:
        return 0
    sign, hexadecimal, octal, decimal = match.groups()
    base = 16 if hexadecimal else 8 if octal else 10
    return int(sign + (hexadecimal or octal or decimal[:20]), base) & 0xFFFFFFFF


def variables(users: Mapping[str, str], categories: int = 0) -> dict[str, str]:
    """Return the level and mask that log launches, and all that the user's variables ask for."""
    level = number(users.get(LEVEL, ""))
    mask = (number(users[MASK]) if MASK in users else _EVERY_CATEGORY) if level else 0
    mask |= categories
    return {LEVEL: str(max(level, _DETAILED)), MASK: str(_CATEGORIES | mask & _EVERY_CATEGORY)}


def up_to_level(lines: bytes, level: int) -> bytes:
    """Return the lines that the runtime would have logged at that level."""
    return re.sub(rb"(?m)^: ?[%d-9]:.*\n" % (level + 1), b"", lines) if level < 9 else lines


def _first_refusal(lines: bytes) -> str:
    for error in _ERROR.finditer(lines):
        if call := _LAUNCHING.search(lines, max(0, error.start() - 80), error.start()):
            return f"{call[0].decode()}: {error[1].decode()}"
    return ""


class Log:
    """One process's log, which is read in stretches while it grows."""

    def __init__(self, path: Path, pass_on: Callable[[Path, bytes], None] | None = None) -> None:
        """`pass_on` gets every line. Without it, a stretch is read only up to its first launch.

        A log that has the category `CALLS` is read whole, for the launches that were refused.
        """
        self.path, self._pass_on = path, pass_on
        self.position = 0
        self.drivers_runtime = ""
        """The DLL that wrote the log, if Windows took the driver's in place of the release's."""
        self._unfinished_line = b""
        self._prepared: dict[bytes, bytes] = {}
        """By thread, the kernel that it has named and not yet launched."""
        self._starting_the_heap: set[bytes] = set()
        self._kernel, self._is_whole = "", True
        self._freed = KEPT
        self._has_calls, self._refused = False, ""

    def take_refusal(self) -> str:
        """Return the first launch that was refused since the last call, as CALL: ERROR."""
        refused, self._refused = self._refused, ""
        return refused

    def end_stretch(self) -> str | None:
        """Return the first kernel launched since the last call: "" if none, None if unknown."""
        kernel = self._kernel or ("" if self._is_whole else None)
        self._kernel, self._is_whole = "", True
        return kernel

    def read_to(self, end: int) -> None:
        with self.path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size < max(end, self.position):  # The runtime empties a log that reaches 2 GiB.
                self._is_whole, self._freed = False, KEPT
                self.position = 0 if end <= size else end
            file.seek(self.position)
            while self._pass_on or self._has_calls or not self._kernel:
                if not (data := file.read(max(0, min(MIB, end - self.position)))):
                    return
                self.position += len(data)
                lines, newline, rest = (self._unfinished_line + data).rpartition(b"\n")
                self._unfinished_line = rest[-MIB:]
                self._kernel = self._kernel or self._first_launch(lines)
                self._has_calls = self._has_calls or _RETURNED in lines
                self._refused = self._refused or _first_refusal(lines)
                if found := _DRIVERS_RUNTIME.search(lines):
                    self.drivers_runtime = found[1].decode(errors="replace")
                if self._pass_on:
                    self._pass_on(self.path, lines + newline)
            self.position, self._unfinished_line = max(end, self.position), b""

    def _first_launch(self, lines: bytes) -> str:
        for event in _EVENT.finditer(lines):
            line_start = lines.rfind(b"\n", 0, event.start()) + 1
            found = _THREAD.search(lines, line_start, event.start())
            thread = found[1] if found else b""
            if (event["prepared"] or b"").startswith(_STARTS_THE_HEAP) and thread:
                self._starting_the_heap.add(thread)
            if thread in self._starting_the_heap:
                if event["dispatched"]:
                    self._starting_the_heap.remove(thread)
                continue
            earlier = self._prepared.pop(thread, b"")
            # A log that names no thread is at too low a level to show more than the name.
            if event["prepared"] and thread:
                self._prepared[thread] = event["prepared"]
                continue
            kernel = event["launched"] or event["prepared"] or earlier
            if kernel and not kernel.startswith(_RUNTIMES_OWN):
                self._prepared.clear()
                return kernel.partition(b", device id")[0].decode(errors="replace").strip()[:200]
        return ""

    def fatal_lines(self) -> list[str]:
        """Return what the runtime said as it ended the process. With no log, it prints that."""
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _END))
            return re.findall(r"(?m)^: ?0:.*", file.read().decode(errors="replace"))
        return []

    def free_disk(self) -> None:
        """Punch a hole where the log has been read. Its writer notices nothing of that."""
        length = (self.position - _END - self._freed) // KEPT * KEPT
        if length > 0 and sys.platform == "linux":
            # Not every file system has holes, and the runtime may just have emptied the log.
            with suppress(OSError, ValueError), self.path.open("r+b") as file:
                with mmap.mmap(file.fileno(), length, offset=self._freed) as read:
                    read.madvise(mmap.MADV_REMOVE)
                self._freed += length
