"""Learns from strace which of the host's files a build has read, or has looked for in vain."""

import os
import re
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from rocmports.system import files, process

# With -D the build stays our own child, so a daemon that it leaves is not waited for.
_STRACE = ("strace", "-D", "-f", "-qq", "-y", "--seccomp-bpf", "--trace=%file", "--verbose=none")
_CALL = re.compile(rb'[0-9]+ +(\w+)\((?:\w+<((?:[^>\\]|\\.)*)>, )?"((?:[^"\\]|\\.)*)"(.*)')
_VIRTUAL = ("/proc", "/sys", "/dev", "/run")
_READING = re.compile(rb"open|exec|readlink|\w*stat(?!fs)|\w*access")


@cache
def can_trace() -> bool:
    return process.ask(*_STRACE, f"--output={os.devnull}", "true") is not None


@dataclass
class Tracer:
    """Traces the commands of one build into `folder`."""

    folder: Path
    began: int = field(default_factory=time.time_ns)

    def command(self, argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
        # LeakSanitizer aborts under a tracer, and builds run programs, if only to list their tests.
        leaks = f"--env=LSAN_OPTIONS={env.get('LSAN_OPTIONS', '')}:detect_leaks=0"
        return [*_STRACE, "-A", f"--output={self.folder / 'strace'}", leaks, "--", *argv]

    def read(self, ours: Sequence[Path]) -> dict[str, str]:
        """Return the state of each path outside `ours`. A listed folder ends in a slash."""
        left_out = tuple(f"{path}/" for path in (*_VIRTUAL, *ours))
        read, written = set(), set()
        for path, call, rest in self._calls():
            if f"{os.path.normpath(path)}/".startswith(left_out):
                continue
            if re.search(rb"O_WRONLY|O_RDWR", rest) or not _READING.match(call):
                written.update([path, *map(_unescaped, re.findall(rb'"(/[^"]*)"', rest))])
            else:
                read.add(f"{path.rstrip('/')}/" if b"O_DIRECTORY" in rest else path)
        # What somebody else changed meanwhile may have been read in its earlier state.
        unsure = {path for path in read - written if self._has_changed(path)}
        return {path: "unknown" if path in unsure else _state(path) for path in read}

    def _calls(self) -> Iterator[tuple[str, bytes, bytes]]:
        """Yield each call's path, its name, and its other arguments."""
        with (self.folder / "strace").open("rb") as log:
            calls = {found.groups(b"") for line in log if (found := _CALL.match(line))}
        for call, folder, name, rest in calls:
            path = os.path.join(_unescaped(folder), _unescaped(name))  # noqa: PTH118
            if name and path.startswith("/"):
                yield path, call, rest

    def _has_changed(self, path: str) -> bool:
        with suppress(OSError):
            status = Path(path).stat()
            return stat.S_ISREG(status.st_mode) and status.st_ctime_ns >= self.began
        return False


def _unescaped(text: bytes) -> str:
    return os.fsdecode(text.decode("unicode_escape").encode("latin-1"))


def _state(path: str) -> str:
    try:
        status = Path(path).stat()
        if not stat.S_ISDIR(status.st_mode):
            return files.digest(files.signs_of_change(path, status), status.st_ino)
        return files.digest(sorted(os.listdir(path))) if path.endswith("/") else "folder"  # noqa: PTH208
    except OSError:
        return "absent"


def changed(read: Mapping[str, str]) -> str | None:
    """Return the first path that is no longer as a build has read it."""
    return next((path for path, state in read.items() if _state(path) != state), None)
