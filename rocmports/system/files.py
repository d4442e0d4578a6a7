"""Writes files atomically and computes digests."""

import hashlib
import io
import json
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from rocmports.system.locks import locked
from rocmports.system.operating import native


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `path` if the block succeeds.

    Writers of one path hold a lock, and each first removes what a killed one left.
    """
    scratch = path.with_name(f".{path.name}.partial")
    turn = path.with_name(f".{path.name}.lock")
    with locked(turn, delete=True):
        try:
            remove(scratch)
            yield scratch
            if scratch.is_dir():
                remove(path)
            native.replace(scratch, path)
        finally:
            remove(scratch)


def write_text(path: Path, text: str) -> None:
    """Write a file atomically."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_all(file: io.FileIO, data: bytes) -> None:
    """Write to a file with no buffer, which may take only a part at a time."""
    view = memoryview(data)
    while view:
        view = view[file.write(view) :]


def write_json(path: Path, document: object) -> None:
    write_text(path, json.dumps(document, default=str) + "\n")


def keep_out_of_git(folder: Path) -> None:
    """Have git ignore `folder`, so that a run inside a checkout leaves its status as it was."""
    if folder.is_dir() and not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", "*\n")


def link_or_copy(original: Path, path: Path) -> None:
    """Put a file in a second place, as a hard link where the file system allows."""
    with replacing(path) as scratch:
        try:
            scratch.hardlink_to(original)
        except OSError:
            shutil.copy2(original, scratch)


def remove(path: Path) -> None:
    """Remove a file, link or tree, even if it is read-only."""
    if path.is_symlink() or not path.is_dir():
        native.remove_file(path)
    else:
        native.remove_tree(path)


class State(NamedTuple):
    """What tells that a file has changed, and is the same in a faithful copy of it."""

    size: int
    time: int
    mode: int

    @staticmethod
    def of(status: os.stat_result) -> "State":
        if stat.S_ISDIR(status.st_mode):  # Its size and time depend on what has passed through it.
            return State(0, 0, status.st_mode)
        return State(status.st_size, status.st_mtime_ns, status.st_mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


def state(path: Path | str, *, follow: bool = False) -> State | None:
    try:
        return State.of(os.stat(path, follow_symlinks=follow))  # noqa: PTH116
    except OSError:
        return None


def states(top: Path) -> dict[str, State]:
    """Return the state of `top`, named "", and of all below it. Links are not followed."""
    found: dict[str, State] = {}
    todo = [""]
    while todo:
        name = todo.pop()
        path = f"{top}/{name}" if name else str(top)
        if seen := state(path):
            found[name] = seen
        if seen and seen.is_folder:
            with suppress(OSError), os.scandir(path) as items:
                todo += (f"{name}/{item.name}" if name else item.name for item in items)
    return found


def signs_of_change(path: Path | str, status: os.stat_result) -> list[int]:
    """Return a file's size, time and time of change, of which one moves with any edit."""
    return [status.st_size, status.st_mtime_ns, native.change_time(path, status)]


def fingerprint(top: Path, avoid: Iterable[Path] = ()) -> str:
    """Return a digest that changes with any edit to a file, or in a folder and behind its links.

    A folder is read once. Each other way to it is listed with a final slash, and with its inode.
    """
    left_out = {*map(str, avoid), "/proc", "/sys", "/dev"}
    todo, seen, folders = [str(top)], dict[str, list[int]](), set[str]()
    while todo:
        path = todo.pop()
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116
            if stat.S_ISREG(status.st_mode):
                seen[path] = signs_of_change(path, status)
            elif stat.S_ISDIR(status.st_mode) and (real := os.path.realpath(path)) in folders:
                seen[f"{path}/"] = [status.st_ino]
            elif stat.S_ISDIR(status.st_mode):
                folders.add(real)
                names = set(os.listdir(path)) - {"__pycache__", ".git"}  # noqa: PTH208
                kept = (name for name in names if os.path.join(real, name) not in left_out)  # noqa: PTH118
                todo += sorted(f"{path}/{name}" for name in kept)
    return digest([(path, *signs) for path, signs in seen.items()])


def free_space(path: Path) -> int:
    return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


def sha256(path: Path) -> str:
    """Return a file's SHA-256 in hexadecimal."""
    hasher = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(1 << 20):
            hasher.update(chunk)
    return hasher.hexdigest()


def digest(*parts: object) -> str:
    """Return a short, stable name for values whose `repr` is stable."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
