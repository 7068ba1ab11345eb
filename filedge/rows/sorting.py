"""Sorting rows by scores: stable, with nulls last, in memory or by way of a temporary file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import IO, Any

from filedge.errors import environment_errors
from filedge.libraries import Array, Ints, np, pa, pc
from filedge.rows.arrays import slices

RUN_BYTES, PAGE_BYTES = 48 << 20, 256 << 10
_ARRIVAL = "\0arrival"


def _sortable(score: Array) -> Array:
    if pa.types.is_decimal(score.type) and score.type.precision <= 18:
        # As whole units, which sort several times faster.
        return score.view(pa.decimal128(score.type.precision, 0)).cast(pa.int64())
    return score


def order_of(scores: Sequence[Array], descending: bool, ties: Array | None = None) -> Ints:
    keys = [(str(at), "descending" if descending else "ascending") for at in range(len(scores))]
    if ties is not None:
        keys.append(("ties", "ascending"))
    arrays = [*map(_sortable, scores), *([] if ties is None else [ties])]
    table = pa.record_batch(arrays, names=[name for name, _ in keys])
    return np.asarray(pc.sort_indices(table, sort_keys=keys).to_numpy().astype(np.intp))


class Sorter:
    """Sorts runs of rows, writes them as pages, and merges the pages in the order of their first rows."""

    def __init__(self, file: IO[bytes], scores: Sequence[str], descending: bool) -> None:
        self.file, self.scores, self.descending = file, scores, descending
        self.held: list[pa.Table] = []
        self.firsts: list[pa.Table] = []  # the scores of each page's first row
        self.pages: list[tuple[int, int]] = []  # and where it is in the file
        self.count = 0
        self.schema: Any = None

    def _order(self, rows: pa.Table) -> Ints:
        *scores, ties = (rows[name].combine_chunks() for name in (*self.scores, _ARRIVAL))
        return order_of(scores, self.descending, ties)

    def add(self, rows: pa.Table) -> None:
        self.held.append(rows.append_column(_ARRIVAL, pa.array(np.arange(self.count, self.count + len(rows)))))
        self.count += len(rows)
        if sum(each.nbytes for each in self.held) >= RUN_BYTES:
            self._write_run()

    def _write_run(self) -> None:
        if not (held := [each for each in self.held if len(each)]):
            return
        rows, self.held = pa.concat_tables(held), []
        rows, start = rows.take(self._order(rows)).combine_chunks(), 0
        self.schema, starts = rows.schema, []
        with environment_errors("the temporary folder"):
            for page in slices(rows, PAGE_BYTES):
                content = page.to_batches()[0].serialize()
                self.pages.append((self.file.tell(), len(content)))
                self.file.write(content)
                starts.append(start)
                start += len(page)
        self.firsts.append(rows.select([*self.scores, _ARRIVAL]).take(starts))

    def _page(self, number: int) -> pa.RecordBatch:
        with environment_errors("the temporary folder"):
            self.file.seek(self.pages[number][0])
            return pa.ipc.read_record_batch(pa.py_buffer(self.file.read(self.pages[number][1])), self.schema)

    def merged(self) -> Iterator[pa.Table]:
        self._write_run()
        if not self.pages:
            return
        firsts, rest = pa.concat_tables(self.firsts), self.schema.empty_table()
        # What is left over after a round is at most a page of each run.
        pages, step = self._order(firsts).tolist(), max(RUN_BYTES // 2 // PAGE_BYTES, len(self.firsts))
        for start in range(0, len(pages), step):
            rows = pa.concat_tables([rest, pa.Table.from_batches(map(self._page, pages[start : start + step]))])
            # All that sorts before the first row of the next page is in its place.
            bound = firsts.take(pa.array(pages[start + step : start + step + 1], pa.int64()))
            order = self._order(pa.concat_tables([rows.select(bound.column_names), bound]))
            end = int(order.argmax()) if len(bound) else len(order)
            rest = rows.take(order[end + 1 :])
            yield rows.take(order[:end]).drop_columns([*self.scores, _ARRIVAL])
