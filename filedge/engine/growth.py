"""A file that starts with the rows of a delivered one, but not with its bytes: a workbook, or one with a totals row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from filedge.audit.records import Earlier, Filed, Load
from filedge.definition.pipeline import Definition
from filedge.engine.arrivals import Arrival, Changed
from filedge.engine.judging import source_files
from filedge.engine.passage import passage
from filedge.errors import DataError, counted
from filedge.readers.protocol import Findings
from filedge.rows.convert import Hints
from filedge.rows.imprints import Imprint, add_imprints
from filedge.rows.libraries import np


def with_growth(definition: Definition, arrival: Arrival, namesakes: Sequence[Filed]) -> Arrival:
    """If it starts with the rows of one of those: as a file that extends it, or with an objection."""
    if any(each.rows and each.state != "superseded" for each in arrival.starts):
        return arrival  # its bytes have told
    found = (_compared(definition, arrival, each) for each in namesakes if _matters(definition, each))
    return next(filter(None, found), arrival)


def _matters(definition: Definition, earlier: Filed) -> bool:
    """Where a file takes the other's place in any case, only corrections are at stake. They stay as it grows."""
    if definition.source.on_resend == "supersede" or all(e.options.replaces for e in definition.exporters.values()):
        return earlier.state == "committed" and earlier.load.counts.rejected > 0
    return True


def _compared(definition: Definition, arrival: Arrival, earlier: Filed) -> Arrival | None:
    load = earlier.load
    if not (wanted := load.notes.get("imprints")):
        return None
    try:
        found, grown, findings = _read(definition, arrival, {item: each["rows"] for item, each in wanted.items()})
    except (DataError, Changed):
        return None  # loading it meets the same, and reports that
    alike = [item for item, each in wanted.items() if _fits(found[item].record, each)]
    supersedes = definition.source.on_resend == "supersede"
    if len(alike) < len(wanted):
        # A header record or a list of codes is the same on every day. An item that has grown is not.
        alike = [item for item in alike if item in grown]
        doubt = "its other items differ"
    elif any(found[item].last_line != each["last_line"] for item, each in wanted.items()):
        doubt = "they stand on other lines"
    elif not (doubt := "" if supersedes else _doubt(found, findings, load)):
        start = Earlier(load.size, load.file_hash, load.counts.read, earlier.state, load.name, by_rows=True)
        return replace(arrival, starts=[*arrival.starts, start])
    doubled = sum(wanted[item]["rows"] for item in _appended(definition).intersection(alike))
    if supersedes or earlier.state != "committed" or not doubled:
        return None
    objection = (
        f"it starts with {counted(doubled, 'row')} of the file delivered under this name, but {doubt}. If it is to "
        "take that file's place, set source.on_resend to supersede. If its rows are new, rename it."
    )
    return replace(arrival, objection=objection)


def _appended(definition: Definition) -> set[str]:
    """The items of which a row that comes again would be delivered again."""
    deduped = {step.item for step in definition.steps.values() if step.effect.remembers}
    return {each.item for each in definition.exporters.values() if each.options.mode == "append"} - deduped


def _read(
    definition: Definition, arrival: Arrival, most: Mapping[str, int]
) -> tuple[Mapping[str, Imprint], set[str], Findings]:
    """The imprints of so many of each item's first rows, the items that have more, and what else the file shows."""
    found, grown = defaultdict[str, Imprint](Imprint), set[str]()
    with (
        source_files([arrival]) as files,
        closing(passage(definition, files, (), lambda work: work.batch, lambda item, name: Hints())) as batches,
    ):
        for passed in batches:
            for item, batch in passed.items.items():
                if len(batch) > (room := most.get(item, 0) - found[item].rows):
                    batch = batch.take(np.arange(room))
                    grown.add(item)
                add_imprints(batch, [found[item]].__getitem__)
    return found, grown, files[0].findings


def _fits(found: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    """In the columns that both fill."""
    shared = found["columns"].keys() & wanted["columns"].keys()
    alike = all(found["columns"][name] == wanted["columns"][name] for name in shared)
    return found["rows"] == wanted["rows"] and bool(shared) and alike


def _doubt(found: Mapping[str, Imprint], findings: Findings, earlier: Load) -> str:
    """What may tell two days' files apart although their rows are equal."""
    compared = (each["columns"].keys() == found[item].filled for item, each in earlier.notes["imprints"].items())
    if not (earlier.notes.get("context") and findings.context_digest and all(compared)):
        return "a column, sheet or record that cannot be compared may say that they are another day's"
    if findings.context_digest != earlier.notes["context"]:
        return "another title, header, footer or name in it may say that they are another day's"
    return ""
