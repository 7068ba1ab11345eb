"""Whose turn it is to commit, among the tasks of a run on a cluster. This needs PostgreSQL as the Audit DB."""

from __future__ import annotations

from typing import cast

from filedge.audit.database.postgres import Postgres
from filedge.audit.store import Audit
from filedge.errors import SurroundingsError

_COMMIT = "commit"


def begin_turns(audit: Audit, run: str) -> None:
    audit.insert("turn", [(run, 0)])


def current_turn(audit: Audit, run: str) -> int | None:
    """The number of the task that may commit, or None once the run has ended."""
    rows = audit.query("SELECT task FROM turn WHERE run = ?", run)
    return int(rows[0][0]) if rows else None


def hold_run(audit: Audit, run: str) -> bool:
    """Whether the run goes on. If so, it cannot be ended before this transaction is."""
    return bool(audit.query("SELECT 1 FROM turn WHERE run = ? FOR SHARE", run))


def hold_commit_lock(audit: Audit) -> None:
    """Until the connection ends."""
    cast(Postgres, audit.database).hold(_COMMIT)


def pass_turn(audit: Audit, run: str, task: int) -> None:
    audit.query("UPDATE turn SET task = ? WHERE run = ?", task, run)


def end_turns(audit: Audit) -> None:
    """Wait for a task that is in the middle of a commit. After this no task starts another."""
    with cast(Postgres, audit.database).locked(_COMMIT, SurroundingsError("a task is still committing"), 0):
        audit.query("DELETE FROM turn")
