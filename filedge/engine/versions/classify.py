"""A file under a loaded one's name: it has grown from that one, is another file, or must be asked about."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from msgspec.structs import replace

from filedge.audit import loads
from filedge.audit.records import EarlierVersion, Load, StoredLoad
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition
from filedge.engine.pipeline import Pipeline
from filedge.engine.versions.compare import Comparison, Repeat
from filedge.errors import DataError
from filedge.exporters.protocol import Exporter
from filedge.sources.hashed_file import Arrival, Changed


def placed(pipeline: Pipeline, audit: Audit, arrival: Arrival, before: StoredLoad | None) -> Arrival:
    """With what it does to the files of its name. Known bytes get their `before` only if they are loaded again."""
    definition, name = pipeline.definition, arrival.name
    supersedes = definition.source.on_resend == "supersede"
    comes_back = before and supersedes and before.state == "superseded" and before.load.name == name
    if before and not (comes_back or arrival.starts):
        return arrival
    # Asked anew, since an earlier file of this run may have taken the place of one of them.
    same_name = {each.file_hash: each for each in loads.same_name(audit, [name])[name]}
    latest = loads.latest_of_name(audit, name, arrival.seen.text)
    starts = [replace(each, state=same_name[each.file_hash].state) for each in arrival.starts]
    arrival = replace(arrival, starts=_that_count(starts, arrival.hash, latest))
    if not before:
        arrival = _compared(pipeline, arrival, latest)
    elif not (comes_back or (before.state == "committed" and arrival.extends)):  # which was a stalled upload of it
        return arrival
    own = (hash for hash, each in same_name.items() if each.name == name and each.state == "committed")
    others = [hash for hash in own if hash not in (*arrival.extends, arrival.hash)]
    appends = any(each.options.mode == "append" for each in definition.exporters.values())
    notes = {
        "supersedes": [*arrival.extends, *others] if supersedes else arrival.extends,
        "extends": arrival.extends,
        "again": before and {"why": "it was sent again"},
        "beside": appends and bool(others) and not (supersedes or arrival.extends),
    }
    return replace(arrival, notes={key: each for key, each in notes.items() if each}, before=before)


def _that_count(starts: Sequence[EarlierVersion], own: str, same_name: Sequence[StoredLoad]) -> list[EarlierVersion]:
    """The latest file and, if that was a stalled upload, the longer one before it. Older ones only happen to fit."""
    fitting, counting, size = {own, *(each.file_hash for each in starts if each.rows)}, set[str](), 0
    for load in (each.load for each in same_name if each.state == "committed"):
        if load.file_hash not in fitting or load.size <= size:
            break
        counting, size = counting | {load.file_hash}, load.size
    counting |= {each.file_hash for each in starts if each.state == "superseded" and counting}
    return [each for each in starts if each.file_hash in counting or each.state == "undone" or not each.rows]


def _compared(pipeline: Pipeline, arrival: Arrival, same_name: Sequence[StoredLoad]) -> Arrival:
    """With a file whose rows it extends among its `starts`, or with an objection. `same_name` has the latest first."""
    delivered = [each.load for each in same_name if each.state == "committed"]
    undone = [each.load for each in same_name if each.state == "undone"]
    try:
        if filled := [each for each in delivered if each.counts.read]:
            arrival = _with_delivered(pipeline, arrival, filled, is_latest=filled[0] is delivered[0])
        if undone and not (arrival.objection or _extends_rows(arrival) or _takes_its_place(pipeline.definition)):
            (comparison := Comparison(pipeline.definition, undone[0], (), ())).read(arrival)
            arrival = _grown(arrival, comparison, "undone")
    except (DataError, Changed):
        pass  # loading it meets the same, and reports that
    return arrival


def _extends_rows(arrival: Arrival) -> bool:
    return any(each.rows for each in arrival.starts)


def _takes_its_place(definition: Definition) -> bool:
    """Whether a new file does so in any case."""
    return definition.source.on_resend == "supersede" or all(e.options.replaces for e in definition.exporters.values())


def _appended(definition: Definition) -> set[str]:
    """The items of which a row that comes again would be delivered again."""
    deduped = {step.item for step in definition.steps.values() if step.effect.remembers}
    return {each.item for each in definition.exporters.values() if each.options.mode == "append"} - deduped


def _with_delivered(pipeline: Pipeline, arrival: Arrival, delivered: Sequence[Load], *, is_latest: bool) -> Arrival:
    """`is_latest`: no file without rows has come since the first of `delivered`."""
    definition, latest, by_bytes = pipeline.definition, delivered[0], _extends_rows(arrival)
    asked = _appended(definition) if definition.source.on_resend == "ask" else set()
    others = [each for each in delivered if each.file_hash not in arrival.extends]
    may_be_cut = not (by_bytes or arrival.ends_line or latest.notes.get("unended")) and arrival.size < latest.size
    # Where it takes the other's place in any case, only corrections are at stake. They stay as a file grows.
    may_have_grown = is_latest and not by_bytes and (latest.counts.rejected or not _takes_its_place(definition))
    if not (may_have_grown or may_be_cut or (asked and others)):
        return arrival
    comparison = Comparison(definition, latest, others, definition.items if may_be_cut else asked)
    comparison.read(arrival)
    arrival = _grown(arrival, comparison, "committed") if may_have_grown else arrival
    repeats = [each for each in comparison.repeats.values() if each.of.file_hash not in arrival.extends]
    is_cut = may_be_cut and comparison.metadata.lacks_line_end and not comparison.starts_alike
    if is_cut and any(each.of is latest for each in repeats):
        return replace(arrival, objection=_CUT)
    if repeat := next((each for each in repeats if each.item in asked and not comparison.is_constant(each)), None):
        doubt = comparison.doubt if repeat.of is latest and comparison.starts_alike else None
        return replace(arrival, objection=_question(pipeline, arrival, repeat, doubt, len(delivered)))
    return arrival


def _grown(arrival: Arrival, comparison: Comparison, state: str) -> Arrival:
    if not comparison.starts_alike or comparison.doubt:
        return arrival
    load = comparison.earlier
    start = EarlierVersion(load.size, load.file_hash, load.counts.read, state, load.name, by_rows=True)
    return replace(arrival, starts=[*arrival.starts, start])


_CUT = (
    "it has rows of the longer file that was delivered under this name, and stops in the middle of a line. If its "
    "upload has stalled, this is settled once it is whole. If it is whole, give it a line end."
)


def _question(pipeline: Pipeline, arrival: Arrival, repeat: Repeat, doubt: str | None, same_name: int) -> str:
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
        place = "that file's place" if same_name == 1 else f"the place of all {same_name} files of this name"
        options = f"{pipeline.naming} --reason TEXT"
        lines += [
            f"If such a file always takes {place}, set source.on_resend to supersede.",
            "If it corrects that file this once:",
            f"  filedge undo {options} {hash}",
            f"  filedge requeue {options} {arrival.hash[:12]}",
        ]
    return "\n  ".join(lines)
