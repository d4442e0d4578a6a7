"""Usage: note_opened.py RECORD SOURCE PATTERN COMMAND... Runs a build, and notes what it opens.

If the build succeeds, the JSON file RECORD lists those files of SOURCE that match PATTERN and that
any process has opened, linked, changed or moved. `.git` stands for all of git's files. What cannot
be watched counts as opened. What RECORD.earlier lists stays listed, since a tool that builds
incrementally opens only what is new.
"""

import ctypes
import json
import os
import re
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_IN_ATTRIB, _IN_OPEN, _IN_MOVE_SELF, _IN_ONESHOT = 0x4, 0x20, 0x800, 0x80000000
_EVENT = struct.Struct("iIII")
_NO_WATCH = -1
"""What inotify gives for a watch that it refuses, and in the event for a full queue."""


class Watch:
    """inotify watches a file itself, by whichever path or link it is reached."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._events = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def add(self, path: Path) -> int:
        mask = ctypes.c_uint32(_IN_ATTRIB | _IN_OPEN | _IN_MOVE_SELF | _IN_ONESHOT)
        return int(self._libc.inotify_add_watch(self._events, os.fsencode(path), mask))

    def fired(self) -> "set[int]":
        found, data, place = set(), b"", 0
        with suppress(OSError):
            while True:
                data += os.read(self._events, 1 << 16)
        while place < len(data):
            number, _, _, length = _EVENT.unpack_from(data, place)
            found.add(number)
            place += _EVENT.size + length
        return found


def files_to_watch(source: Path, pattern: str) -> "dict[Path, str]":
    found = {}
    for folder, _, names in os.walk(source):
        for path in (Path(folder, name) for name in names):
            name = path.relative_to(source)
            if ".git" in name.parts:
                found[path] = ".git"
            elif re.search(pattern, str(name)):
                found[path] = str(name)
    return found


def main(record: str, source: str, pattern: str, *command: str) -> None:
    names, watch = files_to_watch(Path(source), pattern), Watch()
    numbers = {path: watch.add(path) for path in names}
    witness = watch.add(Path(source))  # Some file systems report nothing.
    subprocess.check_call(["ls", source], stdout=subprocess.DEVNULL)
    status = subprocess.call(command)
    if status:
        sys.exit(status if status > 0 else 128 - status)
    fired = watch.fired()
    is_blind = witness not in fired or _NO_WATCH in fired
    opened = {
        name
        for path, name in names.items()
        if is_blind or numbers[path] in fired or numbers[path] == _NO_WATCH or not path.exists()
    }
    with suppress(FileNotFoundError):
        opened.update(json.loads(Path(f"{record}.earlier").read_text()))
    Path(record).write_text(json.dumps(sorted(opened)))


if __name__ == "__main__":
    main(*sys.argv[1:])
