"""Run as a program: for each line of input, call the user's function on the Arrow stream in a folder."""

import json
import os
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

TRY_AGAIN = 75  # the exit code EX_TEMPFAIL, which `os` lacks on Windows


def stop(reason: str, code: int = 1) -> NoReturn:
    print(reason, file=sys.stderr, flush=True)
    os._exit(code)


def call(folder: Path, name: str, about: dict[str, Any] | None) -> None:
    import pyarrow as pa

    path, table = str(folder / "script"), pa.ipc.open_stream((folder / "given").read_bytes()).read_all()
    try:
        # The script starts afresh for each call, so that one file cannot leave anything in it for the next.
        function = runpy.run_path(path).get(name)
        if function is None:
            stop(f"it must define a function {name}(table{', about' if about else ''})")
        if about:
            function(table, SimpleNamespace(**about))
            return
        if (result := function(table)) is None:
            stop(f"{name} returned nothing. Return the table")
        result = pa.table(result)
    except Exception as error:  # noqa: BLE001 - whatever the script raises is reported, with its own line
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        transient = isinstance(getattr(error, "reason", error), ConnectionError | TimeoutError)
        where = f"{path}:{lines[-1]}" if lines else path
        stop(f"{where}: {type(error).__name__}: {error}", TRY_AGAIN if transient else 1)
    with pa.OSFile(str(folder / "answer"), "wb") as file, pa.ipc.new_stream(file, result.schema) as writer:
        writer.write_table(result)


def main(folder: Path) -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the script prints is no part of its answer
    for stream in (sys.stdout, sys.stderr):  # Filedge reads them as UTF-8, whatever the system's code page is
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    sys.path.insert(0, os.getcwd())
    for request in requests:
        call(folder, *json.loads(request))
        sys.stdout.flush()
        answers.write(b".")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
