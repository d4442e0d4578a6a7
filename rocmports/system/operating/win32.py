"""The parts of Windows' API that Python's library does not offer."""

import ctypes
import sys
from ctypes import c_int64, c_size_t, c_uint64, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR
from typing import Any

assert sys.platform == "win32"

LOCKFILE_FAIL_IMMEDIATELY = 1
LOCKFILE_EXCLUSIVE_LOCK = 2
ERROR_LOCK_VIOLATION = 33
CREATE_SUSPENDED = 4
JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x2000
JOB_ACCOUNTING = 1
JOB_EXTENDED_LIMITS = 9
PROCESS_ALL_ACCESS = 0x1FFFFF
FILE_READ_ATTRIBUTES = 0x80
FILE_SHARE_ALL = 7
OPEN_EXISTING = 3
FILE_BASIC_INFO = 0
INVALID_HANDLE = HANDLE(-1).value


class Overlapped(ctypes.Structure):
    _fields_ = (("internal", c_size_t * 2), ("offset", c_uint64), ("event", HANDLE))


class JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are used."""

    _fields_ = (("times", c_int64 * 2), ("flags", DWORD), ("rest", c_uint64 * 15))


class JobAccounting(ctypes.Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION."""

    _fields_ = (("times", c_int64 * 4), ("counts", DWORD * 2), ("active", DWORD), ("ended", DWORD))


class FileTimes(ctypes.Structure):
    """FILE_BASIC_INFO."""

    _fields_ = (("others", c_int64 * 3), ("change", c_int64), ("attributes", DWORD))


def _function(name: str, result: Any, *arguments: Any, library: str = "kernel32") -> Any:
    function = ctypes.WinDLL(library, use_last_error=True)[name]
    function.restype, function.argtypes = result, arguments
    return function


def last_error() -> OSError:
    return ctypes.WinError(ctypes.get_last_error())


def checked(result: int) -> int:
    """Return the result of a function that gives 0 when it fails."""
    if not result:
        raise last_error()
    return result


AssignProcessToJobObject = _function("AssignProcessToJobObject", BOOL, HANDLE, HANDLE)
CloseHandle = _function("CloseHandle", BOOL, HANDLE)
CreateFile = _function("CreateFileW", HANDLE, LPCWSTR, DWORD, DWORD, c_void_p, DWORD, DWORD, HANDLE)
CreateJobObject = _function("CreateJobObjectW", HANDLE, c_void_p, LPCWSTR)
GetFileInformation = _function("GetFileInformationByHandleEx", BOOL, HANDLE, DWORD, c_void_p, DWORD)
GetShortPathName = _function("GetShortPathNameW", DWORD, LPCWSTR, c_void_p, DWORD)
LockFile = _function("LockFileEx", BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD, c_void_p)
OpenProcess = _function("OpenProcess", HANDLE, DWORD, BOOL, DWORD)
PeekPipe = _function("PeekNamedPipe", BOOL, HANDLE, c_void_p, DWORD, c_void_p, c_void_p, c_void_p)
QueryJob = _function("QueryInformationJobObject", BOOL, HANDLE, DWORD, c_void_p, DWORD, c_void_p)
ResumeProcess = _function("NtResumeProcess", DWORD, HANDLE, library="ntdll")
SetErrorMode = _function("SetErrorMode", DWORD, DWORD)
SetJob = _function("SetInformationJobObject", BOOL, HANDLE, DWORD, c_void_p, DWORD)
TerminateJob = _function("TerminateJobObject", BOOL, HANDLE, DWORD)
UnlockFile = _function("UnlockFileEx", BOOL, HANDLE, DWORD, DWORD, DWORD, c_void_p)
