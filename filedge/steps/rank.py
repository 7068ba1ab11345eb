"""`rank`: order each file's rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from filedge.definition.items import Column, Columns, DeclaredColumn
from filedge.definition.model import Name, Names
from filedge.definition.options import Effect
from filedge.definition.yaml.document import Flaw
from filedge.libraries import Array, Ints, np, pa
from filedge.rows import sql
from filedge.rows.batch import Rows
from filedge.steps.protocol import Ordering, Removal, Verdict
from filedge.steps.writing import computed, conformed


class Rank(Ordering):
    """Orders each file's rows. Ties keep their order, and nulls come last."""

    by: Annotated[Names, Field(min_length=1)]
    """A column or a SQL score, or a list of them in which later ones break ties."""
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
        if self.rank_column:
            adds[self.rank_column] = Column(type="integer")
        return Effect(adds=adds, orders=True, compares=bool(self.limit or self.rank_column))

    def flaws(self, columns: Columns) -> Iterator[Flaw]:
        if self.rank_column and self.rank_column == self.score_column:
            yield Flaw(("rank_column",), "rank_column and score_column need different names.")

    def binding_flaws(self, columns: Columns) -> Iterator[Flaw]:
        for at, score in enumerate(self.by):
            if score not in columns and (complaint := sql.complaint(score, columns)):
                yield Flaw(("by", at), f"by {complaint}")

    def scored(self, rows: Rows) -> tuple[Verdict, list[Array]]:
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
        return Verdict(removed, written), scores

    def placed(self, places: Ints) -> Verdict:
        below = np.flatnonzero(places > (self.limit or np.inf))
        removed = [Removal(below, f"ranks below the limit of {self.limit}", rejected=False)]
        return Verdict(removed, {self.rank_column: pa.array(places)} if self.rank_column else {})
