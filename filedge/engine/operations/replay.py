"""Dead letters given another try. Corrected rows load as a small file of their own, which names the one it corrects."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from filedge.audit import loads, missed_observations, remerges
from filedge.audit.records import Decision, Load, RejectedRow
from filedge.definition.pipeline import Definition
from filedge.engine.checks.validate_file import LINE, validate_planned
from filedge.engine.loading.load_files import load
from filedge.engine.loading.session import Session
from filedge.engine.operations.remerge import remerge
from filedge.engine.planned_file import PlannedFile, planned_correction, spellings_of
from filedge.errors import DataError, FiledgeError, UsageError
from filedge.libraries import pa
from filedge.results.audit import EventKind
from filedge.results.files import MissedObservation
from filedge.rows.arrays import as_text, whole

Cells = Mapping[str, str | None]


class CorrectedRow(Struct, frozen=True):
    rejected: RejectedRow
    cells: Cells
    values: Cells = {}  # as they are delivered


def _correction(definition: Definition, file: Load, rows: Sequence[CorrectedRow], decision: Decision) -> PlannedFile:
    content = {
        "corrects": file.id,
        "name": file.name,
        "decision": decision.detail,
        "nonce": os.urandom(8).hex(),  # the same correction, made again after an undo, is another file
        "presumes_point": not file.facts.point_in_doubt,
        "spellings": [[*column, spelling] for column, spelling in spellings_of(definition, file).items()],
        "rows": [
            {"item": was.item, "line": was.line, "spot": was.position, "plain": was.native, "cells": cells}
            for was, cells in ((row.rejected, row.cells) for row in rows)
        ],
    }
    return planned_correction(json.dumps(content).encode())


def _refuse_what_would_be_wrong(session: Session, items: set[str]) -> None:
    advice = "Correct the file itself, and load that."
    for id, step in session.definition.steps.items():
        if step.item in items and step.effect.compares:
            raise UsageError(f"{id} ranks each file's rows among themselves, so none can join later", advice=advice)
    for table in session.tables:
        if table.item in items and table.options.needs_order:
            raise UsageError(f"{table.id} has no sequence_by, so an old row would overwrite newer ones", advice=advice)


def _tried(
    definition: Definition, file: Load, rows: Sequence[CorrectedRow], decision: Decision
) -> tuple[dict[int, str], dict[int, Cells]]:
    """By their index: why rows would still be rejected, and the values of the others."""
    # Each has a line to itself here, since the children of a JSON record share one.
    apart = [replace(row, rejected=replace(row.rejected, line=at)) for at, row in enumerate(rows)]
    trial = validate_planned(
        definition, _correction(definition, file, apart, decision), rows=len(rows), every_rejection=True
    )
    reasons = {each.line: each.text for each in reversed(trial.rejections)}
    empty = "its cells are empty. Fill them in; _record is not read"
    reasons |= {at: empty for at, row in enumerate(rows) if not any(row.cells.values())}
    texts = (pa.table({name: as_text(whole(own[name])) for name in own.column_names}) for own in trial.rows.values())
    return reasons, {int(row[LINE]): row for own in texts for row in own.to_pylist()}


def replay_rows(
    session: Session, rows: Sequence[CorrectedRow], decision: Decision
) -> Iterator[tuple[CorrectedRow, str | None]]:
    """Each row, with why it is still rejected or else None. Those of one file that pass share a commit."""
    _refuse_what_would_be_wrong(session, {row.rejected.item for row in rows})
    files = loads.by_id(session.audit, {row.rejected.delivery for row in rows})
    for hash, group in groupby(rows, lambda row: row.rejected.delivery):
        file, own = files[hash].load, list(group)
        reasons, values = _tried(session.definition, file, own, decision)
        if passing := [row for at, row in enumerate(own) if at not in reasons]:
            failed = len(session.journal.failed)
            load(session, [_correction(session.definition, file, passing, decision)], keep_failures=False)
            if session.journal.failed[failed:]:
                reasons = dict.fromkeys(range(len(own)), "it failed with the other corrections of its file") | reasons
        yield from ((replace(row, values=values.get(at, {})), reasons.get(at)) for at, row in enumerate(own))
    if owed := remerges.owed(session.audit):
        remerge(session, session.originals(None), owed)


def replay_observations(
    session: Session, observations: Sequence[MissedObservation], decision: Decision
) -> Iterator[tuple[MissedObservation, str | None]]:
    """The same for observations. One that is sent twice, after a crash, has the same idempotency key."""
    aspects, down = session.aspects, dict[str, str]()
    for missed in observations:
        session.check_cancelled()
        reason = down.get(missed.aspect)
        if missed.aspect not in (aspects.observers if aspects else ()):
            reason = f"the pipeline has no aspect {missed.aspect} that is enabled"
        elif aspects and not reason:
            try:
                aspects.replay(missed, missed_observations.payload(session.audit, missed))
            except FiledgeError as error:
                reason = str(error)
                if not isinstance(error, DataError):
                    down[missed.aspect] = reason
            else:
                missed_observations.close(session.audit, missed, EventKind.OBSERVED, decision)
        yield missed, reason
