"""The calls to Windows that the standard library lacks. Import it only there."""

import ctypes
import msvcrt
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_void_p, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPWSTR
from functools import cache

assert sys.platform == "win32"  # on other systems, mypy reads no further

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_security = ctypes.WinDLL("advapi32", use_last_error=True)
_native = ctypes.WinDLL("ntdll")
for _function in (_kernel.CreateJobObjectW, _kernel.OpenProcess, _kernel.CreateFileW):
    _function.restype = HANDLE

CREATE_SUSPENDED = 0x4
CREATE_NO_WINDOW = (
    0x8000000  # a hidden console of its own, which our Ctrl-C and our window's closing do not reach
)
_CREATE_BREAKAWAY_FROM_JOB = 0x1000000
_JOB_LIMITS = 9
_JOB_BREAKAWAY_OK = 0x800
_JOB_KILL_ON_CLOSE = 0x2000
_PROCESS_TERMINATE = 0x1
_PROCESS_SET_QUOTA = 0x100
_PROCESS_SUSPEND_RESUME = 0x800
_THIS_PROCESS = HANDLE(-1)
_INVALID_HANDLE = HANDLE(-1).value
_TOKEN_QUERY = 0x8
_TOKEN_USER = 1
_READ_AND_WRITE = DWORD(0xC0000000)
_SHARE_ALL = 0x7
_CREATE_NEW = 1
_APPEND_ONLY = DWORD(0x100004)
_OPEN_OR_CREATE = 4
_LOCK_FAIL_AT_ONCE = 0x1
_LOCK_EXCLUSIVE = 0x2
_ESCAPE_SEQUENCES = 0x4


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which we use only the flags."""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", DWORD),
        ("working_set", c_size_t * 2),
        ("processes", DWORD),
        ("affinity", c_size_t),
        ("classes", DWORD * 2),
        ("counters", ctypes.c_uint64 * 6),
        ("memory", c_size_t * 4),
    )


class _SecurityAttributes(ctypes.Structure):
    _fields_ = (("size", DWORD), ("descriptor", c_void_p), ("inherited", BOOL))


def _check(result: int | None) -> int:
    if not result or result == _INVALID_HANDLE:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


@contextmanager
def _closing(result: int | None) -> Iterator[HANDLE]:
    handle = HANDLE(_check(result))
    try:
        yield handle
    finally:
        _kernel.CloseHandle(handle)


@contextmanager
def job_for(pid: int) -> Iterator[HANDLE]:
    """Put a suspended process in a job and let it run. It and all it starts end with the block, or when we die."""
    rights = _PROCESS_TERMINATE | _PROCESS_SET_QUOTA | _PROCESS_SUSPEND_RESUME
    with _closing(_kernel.CreateJobObjectW(None, None)) as job:
        limits = _JobLimits(flags=_JOB_KILL_ON_CLOSE)
        _check(_kernel.SetInformationJobObject(job, _JOB_LIMITS, byref(limits), sizeof(limits)))
        with _closing(_kernel.OpenProcess(rights, False, pid)) as process:
            _check(_kernel.AssignProcessToJobObject(job, process))
            if status := _native.NtResumeProcess(process):
                raise ctypes.WinError(_native.RtlNtStatusToDosError(status))
        yield job


def end_job(job: HANDLE) -> None:
    _kernel.TerminateJobObject(job, 1)


def detached_flags() -> int:
    """Return the creation flags for a process that outlives us.

    Asking to leave a job that forbids it would be an error.
    """
    limits = _JobLimits()
    # Outside a job this fails, and leaves the limits empty.
    _kernel.QueryInformationJobObject(None, _JOB_LIMITS, byref(limits), sizeof(limits), None)
    return CREATE_NO_WINDOW | (
        _CREATE_BREAKAWAY_FROM_JOB if limits.flags & _JOB_BREAKAWAY_OK else 0
    )


def system_folder() -> str:
    folder = ctypes.create_unicode_buffer(260)
    _check(_kernel.GetSystemDirectoryW(folder, len(folder)))
    return str(folder.value)


@cache
def _only_for_user() -> _SecurityAttributes:
    """Full access for this user and the system, and nothing inherited from the folder above."""
    token = HANDLE()
    name = LPWSTR()
    descriptor = c_void_p()
    user = (c_void_p * 32)()  # a TOKEN_USER, which starts with a pointer to the SID that follows it
    _check(_security.OpenProcessToken(_THIS_PROCESS, _TOKEN_QUERY, byref(token)))
    with _closing(token.value):
        _check(
            _security.GetTokenInformation(token, _TOKEN_USER, user, sizeof(user), byref(DWORD()))
        )
    _check(_security.ConvertSidToStringSidW(c_void_p(user[0]), byref(name)))
    rules = f"D:P(A;OICI;FA;;;{name.value})(A;OICI;FA;;;SY)"
    _check(
        _security.ConvertStringSecurityDescriptorToSecurityDescriptorW(
            rules, 1, byref(descriptor), None
        )
    )
    return _SecurityAttributes(sizeof(_SecurityAttributes), descriptor, False)


def create_private(path: str) -> int:
    """Create a file and return its descriptor. Unlike one from `os.open`, it can be renamed while it is open."""
    handle = _kernel.CreateFileW(
        path, _READ_AND_WRITE, _SHARE_ALL, byref(_only_for_user()), _CREATE_NEW, 0, None
    )
    return msvcrt.open_osfhandle(_check(handle), os.O_RDWR | os.O_NOINHERIT)


def open_to_append(path: str) -> int:
    """Open or create a private file. `O_APPEND` seeks and then writes, so two writers can lose a line."""
    handle = _kernel.CreateFileW(
        path, _APPEND_ONLY, _SHARE_ALL, byref(_only_for_user()), _OPEN_OR_CREATE, 0, None
    )
    return msvcrt.open_osfhandle(_check(handle), os.O_WRONLY | os.O_NOINHERIT)


def make_private_folder(path: str) -> None:
    _check(_kernel.CreateDirectoryW(path, byref(_only_for_user())))


def lock(descriptor: int, *, shared: bool) -> None:
    """Lock a file.

    `msvcrt.locking` has no shared lock, so two readers would each take the other for the holder.
    """
    overlapped = (c_void_p * 5)()  # all zero: from the start of the file
    mode = _LOCK_FAIL_AT_ONCE if shared else _LOCK_EXCLUSIVE
    _check(_kernel.LockFileEx(HANDLE(msvcrt.get_osfhandle(descriptor)), mode, 0, 1, 0, overlapped))


def is_console(descriptor: int) -> bool:
    return bool(_kernel.GetConsoleMode(HANDLE(msvcrt.get_osfhandle(descriptor)), byref(DWORD())))


def has_console() -> bool:
    return bool(_kernel.GetConsoleCP())


def leave_console() -> None:
    _kernel.FreeConsole()


def allow_escapes(descriptor: int) -> None:
    """Have a console obey escape sequences, which the older one otherwise prints."""
    handle = HANDLE(msvcrt.get_osfhandle(descriptor))
    mode = DWORD()
    if _kernel.GetConsoleMode(handle, byref(mode)):
        _kernel.SetConsoleMode(handle, mode.value | _ESCAPE_SEQUENCES)
