"""Edits to a draft's columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from filedge.authoring.draft import Draft
from filedge.authoring.infer.guesses import Guess
from filedge.authoring.infer.items import ColumnKey
from filedge.definition.items import OPTION_TYPES, name_clash
from filedge.errors import UsageError

_EXPORTERS_COLUMNS = ("keys", "sequence_by", "partition_by", "tags", "fields", "time")


def column_key(column_id: ColumnKey) -> tuple[str, ...]:
    return "items", column_id[0], "columns", column_id[1]


def set_column(draft: Draft, column_id: ColumnKey, options: Mapping[str, Any]) -> Draft:
    """Choosing a type or a spelling is the user's word on the column, and closes any question about it."""
    before, guess = draft.column(column_id), draft.guesses.get(column_id)
    draft = draft.put(column_key(column_id), dict(options))
    if guess and any(before.get(key) != options.get(key) for key in ("type", "format", "decimal_mark")):
        still_open = guess.question and guess.question.key not in options and options.get("type") == before.get("type")
        # The question of the century is about one format. Under another, the preview shows the years that are in doubt.
        if not still_open or (guess.question and guess.question.key == "two_digit_years"):
            return replace(draft, guesses={**draft.guesses, column_id: Guess({}, "high", "you chose it", chosen=True)})
    return draft


def set_type(draft: Draft, column_id: ColumnKey, type: str) -> Draft:
    kept = {key: value for key, value in draft.column(column_id).items() if type in OPTION_TYPES.get(key, (type,))}
    return set_column(draft, column_id, {**kept, "type": type})


def toggle_required(draft: Draft, column_id: ColumnKey) -> Draft:
    options = draft.column(column_id)
    if not options.pop("required", False):
        options = {key: value for key, value in options.items() if key != "optional"} | {"required": True}
    return set_column(draft, column_id, options)


def _renamed(value: Any, old: str, new: str | None) -> Any:
    """A mapping's key, a list's member or a plain value renamed, or with None removed."""
    if isinstance(value, Mapping):
        return {new if key == old else key: each for key, each in value.items() if key != old or new}
    if isinstance(value, list | tuple):
        return [new if each == old else each for each in value if each != old or new]
    return new if value == old else value


def _follow(draft: Draft, column_id: ColumnKey, new: str | None) -> Draft:
    """Rename or remove a column wherever it is named, except inside SQL, whose errors then show."""
    item, old = column_id
    keys: list[tuple[str, ...]] = [("items", item, "columns"), ("items", item, "totals", "sums")]
    keys += [("items", item, "subtotals", key) for key in ("without", "sums")]
    keys += [("items", item, "balances", key) for key in ("columns", "plus", "minus")]
    keys += [("items", item, "headings"), ("authoring", "unique", item)]
    # A key that lost a part would drop other rows than were meant, so `by` keeps a removed column, as an error.
    keys += [("steps", id, key) for id in draft.steps_of(item) for key in ("columns", "by") if new or key != "by"]
    own = [id for id in draft.section("exporters") if new and draft.item_of("exporters", id) == item]
    keys += [("exporters", id, key) for id in own for key in _EXPORTERS_COLUMNS]
    for key in keys:
        if (value := draft.get(*key)) is not None and (changed := _renamed(value, old, new)) != value:
            draft = draft.put(key, changed)
    if accepted := draft.get("authoring", "accepted"):
        draft = draft.put(
            ("authoring", "accepted"), _renamed(accepted, f"{item}.{old}", new and f"{item}.{new}") or None
        )
    guesses = {
        (item, str(new)) if each == column_id else each: guess
        for each, guess in draft.guesses.items()
        if each != column_id or new
    }
    return replace(
        draft, guesses=guesses, drift={each: drift for each, drift in draft.drift.items() if each != column_id}
    )


def _pinned(draft: Draft, item: str) -> Draft:
    """With positions spelled out, where a file with no header is read by the order of the columns."""
    if draft.get("source", "header") is False:
        own = [name for name in draft.columns_of(item) if draft.column((item, name)).get("from") != "file_name"]
        for at, name in enumerate(own, 1):
            draft = draft.put(column_key((item, name)), {"position": at, **draft.column((item, name))})
    return draft


def rename_column(draft: Draft, column_id: ColumnKey, name: str) -> Draft:
    if name == column_id[1]:
        return draft
    others = {each.casefold(): each for each in draft.columns_of(column_id[0]) if each != column_id[1]}
    if not name.strip():
        raise UsageError("a column needs a name")
    if clash := name_clash(name, others):
        raise clash.error
    options = draft.column(column_id)
    by_name = draft.get("source", "header") is not False and options.get("from") != "file_name"
    if by_name and not options.keys() & {"source", "position", "start"}:
        draft = draft.put(column_key(column_id), {"source": column_id[1], **options})
    return _follow(draft, column_id, name)


def remove_column(draft: Draft, column_id: ColumnKey) -> Draft:
    if len(draft.columns_of(column_id[0])) == 1:
        raise UsageError("an item needs at least one column")
    return _follow(_pinned(draft, column_id[0]), column_id, None)
