"""Rows on their way from a reader to the exporters."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from filedge.definition.items import Columns
from filedge.libraries import Array, Ints, Mask, np, pa
from filedge.rows.arrays import as_text, is_text
from filedge.rows.convert.spelling import Typed
from filedge.scripts.process import Children


class Batch(Struct, frozen=True):
    """Rows of one item: a part of a large file, or several small files whole. A row's identity is its place here.

    Columns are text as it was read, except that a format with types of its own may hand over typed arrays.
    """

    columns: Mapping[str, Array]
    files: Ints  # each row's file, by its number in the group
    lines: Ints
    # Text cells that the format itself typed (a JSON number, an Excel date). They are plainly spelled,
    # whatever spelling the column declares.
    native: Mapping[str, Mask] = {}

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Ints) -> Batch:
        columns = {name: values.take(rows) for name, values in self.columns.items()}
        return Batch(columns, self.files[rows], self.lines[rows], {k: v[rows] for k, v in self.native.items()})


class Rows(Struct, frozen=True):
    """A batch as a step or an aspect sees it: the work of the steps that it requires, and of no others."""

    item: str
    columns: Columns
    files: Ints  # each row's file. A batch can hold several, and nothing of one may affect another
    lines: Ints
    cells: Callable[[str], Array]  # a column as it stands: text before validate, typed after
    typed: Callable[[str], Typed]  # a column in its declared type, wherever the step stands
    children: Children  # runs scripts, and says when a step that waits for something should give up

    def __len__(self) -> int:
        return len(self.lines)

    def by_file(self) -> Iterator[tuple[int, slice]]:
        """Each file's number, and the stretch of its rows."""
        ends = [0, *(np.flatnonzero(np.diff(self.files)) + 1).tolist(), len(self)] if len(self) else []
        return ((int(self.files[start]), slice(start, end)) for start, end in pairwise(ends))

    def within_files(self, order: Ints) -> Ints:
        """The same order for each file's rows, with the files one after another."""
        is_one_file = not len(self) or self.files[0] == self.files[-1]
        return order if is_one_file else order[np.argsort(self.files[order], kind="stable")]

    def take(self, rows: Ints) -> Rows:
        def typed(name: str) -> Typed:
            found = self.typed(name)
            return Typed(found.values.take(rows), {cause: where[rows] for cause, where in found.invalid.items()})

        cells = cache(lambda name: self.cells(name).take(rows))
        return replace(self, files=self.files[rows], lines=self.lines[rows], cells=cells, typed=typed)


def concatenate(batches: Sequence[Batch]) -> Batch:
    """Raises `pa.ArrowInvalid` past 2 GiB of text in a column."""
    if len(batches) == 1:
        return batches[0]
    columns, native = {}, {}
    for name in batches[0].columns:
        parts = [batch.columns[name] for batch in batches]
        mixed = len({part.type for part in parts}) > 1
        if mixed or any(name in batch.native for batch in batches):
            flags = [b.native.get(name, np.full(len(b), not is_text(b.columns[name]))) for b in batches]
            native[name] = np.concatenate(flags)
        columns[name] = pa.concat_arrays([as_text(part) for part in parts] if mixed else parts)
    files, lines = np.concatenate([b.files for b in batches]), np.concatenate([b.lines for b in batches])
    return Batch(columns, files, lines, native)
