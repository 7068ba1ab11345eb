"""Files that failed on their data, until they are resolved. All that writes is called inside a transaction."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Mapping, Sequence

from filedge.audit.records import Decision, NewEvent
from filedge.audit.store import Audit
from filedge.definition.model import is_uri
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
    resolve(audit, {failure.path: failure.file_hash for failure in failures}, by_name_only=True)
    audit.many(f"DELETE FROM failures WHERE {_ONE}", [(failure.file_hash, failure.name) for failure in failures])
    rows = ((f.file_hash, f.name, f.path, f.definition_id, f.at.isoformat(), f.state, f.reason) for f in failures)
    audit.insert("failures", rows)
    audit.record(
        NewEvent(EventKind.FAILED, f.file_hash, {"name": f.name, "definition": f.definition_id, "reason": f.reason})
        for f in failures
    )


def resolve(audit: Audit, arrived: Mapping[str, str], *, by_name_only: bool = False) -> None:
    """Close the failures that these files, by their paths, put right or take the place of."""
    hashes = set() if by_name_only else set(arrived.values())
    by_name = {os.path.basename(path): hash for path, hash in arrived.items()}
    if not arrived:
        return
    known = every(audit)
    gone = {each for each in known if not is_uri(each.path) and not os.path.exists(each.path)}
    # A file that failed again after it was renamed is put right under both names.
    successors = {each.file_hash: arrived[each.path] for each in known if each.path in arrived}
    for failure in known:
        new = arrived.get(failure.path)
        if new is None and failure in gone:  # only then does a file of its name in another folder take its place
            new = by_name.get(failure.name) or successors.get(failure.file_hash)
        replaced = new not in (None, failure.file_hash) and failure.state is not FailureState.DISMISSED
        if replaced or failure.file_hash in hashes:
            audit.query(f"DELETE FROM failures WHERE {_ONE}", failure.file_hash, failure.name)
        if replaced:
            audit.record([NewEvent(EventKind.REPLACED, failure.file_hash, {"name": failure.name, "by": new})])


def decide(audit: Audit, failure: FailedFile, state: FailureState, decision: Decision) -> None:
    """Requeue or dismiss a failure."""
    audit.query(f"UPDATE failures SET state = ? WHERE {_ONE}", state, failure.file_hash, failure.name)
    audit.record([NewEvent(EventKind(state), failure.file_hash, {"name": failure.name, **decision.detail})])
