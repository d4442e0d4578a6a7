"""Measures whether the disks that a step writes to are full, or were at some time."""

import errno
import os
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rocmports.system.operating import native
from rocmports.text import MIB, size

FULL_BELOW = 16 * MIB
"""A disk with less is full. File systems refuse writes before the last byte is taken."""
FULL_BELOW_INODES = 64
OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT)
"""The errors of a write to a full disk, and of one beyond a quota."""
_FASTEST_WRITER = 4096 * MIB
"""Bytes in a second."""


class Watch:
    """Measures while its block runs, since a program may remove what filled a disk as it fails."""

    def __init__(self, folders: Iterable[Path]) -> None:
        there = (next(filter(os.path.isdir, (path, *path.parents))) for path in folders)
        self._folders = list(dict.fromkeys(there))
        self._seen, self._done = "", threading.Event()

    def __enter__(self) -> "Watch":
        self._measure()
        threading.Thread(target=self._keep_measuring, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()

    def shortage(self) -> str:
        """Return which disk is or was full, or nothing."""
        self._measure()
        return self._seen or next(filter(None, map(_refusal, self._folders)), "")

    def _keep_measuring(self) -> None:
        """Look again before the fullest disk can have filled up."""
        while not self._seen:
            if self._done.wait(min(1.0, self._measure() / _FASTEST_WRITER)):
                return

    def _measure(self) -> float:
        """Note a full disk, and return the fewest bytes that any has free."""
        least = float("inf")
        for folder in self._folders:
            with suppress(OSError):  # The step may have removed it.
                free, inodes = native.room(folder)
                least = min(least, free)
                if not self._seen and (free < FULL_BELOW or inodes < FULL_BELOW_INODES):
                    left = size(free) if free < FULL_BELOW else f"{inodes:.0f} inodes"
                    self._seen = f"the disk of {folder} was full ({left} free)"
        return least


def _refusal(folder: Path) -> str:
    """A user's quota does not show in a disk's figures, so try a write."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(MIB))
    except OSError as error:
        if error.errno in OUT_OF_ROOM:
            return f"the disk of {folder} was full ({error.strerror})"
    return ""
