"""How a new sample differs from a saved pipeline: new, missing and retyped columns."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from filedge.authoring.draft import Draft, Drift
from filedge.authoring.edits.column_edits import column_key
from filedge.authoring.infer.items import ColumnKey, Inference, infer
from filedge.authoring.infer.names import safe_name
from filedge.authoring.preview import Preview, Previewer
from filedge.authoring.profile import Profile
from filedge.definition.items import ADDRESS, OPTION_TYPES
from filedge.errors import DataError, quoted
from filedge.readers.tabular.header import folded


def _where(name: str, options: dict[str, Any], at: int, headed: bool) -> object:
    if "start" in options or not headed:
        return options.get("start") or options.get("position", at + 1)
    return (
        folded(str(options.get("source", name)))
        if "source" in options or "position" not in options
        else options["position"]
    )


def with_drift(draft: Draft, sample: Path) -> Draft:
    """The draft on its new sample, with each difference waiting to be accepted."""
    draft, items = draft.with_sample(sample), list(draft.section("items"))
    preview, headed = Previewer().preview(draft), draft.get("source", "header") is not False
    try:
        found = infer(sample, draft.section("source"), items[0] if items else "data")
    except DataError:
        if preview.fails:  # which the screen then shows, beside the sample's lines
            return draft
        raise
    drift: dict[ColumnKey, Drift] = {}
    for item in items:
        if item in found.items:
            drift |= {(item, name): each for name, each in _item_drift(draft, item, found, preview, headed)}
    return replace(draft, drift=drift)


def _item_drift(
    draft: Draft, item: str, found: Inference, preview: Preview, headed: bool
) -> Iterator[tuple[str, Drift]]:
    """By column. A saved column's twin is the sample's column with the same name in the file, or the same position."""
    inferred = found.items[item]["columns"]
    unmatched = {_where(name, options, at, headed): name for at, (name, options) in enumerate(inferred.items())}
    for at, name in enumerate(draft.columns_of(item)):
        options = draft.column((item, name))
        if options.get("from") == "file_name":
            continue
        twin = unmatched.pop(_where(name, options, at, headed), None)
        if twin is None and not options.get("optional"):
            yield name, _missing(options)
        elif twin and (drift := _retyped(options, preview.profile((item, name)), inferred[twin])):
            yield name, replace(drift, guess=found.guesses[item, twin])
    taken = draft.columns_of(item)
    for twin in unmatched.values():
        taken.append(name := safe_name(twin, taken))
        source = {"source": twin} if name != twin and headed else {}
        why = "only the new sample has it. Accepting adds it as optional, so that older files still load"
        yield name, Drift("new", why, source | inferred[twin] | {"optional": True}, found.guesses[item, twin])


def _missing(saved: dict[str, Any]) -> Drift:
    kept = {key: value for key, value in saved.items() if key != "required"}
    return Drift("missing", "the new sample lacks it. Accepting makes it optional", kept | {"optional": True})


def _retyped(saved: dict[str, Any], profile: Profile | None, inferred: dict[str, Any]) -> Drift | None:
    """Where a value of the sample fails the saved type, and another type is inferred."""
    if not profile or not profile.failing:
        return None
    line, value, cause = profile.failing[0]
    kept = {key: each for key, each in saved.items() if key not in OPTION_TYPES}
    new = kept | {key: each for key, each in inferred.items() if key not in ADDRESS}
    if value is None or new == saved:
        return None
    return Drift("retyped", f"on line {line}, {quoted(value)} {cause}. Accepting makes it {new['type']}", new)


def accept(draft: Draft, column_id: ColumnKey) -> Draft:
    drift = draft.drift[column_id]
    draft = draft.put(column_key(column_id), drift.options)
    if drift.guess and drift.guess.tier != "high":
        draft = draft.put(("authoring", "accepted", ".".join(column_id)), drift.guess.tier)
    guesses = {**draft.guesses, **({column_id: drift.guess} if drift.guess else {})}
    return replace(
        draft, guesses=guesses, drift={each: other for each, other in draft.drift.items() if each != column_id}
    )
