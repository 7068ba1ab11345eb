"""A job object of Windows. The system kills its processes when its last handle closes, as it does if Filedge dies."""

import ctypes
import sys
from ctypes import wintypes
from typing import Any, Self

assert sys.platform == "win32"

START_SUSPENDED = 0x4  # CREATE_SUSPENDED
_EXTENDED_LIMITS = 9  # JobObjectExtendedLimitInformation
_KILL_ON_CLOSE = 0x2000  # JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
_RIGHTS = 0x1 | 0x100 | 0x800  # PROCESS_TERMINATE, PROCESS_SET_QUOTA and PROCESS_SUSPEND_RESUME

_kernel, _nt = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.WinDLL("ntdll")
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
    )


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with the fields that stay zero run together."""

    _fields_ = (("basic", _BasicLimits), ("io", ctypes.c_uint64 * 6), ("memory", ctypes.c_size_t * 4))


def _checked(result: Any) -> Any:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class Job:
    def __enter__(self) -> Self:
        self.handle = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        return self

    def __exit__(self, *error: object) -> None:
        _kernel.CloseHandle(self.handle)

    def start(self, pid: int) -> None:
        """Take in a suspended process and let it run. It has had no time to start others outside the job."""
        limits = _Limits(_BasicLimits(flags=_KILL_ON_CLOSE))
        size = ctypes.sizeof(limits)
        _checked(_kernel.SetInformationJobObject(self.handle, _EXTENDED_LIMITS, ctypes.byref(limits), size))
        process = wintypes.HANDLE(_checked(_kernel.OpenProcess(_RIGHTS, False, pid)))
        try:
            _checked(_kernel.AssignProcessToJobObject(self.handle, process))
            # subprocess closes the thread's handle, which ResumeThread would need.
            if status := _nt.NtResumeProcess(process):
                raise ctypes.WinError(_nt.RtlNtStatusToDosError(status))
        finally:
            _kernel.CloseHandle(process)

    def kill(self) -> None:
        _kernel.TerminateJobObject(self.handle, 1)
