"""Locks, files and processes on Linux."""

import fcntl
import mmap
import os
import select
import shutil
import site
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rocmports.system.operating import process_tree

NAME = "linux"
DELETES_OPEN_FILES = True
"""Whether a file can be deleted while it is open."""
OUTPUT_ENCODING: str | None = None
"""The encoding of what the runner prints, if it is not Python's choice."""


# Locks, which end with the descriptor.


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Lock a file if that needs no waiting. If it does, the descriptor's earlier lock is lost."""
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def open_lock(path: Path) -> int:
    """Open a lock file, and make it if it is not there."""
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)


def open_folder_lock(folder: Path) -> int:
    """Return a descriptor whose lock stands for a folder."""
    return os.open(folder, os.O_RDONLY)


# Files


def read_at(descriptor: int, size: int, offset: int) -> bytes:
    """Read from a place in a file that other threads may be reading too."""
    return os.pread(descriptor, size, offset)


def next_data(descriptor: int, offset: int) -> int:
    """Return the first place from `offset` on that is no hole. With none, raise `OSError`."""
    return os.lseek(descriptor, offset, os.SEEK_DATA)


def disk_used(status: os.stat_result) -> int:
    return 512 * status.st_blocks


def room(folder: Path) -> tuple[float, float]:
    """Return how many more bytes and files this user can write on a folder's disk."""
    disk, no_limit = os.statvfs(folder), float("inf")
    if disk.f_flag & os.ST_RDONLY or not disk.f_blocks:  # It is not a disk that fills up.
        return no_limit, no_limit
    blocks = disk.f_bavail if os.geteuid() else disk.f_bfree
    return blocks * disk.f_frsize, disk.f_favail if disk.f_files else no_limit


def change_time(path: Path | str, status: os.stat_result) -> int:
    """Return a time that moves with each edit, even one that puts the file's own time back."""
    return status.st_ctime_ns


def replace(source: Path, target: Path) -> None:
    """Rename a file or folder, over any file that has the new name."""
    source.replace(target)


def link(target: Path, path: Path, seen_from: Path) -> None:
    """Make `path` stand for `target`. It will be used from the folder `seen_from`."""
    path.symlink_to(os.path.relpath(target, seen_from))


@contextmanager
def private_file(folder: Path) -> Iterator[Path]:
    """Yield the path of an empty file on the disk of `folder`, which only this user can read.

    It has no name there, so it goes when the block ends or when this process dies.
    """
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Path("/proc/self/fd").resolve() / str(file.fileno())


def release_pages(data: mmap.mmap) -> None:
    """Take a mapped file out of this process's memory, until it is read again."""
    data.madvise(mmap.MADV_DONTNEED)


def remove_file(path: Path) -> None:
    path.unlink(missing_ok=True)


def remove_tree(path: Path) -> None:
    """Remove a folder, even one with read-only folders in it, as Bazel leaves them."""
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink() and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                folder.chmod(stat.S_IRWXU)
    shutil.rmtree(path)


def copy_tree(folder: Path, copy: Path) -> None:
    """Copy a folder with its times, modes, links and holes. Btrfs and XFS share the blocks."""
    argv: list[str | Path] = ["cp", "--archive", "--reflink=auto", "-T", "--", folder, copy]
    done = subprocess.run(argv, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(done.stderr.strip().partition("\n")[0])


def home_variables(folder: Path) -> dict[str, str | Path]:
    """Return the variables that make `folder` a home. Python still finds the user's packages."""
    return {"HOME": folder, "PYTHONUSERBASE": site.getuserbase()}


def short_name(path: Path) -> Path:
    """Return the 8.3 name of a path, which has no spaces, or the path if it has no such name."""
    return path


def takes_long_paths() -> bool:
    """Tell whether a path may be longer than 260 characters."""
    return True


def cache_home() -> str:
    """Return the folder that holds this user's caches."""
    return os.environ.get("XDG_CACHE_HOME") or "~/.cache"


# Processes

# Its input closes when the runner dies, however that happens.
_WATCHDOG = ("/bin/sh", "-c", 'read _; exec "$@"', "sh", sys.executable, "-IS")


@contextmanager
def tethered(
    argv: Sequence[str | Path], env: Mapping[str, str] | None, cwd: Path | None
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program with its output in a pipe.

    It ends, with all that it started, when the block ends or when this process dies.
    """
    mark = (env or {}).get(process_tree.MARK, "")
    with (
        subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            cwd=cwd,
            start_new_session=True,
        ) as child,
        subprocess.Popen(
            [*_WATCHDOG, process_tree.__file__, str(child.pid), mark],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as watchdog,
    ):
        try:
            yield child
        finally:
            process_tree.end(child.pid, lambda: child.poll() is None, mark)
            watchdog.kill()


def is_readable(pipe: int, seconds: float) -> bool:
    """Wait that long for a pipe to have data or to be closed, and tell whether it has or is."""
    return bool(select.select([pipe], [], [], seconds)[0])


def is_executable(path: Path) -> bool:
    """Tell whether a file may be a program or a library."""
    return os.access(path, os.X_OK)


def find_program(name: str, path: str | None) -> str | None:
    """Return the file that starts for `name`, where `path` is the value of PATH."""
    return shutil.which(name, path=path)


def variables(given: Mapping[str, str]) -> dict[str, str]:
    """Return variables under the names that `os.environ` would have for them."""
    return dict(given)


def share_freed_memory() -> None:
    """Let threads reuse what others have freed. glibc would give each a heap of its own."""
    import ctypes

    most_heaps = -8  # M_ARENA_MAX
    with suppress(AttributeError):  # Another C library.
        ctypes.CDLL(None).mallopt(most_heaps, 2)
