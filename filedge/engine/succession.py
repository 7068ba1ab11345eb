"""How a file stands to those that are delivered: whose place it takes, and whether the destinations can allow that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from filedge.audit import letters, loads
from filedge.audit.records import Load
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition
from filedge.engine.arrivals import Arrival
from filedge.engine.delivery import ALL_LINES
from filedge.engine.ledger import same_rows
from filedge.exporters.protocol import Marker, Table

Held = Sequence[tuple[Table, Mapping[str, Marker]]]  # each table, with its markers by the hashes that it holds


def for_good(held: Held, hash: str) -> list[Table]:
    """The tables that hold a file, and cannot give it back."""
    return [table for table, own in held if hash in own and (not table.options.retracts or own[hash].mode == "merge")]


def why_for_good(table: Table) -> str:
    if table.options.readable:
        return f"{table.id} has merged it, and what that overwrote is gone"
    return f"{table.id} has published it, and messages cannot be taken back"


def prepared(audit: Audit, definition: Definition, held: Held, arrival: Arrival) -> Arrival:
    """With the lines that tables have already, or with an objection."""
    already: dict[str, int] = dict(arrival.notes.get("already", {}))
    if objection := next(_objections(audit, definition, held, arrival, already), None):
        return replace(arrival, objection=objection)
    keeps = arrival.before.load if arrival.before and ALL_LINES in already.values() else None
    return replace(arrival, notes={**arrival.notes, "already": already}, must_equal=keeps) if already else arrival


def _objections(
    audit: Audit, definition: Definition, held: Held, arrival: Arrival, already: dict[str, int]
) -> Iterator[str]:
    """It fills in `already` as it goes."""
    shared = [each for each in arrival.starts if each.rows]
    if shared and not any(each.state == "committed" for each in shared) and definition.source.on_resend == "append":
        if shared[-1].state == "undone":
            yield "it starts with a file that was undone, whose rows would come back. To load all of it, rename it."
        yield (
            "it starts like the file delivered under this name, and then differs, so some rows would be there twice. "
            "To load all of it as new rows, rename it."
        )
    for hash in arrival.displaces:
        for table in for_good(held, hash):
            before = loads.by_hash(audit, [hash])[hash].load
            start = next((each for each in arrival.starts if each.file_hash == hash), None)
            if hash == arrival.hash and before.notes["rows_id"] == definition.rows_id:
                already[table.id] = ALL_LINES
            elif hash == arrival.hash:
                yield f"{why_for_good(table)}, so it cannot be loaded under other columns or steps."
            elif start and not (start.torn and start.rows):
                already[table.id] = before.notes.get("last_line", 0)
            else:
                how = "cuts through a line of" if start else "is to replace"
                yield f"it {how} the file loaded under this name. {why_for_good(table)}. To load all of it, rename it."
    for table, own in held if arrival.before else ():
        if table.options.needs_order and table.id not in already and arrival.before:
            later = audit.query("SELECT file_hash FROM loads WHERE place > ?", arrival.before.load.place)
            if any(hash in own for (hash,) in later):
                yield (
                    f"{table.id} has merged later files, whose changes it would overwrite. Set its sequence_by; or "
                    "drop that table, and fill it again with `filedge reload --missing`."
                )


def concluded(
    audit: Audit, definition: Definition, commit_id: str, pairs: Sequence[tuple[Arrival, Load]]
) -> list[Load]:
    """The loads with their places, and with what follows for the corrections and debtors of those they replace."""
    first, found = loads.next_place(audit), []
    for arrival, load in pairs:
        notes = (
            {**load.notes, **_legacy(audit, definition, commit_id, arrival, load)} if arrival.displaces else load.notes
        )
        keeps_place = arrival.before and "supersedes" not in arrival.notes  # unless it has been sent again
        place = arrival.before.load.place if arrival.before and keeps_place else first + load.number
        found.append(replace(load, place=place, notes=notes))
    return found


def _legacy(audit: Audit, definition: Definition, commit_id: str, arrival: Arrival, load: Load) -> dict[str, Any]:
    kin, notes = [*arrival.extends, arrival.hash], dict[str, Any]()
    if fixes := [each.load for each in loads.corrections_of(audit, arrival.displaces)]:
        # A correction stays for as long as the lines that it stands in for are still there, and still rejected.
        rejected = {(each.item, each.spot) for each in letters.of(audit, commit_id, load)}
        stale = [each.file_hash for each in fixes if each.corrects not in kin or letters.spots(each) - rejected]
        notes |= {"supersedes": [*load.supersedes, *stale], "corrections_withdrawn": len(stale)} if stale else {}
    before = [each.load for each in loads.by_hash(audit, kin).values()]
    alike = all(each.notes["rows_id"] == definition.rows_id for each in before) and not any(
        each.torn for each in arrival.starts if each.state == "committed"
    )
    compares = any(step.effect.compares for step in definition.steps.values())
    if before and alike and (not compares or all(same_rows(each, load) for each in before)):
        notes["same_keys"] = True
    return notes
