"""A file under a loaded one's name: it has grown from that one, is another file, or must be asked about."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from filedge.audit import loads
from filedge.audit.records import Decision, EarlierVersion, Load, LoadPlan, StoredLoad
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition
from filedge.engine.pipeline import Pipeline
from filedge.engine.planned_file import PlannedFile
from filedge.engine.versions.compare import Comparison, Repeat
from filedge.errors import DataError
from filedge.results.files import LoadState
from filedge.sources.entries import Changed


def classify(pipeline: Pipeline, audit: Audit, planned: PlannedFile, before: StoredLoad | None) -> PlannedFile:
    """With what it does to the files of its name. Known bytes get their `before` only if they are loaded again."""
    definition, name = pipeline.definition, planned.name
    supersedes = definition.source.on_resend == "supersede"
    comes_back = before and supersedes and before.state is LoadState.SUPERSEDED and before.load.name == name
    if before and not (comes_back or planned.prefixes):
        return planned
    # Asked anew, since an earlier file of this run may have taken the place of one of them.
    same_name = {each.file_hash: each for each in loads.same_name(audit, [name])[name]}
    latest = loads.latest_of_name(audit, name, planned.file.entry.text)
    prefixes = [replace(each, state=same_name[each.file_hash].state) for each in planned.prefixes]
    planned = replace(planned, prefixes=_that_count(prefixes, planned.hash, latest))
    if not before:
        planned = _compared(pipeline, planned, latest)
    elif not (comes_back or (before.is_delivered and planned.extends)):  # which was a stalled upload of it
        return planned
    own = (hash for hash, each in same_name.items() if each.name == name and each.state is LoadState.COMMITTED)
    others = [hash for hash in own if hash not in (*planned.extends, planned.hash)]
    appends = any(each.options.mode == "append" for each in definition.exporters.values())
    plan = LoadPlan(
        supersedes=(*planned.extends, *others) if supersedes else planned.extends,
        extends=planned.extends,
        reload=Decision(why="it was sent again") if before else None,
        added_to_same_name=appends and bool(others) and not (supersedes or planned.extends),
    )
    return replace(planned, plan=plan, before=before)


def _that_count(prefixes: Sequence[EarlierVersion], own: str, same_name: Sequence[StoredLoad]) -> list[EarlierVersion]:
    """The latest file and, if that was a stalled upload, the longer one before it. Older ones only happen to fit."""
    fitting, counting, size = {own, *(each.file_hash for each in prefixes if each.rows)}, set[str](), 0
    for load in (each.load for each in same_name if each.is_delivered):
        if load.id not in fitting or load.size <= size:
            break
        counting, size = counting | {load.id}, load.size
    counting |= {each.file_hash for each in prefixes if each.state is LoadState.SUPERSEDED and counting}
    return [each for each in prefixes if each.file_hash in counting or each.state is LoadState.UNDONE or not each.rows]


def _compared(pipeline: Pipeline, planned: PlannedFile, same_name: Sequence[StoredLoad]) -> PlannedFile:
    """With a file whose rows it extends among its prefixes, or with a failure. `same_name` has the latest first."""
    delivered = [each.load for each in same_name if each.is_delivered]
    undone = [each.load for each in same_name if each.state is LoadState.UNDONE]
    try:
        if filled := [each for each in delivered if each.counts.read]:
            planned = _with_delivered(pipeline, planned, filled, is_latest=filled[0] is delivered[0])
        if undone and not (planned.failure or _extends_rows(planned) or _always_supersedes(pipeline.definition)):
            (comparison := Comparison(pipeline.definition, undone[0], (), ())).read(planned)
            planned = _grown(planned, comparison, LoadState.UNDONE)
    except (DataError, Changed):
        pass  # loading it meets the same, and reports that
    return planned


def _extends_rows(planned: PlannedFile) -> bool:
    return any(each.rows for each in planned.prefixes)


def _always_supersedes(definition: Definition) -> bool:
    """Whether a new file takes the earlier one's place in any case."""
    return definition.source.on_resend == "supersede" or all(e.options.replaces for e in definition.exporters.values())


def _appended(definition: Definition) -> set[str]:
    """The items of which a row that comes again would be delivered again."""
    deduped = {step.item for step in definition.steps.values() if step.effect.remembers}
    return {each.item for each in definition.exporters.values() if each.options.mode == "append"} - deduped


def _may_be_truncated(planned: PlannedFile, latest: Load) -> bool:
    has_an_excuse = _extends_rows(planned) or planned.file.ends_line or latest.facts.lacks_line_end
    return planned.size < latest.size and not has_an_excuse


def _with_delivered(
    pipeline: Pipeline, planned: PlannedFile, delivered: Sequence[Load], *, is_latest: bool
) -> PlannedFile:
    """`is_latest`: no file without rows has come since the first of `delivered`."""
    definition, latest = pipeline.definition, delivered[0]
    asked = _appended(definition) if definition.source.on_resend == "ask" else set()
    others = [each for each in delivered if each.id not in planned.extends]
    may_be_truncated = _may_be_truncated(planned, latest)
    # Where it takes the other's place in any case, only corrections are at stake. They stay as a file grows.
    growth_matters = latest.counts.rejected or not _always_supersedes(definition)
    may_have_grown = is_latest and growth_matters and not _extends_rows(planned)
    if not (may_have_grown or may_be_truncated or (asked and others)):
        return planned
    comparison = Comparison(definition, latest, others, definition.items if may_be_truncated else asked)
    comparison.read(planned)
    planned = _grown(planned, comparison, LoadState.COMMITTED) if may_have_grown else planned
    repeats = [each for each in comparison.repeats.values() if each.of.id not in planned.extends]
    is_truncated = may_be_truncated and comparison.metadata.lacks_line_end and not comparison.starts_alike
    if is_truncated and any(each.of is latest for each in repeats):
        return replace(planned, failure=_truncated())
    if repeat := next((each for each in repeats if each.item in asked and not comparison.is_constant(each)), None):
        doubt = comparison.doubt if repeat.of is latest and comparison.starts_alike else None
        return replace(planned, failure=_question(pipeline, planned, repeat, doubt, len(delivered)))
    return planned


def _grown(planned: PlannedFile, comparison: Comparison, state: LoadState) -> PlannedFile:
    if not comparison.starts_alike or comparison.doubt:
        return planned
    load = comparison.earlier
    prefix = EarlierVersion(load.size, load.id, load.counts.read, state, load.name, by_rows=True)
    return replace(planned, prefixes=[*planned.prefixes, prefix])


def _truncated() -> DataError:
    return DataError(
        "it has rows of the longer file that was delivered under this name, and stops in the middle of a line",
        advice="If its upload has stalled, this is settled once it is whole. If it is whole, give it a line end.",
    )


def _question(pipeline: Pipeline, planned: PlannedFile, repeat: Repeat, doubt: str | None, same_name: int) -> DataError:
    definition, hash = pipeline.definition, repeat.of.id[:12]
    earlier = f"the file {hash}, which was delivered under this name"
    item = f" of {repeat.item}" if len(definition.items) > 1 else ""
    cause, advice = f"its line {repeat.line} repeats a row{item} of {earlier}", []
    if doubt:
        cause = f"it starts with the rows of {earlier}, but {doubt}"
    elif planned.size < repeat.of.size:
        advice.append("If its upload has stalled, this is settled once it is whole.")
    advice.append("If files overlap, add a dedupe step. If equal rows are new rows, set source.on_resend to append.")
    if all(each.options.retracts for each in definition.exporters.values()):
        place = "that file's place" if same_name == 1 else f"the place of all {same_name} files of this name"
        options = f"{pipeline.naming} --reason TEXT"
        advice += [
            f"If such a file always takes {place}, set source.on_resend to supersede.",
            "If it corrects that file this once:",
            f"  filedge undo {options} {hash}",
            f"  filedge requeue {options} {planned.hash[:12]}",
        ]
    return DataError(cause, advice="".join(f"\n  {line}" for line in advice))
