"""How a file stands to those that are delivered: whose place it takes, and whether the destinations can allow that."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from filedge.audit import dead_letters, loads
from filedge.audit.records import Load, StoredLoad
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition
from filedge.sources.hashed_file import Arrival


def is_overtaken(audit: Audit, files: Sequence[StoredLoad]) -> bool:
    """Whether one of these has grown since another file came, so that its lines are no longer in one place in time."""
    for load in (each.load for each in files if each.load.previous_versions):
        first = min((each.load.place for each in loads.versions(audit, load)), default=load.place)
        if audit.query("SELECT 1 FROM loads WHERE state = 'committed' AND place > ? AND place < ?", first, load.place):
            return True
    return False


def to_restore(audit: Audit, definition: Definition, gone: Sequence[str]) -> list[StoredLoad]:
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
        rejected = {(each.item, each.position) for each in dead_letters.of(audit, commit_id, load)}
        stale = [
            each.file_hash for each in fixes if each.corrects not in kin or dead_letters.positions(each) - rejected
        ]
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
