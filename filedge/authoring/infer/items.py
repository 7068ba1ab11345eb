"""From a sample to the source and items of a pipeline, with the evidence for each column."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from filedge.authoring.infer.column import Guess, guess
from filedge.authoring.infer.names import safe_name
from filedge.authoring.infer.sample import Sample, read_sample, structure_of
from filedge.authoring.infer.totals import propose_totals
from filedge.definition.items import MAX_COLUMNS, Item
from filedge.definition.model import build
from filedge.definition.yaml.document import Flaw
from filedge.engine.kinds import KINDS
from filedge.errors import DataError, UsageError, counted, suggestion
from filedge.libraries import np
from filedge.readers.protocol import Format, SniffedStructure
from filedge.readers.tabular.header import folded
from filedge.rows.batch import Batch
from filedge.rows.convert.date_formats import date_order

ColumnKey = tuple[str, str]  # item and column
_KEY = re.compile(r"(^|_)(id|uuid|guid|key|ref|reference|no|nr|number)$")


class Inference(Struct, frozen=True):
    source: Mapping[str, Any]
    items: Mapping[str, Mapping[str, Any]]
    guesses: Mapping[ColumnKey, Guess]
    unique: Mapping[str, str] = {}  # by item, a column that could be the key for dedupe
    notes: tuple[str, ...] = ()


def source_model(source: Mapping[str, Any]) -> Format:
    if (format := str(source.get("format")).lower()) not in KINDS.sources:
        raise UsageError(f"there is no format {format}", advice=suggestion(format, KINDS.sources))
    flaws: list[Flaw] = []
    model = build(KINDS.sources[format], source, (), flaws)
    if flaws:
        raise UsageError(flaws[0].message)
    return cast(Format, model)


def item_models(items: Mapping[str, Any]) -> dict[str, Item]:
    return {name: Item.model_validate(item) for name, item in items.items()}


def infer(path: Path, source: Mapping[str, Any], own_name: str, structure: SniffedStructure | None = None) -> Inference:
    """`source` has the format, and what else the user has said of the file. `own_name` is for its main item."""
    structure = structure or structure_of(path, source_model(source))
    source = {**source, **structure.source}
    items: dict[str, dict[str, Any]] = {}
    for label, item in structure.items.items():
        if len(item["columns"]) > MAX_COLUMNS:
            raise DataError(f"{len(item['columns']):,} columns are more than the limit of {MAX_COLUMNS:,} for an item")
        columns: dict[str, Any] = {}
        for text, options in item["columns"].items():
            name = safe_name(text, columns)
            columns[name] = {key: value for key, value in options.items() if (key, value) != ("source", name)}
        items[safe_name(label, [*items, own_name], "item") if label else own_name] = {**item, "columns": columns}
    sample = read_sample(path, source_model(source), item_models(items))
    guesses: dict[ColumnKey, Guess] = {}
    for name, item in items.items():
        batch = _without_bare_row(sample, name)
        for column, options in item["columns"].items():
            owners = (column_id for column_id in guesses if _source(items, column_id) == options.get("source", column))
            if options.get("from") == "parent" and (owner := next(owners, None)):
                guesses[name, column] = guesses[owner]  # so that the two can be joined
            elif "type" in options:
                guesses[name, column] = Guess({"type": options["type"]}, "high", "the file's structure says so")
            else:
                guesses[name, column] = guess(column, batch.columns[column], batch.lines, batch.native.get(column))
    guesses = _settle_by_siblings(guesses, sample.metadata.presumes_point)
    for (name, column), found in guesses.items():
        items[name]["columns"][column] |= {"type": "string", **found.options}
    notes = [*structure.notes, *propose_totals(items, sample)]
    if not sample.complete:
        rows = counted(sum(map(len, sample.batches.values())), "row")
        notes.append(
            f"The sample is large, so only {rows} from across it were read. `filedge validate` reads them all."
        )
    if malformed := [record for record in sample.malformed if not record.totals]:
        first = min(malformed, key=lambda record: record.line)
        notes.append(f"{counted(len(malformed), 'record')} cannot be read. Line {first.line}: {first.cause}.")
    unique = {name: key for name in items if (key := _unique_column(items[name], sample.batches[name]))}
    return Inference(
        source,
        items,
        {column_id: each for column_id, each in guesses.items() if column_id[0] in items},
        unique,
        tuple(notes),
    )


def _source(items: Mapping[str, Any], column_id: ColumnKey) -> str:
    return str(items[column_id[0]]["columns"][column_id[1]].get("source", column_id[1]))


def _without_bare_row(sample: Sample, item: str) -> Batch:
    batch, line = sample.batches[item], sample.metadata.bare_last_lines.get(item)
    return batch.take(np.flatnonzero(batch.lines != line)) if line and len(batch) > 2 else batch


def _settle_by_siblings(guesses: dict[ColumnKey, Guess], presumes_point: bool) -> dict[ColumnKey, Guess]:
    """A file has one decimal mark and one date order, so a column that proves them speaks for the others."""
    provers: dict[str, ColumnKey] = {}
    for column_id, found in guesses.items():
        if found.proves:
            provers.setdefault(found.proves, column_id)
    marks, orders = [mark for mark in ".," if mark in provers], [order for order in ("dmy", "mdy") if order in provers]
    settled = {}
    for column_id, found in guesses.items():
        if (question := found.question) and question.key == "format" and len(orders) == 1:
            answer = next((each for each in question.answers if date_order(each) == orders[0]), "")
            proof = guesses[provers[orders[0]]].options["format"]
            if folded(proof)[:8] == folded(answer)[:8]:
                why = f"{provers[orders[0]][1]} shows that the {'day' if orders[0] == 'dmy' else 'month'} comes first"
                found = found.answered(answer, why, "low")
        elif question and question.key == "decimal_mark" and len(marks) == 1:
            why = f"{provers[marks[0]][1]} shows that the decimal mark is a {'point' if marks[0] == '.' else 'comma'}"
            found = found.answered(marks[0], why, "low")
        elif question and question.key == "decimal_mark" and presumes_point and not marks:
            found = found.answered(
                ".", f"{question.example} is read with a decimal point, as nothing says otherwise", "low"
            )
        options = dict(found.options)
        if options.get("type") in ("integer", "decimal", "float") and len(marks) == 1 and not found.question:
            options.setdefault("decimal_mark", marks[0])
        if presumes_point and options.get("decimal_mark") == ".":
            # Left unsaid, a later file with semicolons and 1,234 raises a question instead of being misread.
            del options["decimal_mark"]
        settled[column_id] = replace(found, options=options)
    return settled


def _unique_column(item: Mapping[str, Any], batch: Batch) -> str | None:
    for name, options in item["columns"].items():
        cells = batch.columns[name]
        candidate = _KEY.search(name) and options.get("type", "string") in ("string", "integer") and len(cells) > 1
        if candidate and not cells.null_count and len(cells.unique()) == len(cells):
            return str(name)
    return None
