"""One column of a sample, before and after conversion."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct

from filedge.authoring.infer.column import guess
from filedge.authoring.infer.guesses import Guess
from filedge.definition.items import NUMBERS, TIMES, Column
from filedge.engine.graph.join import BatchState
from filedge.errors import DataError
from filedge.libraries import Array, np, pa, pc
from filedge.rows.arrays import as_text, present
from filedge.rows.convert.column import Hints, convert, formats_in
from filedge.rows.convert.date_formats import ISO
from filedge.rows.convert.numbers import MARKS
from filedge.rows.convert.shapes import Shapes

SHOWN = 300
BINS = 24


class Profile(Struct, frozen=True):
    rows: int
    nulls: int
    distinct: int
    invalid: int
    values: Sequence[tuple[int, str | None, str | None]]  # line, before, after
    failing: Sequence[tuple[int, str | None, str]]  # line, before, cause
    histogram: Sequence[int]  # of numbers and times, from `span[0]` to `span[1]`
    span: tuple[str, str] | None
    commonest: Sequence[tuple[str, int]]  # of other types
    spellings: Mapping[str, str]  # those that it could be in, each with an example
    doubt: DataError | None  # why a run would not know which of them to take
    suggestion: Guess


def profile_of(state: BatchState, name: str, doubt: DataError | None) -> Profile:
    batch, column = state.batch, state.definition.items[state.item].columns[name]
    found, raw = state.figures(name), as_text(batch.columns[name])
    failing = dict(found.invalid)
    invalid = np.logical_or.reduce([np.zeros(len(batch), bool), *failing.values()])
    if column.required:
        failing["is required, but empty"] = ~present(found.values) & ~invalid
    faults = [(row, cause) for cause, rows in failing.items() for row in np.flatnonzero(rows)[:SHOWN].tolist()]
    filled = found.values.drop_null()
    counts = pc.value_counts(filled)
    histogram, span = _histogram(filled) if column.type in (*NUMBERS, *TIMES) and len(filled) else ([], None)
    top = counts.take(pc.array_sort_indices(counts.field("counts"), order="descending")[:4])
    return Profile(
        rows=len(batch),
        nulls=found.values.null_count - int(invalid.sum()),
        distinct=len(counts),
        invalid=int(np.logical_or.reduce([invalid, *failing.values()]).sum()),
        values=list(
            zip(
                batch.lines[:SHOWN].tolist(),
                raw[:SHOWN].to_pylist(),
                as_text(found.values[:SHOWN]).to_pylist(),
                strict=True,
            )
        ),
        failing=[(int(batch.lines[row]), raw[row].as_py(), cause) for row, cause in sorted(faults)[:SHOWN]],
        histogram=histogram,
        span=span,
        commonest=[]
        if span
        else list(zip(as_text(top.field("values")).to_pylist(), top.field("counts").to_pylist(), strict=True)),
        spellings=_spellings(raw, column),
        doubt=doubt,
        suggestion=guess(
            name,
            batch.columns[name][:20_000],
            batch.lines[:20_000],
            None if name not in batch.native else batch.native[name][:20_000],
        ),
    )


def _histogram(values: Array) -> tuple[list[int], tuple[str, str]]:
    temporal = pa.types.is_temporal(values.type)
    plain = values.view(pa.int32() if values.type.byte_width == 4 else pa.int64()) if temporal else values
    numbers = plain.cast(pa.float64(), safe=False).to_numpy() / 2  # halved, so that the range of any floats is finite
    width = numbers.max() - numbers.min()
    bins = ((numbers - numbers.min()) / (width or 1) * (BINS - 1)).round().astype(int)
    low, high = as_text(values.take([int(numbers.argmin()), int(numbers.argmax())])).to_pylist()
    return np.bincount(bins, minlength=BINS).tolist(), (low, high)


def _spellings(raw: Array, column: Column) -> dict[str, str]:
    top = raw.drop_null()[:200]
    if not len(top) or column.type not in (*NUMBERS, *TIMES):
        return {}
    found = {}
    for spelling in MARKS if column.type in NUMBERS else formats_in(Shapes.of(top), np.ones(len(top), bool)) or [ISO]:
        read = as_text(convert(top, column, np.zeros(len(top), np.int32), Hints(settled=spelling)).values)
        at = int(present(read).argmax())
        found[spelling] = f"{top[at].as_py()} is {read[at].as_py() or 'invalid'}"
    return found
