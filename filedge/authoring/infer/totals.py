"""Proposing control totals from a sample's totals row or trailer record."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from filedge.authoring.infer.sample import Sample
from filedge.definition.items import Column, Item, address_of
from filedge.engine.checks.control_totals import says
from filedge.readers.protocol import MalformedRecord
from filedge.readers.tabular.notices import count_in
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
    labelled = [each for each in sample.malformed if each.totals and each.item == name and "subtotals" not in item]
    if len(labelled) > 1:
        return [f"{len(labelled)} rows look like totals, the first on line {labelled[0].line}. A run refuses them."]
    if labelled:
        return _from_labelled_row(item, labelled[0], batch, sample.complete)
    if not sample.complete:
        return []  # only the sums of all rows can show that a record is their trailer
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
    stated = [column for column in model.summable if cells.get(column, "").strip() not in ("", full_label)]
    # A column may show an average or a balance there. If no sum fits, the run is left to say so.
    sums = [column for column in stated if complete and _is_sum(cells[column], batch, column, model)]
    others = [column for column in cells if column and column not in sums]
    counts = [column for column in others if _is_count(cells[column].removeprefix(label), batch)]
    sums = sums or [column for column in stated if column not in counts]
    if not sums and not counts:
        counts = [column for column in others if count_in(cells[column]) is not None]
    item["totals"] = {"label": label, **_figures(item, counts, sums)}
    return [f"Line {record.line} is a totals row. Every file must have one that matches its rows."]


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
        for column in model.summable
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
