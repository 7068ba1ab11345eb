"""How a file stands to those that are delivered: whose place it takes, and whether the destinations can allow that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from filedge.audit import letters, loads
from filedge.audit.records import Counts, Filed, Load
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition
from filedge.engine.delivery.writer import ALL_LINES
from filedge.errors import DataError
from filedge.exporters.protocol import Marker, Table
from filedge.sources.hashed_file import Arrival, Kept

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
    kept = [Kept(ALL_LINES, arrival.before.load.counts, id) for id in already] if arrival.before else []
    try:
        _refuse_undone_rows(definition, arrival)
        for table, own in (each for each in held if each[0].id not in already):
            if found := _kept(audit, definition, table, own, arrival):
                already[table.id] = found.line
                kept.append(found)
            if table.options.needs_order and arrival.reloads and already.get(table.id) != ALL_LINES:
                _refuse_disorder(audit, table, own, arrival.reloads)
    except DataError as error:
        return replace(arrival, objection=str(error))
    return replace(arrival, notes={**arrival.notes, "already": already}, kept=kept) if already else arrival


def _refuse_undone_rows(definition: Definition, arrival: Arrival) -> None:
    shared = [each for each in arrival.starts if each.rows and each.state != "superseded"]
    wanted = arrival.before or arrival.requeued or definition.source.on_resend == "supersede"
    if shared and shared[-1].state == "undone" and not wanted:
        raise DataError(
            "it starts with a file that was undone, whose rows would come back. If they should, requeue it."
        )


def _kept(
    audit: Audit, definition: Definition, table: Table, own: Mapping[str, Marker], arrival: Arrival
) -> Kept | None:
    """What the table has of this file for good: all of it, or the lines of a shorter version."""
    starts = {each.file_hash: each for each in arrival.starts}
    others = (hash for hash in arrival.displaces if hash != arrival.hash and hash not in starts)
    candidates = (*([arrival.hash] if arrival.before else []), *others, *reversed(starts))
    if (hash := next((each for each in candidates if for_good([(table, own)], each)), None)) is None:
        return None
    merges = table.options.readable and not table.options.retracts
    if merges and _follows_a_stall(audit, arrival):
        return None  # merging all of it again puts right what the unfinished copy overwrote
    filed, why = loads.by_hash(audit, [hash])[hash], why_for_good(table)
    before, start = filed.load, starts.get(hash)
    if hash == arrival.hash:
        if before.notes["rows_id"] != definition.rows_id:
            raise DataError(f"{why}, so it cannot be loaded under other columns or steps.")
        return Kept(ALL_LINES, before.counts, table.id)
    if start and start.by_rows:  # then each item may have lines of its own, as sheets do
        item = table.item if table.item in definition.items else definition.steps[table.item].item
        line = before.notes["imprints"].get(item, {}).get("last_line", 0)
        return Kept(line, before.items.get(item, Counts()), table.id, item)
    last = before.notes.get("last_line", 0)
    if start and not (start.torn and start.rows):
        return Kept(last, before.counts, table.id)
    if start and [each.line for each in letters.still_open(audit, [filed])].count(last) == len(before.items) == 1:
        return Kept(last - 1, before.counts + Counts(-1, 0, -1, 0), table.id)  # the line that was cut never got there
    if start and merges and arrival.requeued:
        return None
    how = "cuts through a line of" if start else "is to replace"
    advice = "To merge all of it, requeue it" if start and merges else "To load all of it, rename it"
    raise DataError(f"it {how} the file loaded under this name. {why}. {advice}.")


def _follows_a_stall(audit: Audit, arrival: Arrival) -> bool:
    """Whether a start of it was loaded after a longer one, or after all of it."""
    hashes = [*arrival.extends, *([arrival.hash] if arrival.before else [])]
    known = loads.by_hash(audit, hashes)
    places = [known[hash].load.place for hash in hashes if known[hash].load.counts.read]
    return places != sorted(places)


def overtakers(audit: Audit, files: Sequence[Filed]) -> bool:
    """Whether one of these has grown since another file came, so that its lines are no longer in one place in time."""
    for load in (each.load for each in files if each.load.forebears):
        first = min((each.load.place for each in loads.versions(audit, load)), default=load.place)
        if audit.query("SELECT 1 FROM loads WHERE state = 'committed' AND place > ? AND place < ?", first, load.place):
            return True
    return False


def _refuse_disorder(audit: Audit, table: Table, own: Mapping[str, Marker], before: Filed) -> None:
    if any(hash in own for (hash,) in audit.query("SELECT file_hash FROM loads WHERE place > ?", before.load.place)):
        raise DataError(
            f"{table.id} has merged later files, whose changes it would overwrite. Set its sequence_by; or "
            "drop that table, and fill it again with `filedge reload --missing`."
        )
    if overtakers(audit, [before]):
        raise DataError(
            f"it grew after other files came, which its first lines would overwrite. Give {table.id} a sequence_by."
        )


def to_restore(audit: Audit, definition: Definition, gone: Sequence[str]) -> list[Filed]:
    """If these files go: the one that a table in `replace` mode must then hold again, with its corrections."""
    last, previous = loads.last_file(audit), loads.last_file(audit, gone)
    if previous and last != previous and any(each.options.replaces for each in definition.exporters.values()):
        return [previous, *loads.corrections_of(audit, [previous.load.file_hash])]
    return []


def concluded(
    audit: Audit, definition: Definition, commit_id: str, pairs: Sequence[tuple[Arrival, Load]]
) -> list[Load]:
    """The loads with their places, and with what follows for the corrections and debtors of those they replace."""
    first, found = loads.next_place(audit), []
    for arrival, load in pairs:
        notes = (
            {**load.notes, **_legacy(audit, definition, commit_id, arrival, load)} if arrival.displaces else load.notes
        )
        place = arrival.reloads.load.place if arrival.reloads else first + load.number
        found.append(replace(load, place=place, notes=notes))
    return found


def _legacy(audit: Audit, definition: Definition, commit_id: str, arrival: Arrival, load: Load) -> dict[str, Any]:
    kin, notes = [*arrival.extends, arrival.hash], dict[str, Any]()
    if fixes := [each.load for each in loads.corrections_of(audit, arrival.displaces)]:
        # A correction stays for as long as the lines that it stands in for are still there, and still rejected.
        rejected = {(each.item, each.spot) for each in letters.of(audit, commit_id, load)}
        stale = [each.file_hash for each in fixes if each.corrects not in kin or letters.spots(each) - rejected]
        if stale:
            notes |= {"supersedes": [*load.supersedes, *stale], "corrections_withdrawn": len(stale)}
        last = loads.last_file(audit)
        if (
            any(each.options.replaces for each in definition.exporters.values())
            and last
            and last.load.file_hash not in kin
        ):
            notes["corrections_owed"] = True  # a later file has replaced their rows, and this one may replace it
    before = [each.load for each in loads.by_hash(audit, kin).values()]
    alike = all(each.notes["rows_id"] == definition.rows_id for each in before) and not any(
        each.torn for each in arrival.starts if each.state == "committed"
    )
    compares = any(step.effect.compares for step in definition.steps.values())
    if before and alike and (not compares or all(each.has_rows_of(load) for each in before)):
        notes["same_keys"] = True
    return notes
