"""From a sample to the source and items of a pipeline, with the evidence for each column."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from filedge.authoring.infer.column import guess
from filedge.authoring.infer.guesses import Guess
from filedge.authoring.infer.names import safe_name
from filedge.authoring.infer.sample import Sample, encoding_of, read_sample, structure_of
from filedge.authoring.infer.summaries.propose import propose
from filedge.authoring.infer.totals import propose_totals
from filedge.definition.items import MAX_COLUMNS, NUMBERS, Item
from filedge.definition.model import build
from filedge.definition.yaml.document import Flaw
from filedge.engine.kinds import KINDS
from filedge.errors import DataError, UsageError, counted, quoted, suggestion
from filedge.libraries import np
from filedge.readers.protocol import Format, SniffedStructure
from filedge.readers.tabular.header import folded
from filedge.rows.batch import Batch
from filedge.rows.convert.date_formats import date_order

ColumnKey = tuple[str, str]  # item and column
_KEY = re.compile(r"(^|_)(id|uuid|guid|key|ref|reference|no|nr|number)$")


class Inference(Struct, frozen=True):
    source: Mapping[str, Any]
    items: Mapping[str, Mapping[str, Any]]
    guesses: Mapping[ColumnKey, Guess]
    unique: Mapping[str, str] = {}  # by item, a column that could be the key for dedupe
    notes: tuple[str, ...] = ()


def source_model(source: Mapping[str, Any]) -> Format:
    if (format := str(source.get("format")).lower()) not in KINDS.sources:
        raise UsageError(f"there is no format {format}", advice=suggestion(format, KINDS.sources))
    flaws: list[Flaw] = []
    model = build(KINDS.sources[format], source, (), flaws)
    if flaws:
        raise flaws[0].error
    return cast(Format, model)


def item_models(items: Mapping[str, Any]) -> dict[str, Item]:
    return {name: Item.model_validate(item) for name, item in items.items()}


class Stated(Struct, frozen=True):
    """The user's answers. The questions that they are for stay open here, whatever the other columns suggest."""

    date_order: str | None = None
    decimal_mark: str | None = None


def infer(
    path: Path,
    source: Mapping[str, Any],
    own_name: str,
    structure: SniffedStructure | None = None,
    stated: Stated | None = None,
) -> Inference:
    """`source` and `stated` are what the user has said of the file. `own_name` is for its main item."""
    source, notes = _with_encoding(path, source)
    structure, stated = structure or structure_of(path, source_model(source)), stated or Stated()
    source = {**source, **structure.source}
    items, format = _safely_named(structure, own_name), source_model(source)
    sample = read_sample(path, format, item_models(items))
    proposals = {name: propose(name, item, sample, format, stated.decimal_mark) for name, item in items.items()}
    sample = _without(sample, {name: proposal.lines for name, proposal in proposals.items()})
    separator = sample.metadata.dialect.get("separator")
    presumes_point = sample.metadata.presumes_point and separator != "\t"
    guesses = _settle_by_siblings(_guess_columns(items, sample), presumes_point, stated)
    for (name, column), found in guesses.items():
        items[name]["columns"][column] |= {"type": "string", **found.options}
    for name, proposal in proposals.items():
        items[name] |= proposal.options
    if separator == ";" and "." in (stated.decimal_mark, *(each.proves for each in guesses.values())):
        source = {**source, "separator": separator}  # else its semicolons would put the point in doubt
    notes += [*structure.notes, *(note for each in proposals.values() for note in each.notes)]
    notes += [*propose_totals(items, sample), *_unread_notes(sample)]
    # An item that turned out to be a trailer is gone by now.
    guesses = {key: found for key, found in guesses.items() if key[0] in items}
    unique = {name: key for name in items if (key := _unique_column(items[name], sample.batches[name]))}
    return Inference(_without_labels_of_rows(source, items), items, guesses, unique, tuple(notes))


def _with_encoding(path: Path, source: Mapping[str, Any]) -> tuple[Mapping[str, Any], list[str]]:
    """With the sample's, unless that is Unicode, and a note that shows some of its words."""
    if not (found := encoding_of(path, source_model(source))):
        return source, []
    encoding, words = found
    note = f"The sample is read as {encoding}: {quoted(words, 100)}. If that is garbled, set the encoding."
    return {**source, "encoding": source.get("encoding", encoding)}, [note]


def _without_labels_of_rows(source: Mapping[str, Any], items: Mapping[str, Any]) -> Mapping[str, Any]:
    """What the user has called not data stays in the source only if no item has taken it for its rows."""
    labels = {label for item in items.values() for label in item.get("not_data", ())}
    parts = [each for each in source_model(source).not_data if each not in labels]
    return {key: value for key, value in {**source, "not_data": parts or None}.items() if value is not None}


def _safely_named(structure: SniffedStructure, own_name: str) -> dict[str, dict[str, Any]]:
    """The sniffed items and columns, under names that a pipeline can have."""
    items: dict[str, dict[str, Any]] = {}
    for label, item in structure.items.items():
        if len(item["columns"]) > MAX_COLUMNS:
            raise DataError(f"{len(item['columns']):,} columns are more than the limit of {MAX_COLUMNS:,} for an item")
        columns: dict[str, Any] = {}
        for text, options in item["columns"].items():
            name = safe_name(text, columns)
            columns[name] = {key: value for key, value in options.items() if (key, value) != ("source", name)}
        items[safe_name(label, [*items, own_name], "item") if label else own_name] = {**item, "columns": columns}
    return items


def _guess_columns(items: Mapping[str, Any], sample: Sample) -> dict[ColumnKey, Guess]:
    guesses: dict[ColumnKey, Guess] = {}
    for name, item in items.items():
        batch = sample.batches[name]
        for column, options in item["columns"].items():
            owners = (key for key in guesses if _source(items, key) == options.get("source", column))
            if options.get("from") == "parent" and (owner := next(owners, None)):
                guesses[name, column] = guesses[owner]  # so that the two can be joined
            elif "type" in options:
                guesses[name, column] = Guess({"type": options["type"]}, "high", "the file's structure says so")
            else:
                guesses[name, column] = guess(column, batch.columns[column], batch.lines, batch.native.get(column))
    return guesses


def _unread_notes(sample: Sample) -> Iterator[str]:
    """What the guesses have not seen."""
    if not sample.complete:
        rows = counted(sum(map(len, sample.batches.values())), "row")
        yield f"The sample is large, so only {rows} from across it were read. `filedge validate` reads them all."
    if malformed := [record for record in sample.malformed if not record.totals]:
        first = min(malformed, key=lambda record: record.line)
        yield f"{counted(len(malformed), 'record')} cannot be read. Line {first.line}: {first.cause}."


def _source(items: Mapping[str, Any], key: ColumnKey) -> str:
    item, column = key
    return str(items[item]["columns"][column].get("source", column))


def _without(sample: Sample, lines: Mapping[str, Sequence[int]]) -> Sample:
    batches = {
        name: batch.take(np.flatnonzero(~np.isin(batch.lines, lines[name]))) if lines[name] else batch
        for name, batch in sample.batches.items()
    }
    gone = {(name, line) for name, own in lines.items() for line in own}
    return replace(sample, batches=batches, malformed=[r for r in sample.malformed if (r.item, r.line) not in gone])


class _Proof(Struct, frozen=True):
    """A column whose values fit only one decimal mark, or only one date order."""

    column: str
    guess: Guess


def _settle_by_siblings(
    guesses: dict[ColumnKey, Guess], presumes_point: bool, stated: Stated
) -> dict[ColumnKey, Guess]:
    """A file has one decimal mark and one date order, so a column that proves them speaks for the others."""
    marks, orders = _proofs(guesses, (".", ",")), _proofs(guesses, ("dmy", "mdy"))
    files_marks = list(marks) or ([stated.decimal_mark] if stated.decimal_mark else [])
    settled = {}
    for key, found in guesses.items():
        if stated.date_order == "ymd" and str(found.options.get("format")).partition(" ")[0].endswith("%y"):
            advice = "Leave out --date-order, and set its format in pipeline.yaml, such as %y/%m/%d."
            raise UsageError("authoring reads a two-digit year only as the last field", column=key[1], advice=advice)
        found = found if stated.date_order else _with_date_order(found, orders)
        found = found if stated.decimal_mark else _with_decimal_mark(found, marks, presumes_point)
        settled[key] = replace(found, options=_declaring_mark(found, files_marks))
    return settled


def _proofs(guesses: Mapping[ColumnKey, Guess], choices: tuple[str, str]) -> dict[str, _Proof]:
    """For each choice that is proven, the first column that proves it. Two proofs contradict each other."""
    proofs: dict[str, _Proof] = {}
    for (_, column), found in guesses.items():
        if found.proves and found.proves in choices:
            proofs.setdefault(found.proves, _Proof(column, found))
    return proofs


def _with_date_order(found: Guess, orders: Mapping[str, _Proof]) -> Guess:
    if not found.question or found.question.key != "format" or len(orders) != 1:
        return found
    [(order, proof)] = orders.items()
    answer = next((each for each in found.question.answers if date_order(each) == order), "")
    date_part = slice(len("%d/%m/%Y"))
    if folded(proof.guess.options["format"])[date_part] != folded(answer)[date_part]:
        return found  # dates that are written otherwise may come from another system
    why = f"{proof.column} shows that the {'day' if order == 'dmy' else 'month'} comes first"
    return found.answered(answer, why, "low")


def _with_decimal_mark(found: Guess, marks: Mapping[str, _Proof], presumes_point: bool) -> Guess:
    if not found.question or found.question.key != "decimal_mark":
        return found
    if len(marks) == 1:
        [(mark, proof)] = marks.items()
        why = f"{proof.column} shows that the decimal mark is a {'point' if mark == '.' else 'comma'}"
        return found.answered(mark, why, "low")
    if presumes_point and not marks and "." not in found.question.example:
        why = f"{found.question.example} is read with a decimal point, as nothing says otherwise"
        found = found.answered(".", why, "low")
        # What is only presumed is not recorded, so that a later 3.000 is still a question.
        return replace(found, options={key: value for key, value in found.options.items() if key != "decimal_mark"})
    return found


def _declaring_mark(found: Guess, marks: Sequence[str]) -> dict[str, Any]:
    """A column's options, with the file's decimal mark where pipeline.yaml should state it."""
    options = dict(found.options)
    if options.get("type") in NUMBERS and len(marks) == 1 and not found.question:
        options.setdefault("decimal_mark", marks[0])
    return options


def _unique_column(item: Mapping[str, Any], batch: Batch) -> str | None:
    for name, options in item["columns"].items():
        cells = batch.columns[name]
        candidate = _KEY.search(name) and options.get("type", "string") in ("string", "integer") and len(cells) > 1
        if candidate and not cells.null_count and len(cells.unique()) == len(cells):
            return str(name)
    return None
