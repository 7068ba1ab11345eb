"""A sample's rows by their shape: which cells each has, and which rows stand out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from msgspec import Struct

from filedge.authoring.infer.sample import Sample
from filedge.definition.items import Column
from filedge.definition.model import wildcard
from filedge.engine.checks.gaps import CODE, bare, first_that_is_no_sum, is_label
from filedge.engine.checks.ledger import positions
from filedge.engine.checks.rejections import ranges
from filedge.libraries import Array, Mask, np, pa
from filedge.readers.protocol import Format
from filedge.readers.summary_rows import has_value, is_filled, matching
from filedge.readers.tabular.labels import LOOSE_LABEL, STRICT_LABEL
from filedge.readers.tabular.non_data_lines import PACKED_DATE, kind_of
from filedge.rows.arrays import units_of, without
from filedge.rows.batch import Batch, concatenate
from filedge.rows.convert.column import Hints, convert
from filedge.rows.convert.date_formats import month_number
from filedge.rows.convert.numbers import MARKS

WIDE = Column(type="decimal", precision=38, scale=10)  # every figure is read as this
MOST_BALANCES = 2_000  # more rows than that are looked at singly only if they start as subtotals do
LOOKED_AT = 200  # cells of a column, for its kind


class Proposal(Struct, frozen=True):
    options: Mapping[str, Any] = {}  # of the item
    lines: Sequence[int] = ()  # of the rows that are not data
    notes: Sequence[str] = ()
    is_proven: bool = True  # by sums

    def __add__(self, other: Proposal) -> Proposal:
        lines, notes = [*self.lines, *other.lines], [*self.notes, *other.notes]
        return Proposal({**self.options, **other.options}, lines, notes, self.is_proven and other.is_proven)


class Table:
    """The rows of one item, with those that the reader has refused for being labelled as totals."""

    def __init__(self, name: str, sample: Sample, source: Format, mark: str | None) -> None:
        self.complete, self.marks = sample.complete, sorted(MARKS, key=lambda each: each != mark)
        remarks = (each for each in sample.metadata.remarks if name in each.items)
        self.remarks = [each for each in remarks if not any(map(source.is_not_data, (each.text, *each.cells)))]
        rows, refused = sample.batches[name], [each for each in sample.malformed if each.totals and each.item == name]
        cells = {n: pa.array([each.totals.get(n) or None for each in refused], pa.string()) for n in rows.columns}
        lines = np.array([each.line for each in refused], np.int64)
        both = concatenate([rows, Batch(cells, np.zeros(len(lines), np.int32), lines)])
        self.batch = both.take(np.argsort(both.lines)) if refused else rows
        self.refused = np.isin(self.batch.lines, lines)
        self.taken = np.zeros(len(self.batch), bool)  # by an earlier proposal
        self.kinds = {name: _usual_kind(cells) for name, cells in self.batch.columns.items()}
        self.has = {n: (is_filled if self.kinds[n] == "text" else has_value)(c) for n, c in self.batch.columns.items()}
        self.dates = [name for name, kind in self.kinds.items() if kind == "date"]
        first, numbers = next(iter(self.kinds)), [name for name, kind in self.kinds.items() if kind == "number"]
        self.numbers = [name for name in numbers if name != first] or numbers  # the first is mostly an id
        self.keys = self.dates or [first]

    def take(self, proposal: Proposal) -> Proposal:
        self.taken |= np.isin(self.batch.lines, proposal.lines)
        return proposal

    def having(self, names: Sequence[str]) -> Mask:
        """The rows that have any of these columns."""
        found: Mask = np.logical_or.reduce([np.zeros(len(self.batch), bool), *(self.has[name] for name in names)])
        return found

    @cached_property
    def dated(self) -> Mask:
        return self.having(self.dates)

    @cached_property
    def words(self) -> list[Array]:
        """Each column's text, apart from its dates and figures."""
        return [
            without(cells, self.has[name]) if name in (*self.dates, *self.numbers) else cells
            for name, cells in self.batch.columns.items()
        ]

    @cached_property
    def loosely_named(self) -> Mask:
        """The rows with a word for a total or a balance."""
        return matching(self.words, LOOSE_LABEL)

    @cached_property
    def named(self) -> Mask:
        """Those whose label is no more than that. Without a date or an id, any such word will do."""
        strict = self.loosely_named.copy()
        strict[strict] = matching([text.filter(strict) for text in self.words], STRICT_LABEL)
        loose = self.loosely_named & ~self.dated
        loose[loose] = ~matching([text.filter(loose) for text in self.words], CODE)
        return self.refused | strict | loose

    @cached_property
    def values(self) -> dict[str, Array]:
        def read(name: str) -> Array:
            cells, native = self.batch.columns[name], self.batch.native.get(name)
            found = [convert(cells, WIDE, self.batch.files, Hints(settled=each), native).values for each in self.marks]
            return min(found, key=lambda values: values.null_count)

        return {name: read(name) for name in self.numbers}

    def suspects(self, *, by_shape: bool) -> Iterator[Suspects]:
        """Sets of rows that may all be totals or balances, the surest first.

        The order matters, since a first row and a total agree just as an opening and a closing balance do.
        """
        left = self.having(self.numbers) & ~self.taken
        # A balance at either end is likelier than a `Balance transfer`.
        at_an_end = np.isin(np.arange(len(left)), [0, *np.flatnonzero(self.dated)[-1:]])
        named = [self.refused, self.named, self.named | (self.loosely_named & at_an_end)]
        gaps = list(self._gaps(left)) if by_shape else []
        none = (None, left & False)
        steps = [
            *((gap, named) for gap in gaps if gap[0] in self.keys),
            (none, named[:1]),
            *((gap, named) for gap in gaps if gap[0] not in self.keys),
            (none, [*named[1:], self.loosely_named | self.refused]),
        ]
        for (lacked, lacks), others in steps:
            sets = {(chosen := left & (lacks | each)).tobytes(): chosen for each in others}.values()
            yield from (Suspects(self, each, lacked, lacks) for each in sets if (left & ~each).any())

    def _gaps(self, left: Mask) -> Iterator[tuple[str | None, Mask]]:
        """Each column that only bare rows lack, with the rows that lack it. None stands for both debit and credit."""
        lacking: list[tuple[str | None, Mask]] = [(name, ~has) for name, has in self.has.items()]
        if len(sparse := [name for name in self.numbers if not self.has[name][left].all()]) > 1:
            lacking.append((None, ~self.having(sparse)))
        for name, lacks in lacking:
            rows = np.flatnonzero(left & lacks & ~self.refused)
            if len(rows) > MOST_BALANCES and len(
                first_that_is_no_sum(list(self.values.values()), self.batch.files, rows)
            ):
                continue
            parts = (rows[:20], rows)  # the first few mostly show that they are ordinary
            if len(rows) and (left & ~lacks).any() and all(bare(self.words, self.batch.files, p).all() for p in parts):
                yield name, lacks

    def marked_by(self, labels: Sequence[str]) -> Mask:
        """The rows that a run would take by these labels."""
        return matching(self.batch.columns.values(), "|".join(map(wildcard, labels)))

    def label(self, row: int) -> str:
        """Of its text, what sets a row apart from its neighbours."""
        near = [each for each in (row - 1, row - 2, row + 1) if 0 <= each < len(self.batch)]
        found = [
            (bool(matching([own], LOOSE_LABEL)[0]), cell not in text.take(near).to_pylist(), len(cell), cell.strip())
            for text in self.words
            if (cell := (own := text[row : row + 1])[0].as_py()) and is_label(own)[0]
        ]
        return str(max(found)[-1]) if found else ""

    def lines(self, rows: Sequence[int]) -> list[int]:
        return [int(self.batch.lines[row]) for row in rows]


class Suspects:
    """Some rows, with their figures and their places among the others. `lacks` has the rows that lack `lacked`."""

    def __init__(self, table: Table, chosen: Mask, lacked: str | None, lacks: Mask) -> None:
        rows = np.flatnonzero(chosen)
        self.table, self.lacked, self.lacks, self.rows = table, lacked, lacks, list[int](rows.tolist())
        self.is_data = ~table.taken
        self.is_data[rows] = False
        data, above = np.flatnonzero(self.is_data), np.cumsum(self.is_data)[rows].tolist()
        found = positions({n: values.take(data) for n, values in table.values.items()}, len(data), {len(data), *above})
        self.end, self.places = found[len(data)], {row: found[at] for row, at in zip(self.rows, above, strict=True)}
        cells = pa.table({name: values.take(rows) for name, values in table.values.items()}).to_pylist()
        self.figures = {row: _figures(own) for row, own in zip(self.rows, cells, strict=True)}

    def lacks_its_key(self, row: int) -> bool:
        """Its date or, in a table with none, its first cell."""
        return self.lacked in self.table.keys and self.lacks[row] and not self.table.dated[row]


def _figures(cells: Mapping[str, Decimal | None]) -> dict[str, int]:
    return {name: units_of(value) for name, value in cells.items() if value is not None}


def _usual_kind(cells: Array) -> str:
    top = cells.drop_null()[:LOOKED_AT].to_pylist()
    kinds = ["date" if PACKED_DATE.fullmatch(cell) else kind_of(cell) for cell in top if cell.strip()]
    return next((kind for kind in ("date", "number") if kinds and kinds.count(kind) * 2 >= len(kinds)), "text")


def is_telling(units: int) -> bool:
    """Whether a sum has enough digits to be no accident, as 1 + 2 = 3 and 10 + 20 = 30 may be."""
    return len(str(abs(units)).rstrip("0")) >= 3


def pattern_of(label: str) -> str:
    """With `*` for what changes from file to file: all from the first digit or month on."""
    words = re.finditer(r"\d|[^\W\d_]{3,}", label)
    changing = next((each for each in words if each[0].isdigit() or (each.start() and month_number(each[0]))), None)
    if changing is None:
        return label.strip("*=-: ")
    start, end = label[: changing.start()].strip(" ("), re.split(r"\d", label)[-1].strip()
    return f"{start}*" if start else f"*{end}" if end else ""


def where(lines: Sequence[int]) -> str:
    return f"line{'s' * (len(lines) > 1)} {ranges(lines[:8])}{',…' * (len(lines) > 8)}"
