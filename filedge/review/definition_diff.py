"""What the difference between two definitions means, in plain words."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel

from filedge.definition.items import Column, Columns
from filedge.definition.pipeline import Definition, Step
from filedge.definition.yaml.writing import flow
from filedge.exporters.protocol import Exporter, Migratable
from filedge.results.workspace import Change
from filedge.workspace.registry import Entry

# Options whose change makes other rows or other values come out, with nothing to show for it.
_CONTROLS = {"totals": "control totals", "subtotals": "subtotals", "balances": "balances"}
_RISKY = {
    "by": "other rows count as duplicates, and the keys of earlier files are forgotten",
    "recover_on_failure": "files with bad rows are treated otherwise",
    "max_rejected": "files with bad rows are treated otherwise",
    "on_resend": "a file that comes again replaces delivered rows, or is added to them",
    "period": "files may take another order, and other files count as versions of each other",
    "archive": "originals may be deleted, not be kept, or not be found where they were",
    "positive": "amounts may change their sign",
    "headings": "other rows are set aside",
    "not_data": "other parts of a file are left out",
    "two_digit_years": "dates may move by a century",
    **dict.fromkeys(("limit", "where"), "other rows are dropped"),
    **dict.fromkeys(
        ("format", "decimal_mark", "timezone", "implied_decimals", "null_values", "true_values", "false_values"),
        "the same text is read otherwise",
    ),
    **dict.fromkeys(
        ("source", "position", "start", "width", "from", "regex", "sheet", "path", "match"),
        "values come from elsewhere",
    ),
    "pattern": "other files are loaded",
    "store": "assertions go elsewhere",
    "audit_db": "a destination refuses any Audit DB but the one that loaded it",
    "watched_directory": "other files are loaded",
}


def _plain(model: BaseModel | None) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_defaults=True) if model else {}


def _options(what: str, old: Mapping[str, Any], new: Mapping[str, Any], skip: tuple[str, ...] = ()) -> Iterator[Change]:
    for key in {**old, **new}:
        if key in skip or old.get(key) == new.get(key):
            continue
        before, after = ("not set" if each.get(key) in (None, [], {}) else flow(each[key]) for each in (old, new))
        risk = "the rows come in another order" if key == "by" and what.startswith("step rank.") else _RISKY.get(key)
        if what.startswith("step ") and key not in ("metadata", "timeout"):
            risk = risk or "other rows or values may come out"
        yield Change(f"{what}: {key} was {before}, and is now {after}", risk)


def entry_changes(old: Entry, new: Entry) -> Iterator[Change]:
    return _options("registry", _plain(old), _plain(new))


def changes(old: Definition, new: Definition, root: Path) -> Iterator[Change]:
    yield from _options("metadata", _plain(old.metadata), _plain(new.metadata))
    yield from _options("source", _plain(old.source), _plain(new.source))
    tops = [{"targets": dict(each.targets), "max_concurrency": each.max_concurrency} for each in (old, new)]
    yield from _options("pipeline", tops[0], tops[1])
    for name in {**old.items, **new.items}:
        if name not in old.items or name not in new.items:
            gone = name not in new.items
            yield Change(
                f"item {name} is {'removed' if gone else 'new'}", "its rows are no longer loaded" if gone else None
            )
            continue
        before, after = old.items[name], new.items[name]
        yield from _options(f"item {name}", _plain(before), _plain(after), ("columns", "dest_table", *_CONTROLS))
        for key, what in _CONTROLS.items():
            if (was := getattr(before, key)) != (now := getattr(after, key)):
                yield Change(
                    f"item {name}: its {what} {'change' if now else 'are removed'}",
                    "a check is lost" if was else None if key == "totals" else "some rows are no longer loaded",
                )
        yield from _columns(name, before.columns, after.columns)
    for id in {**old.steps, **new.steps}:
        yield from _step(id, old, new)
    for id in {**old.aspects, **new.aspects}:
        yield from _options(f"aspect {id}", _plain(old.aspects.get(id)), _plain(new.aspects.get(id)))
    yield from _exporters(old, new, root)


def _narrower(old: Column, new: Column) -> bool:
    if new.type == old.type == "decimal":
        return new.scale < old.scale or new.precision - new.scale < old.precision - old.scale
    if (old.type, new.type) == ("integer", "decimal"):
        return new.precision - new.scale < 19
    return new.type not in (old.type, "string") and (old.type, new.type) != ("date", "datetime")


def _columns(item: str, old: Columns, new: Columns) -> Iterator[Change]:
    for name in {**old, **new}:
        what = f"column {item}.{name}"
        if name not in new:
            yield Change(f"{what} is removed", "its values are no longer delivered")
        elif name not in old:
            yield Change(
                f"{what} is new, as {new[name].described}", None if new[name].optional else "files that lack it fail"
            )
        else:
            before, after = old[name], new[name]
            if before.described != after.described:
                risk = (
                    "a narrower type: values that passed may fail, or lose digits" if _narrower(before, after) else None
                )
                yield Change(f"{what} was {before.described}, and is now {after.described}", risk)
            if before.required != after.required:
                risk = "rows with no value now fail" if after.required else "a check is lost"
                yield Change(f"{what} is {'now' if after.required else 'no longer'} required", risk)
            yield from _options(what, _plain(before), _plain(after), ("type", "scale", "precision", "required"))


def _code(step: Step | None) -> list[str]:
    """The scripts that a step runs, its nested pipeline's too."""
    options = [step.options, *step.options.inner()] if step else []
    return [getattr(each, "text", "") for each in options if getattr(each, "runs_script", False)]


def _checks(step: Step) -> Mapping[str, str]:
    return getattr(step.options, "checks", {})


def _script_risk(before: Step | None, after: Step) -> str | None:
    return "it runs code that has not run before" if _code(after) and _code(after) != _code(before) else None


def _step(id: str, old: Definition, new: Definition) -> Iterator[Change]:
    if id not in new.steps:
        yield _removed_step(old.steps[id])
    elif id not in old.steps:
        yield _new_step(new.steps[id])
    else:
        yield from _changed_step(id, old, new)


def _removed_step(step: Step) -> Change:
    has_checks = _checks(step) or any(getattr(each, "checks", None) for each in step.options.inner())
    return Change(
        f"step {step.id} is removed", "a check is lost" if has_checks else "other rows or values may come out"
    )


def _new_step(step: Step) -> Change:
    options = step.options.model_dump(mode="json", exclude_defaults=True, exclude={"script"})
    may_drop = step.effect.groups or {"where", "limit", "pipeline", "file"} & options.keys()
    risk = _script_risk(None, step) or ("rows may now be dropped" if may_drop else None)
    return Change(f"step {step.id} is new" + (f": {flow(options)[1:-1]}" if options else ""), risk)


def _changed_step(id: str, old: Definition, new: Definition) -> Iterator[Change]:
    before, after = old.steps[id], new.steps[id]
    if risk := _script_risk(before, after):
        yield Change(f"step {id}: its script changes", risk)
    if list(map(_plain, before.options.inner())) != list(map(_plain, after.options.inner())):
        yield Change(f"step {id}: the steps of its pipeline change", "other rows or values may come out")
    yield from _changed_checks(id, _checks(before), _checks(after))
    was, now = (_plain(each.steps[id].options) | {"requires": sorted(each.graph.requires[id])} for each in (old, new))
    yield from _options(f"step {id}", was, now, ("checks", "script"))


def _changed_checks(id: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Change]:
    for name in {**old, **new}:
        was, now = old.get(name), new.get(name)
        if was == now:
            continue
        what = f"step {id}: the check {name}"
        if was:
            how = f"was {was}, and is now {now}" if now else f"({was}) is removed"
            yield Change(f"{what} {how}", "a check is lost, or may be weaker")
        else:
            yield Change(f"{what} ({now}) is new")


def _exporters(old: Definition, new: Definition, root: Path) -> Iterator[Change]:
    for id in {**old.exporters, **new.exporters}:
        before, after = old.exporters.get(id), new.exporters.get(id)
        if before is None or after is None:
            risk = (
                "it gets earlier files only by `filedge reload --missing`"
                if after
                else "that destination gets no more rows"
            )
            yield Change(f"exporter {id} is {'new' if after else 'removed'}", risk)
            continue
        tables = old.table(before.item), new.table(after.item)
        moved = "another destination, which lacks the files loaded so far"
        shapes = [
            {name: column.described for name, column in each.delivered[own.item].items()}
            for each, own in ((old, before), (new, after))
        ]
        stays = before.options.location(root) == after.options.location(root)
        danger = "rows that are there may be overwritten or deleted" if after.options.mode != "append" else None
        yield from (
            Change(each.text, danger if stays else moved)
            for each in _options(f"exporter {id}", _plain(before.options), _plain(after.options))
        )
        if tables[0] != tables[1] and after.options.holds_many:
            yield Change(f"exporter {id}: the table was {tables[0]}, and is now {tables[1]}", moved)
        elif shapes[0] != shapes[1] and stays and cast(Exporter, after.options).can(Migratable):
            cure = (
                "`filedge migrate` adds the columns"
                if shapes[0].items() <= shapes[1].items()
                else "its columns are altered"
            )
            yield Change(f"exporter {id}: its destination will no longer fit", f"runs stop until {cure}")
