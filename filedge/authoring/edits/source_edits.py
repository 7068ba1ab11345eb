"""Edits to how the sample is read. For a new pipeline each of them infers the columns again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from filedge.authoring.draft import Draft
from filedge.authoring.edits.column_edits import column_key, rename_column
from filedge.authoring.infer.items import ColumnKey, infer, source_model
from filedge.authoring.infer.names import safe_name
from filedge.authoring.infer.sample import structure_of
from filedge.definition.items import address_of
from filedge.definition.yaml.writing import flow
from filedge.errors import UsageError, quoted
from filedge.readers.protocol import SniffedStructure

MOST_RECORD_TYPES = 12


def _sample(draft: Draft) -> Path:
    if draft.sample is None:
        raise UsageError(
            "this pipeline has no sample", advice=f"Reopen it with `filedge author FILE --pipeline {draft.entry.id}`."
        )
    return draft.sample


def _inferred(draft: Draft, source: Mapping[str, Any], structure: SniffedStructure | None = None) -> Draft:
    """What the user did to columns, steps and exporters stays wherever it still applies."""
    if draft.saved and structure:
        raise UsageError(
            "this would replace the items of a pipeline that may have run", advice="Edit its pipeline.yaml."
        )
    items = list(draft.section("items"))
    own = items[0] if len(items) == 1 else safe_name(draft.entry.id, fallback="data")
    kinds = list(dict.fromkeys(id.partition(".")[0] for id in draft.section("exporters")))
    new = draft.with_inference(infer(_sample(draft), source, own, structure), kinds or ["duckdb"])
    if list(new.section("items")) != items:
        return new
    for item in items:
        earlier = {flow(_address(draft, item, name)): name for name in draft.columns_of(item)}
        for name in new.columns_of(item):
            if old := earlier.get(flow(_address(new, item, name))):
                new = _carried(draft, (item, old), new, name)
    for key in (("steps",), ("exporters",), *(("items", item, "dest_table") for item in items)):
        new = new.put(key, draft.get(*key))
    return new


def _carried(before: Draft, column_id: ColumnKey, new: Draft, name: str) -> Draft:
    """With what the user made of a column: its name, its options, and its type if they chose that."""
    options, guess = before.column(column_id), before.guesses.get(column_id)
    if guess and guess.chosen:
        new = replace(new, guesses={**new.guesses, (column_id[0], name): guess})
    else:
        options = new.column((column_id[0], name)) | {
            key: options[key] for key in ("required", "optional") if key in options
        }
    new = new.put(column_key((column_id[0], name)), options)
    return (
        new if column_id[1] in new.columns_of(column_id[0]) else rename_column(new, (column_id[0], name), column_id[1])
    )


def set_source(draft: Draft, key: str, value: Any) -> Draft:
    if value == draft.get("source", key, default=True if key == "header" else None):
        return draft
    source = dict(draft.put(("source", key), value).section("source"))
    if key == "format":
        shared = source_model({"format": value}).__class__.model_fields.keys() - {"header", "skip_lines"}
        source = {name: each for name, each in source.items() if name in shared}
    elif key == "separator" and not draft.saved:
        source.pop("header", None)  # it was inferred under the old separator
    return draft.put(("source",), source) if draft.saved else _inferred(draft, source)


def infer_again(draft: Draft) -> Draft:
    return _inferred(
        draft, draft.section("source"), structure_of(_sample(draft), source_model(draft.section("source")))
    )


def set_sheet(draft: Draft, sheet: str) -> Draft:
    if draft.saved and len(items := list(draft.section("items"))) == 1:
        return draft.put(("items", items[0], "sheet"), sheet)
    source = {key: value for key, value in draft.section("source").items() if key != "header"}
    return _inferred(draft, source, structure_of(_sample(draft), source_model(source), sheet))


def _address(draft: Draft, item: str, name: str) -> dict[str, Any]:
    return address_of(name, draft.column((item, name)))


def split_by(draft: Draft, item: str, column: str, values: Sequence[str]) -> Draft:
    """An item for each value of a column."""
    if not 1 < len(values) <= MOST_RECORD_TYPES:
        raise UsageError(
            f"record types need a column with 2 to {MOST_RECORD_TYPES} values; {quoted(column)} has {len(values):,}"
        )
    columns = {name: _address(draft, item, name) for name in draft.columns_of(item) if name != column}
    where = {key: draft.get("items", item, key) for key in ("sheet",) if draft.get("items", item, key)}
    items = {
        value: {**where, "match": {**_address(draft, item, column), "equals": value}, "columns": columns}
        for value in values
    }
    return _inferred(draft, draft.section("source"), SniffedStructure(items))


def spans_of(draft: Draft, item: str) -> dict[str, tuple[int, int]]:
    """A fixed-width item's columns, each from its start to its end, counting from 0."""
    cells = {name: draft.column((item, name)) for name in draft.columns_of(item)}
    placed = {name: each for name, each in cells.items() if type(each.get("start")) is type(each.get("width")) is int}
    return {name: (each["start"] - 1, each["start"] - 1 + each["width"]) for name, each in placed.items()}


def toggle_cut(draft: Draft, item: str, at: int) -> Draft:
    """Split the fixed-width column that holds character `at`, or join the two that meet there."""
    spans, columns = spans_of(draft, item), {name: draft.column((item, name)) for name in draft.columns_of(item)}
    ordered = sorted(spans, key=spans.__getitem__)
    meeting = next(((a, b) for a, b in pairwise(ordered) if spans[b][0] == at), None)
    holder = next((name for name in ordered if spans[name][0] < at < spans[name][1]), None)
    if meeting:
        changed = {meeting[0]: (spans[meeting[0]][0], spans[meeting[1]][1])}
        del columns[meeting[1]]
    elif holder:
        added = safe_name(f"column {at + 1}", columns)
        changed = {holder: (spans[holder][0], at), added: (at, spans[holder][1])}
        columns = {
            each: columns.get(each, {}) for name in columns for each in ([name, added] if name == holder else [name])
        }
    else:
        raise UsageError("a cut goes inside a column, or comes out from between two")
    for name, (start, end) in changed.items():
        columns[name] = {**columns[name], "start": start + 1, "width": end - start}
    draft = draft.put(("items", item, "columns"), columns)
    match = {"match": draft.get("items", item, "match")} if draft.get("items", item, "match") else {}
    structure = SniffedStructure({"": {**match, "columns": {name: _address(draft, item, name) for name in changed}}})
    found = infer(_sample(draft), draft.section("source"), item, structure)
    guesses = {
        column_id: guess
        for column_id, guess in draft.guesses.items()
        if column_id[0] != item or column_id[1] in columns
    }
    for name, guess in zip(changed, found.guesses.values(), strict=True):
        guesses[item, name] = guess
        draft = draft.put(column_key((item, name)), {**_address(draft, item, name), "type": "string", **guess.options})
    return replace(draft, guesses=guesses)
