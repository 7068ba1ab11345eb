"""A file that starts with the rows of a delivered one, but not with its bytes: a workbook, or one with a totals row."""

from __future__ import annotations

from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import replace

from filedge.audit.records import Earlier, Load
from filedge.definition.pipeline import Definition
from filedge.engine.arrivals import Arrival, Changed
from filedge.engine.judging import source_files
from filedge.engine.passage import passage
from filedge.errors import DataError, counted
from filedge.readers.protocol import Findings
from filedge.rows.convert import Hints
from filedge.rows.imprints import Imprint, add_imprints
from filedge.rows.libraries import np


def with_growth(definition: Definition, arrival: Arrival, earlier: Load) -> Arrival:
    """If it starts with the rows of `earlier`: as a file that extends that one, or with an objection."""
    wanted = earlier.notes.get("imprints", {})
    if not wanted or not _would_double(definition):
        return arrival
    with suppress(DataError, Changed):  # loading it meets the same, and reports that
        found, findings = _imprints(definition, arrival, {item: rows for item, (rows, _, _) in wanted.items()})
        if all(found[item].record[::2] == each[::2] for item, each in wanted.items()):
            moved = any(found[item].record != each for item, each in wanted.items())
            if doubt := "its rows stand on other lines" if moved else _unread(findings, earlier):
                return replace(arrival, objection=_objection(earlier, doubt))
            start = Earlier(earlier.size, earlier.file_hash, earlier.counts.read, "committed", earlier.name)
            return replace(arrival, starts=[*arrival.starts, start])
    return arrival


def _would_double(definition: Definition) -> bool:
    deduped = {step.item for step in definition.steps.values() if step.effect.remembers}
    return any(each.options.mode == "append" and each.item not in deduped for each in definition.exporters.values())


def _imprints(definition: Definition, arrival: Arrival, most: dict[str, int]) -> tuple[dict[str, Imprint], Findings]:
    """Of so many of each item's first rows."""
    found = defaultdict[str, Imprint](Imprint)
    with (
        source_files([arrival]) as files,
        closing(passage(definition, files, (), lambda work: work.batch, lambda item, name: Hints())) as batches,
    ):
        for item, batch in (pair for passed in batches for pair in passed.items.items()):
            room = most.get(item, 0) - (own := found[item]).rows
            add_imprints(batch if room >= len(batch) else batch.take(np.arange(room)), [own].__getitem__)
    return found, files[0].findings


def _unread(findings: Findings, earlier: Load) -> str | None:
    """What may tell two days' files apart although their rows are equal."""
    totals = {each.line for each in findings.trailers}
    if set(findings.set_aside) - totals or earlier.notes.get("lines_set_aside", 0) > len(totals):
        return "a title or footer may say that they are another day's"
    return "an undeclared column may tell them apart" if findings.new_columns else None


def _objection(earlier: Load, doubt: str) -> str:
    return (
        f"it starts with the {counted(earlier.counts.read, 'row')} of the file delivered under this name, but {doubt}. "
        "If it is to take that file's place, set source.on_resend to supersede. If its rows are new, rename it."
    )
