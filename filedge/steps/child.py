"""A child process with a timeout, which leaves nothing running: not even when Filedge itself is killed."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filedge.errors import SurroundingsError, surroundings

# The watcher waits on a pipe that only Filedge writes to. When that closes, it kills the whole process group.
_WATCHED = '(read _ <"/dev/fd/$0"; kill -KILL 0) </dev/null >/dev/null 2>&1 & exec "$@"'


@dataclass(frozen=True)
class Ended:
    code: int | None  # None if it ran out of time
    output: bytes
    errors: str


def interpreter(name: str) -> str:
    if not (path := shutil.which(name)):
        raise SurroundingsError(f"{name} is not on the PATH, and a step needs it. Install it, then try again.")
    return path


def run_child(
    command: Sequence[str], input: bytes, folder: Path, timeout: float, cancelled: Callable[[], bool]
) -> Ended:
    # Files, not pipes, so that a grandchild which holds one open cannot keep the step waiting.
    with (
        surroundings(command[0]),
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as errors,
    ):
        given.write(input)
        given.seek(0)
        lifeline, held = os.pipe()
        try:
            watched = ["/bin/sh", "-c", _WATCHED, str(lifeline), *command]
            child = subprocess.Popen(
                watched, stdin=given, stdout=out, stderr=errors, cwd=folder, pass_fds=[lifeline], start_new_session=True
            )
            try:
                deadline, code = time.monotonic() + timeout, None
                while code is None and time.monotonic() < deadline:
                    if cancelled():
                        raise CancelledError
                    with suppress(subprocess.TimeoutExpired):
                        code = child.wait(0.02)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        finally:
            os.close(lifeline)
            os.close(held)
        out.seek(0)
        errors.seek(max(0, errors.seek(0, os.SEEK_END) - 4000))
        return Ended(code, out.read(), errors.read().decode(errors="replace"))
