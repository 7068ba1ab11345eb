"""Dedupe keys worked out from delivered rows, for files that were loaded before the step, or under a lost Audit DB."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import cast

from msgspec import Struct

from filedge.audit.dedupe_index import FILE_BITS, KeyWriter, mark_keyed, unkeyed
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition, Step
from filedge.engine.delivery.markers import TableMarkers
from filedge.errors import environment_errors
from filedge.exporters.protocol import (
    HASH,
    INGESTED_AT,
    Destination,
    Readable,
    Table,
    columns_at,
    deliveries_of,
)
from filedge.libraries import Array, np, pa, pc
from filedge.rows.arrays import arrow_type, mask, whole
from filedge.rows.batch import Rows
from filedge.rows.convert.spelling import Typed
from filedge.rows.keys import namespace_of
from filedge.scripts.process import Children
from filedge.steps import protocol


class Backfill(Struct, frozen=True):
    step: str
    files: Collection[str]  # their hashes
    keys: int | None  # None if no table has them


def key_namespaces(definition: Definition) -> dict[str, Step]:
    """By the namespace of their keys. A nested pipeline's go by its step's id."""
    steps = (step for step in definition.steps.values() if step.effect.remembers)
    return {namespace_of(step.item, step.effect.key) if step.effect.key else step.id: step for step in steps}


def backfill_keys(
    audit: Audit, definition: Definition, markers: Collection[tuple[Destination, TableMarkers]]
) -> Iterator[Backfill]:
    for namespace, step in key_namespaces(definition).items():
        if not (load_ids := unkeyed(audit, namespace)):
            continue
        count = None
        if source := _source(definition, step, markers, load_ids):
            with audit.transaction():
                count = _add_keys(audit, step, *source, load_ids)
                mark_keyed(audit, {(namespace, id >> FILE_BITS) for id in load_ids.values()})
        yield Backfill(step.id, list(load_ids), count)


def _source(
    definition: Definition, step: Step, markers: Collection[tuple[Destination, TableMarkers]], hashes: Collection[str]
) -> tuple[Readable, Table] | None:
    """A table with all those files' rows, in which the key's columns are as the step would see them."""
    key, earlier = set(step.effect.key), definition.graph.ancestors[step.id]
    later = (each for id, each in definition.steps.items() if each.item == step.item and id not in earlier)
    if not key or any(key & {*each.effect.writes, *each.effect.drops} for each in later):
        return None
    for destination, table, own in ((each, *pair) for each, tables in markers for pair in tables):
        keeps_all = table.item == step.item and table.options.retracts and table.options.mode == "append"
        if not (keeps_all and isinstance(destination, Readable)):
            continue
        if all(hash in own for hash in hashes) and key.issubset(columns_at(destination, table)):
            return destination, table
    return None


def _add_keys(audit: Audit, step: Step, destination: Readable, table: Table, load_ids: Mapping[str, int]) -> int:
    writer, count = KeyWriter(audit, ""), 0
    hashes, numbers = pa.array(list(load_ids)), np.array(list(load_ids.values()))
    for rows in destination.read(table, [*step.effect.key, HASH, INGESTED_AT]):
        with environment_errors(table.id, pa.ArrowException):
            columns = {name: whole(rows[name]).cast(arrow_type(table.columns[name])) for name in step.effect.key}
        keys = cast(protocol.Step, step.options).run(_rows(step, columns, len(rows))).keys
        assert keys
        files = pc.index_in(deliveries_of(rows), hashes)
        own = keys.keyed & mask(files.is_valid())
        writer.add(str(keys.namespace), keys.digests[own], numbers[files.filter(own).to_numpy()])
        count += int(own.sum())
    writer.flush()
    return count


def _rows(step: Step, columns: Mapping[str, Array], size: int) -> Rows:
    nowhere = np.zeros(size, np.int32)
    return Rows(step.item, step.columns, nowhere, nowhere, columns.__getitem__, lambda n: Typed(columns[n]), Children())
