"""The audit's events, and what happened to a file, in words."""

import re
from collections.abc import Callable, Iterator, Mapping

from filedge.errors import counted, quoted
from filedge.results.audit import Event, EventDetail, EventKind
from filedge.results.files import Answer, LoadedFile
from filedge.results.ids import short

_MARKS = {",": "with a decimal comma", ".": "with a decimal point"}


def _load(detail: EventDetail) -> str:
    return ("a correction: " if detail.corrects else "reloaded: " if detail.reloaded else "") + str(detail.rows)


def _displaced(detail: EventDetail) -> str:
    return f"its place was taken by {short(str(detail.by))}"


_FACTS: Mapping[EventKind, Callable[[EventDetail], str]] = {
    EventKind.COMMITTED: _load,
    EventKind.RESTORED: _load,
    EventKind.FAILED: lambda detail: str(detail.reason).partition("\n")[0],
    EventKind.HELD: lambda detail: str(detail.reason).partition("\n")[0],
    EventKind.RESOLVED: lambda detail: f"as {'an' if detail.answer is Answer.ADDITION else 'a'} {detail.answer}",
    EventKind.INCOMPLETE: lambda detail: f"a commit could not be finished at {detail.destination}, and is loaded again",
    EventKind.REMERGED: lambda detail: f"{counted(detail.files or 0, 'file')} merged again, in their order",
    EventKind.EXPIRED: lambda detail: "its original was deleted from the archive",
    EventKind.SUPERSEDED: _displaced,
    EventKind.REPLACED: _displaced,
    EventKind.DUPLICATE: lambda detail: f"it came again as {detail.name}, and was not loaded twice",
    EventKind.DEFINED: lambda detail: f"definition {detail.definition}",
    EventKind.MIGRATED: lambda detail: f"{detail.exporter} gained {', '.join(detail.added or ())}",
    EventKind.OBSERVED: lambda detail: f"what {detail.aspect} had missed was sent",
    EventKind.UNOBSERVED: lambda detail: f"what {detail.aspect} had missed was given up",
    EventKind.ABANDONED: lambda detail: "a commit was cut short before any destination had it",
}


def describe(event: Event, *, with_values: bool = True) -> str:
    """A failure's reason quotes the file's values, so it can be left out."""
    detail = event.detail
    facts = _FACTS[event.kind](detail) if event.kind in _FACTS else ""
    if event.kind is EventKind.FAILED and not with_values:
        facts = f"under definition {detail.definition}"
    decision = ": ".join(filter(None, [detail.who and f"by {detail.who}", detail.why]))
    return "; ".join(filter(None, [facts, decision]))


def remarks(file: LoadedFile, *, new_columns: bool = True) -> Iterator[str]:
    """What happened to a file besides its rows being delivered."""
    yield from _relations(file)
    yield from (f"{count:,} rejected by {step}" for step, count in file.rejected_by.items())
    yield from (f"{count:,} dropped by {step}" for step, count in file.dropped_by.items())
    if new_columns and (names := file.new_columns):
        yield f"left out {counted(len(names), 'undeclared column')}: {', '.join(map(quoted, names[:20]))}"
    if names := file.absent_columns:
        yield f"no record has {', '.join(map(quoted, names[:20]))}"
    if not (encoding := file.dialect.get("encoding", "utf-8")).startswith("utf"):
        yield f"it is not UTF-8, and was read as {encoding}"
    if quoting := [
        f"{key}: {file.dialect[key].lower()}" for key in ("quote", "backslash_escapes") if key in file.dialect
    ]:
        yield f"it was read with {' and '.join(quoting)}"
    if sheets := file.dialect.get("sheets_left_out"):
        yield f"left out as not data: {sheets}"
    for column, spelling in file.spellings.items():
        yield f"{column} was read {_MARKS.get(spelling, f'as {spelling}')}"
    if rows := file.dialect.get("hidden_rows"):
        yield f"hidden rows were read too: {rows}"
    if count := file.lines_set_aside:
        lines = re.sub(r"(?<=.{40}),.*", ",…", file.set_aside_at)
        yield f"set aside as title, footer or totals: {'line' if count == 1 else 'lines'} {lines}"


def _relations(file: LoadedFile) -> Iterator[str]:
    if file.extends:
        yield "it extends the file loaded before under this name, and takes its place"
    elif files := file.supersedes[: len(file.supersedes) - file.corrections_withdrawn]:
        yield f"it takes the place of {', '.join(map(short, files[:5]))}{', …' * (len(files) > 5)}"
    if file.repeats:
        yield f"append tables have its rows already, from {short(file.repeats)}"
    if file.late and not file.reloaded:
        yield "later deliveries are loaded already, and stay in force"
    if file.corrects or file.reloaded:
        yield "a correction of rejected rows" if file.corrects else "loaded again"
    if count := file.corrections_withdrawn:
        yield f"{counted(count, 'correction')} of its dead letters no longer applied, and went with the old rows"
        yield "lines of it that are still rejected are open dead letters again"
    if file.added_to_same_name:
        yield "its rows are added to those of an earlier file of this name"
    if file.resolves_failure:
        yield "it counts as the correction of a file that failed or was held, and that was never delivered"
