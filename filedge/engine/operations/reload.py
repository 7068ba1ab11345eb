"""Loading files again: when a person asks, to fill a destination, or because they depended on a file that has gone."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from filedge.audit import dependencies, failures, loads
from filedge.audit.records import ALL_LINES, Decision, PendingWork, StoredLoad, now
from filedge.engine.loading import load_files
from filedge.engine.loading.groups import Group
from filedge.engine.loading.session import Session
from filedge.engine.operations.originals import OriginalFiles, not_found
from filedge.engine.operations.verify import detailed_markers, discrepancies
from filedge.engine.pipeline import PathLike
from filedge.errors import UsageError, counted
from filedge.results.files import FailedFile, FailureState, LoadState


def _load(
    originals: OriginalFiles,
    files: Sequence[StoredLoad],
    decision: Decision,
    skipped: Mapping[str, Collection[str]],
    *,
    keep_failures: bool,
) -> list[StoredLoad]:
    """`skipped` has, by hash, the tables that are to keep what they hold. Returns the files that were not found."""
    session = originals.session
    group, gone = Group(partial(load_files.load, session, keep_failures=keep_failures)), []
    session.progress.expect(sum(each.load.size for each in files))
    for stored in files:
        load, hash = stored.load, stored.load.id
        if load.corrects:
            group.flush()  # it may be withdrawn with the file that it corrects
            if loads.states(session.audit, [hash])[hash] != stored.state:
                continue
        if planned := originals.find(load):
            plan = replace(
                planned.plan,
                reload=decision,
                resume_after=dict.fromkeys(skipped.get(hash, ()), ALL_LINES),
                superseded_before=load.previous_versions,
                extends=load.plan.extends,
            )
            group.add(replace(planned, before=stored, plan=plan))
        else:
            gone.append(stored)
    group.flush()
    return gone


def _failures(session: Session, gone: Iterable[StoredLoad], why: str) -> list[FailedFile]:
    common = session.definition.id, now(), FailureState.FAILED
    return [
        FailedFile(load.id, load.name, load.facts.path, *common, str(not_found(load, why)))
        for load in (each.load for each in gone)
    ]


def _refuse_a_second_version(session: Session, file: StoredLoad, files: Sequence[StoredLoad]) -> None:
    """`file` is not delivered now."""
    load, versions = file.load, loads.versions(session.audit, file.load)
    if load.corrects:
        raise UsageError(
            f"{load.id[:12]} is a correction that no longer counts", advice="Replay its dead letters again."
        )
    other = next((each.load for each in versions if each.is_delivered or each in files), None)
    if other or (file.state is LoadState.SUPERSEDED and not versions):
        advice = f"Undo {other.id[:12]} first." if other else ""
        raise UsageError(f"another version of {load.name} counts, and rows would be there twice", advice=advice)


def reload(
    originals: OriginalFiles,
    files: Sequence[StoredLoad],
    decision: Decision,
    skipped: Mapping[str, Collection[str]] | None = None,
) -> None:
    """Each file's new rows take the place of its old ones in one commit. One that fails stays as it was."""
    session = originals.session
    for file in files:
        if not file.is_delivered:
            _refuse_a_second_version(session, file, files)
    files = sorted(files, key=lambda each: each.load.sequence)
    if any(table.options.needs_order for table in session.tables):
        originals.require(files, "must be read again")  # it could not be merged in later
    gone = _load(originals, files, decision, skipped or {}, keep_failures=False)
    session.fail(_failures(session, gone, "must be read again"), keep=False)
    run_pending_reloads(session, originals.dir, last_chance=True)


def fill(originals: OriginalFiles, decision: Decision) -> None:
    """Deliver each file to the tables that lack it, or hold other rows of it than the audit says."""
    session = originals.session
    session.prepare()
    lacking: dict[str, set[str]] = {}
    for each in discrepancies(session, detailed_markers(session)):
        lacking.setdefault(each.file_hash, set()).add(each.table)
    files = [each for each in loads.live(session.audit) if each.load.id in lacking]
    ids = {table.id for table in session.tables}
    # Under other columns or steps it goes to all tables again, so that all hold the same rows.
    same = (each.load for each in files if each.load.facts.rows_id == session.definition.rows_id)
    skipped = {load.id: ids - lacking[load.id] for load in same}
    if others := len(files) - len(skipped):
        session.notice(f"{counted(others, 'file')} had other columns or steps, and so will be replaced everywhere.")
    reload(originals, files, decision, skipped)


def run_pending_reloads(session: Session, dir: PathLike | None, *, last_chance: bool) -> None:
    """With `last_chance`, a file that cannot be found is a failure."""
    audit, originals = session.audit, OriginalFiles(session, dir)
    tried = {each.file_hash for each in session.journal.failed}
    decision = Decision(why="a file whose rows or dedupe keys it depended on was taken out or changed")
    while due := [e for e in dependencies.pending(audit, PendingWork.RELOAD) if e.load.id not in tried]:
        tried |= {each.load.id for each in due}
        gone = _load(originals, due, decision, {}, keep_failures=True)
        known = {failure.file_hash for failure in failures.unresolved(audit)}
        unknown = (each for each in gone if last_chance and each.load.id not in known)
        session.fail(_failures(session, unknown, "depended on a file that was taken out, so it must be read again"))
