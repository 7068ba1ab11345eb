"""From a delivered row back to its file and line, and from a line to what became of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import cast

from msgspec import Struct
from msgspec.structs import asdict

from filedge.audit import dead_letters, loads, public
from filedge.audit.records import Decision, StoredLoad
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import DestinationSpec, destination_specs, opened
from filedge.engine.pipeline import Pipeline
from filedge.errors import UsageError, quoted, suggestion
from filedge.exporters.protocol import HASH, INGESTED_AT, Readable, Table, columns_at, deliveries_of
from filedge.libraries import np, pa, pc
from filedge.results.audit import Trace
from filedge.results.ids import hash_of
from filedge.rows.arrays import arrow_type, as_text, mask, try_cast, whole
from filedge.rows.convert.column import Hints, convert

MOST_ROWS = 50
MOST_EVENTS = 1000
_SEARCHABLE = ("string", "integer")  # every destination compares these two types as Arrow does


class Origin(Struct, frozen=True):
    exporter: str
    delivery: str
    line: int


def _wanted(table: Table, name: str, text: str) -> pa.Scalar:
    column = table.columns[name].model_copy(update={"implied_decimals": False, "decimal_mark": None})
    values = convert(pa.array([text]), column, np.zeros(1, np.int32), Hints()).values
    if values.null_count:
        raise UsageError(f"is no {column.described}, which {name} is", value=text)
    return values[0]


def _tables_with(pipeline: Pipeline, names: Sequence[str]) -> list[tuple[DestinationSpec, Table]]:
    items = pipeline.definition.items
    tables = [(spec, table) for spec in destination_specs(pipeline) for table in spec.tables if table.item in items]
    if found := [(spec, table) for spec, table in tables if all(name in table.columns for name in names)]:
        return found
    known = [name for _, table in tables for name in table.columns]
    for name in (name for name in names if name not in known):
        raise UsageError(f"there is no column {quoted(name)}", advice=suggestion(name, known))
    raise UsageError("no item has all those columns")


def _search(destination: Readable, table: Table, values: Mapping[str, str]) -> Iterator[Origin]:
    wanted = {name: _wanted(table, name, text) for name, text in values.items()}
    if not set(values).issubset(columns_at(destination, table)):
        return
    searchable = {name: each.as_py() for name, each in wanted.items() if table.columns[name].type in _SEARCHABLE}
    for rows in destination.search(table, list(dict.fromkeys([*values, HASH, INGESTED_AT, "_source_row"])), searchable):
        same = np.ones(len(rows), bool)
        for name, value in wanted.items():
            typed = try_cast(whole(rows[name]), arrow_type(table.columns[name]))
            same &= typed is not None and mask(pc.equal(typed, value))
        lines = as_text(whole(rows["_source_row"])).filter(same).to_pylist()
        for id, line in zip(deliveries_of(rows).filter(same).to_pylist(), lines, strict=True):
            yield Origin(table.id, id or "", int(line or 0))


def origins(pipeline: Pipeline, values: Mapping[str, str], delivery: str | None = None) -> list[Origin]:
    """Of the delivered rows with these values. They are looked for in every table that can be read."""
    found: dict[tuple[str, int, str], Origin] = {}
    for spec, table in sorted(_tables_with(pipeline, list(values)), key=lambda each: each[1].options.mode != "append"):
        if table.options.can(Readable) and spec.options.exists(pipeline.root):
            with opened([spec], pipeline.root) as [(_, destination)]:
                rows = _search(cast(Readable, destination), table, values)
                for origin in islice((each for each in rows if delivery in (None, each.delivery)), MOST_ROWS):
                    found.setdefault((origin.delivery, origin.line, table.item), origin)
    return list(found.values())[:MOST_ROWS]


def _unsearched(pipeline: Pipeline, names: Sequence[str]) -> str:
    """The exporters of the items that have these columns, and no table that can be read."""
    tables = [table for _, table in _tables_with(pipeline, names)]
    searched = {table.item for table in tables if table.options.can(Readable)}
    return " and ".join(table.id for table in tables if table.item not in searched)


def _within(line: int, ranges: str) -> bool:
    bounds = (each.split("-") for each in ranges.split(",") if each)
    return any(int(each[0]) <= line <= int(each[-1]) for each in bounds)


def _outcomes(pipeline: Pipeline, audit: Audit, file: StoredLoad, line: int) -> Iterator[str]:
    load = file.load
    corrections = loads.corrections_of(audit, [load.id])
    for row in (each for each in dead_letters.of(audit, file.commit_id, load) if each.line == line):
        yield f"rejected by {row.step}: {row.reason}"
        for each in corrections:
            if (row.item, row.position) in dead_letters.positions(each.load):
                said = each.load.plan.corrected or Decision()
                yield f"corrected by {said.who} on {each.at:%Y-%m-%d}, as {each.load.id[:12]}: {said.why}"
    drops = (each for each in dead_letters.drops(audit, file) if _within(line, each.lines))
    yield from (f"dropped by {each.step}: it {each.reason}" for each in drops)
    if _within(line, load.facts.set_aside_at):
        yield "set aside as title, footer or totals"
    rows = origins(pipeline, {HASH: hash_of(load.id), "_source_row": str(line)}, load.id) if file.is_delivered else []
    yield from (f"delivered, and found at {id}" for id in dict.fromkeys(each.exporter for each in rows))


def _no_row(pipeline: Pipeline, line: int, last: int) -> str:
    if line > last:
        return f"past the file's last row, which starts on line {last}" if last else "the file has no rows"
    if unsearched := _unsearched(pipeline, [HASH]):
        return f"neither rejected nor dropped. If it is a row it went to {unsearched}, which cannot be read back"
    return (
        "neither rejected nor dropped, and no table has a row of it. It may be a header, empty or inside a quoted "
        "cell; if not, `filedge verify` says whether rows are missing"
    )


def _trace(audit: Audit, file: StoredLoad, line: int | None, outcomes: Sequence[str]) -> Trace:
    load = file.load
    return Trace(
        **asdict(public.audited_file(file)),
        line=line,
        fates=outcomes,
        exporters=loads.destinations_of(audit, load.id),
        definition=audit.definition_text(file.definition_id),
        events=[public.event(each, load.name) for each in audit.latest_events(MOST_EVENTS, [load.id])],
    )


def trace_file(pipeline: Pipeline, audit: Audit, name: str, line: int | None) -> Iterator[Trace]:
    """Each file of that name or hash."""
    for file in loads.meant_by(audit, name):
        outcomes = list(_outcomes(pipeline, audit, file, line)) if line else []
        if line and not outcomes:
            outcomes = [_no_row(pipeline, line, file.load.facts.last_line)]
        yield _trace(audit, file, line, outcomes)


def trace_rows(pipeline: Pipeline, audit: Audit, values: Mapping[str, str]) -> Iterator[Trace]:
    rows = origins(pipeline, values)
    if not (known := loads.by_id(audit, {each.delivery for each in rows})):
        if unsearched := _unsearched(pipeline, list(values)):
            advice = "Trace a file instead, by its name or by a row's _source_file_hash."
            raise UsageError(f"{unsearched} cannot be read back, so its rows cannot be searched", advice=advice)
        raise UsageError("no row that this pipeline delivered has those values")
    for row in (each for each in rows if each.delivery in known):
        yield _trace(audit, known[row.delivery], row.line, [f"delivered, and found at {row.exporter}"])
