"""Files that failed on their data, until they are resolved. All that writes is called inside a transaction."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from msgspec.structs import astuple

from filedge.audit.records import Failure
from filedge.audit.store import Audit

_ONE = "file_hash = ? AND name = ?"


def every(audit: Audit) -> list[Failure]:
    return sorted((Failure(*row) for row in audit.query("SELECT * FROM failures")), key=lambda f: (f.at, f.name))


def unresolved(audit: Audit) -> list[Failure]:
    return [failure for failure in every(audit) if failure.state != "dismissed"]


def add(audit: Audit, failures: Sequence[Failure]) -> None:
    resolve(audit, {failure.path: failure.file_hash for failure in failures}, by_name_only=True)
    audit.many(f"DELETE FROM failures WHERE {_ONE}", [(failure.file_hash, failure.name) for failure in failures])
    audit.insert("failures", (astuple(failure) for failure in failures))
    audit.record(
        ("failed", each.file_hash, {"name": each.name, "definition": each.definition_id, "reason": each.reason})
        for each in failures
    )


def resolve(audit: Audit, arrived: Mapping[str, str], *, by_name_only: bool = False) -> None:
    """Close the failures that these files, by their paths, put right or take the place of."""
    hashes = set() if by_name_only else set(arrived.values())
    by_name = {os.path.basename(path): hash for path, hash in arrived.items()}
    if not arrived:
        return
    known = every(audit)
    gone = {each for each in known if "://" not in each.path and not os.path.exists(each.path)}
    # A file that failed again after it was renamed is put right under both names.
    successors = {each.file_hash: arrived[each.path] for each in known if each.path in arrived}
    for failure in known:
        new = arrived.get(failure.path)
        if new is None and failure in gone:  # only then does a namesake in another folder take its place
            new = by_name.get(failure.name) or successors.get(failure.file_hash)
        replaced = new not in (None, failure.file_hash) and failure.state != "dismissed"
        if replaced or failure.file_hash in hashes:
            audit.query(f"DELETE FROM failures WHERE {_ONE}", failure.file_hash, failure.name)
        if replaced:
            audit.record([("replaced", failure.file_hash, {"name": failure.name, "by": new})])


def decide(audit: Audit, failure: Failure, state: str, decision: Mapping[str, str]) -> None:
    """Requeue or dismiss a failure."""
    audit.query(f"UPDATE failures SET state = ? WHERE {_ONE}", state, failure.file_hash, failure.name)
    audit.record([(state, failure.file_hash, {"name": failure.name, **decision})])
