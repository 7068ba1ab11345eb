"""Requeueing or dismissing a file that failed."""

from __future__ import annotations

import os
from collections.abc import Sequence

from msgspec.structs import replace

from filedge.audit import dependencies, failures, loads
from filedge.audit.records import Decision, PendingWork
from filedge.audit.store import Audit
from filedge.errors import UsageError, quoted, suggestion
from filedge.results.files import FailedFile, FailureState


def _named(audit: Audit, failed: Sequence[FailedFile], name: str) -> list[FailedFile]:
    found = [f for f in failed if f.name == os.path.basename(name) or (len(name) >= 6 and f.file_hash.startswith(name))]
    if not found:
        hint = "It is loaded; `filedge reload` loads it again." if loads.named(audit, name) else ""
        advice = hint or suggestion(name, (each.name for each in failed))
        raise UsageError(f"no file {quoted(name)} has failed", advice=advice)
    return found


def requeue(audit: Audit, names: Sequence[str], decision: Decision, *, dismiss: bool) -> list[FailedFile]:
    """Have the next run try these files again or, with `dismiss`, pass over them. A name may be the start of a hash."""
    failed, state = failures.every(audit), FailureState.DISMISSED if dismiss else FailureState.REQUEUED
    chosen = [each for name in names for each in _named(audit, failed, name)]
    with audit.transaction():
        for failure in chosen:
            failures.decide(audit, failure, state, decision)
        dependencies.clear_pending(audit, PendingWork.RELOAD, (failure.file_hash for failure in chosen if dismiss))
    return [replace(each, state=state) for each in chosen]
