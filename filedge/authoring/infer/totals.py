"""Proposing control totals from a sample's totals row or trailer record."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from filedge.authoring.infer.sample import Sample
from filedge.definition.items import Column, Item, address_of
from filedge.engine.checks.control_totals import says, summable
from filedge.libraries import np
from filedge.readers.protocol import MalformedRecord
from filedge.rows.arrays import as_text, sums_by_file
from filedge.rows.batch import Batch
from filedge.rows.convert.column import Hints, convert


def propose_totals(items: dict[str, dict[str, Any]], sample: Sample) -> list[str]:
    """Adds `totals` to the items that have some, and returns what to tell the user."""
    notes = []
    for name in list(items):
        if name in items:  # a trailer's item goes once it is recognised
            notes += _propose_for(name, items, sample)
    for item in items.values():
        item["columns"] = item.pop("columns")  # last, where a reader expects the long part
    return notes


def _propose_for(name: str, items: dict[str, dict[str, Any]], sample: Sample) -> list[str]:
    item, batch = items[name], sample.batches[name]
    labelled = [record for record in sample.malformed if record.totals and record.item == name]
    if len(labelled) > 1:
        return [f"{len(labelled)} rows look like totals, the first on line {labelled[0].line}. A run refuses them."]
    if labelled:
        return _from_labelled_row(item, labelled[0], batch, sample.complete)
    if not sample.complete:
        return []  # with no label, only the sums of all rows can show that a row is their total
    if (line := sample.metadata.bare_last_lines.get(name)) and len(batch) > 2:
        return _from_bare_row(item, line, batch)
    return _from_trailer(name, items, sample) if "match" in item else []


def _fixed_part(label: str) -> str:
    """Without what changes from file to file, as in `Total: 12` or `Total for March`."""
    if re.search(r":.", label):
        return label.partition(":")[0] + ":"
    return re.split(r"\s*(?:\(|:|\b(?:for|of)\b)", label)[0]


def _from_labelled_row(item: dict[str, Any], record: MalformedRecord, batch: Batch, complete: bool) -> list[str]:
    model, cells = Item.model_validate(item), record.totals
    full_label = cells[""].strip("*=- ")
    label = _fixed_part(full_label)
    stated = [column for column in summable(model) if cells.get(column, "").strip() not in ("", full_label)]
    # A column may show an average or a balance there. If no sum fits, the run is left to say so.
    sums = [column for column in stated if complete and _is_sum(cells[column], batch, column, model)]
    others = [column for column in cells if column and column not in sums]
    counts = [column for column in others if _is_count(cells[column].removeprefix(label), batch)]
    sums = sums or [column for column in stated if column not in counts]
    item["totals"] = {"label": label, **_figures(item, counts, sums)}
    return [f"Line {record.line} is a totals row. Every file must have one that matches its rows."]


def _from_bare_row(item: dict[str, Any], line: int, batch: Batch) -> list[str]:
    """A last row of figures with no label, if one of them is the sum of the rows above."""
    model, above = Item.model_validate(item), batch.take(np.flatnonzero(batch.lines != line))
    last = {column: as_text(batch.columns[column][-1:])[0].as_py() for column in summable(model)}
    sums = [column for column, text in last.items() if text and _is_sum(text, above, column, model)]
    if not sums:
        return []
    item["totals"] = {"label": "", "sums": sums}
    return [f"Line {line} holds the sums of the rows above it. Every file must end with such a row."]


def _from_trailer(name: str, items: dict[str, dict[str, Any]], sample: Sample) -> list[str]:
    """A record type that comes once, at the very end, and holds the count or a sum of the most common type."""
    batches = {each: sample.batches[each] for each in items if len(sample.batches[each])}
    last = max(batches, key=lambda each: int(batches[each].lines[-1]), default=name)
    if last == name or len(batches[last]) != 1 or name != max(batches, key=lambda each: len(batches[each])):
        return []
    model, trailer = Item.model_validate(items[name]), items[last]
    cells = {each: as_text(values)[0].as_py() or "" for each, values in batches[last].columns.items()}
    found = {
        column: address_of(each, trailer["columns"][each])
        for column in summable(model)
        for each, text in cells.items()
        if _is_sum(text, batches[name], column, model)
    }
    counts = [
        each
        for each, text in cells.items()
        if _is_count(text, batches[name]) and address_of(each, trailer["columns"][each]) not in found.values()
    ]
    if (not found and not counts) or "match" not in trailer:
        return []
    items[name]["totals"] = {"match": trailer["match"], **_figures(trailer, counts, found)}
    del items[last]
    return [f"Line {batches[last].lines[0]} is a trailer. Every file must have one that matches its {name} rows."]


def _figures(item: Mapping[str, Any], counts: list[str], sums: Any) -> dict[str, Any]:
    return ({"count": address_of(counts[0], item["columns"][counts[0]])} if counts else {}) | (
        {"sums": sums} if sums else {}
    )


def _is_count(text: str, batch: Batch) -> bool:
    return says(text, len(batch), Column(type="integer"))


def _is_sum(text: str, batch: Batch, name: str, item: Item) -> bool:
    values = convert(batch.columns[name], item.columns[name], batch.files, Hints(), batch.native.get(name)).values
    return says(text, sums_by_file(values, batch.files).get(0, 0), item.columns[name])
