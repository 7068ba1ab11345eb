"""Dead letters given another try. Corrected rows load as a small file of their own, which names the one it corrects."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from filedge.audit import loads, missed_observations
from filedge.audit.records import DeadLetter, MissedObservation, StoredLoad
from filedge.definition.pipeline import Definition
from filedge.engine.checks.validate_file import LINE, validate_planned
from filedge.engine.loading.load_files import load
from filedge.engine.loading.session import Session
from filedge.errors import FiledgeError, UsageError
from filedge.libraries import pa
from filedge.rows.arrays import as_text, whole
from filedge.sources.hashed_file import Arrival
from filedge.sources.listing import DirectoryEntry

Cells = Mapping[str, str | None]


class CorrectedRow(Struct, frozen=True):
    letter: DeadLetter
    cells: Cells
    values: Cells = {}  # as they are delivered

    @property
    def changes(self) -> dict[str, tuple[str | None, str | None]]:
        before = {} if isinstance(self.letter.original, str) else self.letter.original
        return {name: (before.get(name), cell) for name, cell in self.cells.items() if before.get(name) != cell}


def arrival_of(content: bytes) -> Arrival:
    about, positions = json.loads(content), dict[str, list[str]]()
    for row in about["rows"]:
        positions.setdefault(row["item"], []).append(row["spot"])
    return Arrival(
        DirectoryEntry(about["name"]),
        len(content),
        hashlib.sha256(content).hexdigest(),
        content,
        notes={"letters": positions, "corrected": about["decision"]},
        corrects=about["corrects"],
        spellings={(item, column): spelling for item, column, spelling in about["spellings"]},
    )


def _correction(
    definition: Definition, file: StoredLoad, fixes: Sequence[CorrectedRow], decision: Mapping[str, str]
) -> Arrival:
    notes = file.load.notes
    rows = [
        {
            "item": fix.letter.item,
            "line": fix.letter.line,
            "spot": fix.letter.position,
            "plain": fix.letter.native,
            "cells": fix.cells,
        }
        for fix in fixes
    ]
    content: dict[str, Any] = {
        "corrects": file.load.file_hash,
        "name": file.load.name,
        "decision": dict(decision),
        "nonce": os.urandom(8).hex(),  # the same correction, made again after an undo, is another file
        "presumes_point": not notes.get("point_in_doubt"),
        "spellings": [
            [item, column, spelling]
            for item, declared in definition.items.items()
            for column in declared.columns
            if (spelling := notes.get("spellings", {}).get(f"{item}.{column}"))
        ],
        "rows": rows,
    }
    return arrival_of(json.dumps(content).encode())


def _refuse_what_would_be_wrong(session: Session, items: set[str]) -> None:
    advice = "Correct the file itself, and load that."
    for id, step in session.definition.steps.items():
        if step.item in items and step.effect.compares:
            raise UsageError(f"{id} ranks each file's rows among themselves, so none can join later", advice=advice)
    for table in (table for place in session.places for table in place.tables):
        if table.item in items and table.options.needs_order:
            raise UsageError(f"{table.id} has no sequence_by, so an old row would overwrite newer ones", advice=advice)


def replay_rows(
    session: Session, fixes: Sequence[CorrectedRow], decision: Mapping[str, str]
) -> Iterator[tuple[CorrectedRow, str | None]]:
    """Each fix, with why it is still rejected or else None. Those of one file that pass share a commit."""
    _refuse_what_would_be_wrong(session, {fix.letter.item for fix in fixes})
    files = loads.by_hash(session.audit, {fix.letter.file_hash for fix in fixes})
    for hash, own in groupby(fixes, lambda fix: fix.letter.file_hash):
        listed = list(own)
        # For the trial each has a line to itself, since the children of a JSON record share one.
        apart = [replace(fix, letter=replace(fix.letter, line=at)) for at, fix in enumerate(listed)]
        correction = _correction(session.definition, files[hash], apart, decision)
        trial = validate_planned(session.definition, correction, rows=len(listed), every_fault=True)
        reasons = {each.line: each.text for each in reversed(trial.rejections)}
        empty = "its cells are empty. Fill them in; _record is not read"
        reasons |= {at: empty for at, fix in enumerate(listed) if not any(fix.cells.values())}
        texts = (
            pa.table({name: as_text(whole(rows[name])) for name in rows.column_names}) for rows in trial.rows.values()
        )
        values = {int(row[LINE]): row for rows in texts for row in rows.to_pylist()}
        if passing := [fix for at, fix in enumerate(listed) if at not in reasons]:
            failed = len(session.report.failed)
            load(session, [_correction(session.definition, files[hash], passing, decision)], keep_failures=False)
            if session.report.failed[failed:]:
                reasons = (
                    dict.fromkeys(range(len(listed)), "it failed with the other corrections of its file") | reasons
                )
        yield from ((replace(fix, values=values.get(at, {})), reasons.get(at)) for at, fix in enumerate(listed))


def replay_observations(
    session: Session, missed: Sequence[MissedObservation], decision: Mapping[str, str]
) -> Iterator[tuple[MissedObservation, str | None]]:
    """The same for observations. One that is sent twice, after a crash, has the same idempotency key."""
    aspects, down = session.aspects, dict[str, str]()
    for letter in missed:
        reason = down.get(letter.aspect)
        if letter.aspect not in (aspects.observers if aspects else ()):
            reason = f"the pipeline has no aspect {letter.aspect} that is enabled"
        elif aspects and not reason:
            try:
                aspects.replay(letter, missed_observations.payload(session.audit, letter))
            except FiledgeError as error:
                reason = str(error)
                if error.exit_code != 1:
                    down[letter.aspect] = reason
            else:
                missed_observations.close_missed(session.audit, letter, "observed", decision)
        yield letter, reason
