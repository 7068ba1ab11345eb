"""The audit's events, and what happened to a file, in words."""

import re
from collections.abc import Iterator

from filedge.audit.records import Counts, Event, Load
from filedge.errors import counted, quoted


def told(event: Event, *, with_values: bool = True) -> str:
    """A failure's reason quotes the file's values, so it can be left out."""
    detail = event.detail
    person = detail.get("again") or detail.get("corrected") or detail
    said = [f"by {person['who']}"] if "who" in person else []
    if "why" in person:
        said.append(person["why"])
    match event.kind:
        case "committed" | "restored":
            what = "a correction: " if "corrects" in detail else "again: " if "again" in detail else ""
            facts = what + str(sum((Counts(**each) for each in detail["items"].values()), Counts()))
        case "failed":
            facts = detail["reason"].partition("\n")[0] if with_values else f"under definition {detail['definition']}"
        case "superseded" | "replaced":
            facts = f"its place was taken by {detail['by'][:12]}"
        case "duplicate":
            facts = f"it came again as {detail['name']}, and was not loaded twice"
        case "defined":
            facts = f"definition {detail['id']}"
        case "migrated":
            facts = f"{detail['exporter']} gained {', '.join(detail['added'])}"
        case "observed" | "unobserved":
            facts = f"what {detail['aspect']} had missed was {'sent' if event.kind == 'observed' else 'given up'}"
        case "abandoned":
            facts = "a commit was cut short before any destination had it"
        case _:
            facts = ""
    return "; ".join(filter(None, [facts, ": ".join(said)]))


def remarks(load: Load, *, new_columns: bool = True) -> Iterator[str]:
    """What happened to a file besides its rows being delivered."""
    notes = load.notes
    if notes.get("extends") and load.supersedes:
        yield "it extends the file loaded before under this name, and takes its place"
    elif len(load.supersedes) > notes.get("corrections_withdrawn", 0):
        yield "it takes the place of what was loaded before under this name"
    if load.corrects or "again" in notes:
        yield "a correction of rejected rows" if load.corrects else "loaded again"
    if count := notes.get("corrections_withdrawn"):
        yield f"{counted(count, 'correction')} of its dead letters no longer applied, and went with the old rows"
        yield "lines of it that are still rejected are open dead letters again"
    if notes.get("beside"):
        yield "its rows are added to those of an earlier file of this name"
    if notes.get("after_failed"):
        yield "it counts as the correction of the file that failed at this path, which was never delivered"
    for fate in ("rejected", "dropped"):
        yield from (f"{count:,} {fate} by {step}" for step, count in notes.get(f"{fate}_by", {}).items())
    if new_columns and (names := notes.get("new_columns")):
        yield f"left out {counted(len(names), 'undeclared column')}: {', '.join(map(quoted, names[:20]))}"
    if names := notes.get("absent_columns"):
        yield f"no record has {', '.join(map(quoted, names[:20]))}"
    if notes.get("dialect", {}).get("encoding") == "cp1252":
        yield "it is not UTF-8, and was read as Windows-1252"
    for column, spelling in notes.get("spellings", {}).items():
        words = {",": "with a decimal comma", ".": "with a decimal point"}
        yield f"{column} was read {words.get(spelling, f'as {spelling}')}"
    if count := notes.get("lines_set_aside"):
        lines = re.sub(r"(?<=.{40}),.*", ",…", notes["set_aside_at"])
        yield f"set aside as title, footer or totals: {'line' if count == 1 else 'lines'} {lines}"
