"""Learns from strace which of the host's files a build has read, or has looked for in vain."""

import os
import re
import stat
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from rocmports.system import files, process

# With -D the build stays our own child, so a daemon that it leaves is not waited for.
_STRACE = ("strace", "-D", "-f", "-qq", "-y", "--seccomp-bpf")
_WHAT = ("--trace=%file,ptrace", "--verbose=none")
_CALL = re.compile(rb'[0-9]+ +(\w+)\((?:\w+<((?:[^>\\]|\\.)*)>, )?"((?:[^"\\]|\\.)*)"(.*)')
_OPENED = re.compile(rb" = [0-9]+<(/(?:[^>\\]|\\.)*)>$")
_VIRTUAL = (Path("/proc"), Path("/sys"), Path("/dev"))
_READING = re.compile(rb"open|exec|readlink|\w*stat(?!fs)|\w*access")
# A process has one tracer. LeakSanitizer must be that, and like all sanitizers reads this file.
_TRACES_ITSELF = re.compile(rb'[0-9]+ +(ptrace\(|open.*"/proc/self/environ")')


@cache
def can_trace() -> bool:
    return process.ask(*_STRACE, *_WHAT, f"--output={os.devnull}", "true") is not None


@dataclass
class Tracer:
    """Traces the commands of one build into `folder`."""

    folder: Path
    began: int = field(default_factory=time.time_ns)

    def command(self, argv: Sequence[str]) -> list[str]:
        return [*_STRACE, *_WHAT, "-A", f"--output={self._log}", "--", *argv]

    @property
    def _log(self) -> Path:
        return self.folder / "strace"

    @property
    def was_in_the_way(self) -> bool:
        """Whether the build ran a program that may have behaved differently for being traced."""
        self._log.touch()
        with self._log.open("rb") as log:
            return any(map(_TRACES_ITSELF.match, log))

    def read(self, ours: Sequence[Path]) -> dict[str, str]:
        """Return the state of each path outside `ours`. A listed folder ends in a slash."""
        left_out = tuple(f"{path.resolve()}/" for path in (*_VIRTUAL, *ours))

        def is_outside(path: str) -> bool:
            return not f"{os.path.realpath(path)}/".startswith(left_out)

        read, written = self._paths(is_outside)
        read = set(filter(is_outside, read))
        # What somebody else changed meanwhile may have been read in its earlier state.
        unsure = {path for path in read - written if self._has_changed(path)}
        return {path: "unknown" if path in unsure else _state(path) for path in read}

    def _paths(self, is_outside: Callable[[str], bool]) -> tuple[set[str], set[str]]:
        """Return the paths that were read or looked for, and those that were written."""
        with self._log.open("rb") as log:
            lines = {b"0 " + line.partition(b" ")[2].strip() for line in log}
        calls = [found.groups(b"") for line in lines if (found := _CALL.match(line))]
        # Older calls do not say which folder they start from, so it may be any that was in use.
        folders = {_unescaped(folder) for _, folder, _, _ in calls if folder}
        folders |= {_unescaped(name) for call, _, name, _ in calls if call == b"chdir"}
        outside = list(filter(is_outside, folders))
        # These have their links resolved, even links that the build has removed again.
        opened = {_unescaped(found[1]) for line in lines if (found := _OPENED.search(line))}
        read, written = set[str](), set[str]()
        for call, folder, name, rest in (call for call in calls if call[2]):
            starts = [_unescaped(folder)] if folder or name.startswith(b"/") else outside
            starts = [*folders] if call == b"execve" and starts is outside else starts
            paths = [os.path.join(start, _unescaped(name)) for start in starts]  # noqa: PTH118
            if re.search(rb"O_WRONLY|O_RDWR", rest) or not _READING.match(call):
                written.update(paths, map(_unescaped, re.findall(rb'["<](/[^">]*)', rest)))
            if _READING.match(call) and b"O_WRONLY" not in rest:
                read.update(f"{path}/" if b"O_DIRECTORY" in rest else path for path in paths)
        return {path for path in read if path.startswith("/")} | (opened - written), written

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
