"""Why a file is held, and what settles it, in words."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from filedge.engine.pipeline import Pipeline
from filedge.engine.versions.classify import Earlier, Relation
from filedge.engine.versions.compare import Differences
from filedge.errors import Held
from filedge.results.ids import short

_CAUSES = {
    Relation.CUT_SHORT: "it is the start of {}, and stops in the middle of a line",
    Relation.EARLIER_VERSION: "it is an earlier version of {}",
    Relation.PERHAPS_A_VERSION: "by its name it may be another version of {}",
    Relation.LATER_VERSION: "it is another version of {}",
    Relation.BRINGS_BACK: "it starts with {}, whose rows would come back",
    Relation.OVERLAP: "it repeats rows of {}",
}
_DEDUPE = "If files overlap as a rule, add a dedupe step. If equal rows are new rows, set source.on_resend to append."
_FOR_GOOD = {
    Relation.CUT_SHORT: "If its upload has stalled, this is settled once it is whole.",
    Relation.PERHAPS_A_VERSION: "If such files are always deliveries of their own, set source.on_resend to append.",
    Relation.LATER_VERSION: "To answer for every such file, set source.on_resend to supersede or to append.",
    Relation.OVERLAP: _DEDUPE,
}


def _described(file: Earlier) -> str:
    period = f" for {file.load.period}" if file.load.period else ""
    return f"{file.load.name} ({short(file.load.id)}, {file.stored.state}{period})".replace("committed", "delivered")


def command(pipeline: Pipeline, name: str, answer: str) -> str:
    file = shlex.quote(f"./{name}" if name.startswith("-") else name)
    return f"filedge resolve {pipeline.naming} --as {answer} --reason TEXT {file}"


def _choices(pipeline: Pipeline, name: str, corrected: Sequence[Earlier]) -> Iterator[str]:
    if corrected:
        files = "that file" if len(corrected) == 1 else ", ".join(map(_described, corrected))
        yield from (f"If it takes the place of {files}:", f"  {command(pipeline, name, 'correction')}")
    yield from ("If all its rows are to be added:", f"  {command(pipeline, name, 'addition')}")
    yield from ("If it brings nothing new:", f"  {command(pipeline, name, 'duplicate')}")


def _held(cause: str, lines: Sequence[str]) -> Held:
    return Held(cause, advice="".join(f"\n  {line}" for line in lines if line))


def question(
    pipeline: Pipeline,
    name: str,
    relation: Relation,
    other: Earlier,
    corrected: Sequence[Earlier],
    rows: Differences | None,
) -> Held:
    """`rows` is how it differs from `other`."""
    cause, for_good = _CAUSES[relation].format(_described(other)), _FOR_GOOD.get(relation, "")
    if other.rows.doubt and other.at_its_path and relation is Relation.OVERLAP:
        cause = f"it starts with the rows of {_described(other)}, but {other.rows.doubt}"
    can_supersede = all(each.options.retracts for each in pipeline.definition.exporters.values())
    if relation is Relation.LATER_VERSION and not can_supersede:
        for_good = _FOR_GOOD[Relation.PERHAPS_A_VERSION]
    if relation is Relation.OVERLAP and other.has_its_name and not other.is_other_period and can_supersede:
        for_good += " If each takes the place of all earlier ones of its name, set it to supersede."
    counts = "That file's original cannot be read, so their rows are not counted."
    if rows:
        counts = f"Rows: {rows.same:,} the same, {rows.changed:,} changed, {rows.new:,} new, {rows.gone:,} gone."
    return _held(cause, [counts, *_choices(pipeline, name, corrected if can_supersede else ()), for_good])


def unplaced(pipeline: Pipeline, name: str, cause: str, remedy: str) -> Held:
    """Of a file that cannot be put in the order that a table depends on."""
    last = "To load it as the latest delivery:", f"  {command(pipeline, name, 'addition')}"
    return _held(cause, [remedy, *last])


def unmerged(pipeline: Pipeline, name: str, cause: str, remedy: str) -> Held:
    """Of a version that cannot take the place of the earlier one in a merge."""
    over = "To merge it over that version, whose other keys then stay:", f"  {command(pipeline, name, 'addition')}"
    return _held(cause, [remedy, *over])
