"""Writes files atomically and computes digests."""

import hashlib
import json
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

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


def write_json(path: Path, document: object) -> None:
    write_text(path, json.dumps(document, default=str) + "\n")


def read_cached(path: Path, version: int, **kinds: type) -> dict[str, Any]:
    """Return a JSON file of the cache, or nothing if it is absent, damaged or of another version.

    `kinds` are the types of its entries.
    """
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        document: dict[str, Any] = json.loads(path.read_bytes())
        typed = all(_is_a(document[name], kind) for name, kind in kinds.items())
        if document["version"] == version and typed:
            return document
    return {}


def _is_a(value: object, kind: type) -> bool:
    if kind == list[str]:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return isinstance(value, kind)


def keep_out_of_git(folder: Path) -> None:
    """Have git ignore `folder`, so that a run inside a checkout leaves its status as it was."""
    if folder.is_dir() and not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")


def remove(path: Path) -> None:
    """Remove a file, link or tree, even if it is read-only."""
    if path.is_symlink() or not path.is_dir():
        native.remove_file(path)
    else:
        native.remove_tree(path)


State = list[int] | None
"""The size, time and mode of a file. A folder has an empty one, and what is absent has none."""


def state(path: Path | str, *, follow: bool = False) -> State:
    try:
        status = os.stat(path, follow_symlinks=follow)  # noqa: PTH116
    except OSError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return []
    return [status.st_size, status.st_mtime_ns, status.st_mode]


def states(top: Path) -> dict[str, State]:
    """Return the state of `top`, named "", and of all below it. Links are not followed."""
    found: dict[str, State] = {}
    todo = [""]
    while todo:
        name = todo.pop()
        path = f"{top}/{name}" if name else str(top)
        if (seen := state(path)) is not None:
            found[name] = seen
        if seen == []:
            with suppress(OSError), os.scandir(path) as items:
                todo += (f"{name}/{item.name}" if name else item.name for item in items)
    return found


def no_longer_as(noted: Mapping[str, State], present: Mapping[str, State]) -> list[str]:
    """Return the names among `noted` whose files have changed or gone."""
    return [name for name, was in noted.items() if present.get(name) != was]


def signs_of_change(path: Path | str, status: os.stat_result) -> list[int]:
    """Return a file's size, time and time of change, of which one moves with any edit."""
    return [status.st_size, status.st_mtime_ns, native.change_time(path, status)]


def survey(top: Path, avoid: Iterable[Path] = ()) -> dict[str, list[int]]:
    """Return the signs of change of a file, or of each file in a folder and behind its links.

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
    return seen


def fingerprint(top: Path, avoid: Iterable[Path] = ()) -> str:
    """Return a digest that changes with any edit to a file, or in a folder and behind its links."""
    return digest([(path, *signs) for path, signs in survey(top, avoid).items()])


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
