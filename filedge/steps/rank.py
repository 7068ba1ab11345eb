"""`rank`: order each file's rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from filedge.definition.document import Flaw
from filedge.definition.items import Column, Columns, DeclaredColumn
from filedge.definition.model import Name, Names
from filedge.definition.options import Effect
from filedge.rows import sql
from filedge.rows.batch import Rows
from filedge.rows.libraries import Array, Mask, np, pa, pc
from filedge.steps.protocol import Removal, Step, Verdict
from filedge.steps.writing import computed, conformed


class Rank(Step):
    """Orders each file's rows. Ties keep their order, and nulls come last. It holds a whole file in memory."""

    whole_file: ClassVar = True

    by: Annotated[Names, Field(min_length=1)]
    """A column or a SQL score, or a list of them in which later ones break ties."""
    descending: bool = False
    """Highest first."""
    limit: Annotated[int, Field(ge=1)] | None = None
    """Keep this many rows of each file, and drop the rest."""
    rank_column: Name | None = None
    """A new column for each row's place, from 1."""
    score_column: Name | None = None
    """A new column for the value of the first `by`."""
    score_type: DeclaredColumn | None = None
    """The type of `score_column`, such as `{type: decimal, scale: 4}`. Default: the column's own, or float for SQL."""

    def _score(self, columns: Columns) -> Column:
        like = self.score_type or columns.get(self.by[0]) or Column(type="float")
        return Column(type=like.type, scale=like.scale, precision=like.precision)

    def effect(self, columns: Columns) -> Effect:
        adds = {self.score_column: self._score(columns)} if self.score_column else {}
        adds |= {self.rank_column: Column(type="integer")} if self.rank_column else {}
        return Effect(adds=adds, orders=True)

    def flaws(self, columns: Columns) -> Iterator[Flaw]:
        if self.rank_column and self.rank_column == self.score_column:
            yield Flaw(("rank_column",), "rank_column and score_column need different names.")

    def binding_flaws(self, columns: Columns) -> Iterator[Flaw]:
        for at, score in enumerate(self.by):
            if score not in columns and (complaint := sql.complaint(score, columns)):
                yield Flaw(("by", at), f"by {complaint}")

    def run(self, rows: Rows) -> Verdict:
        scores, removed = [], []
        for score in self.by:
            if score in rows.columns:
                scores.append(rows.typed(score).values)
                continue
            values, worked = computed(score, rows)
            scores.append(values)
            removed.append(Removal(np.flatnonzero(~worked), f"the score {score} cannot be worked out"))
        written = {}
        if self.score_column:
            written[self.score_column], unfit = conformed(self.score_column, scores[0], self._score(rows.columns))
            removed += unfit
        failed: Mask = np.zeros(len(rows), bool)
        for removal in removed:
            failed[removal.rows] = True

        order = _sorted([_sortable(score) for score in scores], self.descending)
        order = order[~failed[order]]
        files = rows.files[order]
        if len(files) and files.min() != files.max():
            order = order[np.argsort(files, kind="stable")]
            files = rows.files[order]
        if self.limit or self.rank_column:
            places = np.zeros(len(rows), np.int64)
            places[order] = np.arange(len(order)) - np.searchsorted(files, files) + 1
            if self.rank_column:
                written[self.rank_column] = pa.array(places)
            if self.limit:
                reason = f"ranks below the limit of {self.limit}"
                removed.append(Removal(np.flatnonzero(places > self.limit), reason, rejected=False))
        return Verdict(removed, written, order)


def _sortable(score: Array) -> Array:
    if pa.types.is_decimal(score.type) and score.type.precision <= 18:
        # As whole units, which sort several times faster.
        return score.view(pa.decimal128(score.type.precision, 0)).cast(pa.int64())
    return score


def _sorted(scores: list[Array], descending: bool) -> np.ndarray:
    keys = [(str(at), "descending" if descending else "ascending") for at in range(len(scores))]
    table = pa.record_batch(scores, names=[name for name, _ in keys])
    return np.asarray(pc.sort_indices(table, sort_keys=keys).to_numpy().astype(np.intp))
