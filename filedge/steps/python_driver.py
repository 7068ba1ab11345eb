"""Run as a program by the `python` step: an Arrow stream in, the user's function, an Arrow stream out."""

import os
import runpy
import sys
import traceback


def main(path: str) -> None:
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the script prints is no part of its answer
    import pyarrow as pa

    sys.path.insert(0, os.getcwd())
    table = pa.ipc.open_stream(sys.stdin.buffer).read_all()
    try:
        transform = runpy.run_path(path).get("transform") or sys.exit("it must define a function transform(table)")
        if (result := transform(table)) is None:
            sys.exit("transform returned nothing. Return the table")
        result = pa.table(result)
    except Exception as error:  # noqa: BLE001 - whatever the script raises is reported, with its own line
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        sys.exit(f"{path}{f':{lines[-1]}' if lines else ''}: {type(error).__name__}: {error}")
    with answer, pa.ipc.new_stream(answer, result.schema) as writer:
        writer.write_table(result)


if __name__ == "__main__":
    main(sys.argv[1])
