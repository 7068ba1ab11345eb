"""A file under a delivered one's name that does not start with its bytes: it may have grown, or repeat some rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from filedge.audit.records import Earlier, Filed, Load
from filedge.definition.pipeline import Definition
from filedge.engine.arrivals import Arrival, Changed
from filedge.engine.judging import source_files
from filedge.engine.passage import passage
from filedge.engine.work import Work
from filedge.errors import DataError
from filedge.readers.protocol import Findings
from filedge.rows.batch import Batch
from filedge.rows.convert import Hints
from filedge.rows.imprints import Imprint, add_imprints
from filedge.rows.libraries import Ints, np
from filedge.rows.samples import row_digests


def compared(definition: Definition, arrival: Arrival, namesakes: Sequence[Filed]) -> Arrival:
    """As a file that extends one of those, with an objection if it repeats their rows, or else as it is.

    `namesakes` are the latest under its name, newest first.
    """
    if any(each.rows and each.state != "superseded" for each in arrival.starts):
        return arrival  # its bytes have told
    delivered = [each.load for each in namesakes if each.state == "committed"]
    for state in ("committed", "undone"):
        earlier = next((each for each in namesakes if each.state == state), None)
        if earlier is None or not _matters(definition, earlier):
            continue
        load, asks = earlier.load, state == "committed" and definition.source.on_resend == "ask"
        comparison = _Comparison(definition, load, delivered if asks else ())
        try:
            findings = comparison.read(arrival)
        except (DataError, Changed):
            return arrival  # loading it meets the same, and reports that
        if (doubt := comparison.doubt(findings)) is None:
            start = Earlier(load.size, load.file_hash, load.counts.read, state, load.name, by_rows=True)
            return replace(arrival, starts=[*arrival.starts, start])
        if comparison.repeat:
            return replace(arrival, objection=_question(arrival, *comparison.repeat, doubt, len(delivered)))
    return arrival


def _matters(definition: Definition, earlier: Filed) -> bool:
    """Where a file takes the other's place in any case, only corrections are at stake. They stay as it grows."""
    if definition.source.on_resend == "supersede" or all(e.options.replaces for e in definition.exporters.values()):
        return earlier.state == "committed" and earlier.load.counts.rejected > 0
    return True


def _appended(definition: Definition) -> set[str]:
    """The items of which a row that comes again would be delivered again."""
    deduped = {step.item for step in definition.steps.values() if step.effect.remembers}
    return {each.item for each in definition.exporters.values() if each.options.mode == "append"} - deduped


class _Comparison:
    """Of one file with the first rows of `earlier`, and with the rows that were sampled from `sampled`."""

    def __init__(self, definition: Definition, earlier: Load, sampled: Sequence[Load]) -> None:
        self.definition, self.earlier = definition, earlier
        self.wanted: Mapping[str, Any] = earlier.notes.get("imprints", {})
        self.found = defaultdict[str, Imprint](Imprint)  # of as many rows as `earlier` has
        self.repeat: tuple[int, Load] | None = None  # the first line that was seen before, and in which file
        # By item and the columns that they were taken from: the samples, and whose each is.
        self.sought = defaultdict[tuple[str, frozenset[str]], dict[int, Load]](dict)
        for load in reversed(sampled):
            for item in _appended(definition).intersection(load.notes.get("samples", ())):
                names = frozenset(load.notes["imprints"][item]["columns"])
                self.sought[item, names] |= dict.fromkeys(load.notes["samples"][item], load)

    def read(self, arrival: Arrival) -> Findings:
        with (
            source_files([arrival]) as files,
            closing(passage(self.definition, files, (), self._searched, lambda item, name: Hints())) as batches,
        ):
            for passed in batches:
                for item, (batch, repeat) in passed.items.items():
                    self.repeat = self.repeat or repeat
                    room = self.wanted.get(item, {}).get("rows", 0) - self.found[item].rows
                    first = batch if len(batch) <= room else batch.take(np.arange(room))
                    add_imprints(first, [self.found[item]].__getitem__)
        return files[0].findings

    def _searched(self, work: Work) -> tuple[Batch, tuple[int, Load] | None]:
        batch = work.batch
        for (item, names), samples in self.sought.items():
            if item == work.item and not self.repeat:
                digests = row_digests(batch, names.intersection(batch.columns))
                if len(rows := _among(digests, samples)):
                    return batch, (int(batch.lines[rows[0]]), samples[int(digests[rows[0]])])
        return batch, None

    def doubt(self, findings: Findings) -> str | None:
        """None if the file is the earlier one, grown. Where it only seems so, the reason why it may not be."""
        wanted, found = self.wanted.items(), self.found
        if not wanted or not all(_fits(found[item].record, each) for item, each in wanted):
            return ""
        if any(found[item].last_line != each["last_line"] for item, each in wanted):
            return "they stand on other lines"
        if self.definition.source.on_resend == "supersede":
            return None
        context = self.earlier.notes.get("context")
        same_columns = all(each["columns"].keys() == found[item].filled for item, each in wanted)
        if not (context and findings.context_digest and same_columns):
            return "a column, sheet or record that cannot be compared may say that they are another day's"
        if findings.context_digest != context:
            return "another title, header, footer or name in it may say that they are another day's"
        return None


def _among(digests: Ints, samples: Collection[int]) -> Ints:
    return np.flatnonzero(np.isin(digests, np.fromiter(samples, np.uint64)))


def _fits(found: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    """In the columns that both fill."""
    shared = found["columns"].keys() & wanted["columns"].keys()
    alike = all(found["columns"][name] == wanted["columns"][name] for name in shared)
    return found["rows"] == wanted["rows"] and bool(shared) and alike


def _question(arrival: Arrival, line: int, earlier: Load, doubt: str, namesakes: int) -> str:
    hash = earlier.file_hash[:12]
    what = f"its line {line} repeats a row of the file {hash}, which was delivered under this name"
    if doubt:
        what = f"it starts with the rows of the file {hash}, which was delivered under this name, but {doubt}"
    stalled = arrival.size < earlier.size and not doubt
    place = "that file's place" if namesakes == 1 else "the place of all the files of this name"
    choices = [
        *(["If its upload has stalled, do nothing: this is settled once it is whole."] if stalled else []),
        f"If it corrects that file this once: `filedge undo {hash}`, then `filedge requeue {arrival.hash[:12]}`.",
        f"If such a file always takes {place}, set source.on_resend to supersede.",
        "If equal rows are new rows, set source.on_resend to append. If files overlap, add a dedupe step.",
    ]
    return "\n  ".join([f"{what}.", *choices])
