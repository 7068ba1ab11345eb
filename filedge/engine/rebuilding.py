"""An Audit DB that is lost, or an older copy, brought up to what the destinations' markers say."""

from __future__ import annotations

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import cast

from filedge.audit import commits, loads
from filedge.audit.records import Intent, Load
from filedge.definition.pipeline import Step
from filedge.engine.memory import KeyWriter, owner
from filedge.engine.session import Session
from filedge.errors import UsageError, surroundings
from filedge.exporters.protocol import HASH, Destination, Marker, Table
from filedge.rows.arrays import arrow_type, as_text, mask, whole
from filedge.rows.batch import Rows
from filedge.rows.child import Children
from filedge.rows.libraries import np, pa, pc
from filedge.rows.reading import Typed
from filedge.steps.protocol import Step as Runnable


@dataclass(frozen=True)
class Rebuilt:
    files: Mapping[str, int]  # by their state
    keys: int
    rejected: int  # rows whose dead letters are lost
    to_reload: int  # files that the next run reads again, for their keys


def rebuild(session: Session, decision: Mapping[str, str]) -> Rebuilt:
    audit, found = session.audit, defaultdict[str, list[tuple[Table, Marker]]](list)
    for place, destination in session.opened:
        markers = [each for each in destination.markers(detailed=True) if each.pipeline == session.pipeline.id]
        for table in place.tables:
            for marker in place.own(table, markers):
                found[marker.file_hash].append((table, marker))
    markers = [marker for own in found.values() for _, marker in own]
    known, ids = commits.states(audit), {marker.audit_id for marker in markers}
    if len(ids | ({audit.id} if known else set())) > 1:
        raise UsageError(
            f"the destinations and {audit.where} belong to different audits, which cannot be joined. "
            "Give the pipeline an empty Audit DB, and only the destinations of one audit."
        )
    if not (new := {marker.commit_id: marker for marker in markers if marker.commit_id not in known}):
        raise UsageError(f"{audit.where} knows every commit that the destinations have. There is nothing to rebuild.")

    latest = {hash: max((marker for _, marker in own), key=_age) for hash, own in found.items()}
    files = {hash: Load.of((d := json.loads(each.detail))["number"], hash, d["load"]) for hash, each in latest.items()}
    states = {
        hash: next((m.state for _, m in own if m.state != "delivered" and _age(m) == _age(latest[hash])), "committed")
        for hash, own in found.items()
    }
    heirs = {
        hash: load.file_hash
        for load in files.values()
        for hash in load.supersedes
        if hash in latest and _age(latest[hash]) <= _age(latest[load.file_hash])
    }
    states |= dict.fromkeys(heirs, "superseded")
    by_commit = defaultdict[str, list[Load]](list)
    for hash, load in sorted(files.items(), key=lambda each: each[1].place):
        while load.corrects in heirs:
            load = replace(load, corrects=heirs[load.corrects])
        by_commit[latest[hash].commit_id].append(load)

    owners: dict[str, int] = {}
    with audit.transaction():
        audit.query("UPDATE stamp SET audit_id = ?", ids.pop())
        audit.record([("rebuilt", None, {**decision, "commits": len(new)})])
        # What an older copy has of these files is out of date.
        restored = [load for id in new for load in by_commit[id]]
        audit.among(
            "UPDATE loads SET state = 'reloaded', owed = NULL WHERE file_hash IN (...)",
            (each.file_hash for each in restored),
        )
        for hash, state in loads.states(audit).items():
            if state == "committed" and states.get(hash) == "undone":
                loads.undo(audit, [files[hash]], decision)
            elif state == "committed" and states.get(hash) == "superseded":
                loads.supersede(audit, [hash], heirs.get(hash, ""), "retraction")
        for id, marker in sorted(new.items(), key=lambda each: _age(each[1])):
            own, at = by_commit[id], dt.datetime.fromisoformat(marker.loaded_at)
            tables = sorted({table.id for load in own for table, _ in found[load.file_hash]})
            serial = commits.adopt(
                audit, Intent(id, marker.definition_id, at, tables, own), [states[each.file_hash] for each in own]
            )
            live = [load for load in own if states[load.file_hash] == "committed"]
            owners |= {load.file_hash: int(owner(serial, load.number)) for load in live}
            audit.insert("debts", ((id, load.number, loads.ANYONE) for load in live if load.counts.dropped))
        keys = _restore_keys(session, owners)
        owed = list(loads.by_hash(audit, owners).values()) if keys is None else []
        loads.owe_reloads(audit, owed)
    tally = {
        state: sum(states[each.file_hash] == state for each in restored)
        for state in ("committed", "superseded", "undone")
    }
    return Rebuilt(tally, keys or 0, sum(files[hash].counts.rejected for hash in owners), len(owed))


def _age(marker: Marker) -> int:
    """Commits' times can be equal, but the chain grows with each."""
    return int(json.loads(marker.detail)["head"][0])


def _restore_keys(session: Session, owners: Mapping[str, int]) -> int | None:
    """Work dedupe's keys out from the delivered rows. None if that cannot be done for every step."""
    sources = [
        (step, _source_of_keys(session, step)) for step in session.definition.steps.values() if step.effect.remembers
    ]
    if not all(source for _, source in sources):
        return None
    writer, count = KeyWriter(session.audit, ""), 0
    for step, source in sources:
        assert source
        for rows, hashes in _delivered(step, *source):
            keys = cast(Runnable, step.options).run(rows).keys
            assert keys
            at = pc.index_in(hashes, pa.array(list(owners), pa.string()))
            own = keys.keyed & mask(at.is_valid())
            writer.add(str(keys.space), keys.digests[own], np.array(list(owners.values()))[at.filter(own).to_numpy()])
            count += int(own.sum())
    writer.flush()
    return count


def _key_columns(step: Step) -> list[str]:
    return list(getattr(step.options, "by", ()) or step.columns)


def _source_of_keys(session: Session, step: Step) -> tuple[Destination, Table] | None:
    """A table with all of the item's rows, in which the key's columns are as the step saw them."""
    definition, names = session.definition, set(_key_columns(step))
    later = (
        each
        for id, each in definition.steps.items()
        if each.item == step.item and id not in definition.graph.ancestors[step.id]
    )
    if not step.effect.groups or any(names & {*each.effect.writes, *each.effect.drops} for each in later):
        return None
    for place, destination in session.opened:
        for table in place.tables:
            whole_item = table.item == step.item and table.options.readable and table.options.mode == "append"
            held = {each.file_hash for each in place.own(table, destination.markers())} if whole_item else set()
            if (
                whole_item
                and names <= destination.columns(table).keys()
                and all(each.load.file_hash in held for each in loads.live(session.audit))
            ):
                return destination, table
    return None


def _delivered(step: Step, destination: Destination, table: Table) -> Iterator[tuple[Rows, pa.Array]]:
    names = _key_columns(step)
    for rows in destination.read(table, [*names, HASH]):
        with surroundings(table.id, pa.ArrowException):
            columns = {name: whole(rows[name]).cast(arrow_type(table.columns[name])) for name in names}
        nowhere = np.zeros(len(rows), np.int32)
        typed = {name: Typed(values) for name, values in columns.items()}
        yield (
            Rows(step.item, step.columns, nowhere, nowhere, columns.__getitem__, typed.__getitem__, Children()),
            as_text(whole(rows[HASH])),
        )
