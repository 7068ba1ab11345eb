"""From a delivered row back to its file and line, and from a line to what became of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import cast

from msgspec import Struct

from filedge.audit import dead_letters, loads
from filedge.audit.records import StoredLoad
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import destination_specs, opened
from filedge.engine.pipeline import Pipeline
from filedge.errors import UsageError, quoted, suggestion
from filedge.exporters.protocol import (
    HASH,
    Readable,
    Table,
    columns_at,
)
from filedge.libraries import np, pa, pc
from filedge.rows.arrays import arrow_type, as_text, mask, try_cast, whole
from filedge.rows.convert.column import Hints, convert

MOST_ROWS = 50
_PLAIN = ("string", "integer")


class Origin(Struct, frozen=True):
    exporter: str
    file_hash: str
    line: int


def _wanted(table: Table, name: str, text: str) -> pa.Scalar:
    column = table.columns[name].model_copy(update={"implied_decimals": False, "decimal_mark": None})
    values = convert(pa.array([text]), column, np.zeros(1, np.int32), Hints()).values
    if values.null_count:
        raise UsageError(f"{quoted(text)} is no {column.described}, which {name} is")
    return values[0]


def origins(pipeline: Pipeline, values: Mapping[str, str]) -> list[Origin]:
    """Of the delivered rows with these values. They are looked for in every table that can be read."""
    tables = [
        (place, table)
        for place in destination_specs(pipeline)
        for table in place.tables
        if table.item in pipeline.definition.items
    ]
    if not any(values.keys() <= table.columns.keys() for _, table in tables):
        names = [name for _, table in tables for name in table.columns]
        unknown = next((name for name in values if name not in names), None)
        raise UsageError(
            f"there is no column {quoted(unknown)}.{suggestion(unknown, names)}"
            if unknown
            else "no item has all those columns."
        )
    found: dict[tuple[str, int, str], Origin] = {}
    for place, table in sorted(tables, key=lambda each: each[1].options.mode != "append"):
        usable = (
            table.options.can(Readable)
            and values.keys() <= table.columns.keys()
            and place.options.exists(pipeline.root)
        )
        if not usable:
            continue
        wanted = {name: _wanted(table, name, text) for name, text in values.items()}
        # Every destination compares these two types as Arrow does.
        plain = {name: each.as_py() for name, each in wanted.items() if table.columns[name].type in _PLAIN}
        with opened([place], pipeline.root) as [(_, destination)]:
            if not values.keys() <= set(columns_at(destination, table)):
                continue
            for rows in cast(Readable, destination).search(
                table, list(dict.fromkeys([*values, HASH, "_source_row"])), plain
            ):
                same = np.ones(len(rows), bool)
                for name, value in wanted.items():
                    typed = try_cast(whole(rows[name]), arrow_type(table.columns[name]))
                    same &= typed is not None and mask(pc.equal(typed, value))
                hashes, lines = (
                    as_text(whole(rows[name])).filter(same)[:MOST_ROWS].to_pylist() for name in (HASH, "_source_row")
                )
                for hash, line in zip(hashes, lines, strict=True):
                    found.setdefault((hash, line, table.item), Origin(table.id, hash or "", int(line or 0)))
    return list(found.values())[:MOST_ROWS]


def _within(line: int, ranges: str) -> bool:
    bounds = (each.split("-") for each in ranges.split(",") if each)
    return any(int(each[0]) <= line <= int(each[-1]) for each in bounds)


def fates(pipeline: Pipeline, audit: Audit, file: StoredLoad, line: int) -> Iterator[str]:
    load = file.load
    fixes = loads.corrections_of(audit, [load.file_hash])
    for letter in dead_letters.of(audit, file.commit_id, load):
        if letter.line != line:
            continue
        yield f"rejected by {letter.step}: {letter.reason}"
        for fix in fixes:
            if (letter.item, letter.position) in dead_letters.positions(fix.load):
                said = fix.load.notes["corrected"]
                yield f"corrected by {said['who']} on {fix.at[:10]}, as {fix.load.file_hash[:12]}: {said['why']}"
    yield from (
        f"dropped by {step}: it {why}"
        for _, step, why, lines in dead_letters.drops(audit, file)
        if _within(line, lines)
    )
    if _within(line, load.notes.get("set_aside_at", "")):
        yield "set aside as title, footer or totals"
    rows = origins(pipeline, {HASH: load.file_hash, "_source_row": str(line)}) if file.state == "committed" else []
    yield from (f"delivered, and found at {id}" for id in dict.fromkeys(each.exporter for each in rows))
