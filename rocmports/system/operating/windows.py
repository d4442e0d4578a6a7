"""Locks, files and processes on Windows. `linux` says what each name is for."""

import errno
import mmap
import msvcrt
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
import time
import winreg
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from ctypes import byref, create_unicode_buffer, sizeof
from ctypes.wintypes import DWORD
from pathlib import Path
from typing import TypeVar

from rocmports.system.operating import win32

assert sys.platform == "win32"

T = TypeVar("T")
NAME = "windows"
DELETES_OPEN_FILES = False
OUTPUT_ENCODING = "utf-8"  # Into a pipe, Python would write the ANSI code page.
_SECONDS_TO_RETRY = 3.0


def _retrying(action: Callable[[], T]) -> T:
    """Repeat what fails while a reader, such as a virus scanner, has the file open for a moment."""
    deadline = time.monotonic() + _SECONDS_TO_RETRY
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.05)
    return action()


# Locks

_LOCKED_BYTE = 1 << 40
"""A lock here keeps others from reading its bytes, so it lies far beyond the file's end."""


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    handle, place = msvcrt.get_osfhandle(descriptor), win32.Overlapped(offset=_LOCKED_BYTE)
    win32.UnlockFile(handle, 0, 1, 0, byref(place))  # Or the earlier lock would be in the way.
    flags = win32.LOCKFILE_FAIL_IMMEDIATELY | (0 if shared else win32.LOCKFILE_EXCLUSIVE_LOCK)
    if win32.LockFile(handle, flags, 0, 1, 0, byref(place)):
        return True
    if (error := win32.last_error()).winerror != win32.ERROR_LOCK_VIOLATION:
        raise error
    return False


def open_lock(path: Path) -> int:
    return _retrying(lambda: os.open(path, os.O_RDWR | os.O_CREAT))  # It may be being deleted.


def open_folder_lock(folder: Path) -> int:
    return open_lock(folder / ".lock")


# Files

_SEEKING = threading.Lock()


def read_at(descriptor: int, size: int, offset: int) -> bytes:
    with _SEEKING:
        before = os.lseek(descriptor, 0, os.SEEK_CUR)
        os.lseek(descriptor, offset, os.SEEK_SET)
        data = os.read(descriptor, size)
        os.lseek(descriptor, before, os.SEEK_SET)
    return data


def next_data(descriptor: int, offset: int) -> int:
    return offset


def disk_used(status: os.stat_result) -> int:
    return status.st_size


def room(folder: Path) -> tuple[float, float]:
    return shutil.disk_usage(folder).free, float("inf")


def change_time(path: Path | str, status: os.stat_result) -> int:
    """Python's `st_ctime` is the time of creation here, so Windows is asked."""
    access, times = (win32.FILE_READ_ATTRIBUTES, win32.FILE_SHARE_ALL), win32.FileTimes()
    handle = win32.CreateFile(str(path), *access, None, win32.OPEN_EXISTING, 0, None)
    if handle != win32.INVALID_HANDLE:
        win32.GetFileInformation(handle, win32.FILE_BASIC_INFO, byref(times), sizeof(times))
        win32.CloseHandle(handle)
    return int(times.change)


def replace(source: Path, target: Path) -> None:
    _retrying(lambda: source.replace(target))


def link(target: Path, path: Path, seen_from: Path) -> None:
    """Only some users may make symbolic links, so this is a copy."""
    (shutil.copytree if target.is_dir() else shutil.copy)(target, path)


@contextmanager
def private_file(folder: Path) -> Iterator[Path]:
    """Here it needs a name, so after a kill it stays until `folder` is removed."""
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as private:
        (path := Path(private, "file")).touch()
        yield path


def release_pages(data: mmap.mmap) -> None:
    """Windows does not count a mapped file as memory that the process has taken."""


def remove_file(path: Path) -> None:
    if path.is_file() and not os.access(path, os.W_OK):  # git's objects are read-only.
        path.chmod(stat.S_IWRITE)
    _retrying(lambda: path.unlink(missing_ok=True))


def remove_tree(path: Path) -> None:
    # A junction is a link that Python takes for a folder. What it leads to must stay.
    if path.lstat().st_reparse_tag != stat.IO_REPARSE_TAG_MOUNT_POINT:
        for item in path.iterdir():
            (remove_tree if item.is_dir() and not item.is_symlink() else remove_file)(item)
        path.chmod(stat.S_IWRITE)
    _retrying(path.rmdir)


def copy_tree(folder: Path, copy: Path) -> None:
    shutil.copytree(folder, copy, symlinks=True)


def home_variables(folder: Path) -> dict[str, str | Path]:
    return dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), folder)


def short_name(path: Path) -> Path:
    name = create_unicode_buffer(1 << 15)
    win32.GetShortPathName(str(path), name, len(name))
    return Path(name.value or path)


def takes_long_paths() -> bool:
    place = r"SYSTEM\CurrentControlSet\Control\FileSystem"
    with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, place) as key:
        return bool(winreg.QueryValueEx(key, "LongPathsEnabled")[0])
    return False


def cache_home() -> str:
    return os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"


# Processes

_SECONDS_TO_END = 5.0
_NO_DIALOGS = 0x8003
"""Children inherit this, so that a crash or a missing DLL ends them and waits for no click."""


@contextmanager
def tethered(
    argv: Sequence[str | Path], env: Mapping[str, str] | None, cwd: Path | None
) -> Iterator[subprocess.Popen[bytes]]:
    # Windows itself would search the runner's folders and PATH, and not the child's.
    name = os.fspath(argv[0])
    name = os.fspath(Path(cwd or "", name).absolute()) if _has_folder(name) else name
    if not (program := find_program(name, (os.environ if env is None else env).get("PATH"))):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    win32.SetErrorMode(_NO_DIALOGS)
    with subprocess.Popen(
        [program, *argv[1:]],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=env,
        cwd=cwd,
        creationflags=win32.CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP,
    ) as child:
        try:
            with _in_job_object(child.pid):
                yield child
        finally:
            child.kill()  # It may not have got into the job.


@contextmanager
def _in_job_object(suspended: int) -> Iterator[None]:
    """Put the process with that id in a job, and let it start.

    Whatever it starts joins the job. Windows ends them all when the job's one handle closes, as it
    does when this process dies.
    """
    job = win32.checked(win32.CreateJobObject(None, None))
    try:
        limits = win32.JobLimits(flags=win32.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
        win32.checked(win32.SetJob(job, win32.JOB_EXTENDED_LIMITS, byref(limits), sizeof(limits)))
        process = win32.checked(win32.OpenProcess(win32.PROCESS_ALL_ACCESS, False, suspended))
        try:
            win32.checked(win32.AssignProcessToJobObject(job, process))
            win32.ResumeProcess(process)
        finally:
            win32.CloseHandle(process)
        yield
    finally:
        win32.TerminateJob(job, 1)
        # Until they are gone, their files can be neither moved nor removed.
        deadline = time.monotonic() + _SECONDS_TO_END
        while _processes_in(job) and time.monotonic() < deadline:
            time.sleep(0.02)
        win32.CloseHandle(job)


def _processes_in(job: int) -> int:
    counts = win32.JobAccounting()
    win32.QueryJob(job, win32.JOB_ACCOUNTING, byref(counts), sizeof(counts), None)
    return int(counts.active)


def is_readable(pipe: int, seconds: float) -> bool:
    handle, waiting, deadline = msvcrt.get_osfhandle(pipe), DWORD(), time.monotonic() + seconds
    while win32.PeekPipe(handle, None, 0, None, byref(waiting), None) and not waiting.value:
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.002)
    return True


def is_executable(path: Path) -> bool:
    return path.suffix.lower() in (".exe", ".dll")


def _has_folder(name: str) -> bool:
    return "/" in name or "\\" in name


def find_program(name: str, path: str | None) -> str | None:
    """A batch file is never found, since cmd would take its arguments for commands."""
    file = name if name.lower().endswith((".exe", ".com")) else f"{name}.exe"
    listed = filter(None, (folder.strip('"') for folder in (path or "").split(os.pathsep)))
    found = (Path(folder, file) for folder in ([""] if _has_folder(name) else listed))
    return next((str(place) for place in found if os.path.isfile(place)), None)  # noqa: PTH113


def variables(given: Mapping[str, str]) -> dict[str, str]:
    return {name.upper(): text for name, text in given.items()}


def share_freed_memory() -> None:
    """Windows' threads have one heap already."""
