"""Scripts in child processes, with a timeout. Nothing is left running: not even when Filedge itself is killed."""

from __future__ import annotations

import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from msgspec import Struct

from filedge.definition.scripts import Scripted
from filedge.errors import SurroundingsError, TransientError, environment_errors
from filedge.libraries import pa
from filedge.scripts.python_driver import TRY_AGAIN
from filedge.scripts.tether import tethered


class ScriptFailed(Exception):
    """The script raised, exited or ran out of time. The rows that it was given fail with it."""


class Ended(Struct, frozen=True):
    code: int | None  # None if it ran out of time
    output: bytes
    errors: str

    def told(self, how: str) -> str:
        said = " | ".join(line.strip() for line in self.errors.splitlines()[-8:] if line.strip(" ^~"))[-600:]
        return f"the script {how}" + (f": {said}" if said else "")

    def checked(self, script: Scripted) -> Ended:
        if self.code == 0:
            return self
        told = self.told(f"ran for more than {script.timeout:g} s" if self.code is None else f"exited with {self.code}")
        # Without retry a timeout is put down to the rows, so that one endless loop holds up no other file.
        transient = self.code == TRY_AGAIN or (self.code is None and script.retry.attempts > 1)
        raise TransientError(told) if transient else ScriptFailed(told)


def interpreter(name: str) -> str:
    if not (path := shutil.which(name)):
        raise SurroundingsError(f"{name} is not on the PATH, and a step needs it", advice="Install it, then try again.")
    return path


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    # Windows deletes no file that is open, and a killed process lets go of its files a moment later.
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - 4000))
    return file.read().decode(errors="replace")


def _relay(pipe: int, answers: queue.SimpleQueue[bytes]) -> None:
    """Each byte, and then an empty one at the end. Windows cannot wait on a pipe with a timeout, so a thread does."""
    with open(pipe, "rb", buffering=0) as file, suppress(OSError):
        while byte := file.read(1):
            answers.put(byte)
    answers.put(b"")


class _Python:
    """An interpreter that serves one script, call after call, since starting one costs more than most calls."""

    def __init__(self, script: Scripted) -> None:
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(scratch_folder()))
            (self.folder / "script").write_bytes(script.text.encode())
            self.errors = stack.enter_context((self.folder / "errors").open("a+b", buffering=0))
            command = [sys.executable, "-P", str(Path(__file__).with_name("python_driver.py")), str(self.folder)]
            self.answers, (reading, writing) = queue.SimpleQueue[bytes](), os.pipe()
            threading.Thread(target=_relay, args=(reading, self.answers), daemon=True).start()
            try:
                streams = {"stdin": subprocess.PIPE, "stdout": writing, "stderr": self.errors, "bufsize": 0}
                self.child: Any = stack.enter_context(tethered(command, script.root, **streams))
            finally:
                os.close(writing)
            self.close = stack.pop_all().close

    def ask(self, request: bytes, waits: Iterator[float]) -> bytes | None:
        """A byte once it has answered, an empty one if it has ended, or None when the waits run out."""
        self.errors.seek(0)  # on Windows the child does not append, but writes at this position
        self.errors.truncate()
        self.child.stdin.write(request + b"\n")
        for wait in waits:
            with suppress(queue.Empty):
                return self.answers.get(timeout=wait)
        return None


class Children:
    """Runs scripts until it is cancelled. Several threads call it at once."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self._idle: dict[str, list[_Python]] = defaultdict(list)

    def close(self) -> None:
        self.cancelled.set()
        for idle in self._idle.values():
            while idle:
                idle.pop().close()

    def _patience(self, timeout: float, cancelled: threading.Event | None = None) -> Iterator[float]:
        """Short waits that add up to `timeout`."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            if (cancelled or self.cancelled).is_set():
                raise CancelledError
            yield 0.02

    def run(self, command: Sequence[str], input: bytes, script: Scripted) -> Ended:
        # Files, not pipes, so that a grandchild which holds one open cannot keep the step waiting.
        with environment_errors(command[0]), ExitStack() as stack:
            given, out, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
            given.write(input)
            given.seek(0)
            code = None
            with tethered(command, script.root, stdin=given, stdout=out, stderr=errors) as child:
                for wait in self._patience(script.timeout):
                    with suppress(subprocess.TimeoutExpired):
                        code = child.wait(wait)
                        break
            out.seek(0)
            return Ended(code, out.read(), _tail(errors))

    def python(
        self,
        script: Scripted,
        function: str,
        table: pa.Table,
        about: Mapping[str, Any] | None = None,
        cancelled: threading.Event | None = None,
    ) -> pa.Table:
        """What `function(table)` returns. `function(table, about)` is only called, and None is returned."""
        with environment_errors(sys.executable), ExitStack() as stack:
            try:
                python = self._idle[script.text].pop()
            except IndexError:
                python = _Python(script)
            stack.callback(python.close)
            with pa.OSFile(str(python.folder / "given"), "wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
            reply = python.ask(json.dumps([function, about]).encode(), self._patience(script.timeout, cancelled))
            if not reply:
                code = None if reply is None else python.child.wait()
                ended = Ended(code, b"", _tail(python.errors).replace(str(python.folder / "script"), script.name))
                raise ScriptFailed(ended.checked(script).told("ended without returning"))
            answer = None if about else pa.ipc.open_stream((python.folder / "answer").read_bytes()).read_all()
            stack.pop_all()
            self._idle[script.text].append(python)
            return answer
