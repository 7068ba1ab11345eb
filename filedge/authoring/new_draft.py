"""The first draft: of a sample, or of a pipeline that is reopened."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from filedge.authoring.draft import Draft
from filedge.authoring.infer.items import infer
from filedge.authoring.infer.names import name_from_file, pattern_from_file, safe_name
from filedge.authoring.infer.sample import format_of
from filedge.definition.pipeline import VERSION
from filedge.definition.yaml.document import Flaw, read_document
from filedge.errors import DataError, UsageError, quoted
from filedge.workspace.files import shown
from filedge.workspace.registry import Entry, read_registry, slug


class AuthorOptions(Struct, frozen=True):
    """What the user said on the command line."""

    out: str | None = None
    dest_table: str | None = None
    exporters: tuple[str, ...] = ()
    watch: str | None = None
    source: Mapping[str, Any] = {}
    date_order: str | None = None
    decimal_mark: str | None = None


def blank_draft(root: Path, sample: Path, author_options: AuthorOptions) -> Draft:
    """All that does not depend on the sample's content."""
    name = author_options.out or author_options.dest_table or name_from_file(sample.name)
    if not slug(name):
        raise UsageError(f"{quoted(name)} has no letter or digit to make a pipeline id from", advice="Pass --out NAME.")
    entry = Entry.usual(slug(name))
    entry = entry.model_copy(update={"watched_directory": author_options.watch}) if author_options.watch else entry
    source = {
        "format": author_options.source.get("format") or format_of(sample),
        "pattern": pattern_from_file(sample.name),
    }
    return Draft(root, entry, {"version": VERSION, "source": {**source, **author_options.source}}).with_sample(sample)


def new_draft(root: Path, sample: Path, author_options: AuthorOptions) -> Draft:
    draft = blank_draft(root, sample, author_options)
    item = safe_name(author_options.dest_table or draft.entry.id, fallback="data")
    try:
        found = infer(sample, draft.get("source"), item, decimal_mark=author_options.decimal_mark)
    except DataError as error:
        raise error.at(file=sample.name) from error
    draft = draft.with_inference(found, list(author_options.exporters or ["duckdb"]))
    if author_options.dest_table not in (None, item) and item in found.items:
        draft = draft.put(("items", item), {"dest_table": author_options.dest_table, **found.items[item]})
    return draft.answer_all(author_options.date_order, author_options.decimal_mark)


def open_draft(root: Path, id: str) -> Draft:
    entry = read_registry(root).entry(id)
    document = read_document(entry.config(root), shown(entry.config(root)))
    if not isinstance(document.data, dict):
        document.refuse([Flaw((), "the file must be a mapping of keys to values.")])
    return Draft(root, entry, document.data, saved=document, saved_entry=entry)
