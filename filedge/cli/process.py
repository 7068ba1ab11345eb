"""Settings of the whole process, which a command may make and a library may not."""

import errno
import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads for algebra that is never used
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # looking for them reads every installed package
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")  # Arrow would have whole huge pages cleared for small arrays
    gc.set_threshold(200_000, 50, 100)  # imports and long lists of files make many objects and no garbage
    sys.setswitchinterval(0.0005)  # a thread that has finished in C should not wait 5 ms for the interpreter
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is as clean as Ctrl-C
    spelling = {"errors": "backslashreplace"}
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.default_int_handler)  # which is how one program asks another to stop
        # Output to a file or a pipe would be in the system's code page, which cannot hold every value.
        spelling |= {"newline": "\n"} | ({} if os.environ.get("PYTHONIOENCODING") else {"encoding": "utf-8"})
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(**spelling)  # type: ignore[union-attr]
    _tune_allocators()


def _tune_allocators() -> None:
    if sys.platform != "linux":
        return
    with suppress(ImportError, AttributeError, OSError):
        import ctypes
        import resource

        # glibc would hand each batch's memory back to the system, and fault it in again for the next.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        # `ulimit -v` counts what is only reserved: 1 GiB by Arrow, and 64 MiB for each thread by glibc.
        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")
            mallopt(_M_ARENA_MAX, 2)


def leave(code: int) -> NoReturn:
    """At once. All that matters has been closed, and taking the libraries apart costs a tenth of a short run."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError as error:
        reader_left = isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL)
        code = code or (0 if reader_left else 3)
    os._exit(code)
