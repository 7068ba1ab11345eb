"""Loading files again: when a person asks, to fill a destination, or because they depended on a file that has gone."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from filedge.audit import dependencies, failures, loads, remerges
from filedge.audit.intake import arrivals
from filedge.audit.records import ALL_LINES, Decision, LoadPlan, PendingWork, StoredLoad, now
from filedge.engine.loading import load_files
from filedge.engine.loading.groups import Group
from filedge.engine.loading.session import Session
from filedge.engine.operations import duplicates
from filedge.engine.operations.remerge import remerge
from filedge.engine.operations.verify import detailed_markers, discrepancies
from filedge.engine.versions.comeback import repeated_by
from filedge.engine.versions.history import History
from filedge.engine.versions.originals import Originals
from filedge.engine.versions.policy import is_ordered
from filedge.errors import counted
from filedge.results.files import FailedFile, FailureState


def _plan(history: History, stored: StoredLoad, last: StoredLoad | None) -> LoadPlan:
    """What stays of the plan that it was loaded by. `last` is the last of the deliveries."""
    load = stored.load
    repeated = load.plan.repeats and dependencies.upstream_of(history.audit, stored)
    return LoadPlan(
        arrival=load.plan.arrival,
        superseded_before=load.previous_versions,
        extends=load.plan.extends,
        torn=load.plan.torn,
        stages=load.plan.stages,
        repeats=None if repeated and duplicates.is_no_repeat_now(history, load, repeated) else repeated,
        is_late=bool(last and not load.corrects and load.position < last.load.position),
    )


def _load(
    session: Session,
    originals: Originals,
    files: Sequence[StoredLoad],
    decision: Decision,
    skipped: Mapping[str, Collection[str]],
    repeats: Mapping[str, str | None],
    *,
    keep_failures: bool,
) -> list[StoredLoad]:
    """Returns the files that were not found.

    By id, `skipped` has the tables that are to keep what they hold, and `repeats` the delivery that has its rows.
    """
    group, gone = Group(partial(load_files.load, session, keep_failures=keep_failures)), []
    session.progress.expect(sum(each.load.size for each in files))
    last = loads.last_file(session.audit) if is_ordered(session.definition) else None
    history = History(originals, session.cancel)
    for stored in files:
        load = stored.load
        if load.corrects:
            group.flush()  # it may be withdrawn with the file that it corrects
            if loads.states(session.audit, [load.id])[load.id] != stored.state:
                continue
        if planned := originals.of_load(load):
            own = _plan(history, stored, last)
            plan = replace(
                own,
                corrected_rows=planned.plan.corrected_rows,
                corrected=planned.plan.corrected,
                repeats=repeats.get(load.id, own.repeats),
                reload=decision,
                resume_after=dict.fromkeys(skipped.get(load.id, ()), ALL_LINES),
            )
            group.add(replace(planned, before=stored, plan=plan))
        else:
            gone.append(stored)
    group.flush()
    return gone


def _failures(session: Session, originals: Originals, gone: Iterable[StoredLoad], why: str) -> list[FailedFile]:
    common = session.definition.id, now(), FailureState.FAILED
    return [
        FailedFile(load.file_hash, load.name, load.facts.path, *common, str(originals.not_found(load, why)))
        for load in (each.load for each in gone)
    ]


def reload(
    session: Session,
    originals: Originals,
    files: Sequence[StoredLoad],
    decision: Decision,
    skipped: Mapping[str, Collection[str]] | None = None,
) -> None:
    """Each file's new rows take the place of its old ones in one commit. One that fails stays as it was."""
    history, skipped = History(originals, session.cancel), skipped or {}
    coming_back = (each for each in files if not each.is_delivered)
    repeats = {each.load.id: other for each in coming_back if (other := repeated_by(history, each, files))}
    files = sorted(files, key=lambda each: each.load.position)
    originals.require(_for_merges(session, files, skipped), "must be read again for a merge")
    reopened = duplicates.differing(history, [each.load for each in files if each.is_delivered])
    ordered = {table.id for table in session.tables if table.options.mode != "append"}
    if any(ordered.difference(each) for each in skipped.values()):
        # What was a duplicate to `append` tables may be a later delivery to the table that is being filled.
        reopened += arrivals.duplicates_of(session.audit, skipped)
    with session.audit.transaction():
        arrivals.reopen(session.audit, reopened)
    gone = _load(session, originals, files, decision, skipped, repeats, keep_failures=False)
    session.fail(_failures(session, originals, gone, "must be read again"), keep=False)
    if reopened:
        duplicates.settle_open(session, originals)
    finish_pending(session, originals, last_chance=True)


def add_after_all(session: Session, originals: Originals, file: StoredLoad, decision: Decision) -> None:
    """Give the `append` tables the rows of a delivery that they left out as a duplicate."""
    originals.require([file], "must be read again")
    _load(session, originals, [file], decision, {}, {file.load.id: None}, keep_failures=False)


def _for_merges(
    session: Session, files: Sequence[StoredLoad], skipped: Mapping[str, Collection[str]]
) -> list[StoredLoad]:
    """The files that must be there to be merged again, once these have been."""
    merges = [table for table in session.tables if table.options.merges]
    merged = [each for each in files if any(table.id not in skipped.get(each.load.id, ()) for table in merges)]
    if any(each.load.facts.rows_id != session.definition.rows_id for each in merged):
        return loads.live(session.audit)
    if merged and any(table.options.needs_order for table in merges):
        return [merged[0], *loads.live(session.audit, min(each.load.first_position for each in merged))]
    return []


def fill(session: Session, originals: Originals, decision: Decision) -> None:
    """Deliver each file to the tables that lack it, or hold other rows of it than the audit says."""
    session.prepare()
    with session.audit.transaction():
        remerges.take_up_again(session.audit)
    lacking: dict[str, set[str]] = {}
    for each in discrepancies(session, detailed_markers(session)):
        lacking.setdefault(each.delivery, set()).add(each.table)
    files = [each for each in loads.live(session.audit) if each.load.id in lacking]
    ids = {table.id for table in session.tables}
    # Under other columns or steps it goes to all tables again, so that all hold the same rows.
    same = (each.load for each in files if each.load.facts.rows_id == session.definition.rows_id)
    skipped = {load.id: ids - lacking[load.id] for load in same}
    if others := len(files) - len(skipped):
        session.notice(f"{counted(others, 'file')} had other columns or steps, and so will be replaced everywhere.")
    reload(session, originals, files, decision, skipped)


def finish_pending(session: Session, originals: Originals, *, last_chance: bool) -> None:
    """The reloads that are still to be done. With `last_chance` the merging too, and what cannot be found fails."""
    audit, tried = session.audit, set[str]()
    failed = {(each.file_hash, each.name) for each in session.journal.failed}
    decision = Decision(why="a file that it depended on was taken out or changed, or its commit was cut short")
    while pending := [e for e in dependencies.pending(audit, PendingWork.RELOAD) if e.load.id not in tried]:
        tried |= {each.load.id for each in pending}
        due = [each for each in pending if (each.load.file_hash, each.load.name) not in failed]
        gone = _load(session, originals, due, decision, {}, {}, keep_failures=True)
        known = {(failure.file_hash, failure.name) for failure in failures.unresolved(audit)}
        unknown = (each for each in gone if last_chance and (each.load.file_hash, each.load.name) not in known)
        session.fail(_failures(session, originals, unknown, "must be read again, to bring the tables up to date"))
    if last_chance and (owed := remerges.owed(audit)):
        remerge(session, originals, owed)
