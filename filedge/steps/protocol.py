"""What a kind of step provides: a function from rows to a verdict on them."""

from __future__ import annotations

from collections.abc import Sequence

from filedge.definition.items import Columns
from filedge.definition.options import StepOptions
from filedge.definition.pipeline import Definition
from filedge.definition.yaml.document import Flaw
from filedge.libraries import Array, Ints, np
from filedge.rows.batch import Rows
from filedge.rows.sorting import order_of
from filedge.rows.verdict import Assertions, Removal, Verdict

__all__ = ["Assertions", "Nesting", "Ordering", "Removal", "Step", "Verdict"]

SCORE = "\0score"  # and a number: a column that holds an ordering step's scores


class Step(StepOptions):
    """A kind's options, with what it does. One instance serves several threads at once."""

    def run(self, rows: Rows) -> Verdict:
        """Raises DataError to fail the whole file, or TransientError if it may be tried again."""
        raise NotImplementedError


class Ordering(Step):
    """A step that sorts each file's rows. It has two halves, so that a large file can be sorted on disk between."""

    descending: bool = False
    """Highest first."""

    def scored(self, rows: Rows) -> tuple[Verdict, Sequence[Array]]:
        """The verdict on each row by itself, and what to sort by."""
        raise NotImplementedError

    def placed(self, places: Ints) -> Verdict:
        """The verdict on rows with these places in their files, from 1. A row that was removed has 0."""
        raise NotImplementedError

    def run(self, rows: Rows) -> Verdict:
        first, scores = self.scored(rows)
        failed, places = np.zeros(len(rows), bool), np.zeros(len(rows), np.int64)
        for removal in first.removed:
            failed[removal.rows] = True
        order = order_of(scores, self.descending)
        order = order[~failed[order]]
        order = rows.within_files(order)
        files = rows.files[order]
        places[order] = (
            np.arange(1, len(order) + 1) - np.searchsorted(files, np.arange(files.max(initial=0) + 1))[files]
        )
        second = self.placed(places)
        return Verdict([*first.removed, *second.removed], {**first.written, **second.written}, order)


class Nesting(Step):
    """A step that is a graph of steps. The engine runs that in place of `run`."""

    def nested(self, columns: Columns, flaws: list[Flaw]) -> Definition:
        """The graph, planned for one item that has these columns."""
        raise NotImplementedError
