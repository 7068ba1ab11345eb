"""`crashing.py N ARGUMENT...` runs filedge, and kills it at the Nth call of a crash point.

Each point that is passed is named on standard error, so that a test can tell that all of them are still in use.
"""

import importlib
import itertools
import os
import pkgutil
import signal
import sys
import threading

from filedge.cli.main import main

POINTS = (
    "filedge.engine.delivery.commit:Staging.finish",
    "filedge.audit.spool:Spool.seal",
    "filedge.audit.spool:Spool.discard",
    "filedge.audit.spool:FileSpool.seal",
    "filedge.audit.spool:FileSpool.discard",
    "filedge.audit.commits:intend",
    "filedge.audit.commits:complete",
    "filedge.audit.commits:abandon",
    "filedge.audit.loads:undo",
    "filedge.audit.intake.arrivals:add",
    "filedge.audit.remerges:clear",
    "filedge.sources.archive:Archive.wait",
    "filedge.audit.dependencies:clear_pending",
    "filedge.exporters.sql.base:Database.commit",
    "filedge.exporters.files.folder:Folder.stage",
    "filedge.exporters.files.folder:Folder.commit",
    "filedge.exporters.files.manifests:Manifests.add",
    "filedge.workspace.files:move",
    "filedge.engine.loading.new_files:NewFiles.remember",
    "filedge.exporters.nats.jetstream:Stream.put",
)
PASSED = "crash point: "
_CODE = {id(pkgutil.resolve_name(name).__code__): name for name in POINTS}  # raises if one has been moved


def point_at(frame, event):
    """The crash point that a profiler's event enters, if any."""
    return event == "call" and _CODE.get(id(frame.f_code))


if __name__ == "__main__":
    calls, last = itertools.count(1), int(sys.argv.pop(1))

    # Imports are slow while every call is watched.
    for module in ("filedge.engine.operations.reload", "pyarrow.compute", "pyarrow.parquet", "duckdb"):
        importlib.import_module(module)

    def watch(frame, event, argument):
        if point := point_at(frame, event):
            os.write(2, f"{PASSED}{point}\n".encode())
            if next(calls) == last:
                os.kill(os.getpid(), signal.SIGKILL)

    threading.setprofile(watch)
    sys.setprofile(watch)
    main()
