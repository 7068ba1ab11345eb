"""A person's decision on a file that failed."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from filedge.audit.records import Failure, who
from filedge.engine.pipeline import Pipeline
from filedge.errors import UsageError, quoted, suggestion


def requeue(
    pipeline: Pipeline, names: Sequence[str], why: str, *, dismiss: bool, url: str | None = None
) -> list[Failure]:
    """Have the next run try these files again or, with `dismiss`, pass over them. A name may be the start of a hash."""
    place = pipeline.audit_place(url)
    audit = place.existing(pipeline.id)
    if audit is None:
        raise UsageError(f"{pipeline.id} has not run yet, so no file has failed.")
    with closing(audit), place.lock(pipeline.id):
        failures, chosen = audit.failures(), []
        for name in names:
            own = [
                f for f in failures if f.name == Path(name).name or (len(name) >= 8 and f.file_hash.startswith(name))
            ]
            if not own:
                raise UsageError(f"no file {quoted(name)} has failed.{suggestion(name, (f.name for f in failures))}")
            chosen += own
        for failure in chosen:
            audit.decide(failure, "dismissed" if dismiss else "requeued", who(), why)
    return chosen
