"""Files that failed or are held, until they are resolved. All that writes is called inside a transaction."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence

from filedge.audit.intake import arrivals
from filedge.audit.records import Decision, NewEvent, Outcome
from filedge.audit.store import Audit
from filedge.results.audit import EventKind
from filedge.results.files import FailedFile, FailureState

_ONE = "file_hash = ? AND name = ?"


def every(audit: Audit) -> list[FailedFile]:
    found = (
        FailedFile(hash, name, path, definition_id, dt.datetime.fromisoformat(at), FailureState(state), reason)
        for hash, name, path, definition_id, at, state, reason in audit.query("SELECT * FROM failures")
    )
    return sorted(found, key=lambda failure: (failure.at, failure.name))


def unresolved(audit: Audit) -> list[FailedFile]:
    return [failure for failure in every(audit) if failure.state is not FailureState.DISMISSED]


def add(audit: Audit, failures: Sequence[FailedFile]) -> None:
    latest = {(failure.file_hash, failure.name): failure for failure in failures}
    remove(audit, latest)
    rows = ((*key, f.path, f.definition_id, f.at.isoformat(), f.state, f.reason) for key, f in latest.items())
    audit.insert("failures", rows)
    audit.record(
        NewEvent(EventKind(f.state), f.file_hash, {"name": f.name, "definition": f.definition_id, "reason": f.reason})
        for f in failures
    )


def remove(audit: Audit, files: Iterable[tuple[str, str]]) -> None:
    """Each is a hash and a name."""
    if audit.query("SELECT 1 FROM failures LIMIT 1"):
        audit.many(f"DELETE FROM failures WHERE {_ONE}", files)


def clear(audit: Audit, mended: Mapping[int, str]) -> None:
    """By their numbers, the failed arrivals whose place another file has taken, with that file's id."""
    own = arrivals.still_open(audit, mended)
    remove(audit, ((each.file_hash, each.name) for each in own))
    arrivals.settle(audit, Outcome.SUPERSEDED, ((each.number, each.place, None) for each in own))
    audit.record(NewEvent(EventKind.REPLACED, e.file_hash, {"name": e.name, "by": mended[e.number]}) for e in own)


def state_of(audit: Audit, hash: str, name: str) -> FailureState | None:
    rows = audit.query(f"SELECT state FROM failures WHERE {_ONE}", hash, name)
    return FailureState(rows[0][0]) if rows else None


def set_state(audit: Audit, hash: str, name: str, state: FailureState) -> None:
    audit.query(f"UPDATE failures SET state = ? WHERE {_ONE}", state, hash, name)


def decide(audit: Audit, failure: FailedFile, state: FailureState, decision: Decision) -> None:
    """Requeue or dismiss a failure."""
    set_state(audit, failure.file_hash, failure.name, state)
    audit.record([NewEvent(EventKind(state), failure.file_hash, {"name": failure.name, **decision.detail})])


def reconsider_held(audit: Audit) -> None:
    """What the held files were compared with has changed, so the next run compares them again."""
    audit.query("UPDATE failures SET definition_id = '' WHERE state = 'held'")
