"""A person's answer to what a held file is."""

from __future__ import annotations

from filedge.audit import failures, loads
from filedge.audit.intake import arrivals
from filedge.audit.records import Arrival, Decision, NewEvent, Outcome, StoredLoad
from filedge.audit.store import Audit
from filedge.engine.loading.session import Session
from filedge.engine.operations.duplicates import settle_open
from filedge.engine.operations.reload import add_after_all, finish_pending
from filedge.engine.versions.originals import Originals
from filedge.errors import UsageError, quoted, suggestion
from filedge.results.audit import EventKind
from filedge.results.files import Answer, FailureState


def _repeating(audit: Audit, arrival: Arrival) -> StoredLoad | None:
    """Its delivery, if only the `replace` and `merge` tables took its rows."""
    file = loads.by_id(audit, [id := arrival.delivery or ""]).get(id) if arrival.outcome is Outcome.DELIVERED else None
    return file if file and file.is_delivered and file.load.plan.repeats else None


def _meant(audit: Audit, name: str, answer: Answer) -> Arrival:
    """One that is held, or was dismissed or failed after an answer, or else the latest if that was a duplicate."""
    named = arrivals.named(audit, name)
    failed = {
        each: failures.state_of(audit, each.file_hash, each.name) for each in named if each.outcome is Outcome.FAILED
    }
    found = [each for each, state in failed.items() if state is FailureState.HELD] or list(failed)
    arrivals.refuse_several(name, found)
    if not found and named and named[-1].outcome is Outcome.DUPLICATE and answer is not Answer.DUPLICATE:
        found = named[-1:]
    if not found and answer is Answer.ADDITION and named and _repeating(audit, named[-1]):
        found = named[-1:]
    if not found:
        held = [each.name for each in failures.unresolved(audit) if each.state is FailureState.HELD]
        advice = f"It is {named[-1].outcome} already." if named else suggestion(name, held)
        raise UsageError(f"no file {quoted(name)} is held", advice=advice)
    return found[0]


def resolve(session: Session, originals: Originals, name: str, answer: Answer, decision: Decision) -> Arrival:
    """The answer is recorded first, so that after a crash the next run acts on it."""
    audit, arrival = session.audit, _meant(session.audit, name, answer)
    if not originals.of_arrival(arrival):
        advice = "Put them back, or name a folder that has them with --dir. To give it up: filedge requeue --dismiss."
        raise UsageError(
            f"{arrival.name} must be read again, but {originals.absence(arrival.path, arrival.file_hash)}",
            advice=advice,
        )
    repeating = _repeating(audit, arrival)
    with audit.transaction():
        if not repeating:
            arrivals.answer(audit, arrival, answer)
            failures.set_state(audit, arrival.file_hash, arrival.name, FailureState.REQUEUED)
        detail = {"name": arrival.name, "answer": answer, **decision.detail}
        audit.record([NewEvent(EventKind.RESOLVED, arrival.file_hash, detail)])
    if repeating:
        add_after_all(session, originals, repeating, decision)
    settle_open(session, originals, [arrival.number])
    finish_pending(session, originals, last_chance=True)
    return arrival
