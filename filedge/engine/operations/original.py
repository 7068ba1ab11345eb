"""Giving back a file's bytes as they were received."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from filedge.audit.intake import arrivals
from filedge.audit.records import Arrival
from filedge.audit.store import Audit
from filedge.engine.versions.originals import Originals
from filedge.errors import SurroundingsError, UsageError, environment_errors, quoted, suggestion
from filedge.results.audit import Original
from filedge.results.ids import hash_of
from filedge.sources.entries import Changed


def _meant(audit: Audit, name: str) -> Arrival:
    named = arrivals.named(audit, name) or arrivals.named(audit, hash_of(name.partition("-")[0]))
    if not (found := list({each.file_hash: each for each in named}.values())):
        raise UsageError(f"no file {quoted(name)} has arrived", advice=suggestion(name, arrivals.recent_names(audit)))
    arrivals.refuse_several(name, found)
    return found[0]


def write_original(originals: Originals, name: str, out: Path) -> Original:
    arrival = _meant(originals.audit, name)
    path = out / os.path.basename(arrival.name) if out.is_dir() else out
    if os.path.lexists(path):
        raise UsageError(f"{path} is there already", advice="Give another name.")
    if not (planned := originals.of_arrival(arrival)):
        cause = f"{arrival.name} cannot be given back: {originals.absence(arrival.path, arrival.file_hash)}"
        raise UsageError(cause, advice="If another folder has them, name it with --dir.")
    with environment_errors(path), open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as copy:
        try:
            with planned.file.opened() as original:
                shutil.copyfileobj(original, copy, 1 << 20)
        except BaseException as error:
            copy.close()
            path.unlink()
            if isinstance(error, Changed):
                raise SurroundingsError(f"{arrival.name} changed while it was being read") from None
            raise
    return Original(arrival.name, arrival.file_hash, planned.size, str(path))
