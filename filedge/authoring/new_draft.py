"""The first draft: of a sample, or of a pipeline that is reopened."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec import Struct

from filedge.authoring.draft import Draft
from filedge.authoring.infer.items import Stated, infer
from filedge.authoring.infer.names import name_from_file, pattern_from_file, safe_name
from filedge.authoring.infer.period import period_from_file
from filedge.authoring.infer.sample import format_of
from filedge.definition.pipeline import VERSION
from filedge.definition.yaml.document import Flaw, read_document
from filedge.errors import DataError, UsageError, quoted
from filedge.workspace.files import shown
from filedge.workspace.registry import Entry, read_registry, slug

MOST_SIBLINGS = 2_000  # files beside the sample, whose names may show whether the day comes first
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
TwoDigitYears = Literal["past", "future"]


class AuthorOptions(Struct, frozen=True):
    """The options of `filedge author`. `source` has keys of the source section, such as `format` and `encoding`."""

    out: str | None = None
    dest_table: str | None = None
    exporters: Sequence[str] = ()
    watch: str | os.PathLike[str] | None = None
    source: Mapping[str, Any] = {}
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    two_digit_years: TwoDigitYears | None = None
    dead_letters: bool = False

    def __post_init__(self) -> None:
        kinds = {"date_order": DateOrder, "decimal_mark": DecimalMark, "two_digit_years": TwoDigitYears}
        for name, choices in ((name, get_args(kind)) for name, kind in kinds.items()):
            if (value := getattr(self, name)) not in (None, *choices):
                advice = f"Pass {' or '.join(map(quoted, choices))}."
                raise UsageError("is not one of its choices", subject=name, value=str(value), advice=advice)


def blank_draft(root: Path, sample: Path, author_options: AuthorOptions) -> Draft:
    """All that does not depend on the sample's content."""
    name = author_options.out or author_options.dest_table or name_from_file(sample.name)
    if not slug(name):
        raise UsageError(f"{quoted(name)} has no letter or digit to make a pipeline id from", advice="Pass --out NAME.")
    entry = Entry.usual(slug(name))
    if author_options.watch:
        entry = entry.model_copy(update={"watched_directory": os.fspath(author_options.watch)})
    source: dict[str, Any] = {
        "format": author_options.source.get("format") or format_of(sample),
        "pattern": pattern_from_file(sample.name),
    }
    siblings = (each.name for each in sample.parent.glob(source["pattern"]))
    if period := period_from_file(sample.name, author_options.date_order, islice(siblings, MOST_SIBLINGS)):
        source["period"] = period
    return Draft(root, entry, {"version": VERSION, "source": {**source, **author_options.source}}).with_sample(sample)


def new_draft(root: Path, sample: Path, author_options: AuthorOptions) -> Draft:
    draft = blank_draft(root, sample, author_options)
    item = safe_name(author_options.dest_table or draft.entry.id, fallback="data")
    try:
        found = infer(
            sample, draft.get("source"), item, stated=Stated(author_options.date_order, author_options.decimal_mark)
        )
    except DataError as error:
        raise error.at(file=sample.name) from error
    kinds = author_options.exporters or ["duckdb"]
    draft = draft.with_inference(found, [kinds] if isinstance(kinds, str) else list(kinds))
    if author_options.dest_table not in (None, item) and item in found.items:
        draft = draft.put(("items", item), {"dest_table": author_options.dest_table, **found.items[item]})
    return draft.answer_all(author_options.date_order, author_options.decimal_mark, author_options.two_digit_years)


def open_draft(root: Path, id: str) -> Draft:
    entry = read_registry(root).entry(id)
    document = read_document(entry.config(root), shown(entry.config(root)))
    if not isinstance(document.data, dict):
        document.refuse([Flaw((), "the file must be a mapping of keys to values.")])
    return Draft(root, entry, document.data, saved=document, saved_entry=entry)
