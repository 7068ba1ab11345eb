"""How a new sample differs from a saved pipeline: new, missing and retyped columns."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from filedge.authoring.draft import Draft, Drift
from filedge.authoring.edits.column_edits import column_key
from filedge.authoring.infer.items import ColumnKey, infer
from filedge.authoring.infer.names import safe_name
from filedge.authoring.preview import Previewer
from filedge.definition.items import ADDRESS, OPTION_TYPES
from filedge.errors import quoted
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
    found = infer(sample, draft.section("source"), items[0] if items else "data")
    preview, headed = Previewer().preview(draft), draft.get("source", "header") is not False
    drift: dict[ColumnKey, Drift] = {}
    for item in (each for each in items if each in found.items):
        theirs = found.items[item]["columns"]
        left = {_where(name, options, at, headed): name for at, (name, options) in enumerate(theirs.items())}
        for at, name in enumerate(draft.columns_of(item)):
            options = draft.column((item, name))
            if options.get("from") == "file_name":
                continue
            twin = left.pop(_where(name, options, at, headed), None)
            if twin is None and not options.get("optional"):
                kept = {key: value for key, value in options.items() if key != "required"}
                drift[item, name] = Drift(
                    "missing", "the new sample lacks it. Accepting makes it optional", kept | {"optional": True}
                )
            elif twin and (profile := preview.profile((item, name))) and profile.failing:
                line, value, cause = profile.failing[0]
                kept = {key: each for key, each in options.items() if key not in OPTION_TYPES}
                new = kept | {key: each for key, each in theirs[twin].items() if key not in ADDRESS}
                if value is not None and new != options:
                    why = f"on line {line}, {quoted(value)} {cause}. Accepting makes it {new['type']}"
                    drift[item, name] = Drift("retyped", why, new, found.guesses[item, twin])
        taken = draft.columns_of(item)
        for twin in left.values():
            taken.append(name := safe_name(twin, taken))
            options = ({"source": twin} if name != twin and headed else {}) | theirs[twin] | {"optional": True}
            why = "only the new sample has it. Accepting adds it as optional, so that older files still load"
            drift[item, name] = Drift("new", why, options, found.guesses[item, twin])
    return replace(draft, drift=drift)


def accept(draft: Draft, column_id: ColumnKey) -> Draft:
    drift = draft.drift[column_id]
    draft = draft.put(column_key(column_id), drift.options)
    if drift.guess and drift.guess.tier != "high":
        draft = draft.put(("authoring", "accepted", ".".join(column_id)), drift.guess.tier)
    guesses = {**draft.guesses, **({column_id: drift.guess} if drift.guess else {})}
    return replace(
        draft, guesses=guesses, drift={each: other for each, other in draft.drift.items() if each != column_id}
    )
