"""Changing what is delivered, or the audit. Each call records who asked and why, and can be a dry run."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from msgspec.structs import asdict, replace

from filedge.api.opening import names, session_for
from filedge.audit import loads, public
from filedge.audit.records import Decision, who
from filedge.cancellation import CancelToken
from filedge.engine.loading.mode import Mode, Purpose
from filedge.engine.loading.report import Listener
from filedge.engine.operations import migrate as migrating
from filedge.engine.operations import reload as reloading
from filedge.engine.operations import requeue as requeueing
from filedge.engine.operations import resolve as resolving
from filedge.engine.operations import undo as undoing
from filedge.engine.operations.rebuild_audit import rebuild
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import UsageError, quoted
from filedge.results.files import Answer
from filedge.results.runs import Migration, RebuiltAudit, Report, Requeued, Resolved, Undone, UndoPlan


def _declined() -> UsageError:
    return UsageError("Nothing was changed")


def undo(
    pipeline: Pipeline,
    file: PathLike,
    *,
    reason: str,
    confirm: Callable[[UndoPlan], bool] | None = None,
    dir: PathLike | None = None,
    dry_run: bool = False,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
    cancel: CancelToken | None = None,
) -> Undone:
    """Take one file, given by its name or the start of its hash, out of every destination.

    `confirm` is shown what would happen, under the lock. If it returns false, this raises and nothing is changed.
    """
    decision = Decision.by_user(reason)
    with session_for(pipeline, Mode(Purpose.CORRECT, dry_run), audit_db_url, listener, cancel) as session:
        originals = session.originals(dir)
        planned = undoing.plan_undo(session, originals, os.fspath(file))
        plan = UndoPlan(
            undone=public.audited_file(planned.file),
            taken_out=planned.tables,
            corrections=len(planned.corrections),
            dependents=[*(each.load.name for each in planned.dependents), *(each.name for each in planned.duplicates)],
            restored=[each.load.name for each in planned.restored],
            merged_again=planned.merged_again,
            out_of_reach=planned.out_of_reach,
        )
        if confirm and not confirm(plan):
            raise _declined()
        session.check_cancelled()
        undoing.undo(session, originals, planned, decision)
        undone = public.audited_file(loads.by_id(session.audit, [id := planned.file.load.id])[id])
    return Undone(**asdict(replace(plan, undone=undone)), dry_run=dry_run, reloaded=session.journal.report())


def reload(
    pipeline: Pipeline,
    files: PathLike | Sequence[PathLike] = (),
    *,
    reason: str,
    missing: bool = False,
    all_files: bool = False,
    dir: PathLike | None = None,
    dry_run: bool = False,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
    cancel: CancelToken | None = None,
) -> Report:
    """Load `files` or `all_files` again, in place of their rows. With `missing`, fill destinations that lack any."""
    named = names(files)
    if bool(named) + missing + all_files != 1:
        raise UsageError("Name files, or pass one of --missing and --all-files")
    decision = Decision.by_user(reason)
    with session_for(pipeline, Mode(Purpose.RELOAD, dry_run), audit_db_url, listener, cancel) as session:
        originals = session.originals(dir, named)
        if missing:
            reloading.fill(session, originals, decision)
        else:
            chosen = {each.load.id: each for each in (loads.the_one(session.audit, name) for name in named)}
            reloading.reload(
                session, originals, loads.live(session.audit) if all_files else list(chosen.values()), decision
            )
    report = session.journal.report()
    # Files that had failed before are no concern of a reload.
    return replace(report, exit_code=1 if report.failed else 3 if report.still_changing else 0)


def requeue(
    pipeline: Pipeline,
    files: PathLike | Sequence[PathLike],
    *,
    reason: str,
    dismiss: bool = False,
    dry_run: bool = False,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
) -> Requeued:
    """Have the next run try failed files again or, with `dismiss`, pass over them."""
    decision = Decision.by_user(reason)
    with session_for(pipeline, Mode(Purpose.CORRECT, dry_run), audit_db_url, listener) as session:
        chosen = requeueing.requeue(session.audit, names(files), decision, dismiss=dismiss)
    return Requeued(dry_run, [] if dismiss else chosen, chosen if dismiss else [])


def resolve(
    pipeline: Pipeline,
    file: PathLike,
    *,
    answer: Answer | str,
    reason: str,
    dir: PathLike | None = None,
    dry_run: bool = False,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
    cancel: CancelToken | None = None,
) -> Resolved:
    """Say whether a held file is a correction, an addition or a duplicate, and load it accordingly."""
    if answer not in list(Answer):
        raise UsageError(f"the answer cannot be {quoted(answer)}", advice=f"Choose from: {', '.join(Answer)}.")
    decision = Decision.by_user(reason)
    with session_for(pipeline, Mode(Purpose.CORRECT, dry_run), audit_db_url, listener, cancel) as session:
        arrival = resolving.resolve(session, session.originals(dir), names(file)[0], Answer(answer), decision)
    return Resolved(arrival.name, arrival.file_hash, Answer(answer), session.journal.report())


def migrate(
    pipeline: Pipeline,
    *,
    confirm: Callable[[Migration], bool] | None = None,
    dry_run: bool = False,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
    cancel: CancelToken | None = None,
) -> Migration:
    """Add the columns that the destinations lack. `confirm` is as for `undo`, and is asked only if there are any."""
    with session_for(pipeline, Mode(Purpose.SET_UP, dry_run), audit_db_url, listener, cancel) as session:
        changes = migrating.plan_migration(session)
        by_exporter = {each.difference.table.id: each for each in changes}
        added = {id: each.difference.lacks for id, each in by_exporter.items()}
        migration = Migration(dry_run, added, {id: each.where for id, each in by_exporter.items()})
        if changes and confirm and not confirm(migration):
            raise _declined()
        if not dry_run:
            migrating.migrate(session, changes, Decision(who()))
    return migration


def rebuild_audit(
    pipeline: Pipeline,
    *,
    reason: str,
    dry_run: bool = False,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
) -> RebuiltAudit:
    """Rebuild a lost Audit DB from the destinations' markers, or bring an older copy up to them."""
    decision = Decision.by_user(reason)
    with session_for(pipeline, Mode(Purpose.SET_UP, dry_run), audit_db_url, listener) as session:
        return rebuild(session, decision)
