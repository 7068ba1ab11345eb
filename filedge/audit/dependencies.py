"""Which files depend on which, and the work that is pending because of that.

A file depends on an upstream one if rows of it were dropped as duplicates of the other's. When the upstream file's rows
go, the dependent one must be reloaded, so that those rows are not lost. All that writes is called inside a transaction.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from filedge.audit import loads
from filedge.audit.records import Load, PendingWork, StoredLoad
from filedge.audit.store import Audit
from filedge.results.files import LoadState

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
    return sorted(found.values(), key=lambda each: each.load.position)


def upstream_of(audit: Audit, file: StoredLoad) -> str | None:
    """A delivered file that it depends on."""
    query = "SELECT creditor FROM debts WHERE commit_id = ? AND number = ?"
    upstream = [id for (id,) in audit.query(query, file.commit_id, file.load.number)]
    return next((id for id, state in loads.states(audit, upstream).items() if state is LoadState.COMMITTED), None)


def hand_over(audit: Audit, load: Load) -> None:
    """`load` has taken the place of others, or of an earlier load of its own bytes."""
    plan, before = load.plan, [*load.plan.supersedes, load.id]
    audit.among("UPDATE loads SET corrects = ? WHERE state = 'committed' AND corrects IN (...)", before, load.id)
    if plan.corrections_pending:
        require_reloads(audit, (each.load.id for each in loads.corrections_of(audit, [load.id])))
    require_reloads(audit, plan.restores)
    keys_kept = [load.id, *plan.extends] if plan.same_keys else []
    for upstream in (plan.supersedes, [load.id]):  # apart, since it may depend on a correction of its own
        lost = [each for each in upstream if each not in keys_kept]
        require_reloads(audit, (each.load.id for each in dependents(audit, lost)))
    redirect(audit, keys_kept, load.id)


def require_reloads(audit: Audit, ids: Iterable[str]) -> None:
    audit.among("UPDATE loads SET owed = 'reload' WHERE state = 'committed' AND file_hash IN (...)", ids)


def pending(audit: Audit, work: PendingWork) -> list[StoredLoad]:
    return loads.select(audit, "owed IS NOT NULL AND owed = ? ORDER BY period_order, place", work)


def count_pending(audit: Audit) -> int:
    return int(audit.query("SELECT count(*) FROM loads WHERE owed IS NOT NULL")[0][0])


def clear_pending(audit: Audit, work: PendingWork, ids: Iterable[str]) -> None:
    audit.among("UPDATE loads SET owed = NULL WHERE owed = ? AND file_hash IN (...)", ids, work)
