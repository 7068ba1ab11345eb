"""Starting a process that ends, with all that it has started, when Filedge lets go of it or is killed."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    from filedge.scripts.windows_job import START_SUSPENDED, Job

    @contextmanager
    def tethered(command: Sequence[str], folder: Path, **streams: Any) -> Iterator[subprocess.Popen[bytes]]:
        # In a group of its own it gets no Ctrl-C, which would pass for a failure of the script.
        flags = START_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
        with Job() as job, subprocess.Popen(command, cwd=folder, creationflags=flags, **streams) as child:
            try:
                job.start(child.pid)
                yield child
            finally:
                job.kill()
                child.kill()  # in case it never joined the job

else:
    # The watcher waits on a pipe that only Filedge writes to. When that closes, it kills the whole process group.
    _WATCHED = '(read _ <"/dev/fd/$0"; kill -KILL 0) </dev/null >/dev/null 2>&1 & exec "$@"'

    @contextmanager
    def tethered(command: Sequence[str], folder: Path, **streams: Any) -> Iterator[subprocess.Popen[bytes]]:
        lifeline, held = os.pipe()
        try:
            watched = ["/bin/sh", "-c", _WATCHED, str(lifeline), *command]
            with subprocess.Popen(watched, cwd=folder, pass_fds=[lifeline], start_new_session=True, **streams) as child:
                try:
                    yield child
                finally:
                    with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group that is all zombies
                        os.killpg(child.pid, signal.SIGKILL)
        finally:
            os.close(lifeline)
            os.close(held)
