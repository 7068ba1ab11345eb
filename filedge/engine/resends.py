"""A new file under a delivered one's name: it has grown from that one, is another file, or must be asked about."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from msgspec.structs import replace

from filedge.audit.records import Earlier, Filed, Load
from filedge.definition.pipeline import Definition
from filedge.engine.arrivals import Arrival, Changed
from filedge.engine.comparing import Comparison, Repeat
from filedge.engine.pipeline import Pipeline
from filedge.errors import DataError
from filedge.exporters.protocol import Exporter


def compared(pipeline: Pipeline, arrival: Arrival, namesakes: Sequence[Filed]) -> Arrival:
    """With the files that it extends as its `starts`, and perhaps an objection. `namesakes` are newest first."""
    delivered = [each.load for each in namesakes if each.state == "committed" and each.load.counts.read]
    undone = [each.load for each in namesakes if each.state == "undone"]
    arrival = replace(arrival, starts=_starts_that_count(arrival, delivered))
    try:
        if delivered:
            arrival = _with_delivered(pipeline, arrival, delivered)
        if undone and not (arrival.objection or _extends_rows(arrival) or _takes_its_place(pipeline.definition)):
            (comparison := Comparison(pipeline.definition, undone[0], (), ())).read(arrival)
            arrival = _grown(arrival, comparison, "undone")
    except (DataError, Changed):
        pass  # loading it meets the same, and reports that
    return arrival


def _starts_that_count(arrival: Arrival, delivered: Sequence[Load]) -> Sequence[Earlier]:
    """Not those that have given way to another file at its path: it only happens to start like them."""
    states = {each.file_hash: each.state for each in arrival.starts if each.rows}
    related = (each for each in delivered if each.file_hash in states or each.notes["path"] == arrival.seen.text)
    latest = next(related, None)
    if "undone" in states.values() or (latest and latest.file_hash in states):
        return arrival.starts
    return [each for each in arrival.starts if not each.rows]


def _extends_rows(arrival: Arrival) -> bool:
    return any(each.rows for each in arrival.starts)


def _takes_its_place(definition: Definition) -> bool:
    """Whether a new file does so in any case."""
    return definition.source.on_resend == "supersede" or all(e.options.replaces for e in definition.exporters.values())


def _appended(definition: Definition) -> set[str]:
    """The items of which a row that comes again would be delivered again."""
    deduped = {step.item for step in definition.steps.values() if step.effect.remembers}
    return {each.item for each in definition.exporters.values() if each.options.mode == "append"} - deduped


def _with_delivered(pipeline: Pipeline, arrival: Arrival, delivered: Sequence[Load]) -> Arrival:
    definition, latest, by_bytes = pipeline.definition, delivered[0], _extends_rows(arrival)
    asked = _appended(definition) if definition.source.on_resend == "ask" else set()
    others = [each for each in delivered if each.file_hash not in arrival.extends]
    is_cut = not (by_bytes or arrival.ends_line or latest.notes.get("unended")) and arrival.size < latest.size
    # Where it takes the other's place in any case, only corrections are at stake. They stay as a file grows.
    may_have_grown = not by_bytes and (latest.counts.rejected or not _takes_its_place(definition))
    if not (may_have_grown or is_cut or (asked and others)):
        return arrival
    comparison = Comparison(definition, latest, others, definition.items if is_cut else asked)
    comparison.read(arrival)
    arrival = arrival if by_bytes else _grown(arrival, comparison, "committed")
    constants = comparison.constants
    repeats = [each for each in comparison.repeats.values() if each.of.file_hash not in arrival.extends]
    if is_cut and not comparison.starts_alike and any(each.of is latest for each in repeats):
        return replace(arrival, objection=_CUT)
    if repeat := next((each for each in repeats if each.item in asked - constants), None):
        doubt = comparison.doubt if repeat.of is latest and comparison.starts_alike else None
        return replace(arrival, objection=_question(pipeline, arrival, repeat, doubt, len(delivered)))
    return arrival


def _grown(arrival: Arrival, comparison: Comparison, state: str) -> Arrival:
    if not comparison.starts_alike or comparison.doubt:
        return arrival
    load = comparison.earlier
    start = Earlier(load.size, load.file_hash, load.counts.read, state, load.name, by_rows=True)
    return replace(arrival, starts=[*arrival.starts, start])


_CUT = (
    "it has rows of the longer file that was delivered under this name, and stops in the middle of a line. If its "
    "upload has stalled, this is settled once it is whole. If it is whole, give it a line end."
)


def _question(pipeline: Pipeline, arrival: Arrival, repeat: Repeat, doubt: str | None, namesakes: int) -> str:
    definition, hash = pipeline.definition, repeat.of.file_hash[:12]
    earlier = f"the file {hash}, which was delivered under this name"
    item = f" of {repeat.item}" if len(definition.items) > 1 else ""
    lines = [f"its line {repeat.line} repeats a row{item} of {earlier}."]
    if doubt:
        lines = [f"it starts with the rows of {earlier}, but {doubt}."]
    elif arrival.size < repeat.of.size:
        lines.append("If its upload has stalled, this is settled once it is whole.")
    lines.append("If files overlap, add a dedupe step. If equal rows are new rows, set source.on_resend to append.")
    if all(cast(Exporter, each.options).retracts for each in definition.exporters.values()):
        place = "that file's place" if namesakes == 1 else f"the place of all {namesakes} files of this name"
        options = f"{pipeline.naming} --reason TEXT"
        lines += [
            f"If such a file always takes {place}, set source.on_resend to supersede.",
            "If it corrects that file this once:",
            f"  filedge undo {options} {hash}",
            f"  filedge requeue {options} {arrival.hash[:12]}",
        ]
    return "\n  ".join(lines)
