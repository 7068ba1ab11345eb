"""Rejected rows and missed observations."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from filedge.api.opening import audit_if_any, names, session_for
from filedge.audit import dead_letters as stored
from filedge.audit import loads, missed_observations, public
from filedge.audit.records import Decision, RejectedRow
from filedge.audit.store import Audit
from filedge.cancellation import CancelToken
from filedge.engine.loading.mode import Mode, Purpose
from filedge.engine.loading.report import Listener
from filedge.engine.loading.session import Session
from filedge.engine.operations import replay_sheet
from filedge.engine.operations.replay import CorrectedRow, replay_observations, replay_rows
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import UsageError, environment_errors, quoted
from filedge.results.audit import EventKind
from filedge.results.files import DeadLetter, MissedObservation
from filedge.results.runs import CellChange, ExportedSheet, Replay, ReplayedObservation, ReplayedRow


def _open(audit: Audit | None, file: PathLike | None) -> tuple[Iterator[RejectedRow], list[MissedObservation]]:
    if audit is None:
        return iter(()), []
    if not file:
        return stored.still_open(audit), missed_observations.every(audit)
    [name] = names(file)
    files = loads.meant_by(audit, name)
    hashes = {each.load.file_hash for each in files}
    return stored.still_open(audit, files), [e for e in missed_observations.every(audit) if e.file_hash in hashes]


def dead_letters(
    pipeline: Pipeline,
    file: PathLike | None = None,
    *,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
) -> Iterator[DeadLetter | MissedObservation]:
    """Those that are open, of all delivered files or of one. They are read file by file, as they are asked for."""
    with audit_if_any(pipeline, audit_db_url, listener) as audit:
        rows, missed = _open(audit, file)
        yield from map(public.dead_letter, rows)
        yield from missed


def find_dead_letters(
    pipeline: Pipeline, id: str, *, audit_db_url: str | None = None, listener: Listener | None = None
) -> list[DeadLetter | MissedObservation]:
    """The open one with this id, or those at `FILE:LINE`."""

    def is_meant(each: DeadLetter | MissedObservation) -> bool:
        return id == each.id or (isinstance(each, DeadLetter) and id == f"{each.file_name}:{each.line}")

    if found := list(filter(is_meant, dead_letters(pipeline, audit_db_url=audit_db_url, listener=listener))):
        return found
    raise UsageError(f"there is no open dead letter {quoted(id)}", advice="`filedge dead-letters` lists them.")


def export_dead_letters(
    pipeline: Pipeline,
    out: PathLike,
    file: PathLike | None = None,
    *,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
) -> ExportedSheet:
    """Write the rejected rows to a new CSV file, to correct and then `replay`."""
    with audit_if_any(pipeline, audit_db_url, listener) as audit:
        rows, path = list(_open(audit, file)[0]), Path(out)
    if path.suffix.lower() not in (".csv", ".txt"):
        raise UsageError("the export is CSV, so its name should end in .csv", subject=path)
    if path.exists():
        raise UsageError(f"{path} is there already, and may hold your corrections", advice="Give another name.")
    with environment_errors(path), open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as sheet:
        sheet.write(replay_sheet.sheet_of(pipeline.definition, rows))
    return ExportedSheet(str(path), len(rows))


def _replayed(row: CorrectedRow, still_rejected: str | None) -> ReplayedRow:
    was = row.rejected
    before = {} if isinstance(was.original, str) else was.original
    changes = [
        CellChange(name, before.get(name), cell, row.values.get(name, cell))
        for name, cell in row.cells.items()
        if before.get(name) != cell
    ]
    return ReplayedRow(was.id, was.file_name, was.line, changes, still_rejected)


def _sent(session: Session, decision: Decision) -> list[ReplayedObservation]:
    missed = missed_observations.every(session.audit)
    outcomes = ((e, None) for e in missed) if session.mode.dry_run else replay_observations(session, missed, decision)
    return [ReplayedObservation(each.id, each.aspect, why) for each, why in outcomes]


def replay(
    pipeline: Pipeline,
    sheet: PathLike | None = None,
    *,
    reason: str,
    rows: bool = False,
    observations: bool = False,
    dry_run: bool = False,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
    cancel: CancelToken | None = None,
) -> Replay:
    """Deliver the corrected rows of an exported `sheet`, or all rejected `rows` as they are. None goes twice.

    With `observations`, send what aspects have missed.
    """
    if bool(sheet) == rows and (rows or not observations):
        raise UsageError("Name a corrected sheet or pass --rows, or pass --observations")
    decision, replayed, stale = Decision.by_user(reason), list[ReplayedRow](), list[str]()
    with session_for(pipeline, Mode(Purpose.CORRECT, dry_run), audit_db_url, listener, cancel) as session:
        if sheet or rows:
            corrected, stale = replay_sheet.corrected_rows(session, Path(sheet) if sheet else None)
            replayed = [_replayed(*each) for each in replay_rows(session, corrected, decision)]
        sent = _sent(session, decision) if observations else []
    outcomes = {each.id: each.still_rejected for each in replayed} | {each.id: each.still_missed for each in sent}
    left = dict.fromkeys(stale, "its file has grown or been undone") | {id: why for id, why in outcomes.items() if why}
    return Replay(dry_run, sum(not why for why in outcomes.values()), left, session.journal.rows, replayed, sent)


def dismiss_observations(
    pipeline: Pipeline, aspect: str, *, reason: str, audit_db_url: str | None = None, listener: Listener | None = None
) -> list[MissedObservation]:
    """Give up an aspect's missed observations, and delete their copies of the rows."""
    decision = Decision.by_user(reason)
    with session_for(pipeline, Mode(Purpose.CORRECT), audit_db_url, listener) as session:
        if not (own := [each for each in missed_observations.every(session.audit) if each.aspect == aspect]):
            raise UsageError(f"{quoted(aspect)} has missed no observation")
        for each in own:
            missed_observations.close(session.audit, each, EventKind.UNOBSERVED, decision)
    return own
