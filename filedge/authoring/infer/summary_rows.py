"""The totals, subtotals and balances among a sample's rows, found by their shape and arithmetic before any typing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, pairwise, permutations, starmap
from typing import Any

from msgspec import Struct

from filedge.authoring.infer.sample import Sample
from filedge.definition.items import Column, address_of
from filedge.engine.checks.control_totals import readings
from filedge.engine.checks.gaps import bare, is_label
from filedge.engine.checks.ledger import Figure, Position, positions, rows_summed, unbalanced
from filedge.engine.checks.rejections import ranges
from filedge.errors import quoted
from filedge.libraries import Array, Ints, Mask, np, pa
from filedge.readers.protocol import Format
from filedge.readers.summary_rows import figures_of, has_value, is_filled, only_in
from filedge.readers.tabular.non_data_lines import BALANCE_LABEL, PACKED_DATE, kind_of
from filedge.readers.tabular.notices import BALANCE
from filedge.rows.arrays import without
from filedge.rows.batch import Batch, concatenate
from filedge.rows.convert.column import Hints, convert
from filedge.rows.convert.date_formats import month_number
from filedge.rows.convert.numbers import MARKS

_WIDE = Column(type="decimal", precision=38, scale=10)
_ONE = 10**_WIDE.scale
MOST_REMARKS = 12  # with figures, among which two may be balances
# Words only settle what shape and arithmetic have left open, and what is proposed stands in pipeline.yaml.
_BALANCE = re.compile(f"(?i){BALANCE}")


class Proposal(Struct, frozen=True):
    options: Mapping[str, Any] = {}  # of the item
    lines: Sequence[int] = ()  # of the rows that are not data
    notes: Sequence[str] = ()

    def __add__(self, other: Proposal) -> Proposal:
        return Proposal({**self.options, **other.options}, [*self.lines, *other.lines], [*self.notes, *other.notes])


class _Balance(Struct, frozen=True):
    line: int
    label: str
    figure: Figure
    columns: Sequence[str] = ()  # those with its figures, if no row of data fills them
    is_evident: bool = True  # it is no row of data, even if no sum confirms it


def propose_summary_rows(
    name: str, item: Mapping[str, Any], sample: Sample, source: Format, mark: str | None
) -> Proposal:
    if "match" in item or not getattr(source, "detect_totals", False) or not len(sample.batches[name]):
        return Proposal()
    table = _Table(name, item, sample, source, mark)
    found = _headings(table)
    for _ in range(2):  # balances that have a date lack other cells than totals do
        table.taken |= np.isin(table.batch.lines, found.lines)
        attempts = (_Attempt(table, lacked, rows).proposal() for lacked, rows in table.candidates())
        found += next(
            (each for each in attempts if each and not each.options.keys() & found.options.keys()), Proposal()
        )
    return found


def _headings(table: _Table) -> Proposal:
    """Rows with only a label, in a column that is otherwise empty or has values, among rows that all have figures."""
    for name in list(table.kinds)[:2] if len(table.kinds) > 2 else ():
        is_text = table.kinds[name] == "text"
        rows = only_in(name, table.batch.columns, is_text=is_text)
        is_out_of_place = not is_text or not (table.has[name] & ~rows & ~table.labelled).any()
        if rows.any() and not rows[-1] and is_out_of_place and table.numbers:
            lines = table.batch.lines[rows].tolist()
            note = f"Headings of groups are on {_where(lines)}. They are set aside, and their text is not delivered."
            return Proposal({"headings": name}, lines, [note])
    return Proposal()


class _Table:
    """A sample's rows, with those that the reader has refused for being labelled as totals."""

    def __init__(self, name: str, item: Mapping[str, Any], sample: Sample, source: Format, mark: str | None) -> None:
        self.item, self.source, self.complete = item, source, sample.complete
        self.marks = sorted(MARKS, key=lambda each: each != mark)
        self.remarks = [each for each in sample.metadata.remarks if name in each.items and figures_of(each)]
        rows, refused = sample.batches[name], [each for each in sample.malformed if each.totals and each.item == name]
        cells = {n: pa.array([each.totals.get(n) or None for each in refused], pa.string()) for n in rows.columns}
        lines = np.array([each.line for each in refused], np.int64)
        both = concatenate([rows, Batch(cells, np.zeros(len(lines), np.int32), lines)])
        self.batch = both.take(np.argsort(both.lines)) if refused else rows
        self.labelled, self.taken = np.isin(self.batch.lines, lines), np.zeros(len(self.batch), bool)
        self.kinds = {name: _usual_kind(cells) for name, cells in self.batch.columns.items()}
        self.has = {n: (is_filled if self.kinds[n] == "text" else has_value)(c) for n, c in self.batch.columns.items()}
        self.first, numbers = next(iter(self.kinds)), [name for name, kind in self.kinds.items() if kind == "number"]
        self.numbers = [name for name in numbers if name != self.first] or numbers
        self.dates = [name for name, kind in self.kinds.items() if kind == "date"]

    @cached_property
    def words(self) -> list[Array]:
        """Each column's text, apart from its dates and figures."""
        has_values = {*self.dates, *self.numbers}
        return [without(c, self.has[n]) if n in has_values else c for n, c in self.batch.columns.items()]

    @cached_property
    def values(self) -> dict[str, Array]:
        def read(name: str) -> Array:
            cells, native = self.batch.columns[name], self.batch.native.get(name)
            found = [convert(cells, _WIDE, self.batch.files, Hints(settled=each), native).values for each in self.marks]
            return min(found, key=lambda values: values.null_count)

        return {name: read(name) for name in self.numbers}

    def candidates(self) -> Iterator[tuple[str | None, Ints]]:
        """Each column that only bare rows lack, with those rows. The last choice is none of them."""
        has_figure = (
            np.logical_or.reduce([self.taken & False, *(self.has[name] for name in self.numbers)]) & ~self.taken
        )
        labelled = self.labelled & ~self.taken
        lacking: list[tuple[str | None, Mask]] = [(n, ~self.has[n]) for n in dict.fromkeys([*self.dates, *self.kinds])]
        if len(sparse := [self.has[name] for name in self.numbers if not self.has[name].all()]) > 1:
            lacking.append((None, ~np.logical_or.reduce(sparse)))  # neither a debit nor a credit
        for name, lacks in lacking:
            rows = np.flatnonzero(lacks & has_figure & ~labelled)
            are_bare = all(bare(self.words, self.batch.files, part).all() for part in (rows[:20], rows))
            if len(rows) and (has_figure & ~lacks).any() and are_bare:
                yield name, np.union1d(rows, np.flatnonzero(labelled))
        yield None, np.flatnonzero(labelled)

    def label(self, row: int) -> tuple[str, bool]:
        """A bare row's own, and whether it stands in place of a date."""
        near = [each for each in (row - 1, row - 2, row + 1) if 0 <= each < len(self.batch)]
        found = [
            (cell not in text.take(near).to_pylist(), self.kinds[name] == "date", cell.strip())
            for name, text in zip(self.kinds, self.words, strict=True)
            if is_label(text[row : row + 1])[0] and (cell := text[row].as_py())
        ]
        _, is_out_of_place, label = max(found, key=lambda each: (each[:2], len(each[2])), default=(False, False, ""))
        return label, is_out_of_place


def _usual_kind(cells: Array) -> str:
    top = cells.drop_null()[:200].to_pylist()
    kinds = ["date" if PACKED_DATE.fullmatch(cell) else kind_of(cell) for cell in top if cell.strip()]
    return next((kind for kind in ("date", "number") if kinds and kinds.count(kind) * 2 >= len(kinds)), "text")


class _Attempt:
    """Whether some rows, which all lack one column, are each a total or a balance."""

    def __init__(self, table: _Table, lacked: str | None, rows: Ints) -> None:
        self.table, self.lacked, self.rows = table, lacked, rows.tolist()
        self.is_data = ~table.taken
        self.is_data[rows] = False

    def proposal(self) -> Proposal | None:
        table = self.table
        if not table.numbers or not (self.rows or len(table.remarks) > 1) or not self.is_data.any():
            return None
        data, above = np.flatnonzero(self.is_data), np.cumsum(self.is_data)
        values = {name: column.take(data) for name, column in table.values.items()}
        found = positions(values, len(data), {len(data), *above[self.rows].tolist()})
        self.end, self.places = found[len(data)], {row: found[above[row]] for row in self.rows}
        self.figures = {
            name: dict(zip(self.rows, map(_units, column.take(np.array(self.rows, int)).to_pylist()), strict=True))
            for name, column in table.values.items()
        }
        totals, sums = self._totals()
        rest = [row for row in self.rows if row not in totals and not table.labelled[row]]
        if (balances := self._balances(rest)) is None or not (totals or balances.options):
            return None
        return self._declared(list(totals), sums, is_last=not rest or rest[-1] < max(totals, default=0)) + balances

    def _totals(self) -> tuple[dict[int, None], list[str]]:
        """The rows that add up, and the columns in which all of them do."""
        table, adding = self.table, {}
        for name, figures in self.figures.items():
            sizes = rows_summed([Figure(self.places[row], figures[row]) for row in self.rows], self.end, name)
            own = {row: size for row, size in zip(self.rows, sizes, strict=True) if size is not None}
            if any(size > 1 and any(figures[row]) for row, size in own.items()):
                adding[name] = own
        best = dict.fromkeys(max(adding.values(), key=len) if adding else ())
        sums = [name for name, own in adding.items() if all(row in own or not self.figures[name][row] for row in best)]
        if not table.complete:
            # Only the first sums can be checked, and the last row may be the total. Validating the sample shows.
            last = [row for row in self.rows[-1:] if self.places[row] == self.end and self._lacks_a_key(row)]
            guessed = self.rows if best else [row for row in last if not _BALANCE.search(table.label(row)[0])]
            return dict.fromkeys(guessed), sums or [
                name for name in self.figures if last and self.figures[name][last[0]]
            ]
        # One row that has a date may be a payout of those above it.
        is_in_doubt = len(best) == 1 and not any(self._is_known(row) or not self._is_dated(row) for row in best)
        return ({}, []) if is_in_doubt else (best, sums)

    def _is_dated(self, row: int) -> bool:
        return any(self.table.has[name][row] for name in self.table.dates)

    def _lacks_a_key(self, row: int) -> bool:
        return self.lacked in (self.table.dates or [self.table.first]) and not self._is_dated(row)

    def _is_known(self, row: int) -> bool:
        return bool(self.table.labelled[row]) or self.table.source.is_not_data(self.table.label(row)[0])

    def _declared(self, totals: list[int], sums: list[str], *, is_last: bool) -> Proposal:
        table, lines = self.table, self.table.batch.lines[totals].tolist()
        is_one_footer = len(totals) == 1 and self.places[totals[0]] == self.end
        if not totals or (is_one_footer and table.labelled[totals[0]]):
            return Proposal()  # such a row is declared by its label
        if (
            is_one_footer
            and is_last
            and "label" in table.source.understands
            and "start" not in table.source.understands
        ):
            counts = [n for n, own in self.figures.items() if n not in sums and self.end.rows * _ONE in own[totals[0]]]
            count = {"count": address_of(counts[0], table.item["columns"][counts[0]])} if counts else {}
            note = f"Line {lines[0]} holds the sums of the rows above it. Every file must end with such a row."
            return Proposal({"totals": {"label": "", **count, "sums": sums}}, lines, [note])
        lacked = {"without": self.lacked} if self.lacked else {}
        note = f"Totals are on {_where(lines)}. In every file, each such row must match the rows beside it."
        return Proposal({"subtotals": {**lacked, "sums": sums}}, lines, [note])

    def _balances(self, rows: list[int]) -> Proposal | None:
        """None unless all these rows are balances. Titles and footers may have the others."""
        table = self.table
        own = [self._balance(row) for row in rows[:5000]]
        others = [
            _Balance(remark.line, label, Figure(self.end if remark.is_last else Position(), figures))
            for remark in table.remarks[-MOST_REMARKS:]
            if (label := next((cell.strip() for cell in remark.cells if kind_of(cell) == "text"), ""))
            and (figures := set().union(*readings(figures_of(remark), _WIDE)))
        ]
        for extra in (each for count in (0, 1, 2) for each in combinations(others, count)):
            chosen = sorted([*own, *extra], key=lambda each: each.line)
            # Two titles such as `Fees: 0` and `Paid: 12` would do as well.
            is_telling = own or all(any(each.figure.readings) or _BALANCE.search(each.label) for each in extra)
            if len(chosen) > 1 and is_telling and table.complete and (moving := self._moving(chosen)):
                note = "and the rows between them agree. Every file must have balances that do"
                return self._declared_balances(chosen, moving, note)
        if not own:
            return Proposal()
        are_single = len({_pattern(each.label) or tuple(each.columns) for each in own}) == len(own)
        if are_single and all(each.is_evident and each.figure.at.rows in (0, self.end.rows) for each in own):
            return self._declared_balances(own, {}, "but no sum confirms that. Every file must have the same")
        return None

    def _balance(self, row: int) -> _Balance:
        table, (label, is_out_of_place) = self.table, self.table.label(row)
        figures = {name: own[row] for name, own in self.figures.items() if own[row]}
        apart = [name for name in figures if name in self._unfilled]
        # A statement's only credit lacks a debit too, and may be a `Balance transfer`.
        is_worded = _BALANCE.search(label) if self._lacks_a_key(row) else BALANCE_LABEL.match(label)
        is_evident = bool(is_out_of_place or is_worded or (apart and self._lacks_a_key(row)) or self._is_known(row))
        is_evident = is_evident or any(self._runs_on(name, row) for name in figures if len(figures) == 1)
        figure = Figure(self.places[row], set().union(*figures.values()))
        return _Balance(int(table.batch.lines[row]), label, figure, apart[:1], is_evident)

    def _runs_on(self, name: str, row: int) -> bool:
        """Whether a row's figure is the start or the end of a running balance, as the two nearest rows show."""
        data = np.flatnonzero(self.is_data)
        near = sorted([row, *data[np.argsort(abs(data - row), kind="stable")[:2]].tolist()])
        cells = pa.table({each: values.take(near) for each, values in self.table.values.items()}).to_pylist()

        def follows(a: dict[str, Any], b: dict[str, Any]) -> bool:
            moves = {abs(value) for own in (a, b) for each, value in own.items() if each != name and value}
            is_repeated = a[name] == b[name] and cells[near.index(row)] in (a, b)
            return None not in (a[name], b[name]) and (abs(a[name] - b[name]) in moves or is_repeated)

        return len(cells) == 3 and all(starmap(follows, pairwise(cells)))

    @cached_property
    def _unfilled(self) -> set[str]:
        return {name for name in self.figures if not self.table.has[name][self.is_data].any()}

    def _moving(self, balances: Sequence[_Balance]) -> dict[str, list[str]]:
        """The columns by which the balances differ: one with signs, or credits and debits."""
        names = [name for name in self.figures if self.end.sums[name]][:12]
        choices = [{name: 1} for name in names]
        choices += [{a: 1, b: sign} for a, b in permutations(names, 2) for sign in (-1, 1)]
        figures = [each.figure for each in balances]
        fitting = [weights for weights in choices if not unbalanced(figures, self.end, weights)]
        first, last = figures[0].readings, figures[-1].readings
        # Either way round would do, but a reviewer expects credits to add.
        fitting.sort(key=lambda weights: (len(weights), all(a + self.end.sum_of(weights) not in last for a in first)))
        groups = {"plus": 1, "minus": -1} if fitting else {}
        return {key: own for key, sign in groups.items() if (own := [n for n, w in fitting[0].items() if w == sign])}

    def _declared_balances(self, found: Sequence[_Balance], moving: Mapping[str, Any], note: str) -> Proposal | None:
        labels = list(dict.fromkeys(_pattern(each.label) for each in found))
        columns = list(dict.fromkeys(name for each in found for name in each.columns))
        if all(each.columns for each in found) and (len(columns) > 1 or not all(labels)):
            marks = {"columns": columns}
        elif all(labels):
            marks = {"labels": labels}
        else:
            return None
        lines = [each.line for each in found]
        named = ", ".join(map(quoted, next(iter(marks.values()))))
        return Proposal(
            {"balances": {**marks, **moving}}, lines, [f"Balances ({named}) are on {_where(lines)}, {note}."]
        )


def _units(value: Any) -> set[int]:
    return set() if value is None else {int(format(value, "f").replace(".", ""))}


def _pattern(label: str) -> str:
    """With `*` for what changes from file to file: all from the first digit or month on."""
    words = re.finditer(r"\S*\d|[^\W\d_]{3,}", label)
    changing = next((each for each in words if not each[0].isalpha() or (each.start() and month_number(each[0]))), None)
    if changing is None:
        return label.strip("*=-: ")
    if start := re.split(r"\d", label[: changing.end()] if not changing[0].isalpha() else label[: changing.start()])[
        0
    ].strip():
        return f"{start}*"
    return f"*{end}" if (end := re.split(r"\d", label)[-1].strip()) else ""


def _where(lines: Sequence[int]) -> str:
    return f"line{'s' * (len(lines) > 1)} {ranges(lines[:8])}{',…' * (len(lines) > 8)}"
