"""From a table's cells to each item's rows: empty rows, footers, totals and record types. CSV and Excel share it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import Annotated

from msgspec import Struct
from pydantic import Field

from filedge.definition.items import Item
from filedge.definition.model import escaped
from filedge.definition.yaml.document import Flaw
from filedge.errors import DataError, Fixable, advice_in, counted, quoted
from filedge.libraries import Array, Ints, Mask, np, pa, pc
from filedge.readers.limits import MAX_TITLE_LINES
from filedge.readers.protocol import Format, MalformedRecord, Parsed, Remark, SourceFile, Trailer, cells_of
from filedge.readers.tabular.header import Mark, Route, TotalsRow, folded
from filedge.readers.tabular.labels import LABEL_ENDS, LABEL_WORDS, TOTALS_LABEL
from filedge.readers.tabular.last_lines import footer_of
from filedge.readers.tabular.non_data_lines import (
    Record,
    kind_of,
    looks_like_totals,
)
from filedge.rows.arrays import mask, present, text_bytes
from filedge.rows.batch import Batch


class TableFormat(Format):
    header: bool = True
    """Whether files have a header row. Without one, columns are taken by position."""
    skip_lines: Annotated[int, Field(ge=0, le=MAX_TITLE_LINES)] = 0
    """Lines to set aside at the top, whatever they hold. Titles are found without this."""
    detect_totals: bool = True
    """Refuse an undeclared totals row, and set aside units and balances. Switch it off where data looks so."""

    @property
    def header_given(self) -> bool | None:
        return self.header if "header" in self.model_fields_set else None

    def flaws(self, item: Item) -> Iterator[Flaw]:
        yield from super().flaws(item)
        for key, cell in cells_of(item):
            if not self.header and cell.source is not None and cell.position is None:
                yield Flaw((*key, "source"), "a file with no header has no names", advice="Use position.", at_name=True)


class Grid(Struct, frozen=True):
    """Records that have one number of cells, as a text column for each cell."""

    cells: Sequence[Array]
    files: Ints
    lines: Ints
    native: Mapping[int, Mask] = {}

    def records(self, rows: Ints) -> list[Record]:
        cells = zip(*(column.take(rows).fill_null("").to_pylist() for column in self.cells), strict=True)
        return [Record(*each) for each in zip(self.lines[rows].tolist(), cells, strict=True)]

    def blank(self, rows: Ints | None = None, since: int = 0) -> Ints:
        """Those of `rows` that have nothing in any cell from `since` on."""
        for column in self.cells[since:]:
            part = column if rows is None else column.take(rows)
            empty = np.flatnonzero(~present(part) | mask(pc.utf8_is_space(part)))
            rows = empty if rows is None else rows[empty]
            if not len(rows):
                break
        return np.arange(len(self.lines)) if rows is None else rows


class Table(Struct, frozen=True, dict=True):
    """How one file's records are laid out. Files with equal tables are parsed together."""

    header: Sequence[str] | None
    routes: Sequence[Route]
    widths: Mapping[str, int]  # by item, the cells in each of its records
    detect_totals: bool
    dates: Sequence[int]  # the cells in which its first row has one
    short_rows: bool = False
    doubts_quotes: bool = False  # the pipeline does not say that its files have any

    @cached_property
    def width(self) -> int:
        return max(self.widths.values())

    @cached_property
    def _used(self) -> set[int]:
        return set().union(*(route.used for route in self.routes))

    @cached_property
    def folded_header(self) -> list[str]:
        return [folded(name) for name in self.header or () if name.strip()]

    @cached_property
    def _names(self) -> Array:
        return pa.array([name for name in self.header or () if name.strip()], pa.string())

    @cached_property
    def new_columns(self) -> dict[str, None]:
        return {
            name.strip(): None for at, name in enumerate(self.header or ()) if name.strip() and at not in self._used
        }

    def _totals_routes(self, record: Record) -> list[Route]:
        return [route for route in self.routes if route.totals and _is_totals(route.totals, record)]

    def _is_totals(self, record: Record) -> bool:
        return bool(self._totals_routes(record)) or (self.detect_totals and looks_like_totals(record.filled))

    def peel(self, backwards: Iterable[Record], file: SourceFile) -> tuple[list[Record], list[MalformedRecord]]:
        """Account for what follows a file's last row. Returns those records, and the malformed ones among them."""
        rows, footer = footer_of(backwards, self.width, self._is_totals, balances=self.detect_totals, dates=self.dates)
        marked = [
            at for at, record in enumerate(footer) if any(r.mark and r.mark.on(record.cells) for r in self.routes)
        ]
        if marked:
            rows, footer = [], footer[marked[-1] + 1 :]
        parsed = Parsed()
        unlabelled = [route for route in self.routes if route.totals and route.totals.label == ""]
        for record in footer:
            if self._is_totals(record):
                self.is_row(record, file, parsed)
            elif record.filled:
                file.metadata.add_remark(Remark(list(self.widths), record.line, record.filled, is_last=True))
        if self.short_rows and rows and not rows[-1].finished and len(rows[-1].cells) < self.width:
            cause = "this row lacks its last cells and its line end, so it may be cut short"
            self.is_row(rows[-1], file, parsed, cause)
            footer.insert(0, rows[-1])
        elif unlabelled and rows:
            self._keep_trailers(unlabelled, rows[-1], file)
            footer.insert(0, rows[-1])
        return footer, parsed.malformed

    def _keep_trailers(self, routes: Sequence[Route], record: Record, file: SourceFile) -> None:
        def cell(totals: TotalsRow, index: int | None) -> str:
            text = record.cells[index].strip() if index is not None and index < len(record.cells) else ""
            return text[len(totals.label) :] if totals.label and _starts(text, totals.label) else text

        for route in routes:
            assert route.totals
            count = None if route.totals.count is None else cell(route.totals, route.totals.count)
            sums = {name: cell(route.totals, index) for name, index in route.totals.sums.items()}
            file.metadata.trailers.append(Trailer(route.item, record.line, count, sums))
        figures = {at for route in routes if route.totals for at in (route.totals.count, *route.totals.sums.values())}
        file.metadata.put_aside(record.line, (text for at, text in enumerate(record.cells) if at not in figures))

    def is_row(self, record: Record, file: SourceFile, parsed: Parsed, cause: str | None = None) -> bool:
        """Look at one record by itself. Returns whether it is a row; if not, it has been accounted for."""
        filled, cells = record.filled, record.cells
        routes = [route for route in self.routes if not route.mark or route.mark.on(cells)]
        item = (routes or self.routes)[0].item
        totals = {}
        if not filled:
            return False
        if len(cells) != self.widths[item] and record.is_a_rule:
            file.metadata.set_aside.append(record.line)
            return False
        if claimed := self._totals_routes(record):
            self._keep_trailers(claimed, record, file)
            return False
        if len(filled) > 1 and sorted(names := [folded(cell) for cell in filled]) == sorted(self.folded_header):
            if names != self.folded_header:
                advice = "Split the file there."
                raise DataError("the header comes again, with its columns in another order", record.line, advice=advice)
            file.metadata.set_aside.append(record.line)
            return False
        if self.detect_totals and looks_like_totals(filled) and not any(route.mark for route in routes):
            indices = (routes or self.routes)[0].indices.items()
            totals = {"": filled[0]} | {name: cells[at] for name, at in indices if at is not None and at < len(cells)}
            advice = (
                f"Declare it under items.{item}.totals or subtotals. If it is data, set source.detect_totals to false."
            )
            cause = Fixable(f"this looks like a totals row ({quoted(filled[0])})", advice)
        elif not routes:
            cause = "no item's match fits this record"
        elif cause is None:
            width, named = self.widths[item], len(self.header or cells)
            if len(cells) == width and not any(map(str.strip, cells[named:])):
                return True
            cause = _misfit(len(cells), named if len(cells) == width else width)
        parsed.malformed.append(
            MalformedRecord(
                file.number, record.line, item, str(cause), record.text or "\t".join(cells), totals, advice_in(cause)
            )
        )
        return False

    def select(self, grid: Grid, files: Mapping[int, SourceFile], parsed: Parsed) -> None:
        """Add the grid's rows to `parsed`. Only records that may be something else are looked at singly."""
        size, width = len(grid.lines), len(grid.cells)
        keep, doubt = np.ones(size, bool), np.zeros(size, bool)
        blank_first = Grid(grid.cells[:1], grid.files, grid.lines).blank()
        keep[grid.blank(blank_first, 1)] = False
        doubt[self._labelled(grid, blank_first[keep[blank_first]])] = True
        if self.header and width > len(self.header):
            doubt[np.setdiff1d(np.arange(size), grid.blank(since=len(self.header)), assume_unique=True)] = True

        @cache
        def marks(index: int) -> Array:
            return pc.utf8_lower(pc.utf8_trim_whitespace(grid.cells[index].fill_null("")))

        def marked(mark: Mark) -> Mask:
            return (
                mask(pc.is_in(marks(mark.index), pa.array(mark.values))) if mark.index < width else np.zeros(size, bool)
            )

        chosen = {route.item: marked(route.mark) if route.mark else np.ones(size, bool) for route in self.routes}
        fitting = [route for route in self.routes if self.widths[route.item] == width]
        doubt |= ~np.logical_or.reduce([chosen[route.item] for route in fitting])
        for route in self.routes:
            if route.totals and route.totals.mark:
                doubt |= marked(route.totals.mark)
        if len(rows := np.flatnonzero(doubt & keep)):
            for row, record in zip(rows.tolist(), grid.records(rows), strict=True):
                keep[row] = self.is_row(record, files[int(grid.files[row])], parsed)
        for route in fitting:
            self._add(route, grid, keep & chosen[route.item], files, parsed)

    def _labelled(self, grid: Grid, blank_first: Ints) -> Ints:
        """The rows whose first filled cell may be a totals label, or the header over again."""
        labels = [route.totals.label for route in self.routes if route.totals and route.totals.label]
        patterns = [rf"(?i)^[\s*=-]*{escaped(label.rstrip(': '))}" for label in labels]
        if self.detect_totals:
            patterns.append(TOTALS_LABEL)
        pattern = "|".join(f"(?:{each})" for each in patterns)
        found = [blank_first[:0]]
        if self.header and len(self.folded_header) > 1:
            index = next(at for at, name in enumerate(self.header) if name.strip())
            found.append(np.flatnonzero(mask(pc.is_in(grid.cells[index], self._names))))
        data, offsets = text_bytes(grid.cells[0])
        if pattern and len(data):
            # Few first cells start or end with the two bytes that a label can, and only those meet the regex.
            first, second = (data.take(offsets[:-1] + at, mode="clip") for at in (0, 1))
            possible = _openings(*labels).take(first.astype(np.uint16) << 8 | second)
            first, second = (data.take(offsets[1:] - back, mode="clip") | 0x20 for back in (2, 1))
            for one, other in (each.encode() for each in LABEL_ENDS):
                possible |= (first == one) & (second == other)
            rows = np.flatnonzero(possible)
            found.append(rows[mask(pc.match_substring_regex(grid.cells[0].take(rows), pattern))])
        if pattern and len(blank_first) and len(grid.cells) > 1:
            later = pc.coalesce(*(column.take(blank_first) for column in grid.cells[1:]))
            found.append(blank_first[mask(pc.match_substring_regex(later, pattern))])
        return np.concatenate(found)

    def _add(self, route: Route, grid: Grid, rows: Mask, files: Mapping[int, SourceFile], parsed: Parsed) -> None:
        size, width = len(grid.lines), len(grid.cells)
        indices = {name: at for name, at in route.indices.items() if at is not None and at < width}
        columns = {
            name: grid.cells[indices[name]] if name in indices else pa.nulls(size, pa.string())
            for name in route.indices
        }
        native = {name: grid.native[at] for name, at in indices.items() if at in grid.native}
        batch = Batch(columns, grid.files, grid.lines, native)
        parsed.batches.append((route.item, batch if rows.all() else batch.take(np.flatnonzero(rows))))
        for at in set(range(width)) - (route.used if route.mark and not self.header else self._used):
            if not (self.header and at < len(self.header) and self.header[at].strip()):
                filled = rows & present(grid.cells[at]) & ~mask(pc.utf8_is_space(grid.cells[at]))
                for number in np.unique(grid.files[filled]).tolist():
                    files[number].metadata.new_columns[f"column {at + 1}"] = None


@lru_cache
def _openings(*labels: str) -> Mask:
    """For each pair of bytes, whether a label can start with it."""
    table = np.zeros((256, 256), bool)
    table[128:] = table[list(b" \t*=-")] = True
    for word in (*LABEL_WORDS, *labels):
        first, second = (list((each.lower() + each.upper()).encode()) for each in (word[0], word.rstrip(": ")[1:2]))
        table[np.ix_(first, second or range(256))] = True
    return table.ravel()


def _starts(cell: str, label: str) -> bool:
    return cell.lower().startswith(label.lower()) if label.endswith(":") else False


def _is_totals(totals: TotalsRow, record: Record) -> bool:
    if totals.mark:
        return totals.mark.on(record.cells)
    first = next(iter(record.filled), "")
    label = totals.label or ""
    if not label or not first.lstrip("*=- ").lower().startswith(label.rstrip(": ").lower()):
        return False
    return (
        _starts(first, label) or len(first.rstrip(": ")) == len(label.rstrip(": ")) or looks_like_totals(record.filled)
    )


def _misfit(found: int, expected: int) -> str:
    cause = f"this row has {counted(found, 'cell')} where {expected} are expected"
    if found > expected:
        return f"{cause}. A separator inside a cell needs quotes round the cell"
    advice = "If the partner leaves off empty last cells, set source.short_rows. If not, ask for the file again."
    return Fixable(f"{cause}. The row may be cut short", advice)


def widths_of(routes: Sequence[Route], header: Record | None, first: Sequence[Record]) -> dict[str, int]:
    """How many cells each item's records have, going by the first ones.

    A trailing separator counts only if most rows have it. On one row alone it looks just like an unquoted separator
    in a row whose last cell is empty.
    """
    widths = {}
    for route in routes:
        own = [record.cells for record in first if record.filled and (not route.mark or route.mark.on(record.cells))]
        least = max(route.used, default=0) + 1
        usual = least
        if header:
            usual = max(len(header.cells), least)
            least = max(least, *(at + 1 for at, name in enumerate(header.cells) if name.strip()))
            own = [cells for cells in own if not any(map(str.strip, cells[usual:]))]
        counts = Counter(len(cells) for cells in own if len(cells) >= least)
        widths[route.item] = max([usual, *counts], key=lambda width: counts[width])
    return widths


def dates_in(first: Sequence[Record]) -> list[int]:
    return [at for row in first[:1] for at, cell in enumerate(row.cells) if kind_of(cell) == "date"]
