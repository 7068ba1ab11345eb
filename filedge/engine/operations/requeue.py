"""Requeueing or dismissing a file that failed."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from filedge.audit import dependencies, failures, loads, remerges
from filedge.audit.intake import arrivals
from filedge.audit.records import Decision, Outcome, PendingWork, now
from filedge.audit.store import Audit
from filedge.errors import UsageError, quoted, suggestion
from filedge.results.files import FailedFile, FailureState


def _named(audit: Audit, failed: Sequence[FailedFile], name: str) -> list[FailedFile]:
    meant = {(each.file_hash, each.name) for each in arrivals.named(audit, name)}
    found = [f for f in failed if (f.file_hash, f.name) in meant or (len(name) >= 6 and f.file_hash.startswith(name))]
    if not found:
        hint = "It is loaded; `filedge reload` loads it again." if loads.named(audit, name) else ""
        advice = hint or suggestion(name, (each.name for each in failed))
        raise UsageError(f"no file {quoted(name)} has failed", advice=advice)
    return found


def requeue(audit: Audit, names: Sequence[str], decision: Decision, *, dismiss: bool) -> list[FailedFile]:
    """Have the next run try these files again or, with `dismiss`, pass over them. A name may be the start of a hash."""
    state = FailureState.DISMISSED if dismiss else FailureState.REQUEUED
    # One that keeps a run from ending can be given up too.
    waiting = {
        FailedFile(each.file_hash, each.name, each.path, "", now(), FailureState.FAILED, "It was never loaded."): each
        for each in (arrivals.with_outcome(audit, Outcome.WAITING) if dismiss else ())
    }
    failed = [*failures.every(audit), *waiting]
    chosen = [each for name in names for each in _named(audit, failed, name)]
    with audit.transaction():
        unloaded = [each for each in chosen if each in waiting]
        arrivals.settle(audit, Outcome.FAILED, ((waiting[each].number, waiting[each].place, None) for each in unloaded))
        failures.add(audit, unloaded)
        for failure in chosen:
            failures.decide(audit, failure, state, decision)
        given_up = {(each.file_hash, each.name) for each in chosen if dismiss}
        pending = (each.load for each in dependencies.pending(audit, PendingWork.RELOAD))
        dependencies.clear_pending(
            audit, PendingWork.RELOAD, (e.id for e in pending if (e.file_hash, e.name) in given_up)
        )
        if (owed := remerges.owed(audit)) and owed.obstacles & given_up:
            remerges.give_up(audit, owed)
    return [replace(each, state=state) for each in chosen]
