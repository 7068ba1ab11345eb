"""Proposing control totals from a sample's totals row or trailer record."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from filedge.authoring.infer.sample import Sample
from filedge.definition.items import Column, Item, address_of
from filedge.engine.checks.control_totals import says, summable
from filedge.libraries import np
from filedge.rows.arrays import as_text, sums_by_file
from filedge.rows.batch import Batch
from filedge.rows.convert.column import Hints, convert


def propose_totals(items: dict[str, dict[str, Any]], sample: Sample) -> list[str]:
    """Adds `totals` to the items that have some, and returns what to tell the user."""
    notes = []
    for name, item in list(items.items()):
        if name not in items:
            continue
        model, batch = Item.model_validate(item), sample.batches[name]
        labelled = [record for record in sample.malformed if record.totals and record.item == name]
        if len(labelled) > 1:
            notes.append(
                f"{len(labelled)} rows look like totals, the first on line {labelled[0].line}. A run refuses them."
            )
        elif labelled:
            row, first = labelled[0].totals, labelled[0].totals[""].strip("*=- ")
            label = (
                first.partition(":")[0] + ":"
                if re.search(r":.", first)
                else re.split(r"\s*(?:\(|:|\b(?:for|of)\b)", first)[0]
            )
            stated = {each: row[each] for each in summable(model) if row.get(each, "").strip() not in ("", first)}
            # A column may show an average or a balance there. If no sum fits, the run is left to say so.
            sums = (
                [each for each, text in stated.items() if _is_sum(text, batch, each, model)] if sample.complete else []
            )
            counts = [
                each
                for each, text in row.items()
                if each and each not in sums and _is_count(text.removeprefix(label), batch)
            ]
            item["totals"] = {
                "label": label,
                **_figures(item, counts, sums or [each for each in stated if each not in counts]),
            }
            notes.append(f"Line {labelled[0].line} is a totals row. Every file must have one that matches its rows.")
        elif (line := sample.metadata.bare_last_lines.get(name)) and len(batch) > 2 and sample.complete:
            above = batch.take(np.flatnonzero(batch.lines != line))
            last = {each: as_text(batch.columns[each][-1:])[0].as_py() for each in summable(model)}
            if sums := [each for each, text in last.items() if text and _is_sum(text, above, each, model)]:
                item["totals"] = {"label": "", "sums": sums}
                notes.append(f"Line {line} holds the sums of the rows above it. Every file must end with such a row.")
        elif "match" in item and sample.complete:
            notes += _from_trailer(name, items, sample)
    for item in items.values():
        item["columns"] = item.pop("columns")  # last, where a reader expects the long part
    return notes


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
