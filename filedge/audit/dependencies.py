"""Which files depend on which, and the work that is pending because of that.

A file depends on an upstream one if rows of it were dropped as duplicates of the other's. When the upstream file's rows
go, the dependent one must be reloaded, so that those rows are not lost. All that writes is called inside a transaction.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from filedge.audit import loads
from filedge.audit.records import Load, PendingWork, StoredLoad
from filedge.audit.store import Audit

UNKNOWN = ""  # stands for any upstream file, where the real ones were lost with an Audit DB


def add(audit: Audit, commit_id: str, pairs: Iterable[tuple[int, str]]) -> None:
    """Each is a load's number in the commit, and an upstream file's hash."""
    audit.insert("debts", ((commit_id, *pair) for pair in pairs))


def redirect(audit: Audit, old: Iterable[str], new: str) -> None:
    """What depended on these files now depends on another."""
    audit.among("UPDATE debts SET creditor = ? WHERE creditor IN (...)", old, new)


def dependents(audit: Audit, upstream: Sequence[str]) -> list[StoredLoad]:
    """The delivered files that dropped rows as duplicates of these files' rows."""
    query = "SELECT file_hash FROM debts JOIN loads USING (commit_id, number) WHERE state = 'committed'"
    rows = audit.among(f"{query} AND creditor IN (...)", [*upstream, UNKNOWN] if upstream else [])
    found = loads.by_id(audit, {hash for (hash,) in rows} - set(upstream))
    return sorted(found.values(), key=lambda each: each.load.sequence)


def hand_over(audit: Audit, load: Load) -> None:
    """`load` has taken the place of others, or of an earlier load of its own bytes."""
    plan, before = load.plan, [*load.plan.supersedes, load.id]
    audit.among("UPDATE loads SET corrects = ? WHERE state = 'committed' AND corrects IN (...)", before, load.id)
    if plan.corrections_pending:
        require_reloads(audit, loads.corrections_of(audit, [load.id]))
    keys_kept = [load.id, *plan.extends] if plan.same_keys else []
    for upstream in (plan.supersedes, [load.id]):  # apart, since it may depend on a correction of its own
        require_reloads(audit, dependents(audit, [each for each in upstream if each not in keys_kept]))
    redirect(audit, keys_kept, load.id)


def require_reloads(audit: Audit, files: Iterable[StoredLoad]) -> None:
    hashes = [each.load.id for each in files]
    audit.among("UPDATE loads SET owed = 'reload' WHERE state = 'committed' AND file_hash IN (...)", hashes)


def pending(audit: Audit, work: PendingWork) -> list[StoredLoad]:
    return loads.select(audit, "owed IS NOT NULL AND owed = ? ORDER BY place", work)


def count_pending(audit: Audit) -> int:
    return int(audit.query("SELECT count(*) FROM loads WHERE owed IS NOT NULL")[0][0])


def clear_pending(audit: Audit, work: PendingWork, hashes: Iterable[str]) -> None:
    audit.among("UPDATE loads SET owed = NULL WHERE owed = ? AND file_hash IN (...)", hashes, work)
