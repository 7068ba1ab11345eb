"""Where a file resumes at each table that has part of it for good, and when it must be refused for that."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from filedge.audit import dead_letters, loads
from filedge.audit.records import ALL_LINES, Counts, StoredLoad
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition
from filedge.engine.delivery.markers import TableMarkers, irreversible_tables, why_irreversible
from filedge.engine.versions.supersede import is_overtaken
from filedge.errors import DataError
from filedge.exporters.protocol import Marker, Table
from filedge.sources.hashed_file import Arrival, ResumePoint


def prepared(audit: Audit, definition: Definition, held: TableMarkers, arrival: Arrival) -> Arrival:
    """With the lines that tables have already, or with an objection."""
    already: dict[str, int] = dict(arrival.notes.get("already", {}))
    kept = [ResumePoint(ALL_LINES, arrival.before.load.counts, id) for id in already] if arrival.before else []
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
            "it starts with a file that was undone, whose rows would come back", advice="If they should, requeue it."
        )


def _kept(
    audit: Audit, definition: Definition, table: Table, own: Mapping[str, Marker], arrival: Arrival
) -> ResumePoint | None:
    """What the table has of this file for good: all of it, or the lines of a shorter version."""
    starts = {each.file_hash: each for each in arrival.starts}
    others = (hash for hash in arrival.displaces if hash != arrival.hash and hash not in starts)
    candidates = (*([arrival.hash] if arrival.before else []), *others, *reversed(starts))
    if (hash := next((each for each in candidates if irreversible_tables([(table, own)], each)), None)) is None:
        return None
    merges = table.options.merges
    if merges and _follows_a_stall(audit, arrival):
        return None  # merging all of it again puts right what the unfinished copy overwrote
    stored, why = loads.by_hash(audit, [hash])[hash], why_irreversible(table)
    before, start = stored.load, starts.get(hash)
    if hash == arrival.hash:
        if before.notes["rows_id"] != definition.rows_id:
            raise DataError(f"{why}, so it cannot be loaded under other columns or steps")
        return ResumePoint(ALL_LINES, before.counts, table.id)
    if start and start.by_rows:  # then each item may have lines of its own, as sheets do
        item = table.item if table.item in definition.items else definition.steps[table.item].item
        line = before.notes["imprints"].get(item, {}).get("last_line", 0)
        return ResumePoint(line, before.items.get(item, Counts()), table.id, item)
    last = before.notes.get("last_line", 0)
    if start and not (start.torn and start.rows):
        return ResumePoint(last, before.counts, table.id)
    if start and [each.line for each in dead_letters.still_open(audit, [stored])].count(last) == len(before.items) == 1:
        return ResumePoint(
            last - 1, before.counts + Counts(-1, 0, -1, 0), table.id
        )  # the line that was cut never got there
    if start and merges and arrival.requeued:
        return None
    how = "cuts through a line of" if start else "is to replace"
    advice = "To merge all of it, requeue it" if start and merges else "To load all of it, rename it"
    raise DataError(f"it {how} the file loaded under this name", advice=f"{why}. {advice}.")


def _follows_a_stall(audit: Audit, arrival: Arrival) -> bool:
    """Whether a start of it was loaded after a longer one, or after all of it."""
    hashes = [*arrival.extends, *([arrival.hash] if arrival.before else [])]
    known = loads.by_hash(audit, hashes)
    places = [known[hash].load.place for hash in hashes if known[hash].load.counts.read]
    return places != sorted(places)


def _refuse_disorder(audit: Audit, table: Table, own: Mapping[str, Marker], before: StoredLoad) -> None:
    if any(hash in own for (hash,) in audit.query("SELECT file_hash FROM loads WHERE place > ?", before.load.place)):
        raise DataError(
            f"{table.id} has merged later files, whose changes it would overwrite",
            advice="Set its sequence_by; or drop that table, and fill it again with `filedge reload --missing`.",
        )
    if is_overtaken(audit, [before]):
        raise DataError(
            "it grew after other files came, which its first lines would overwrite",
            advice=f"Give {table.id} a sequence_by.",
        )
