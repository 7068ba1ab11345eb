"""`crashing.py N ARGUMENT...` runs filedge, and kills it at the Nth call of a commit function."""

import importlib
import itertools
import os
import signal
import sys
import threading

from filedge.cli.main import main

WATCHED = {
    "commit.py": {"finish"},
    "spool.py": {"seal", "discard"},
    "commits.py": {"intend", "complete", "abandon"},
    "loads.py": {"undo", "settle"},
    "database.py": {"commit"},
    "folder.py": {"stage", "commit"},
    "manifests.py": {"add"},
    "files.py": {"move"},
    "selection.py": {"remember"},
    "jetstream.py": {"put"},
}


def is_point(frame, event):
    code = frame.f_code
    watched = event == "call" and code.co_name in WATCHED.get(os.path.basename(code.co_filename), ())
    return watched and "filedge" in code.co_filename


if __name__ == "__main__":
    points, last = itertools.count(1), int(sys.argv.pop(1))

    # Imports are slow while every call is watched.
    for module in ("filedge.engine.reloading", "pyarrow.compute", "pyarrow.parquet", "duckdb"):
        importlib.import_module(module)

    def watch(frame, event, argument):
        if is_point(frame, event) and next(points) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    threading.setprofile(watch)
    sys.setprofile(watch)
    main()
