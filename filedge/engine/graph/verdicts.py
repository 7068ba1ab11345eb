"""Holding a step's verdict to the effect that it has declared, so that a plug-in's mistake loses or changes no row."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from filedge.definition.pipeline import Step
from filedge.errors import UsageError
from filedge.libraries import Array, np, pa
from filedge.rows.arrays import arrow_type, present
from filedge.rows.batch import Rows
from filedge.rows.verdict import Verdict


def _are_indices(values: object, count: int) -> bool:
    if not isinstance(values, np.ndarray) or not len(values):
        return isinstance(values, np.ndarray)
    return bool(values.dtype.kind == "i" and 0 <= values.min() <= values.max() < count)


def _keeps_a_null(verdict: Verdict, values: Array) -> bool:
    nulls = ~present(values)
    for removal in verdict.removed:
        nulls[removal.rows] = False
    return bool(nulls.any())


def _writing_mistakes(step: Step, verdict: Verdict, count: int, *, is_typed: bool) -> Iterator[str]:
    effect = step.effect
    for name in sorted(effect.adds.keys() - verdict.written.keys()):
        yield f"does not write {name}, which its `effect` adds"
    for name, values in verdict.written.items():
        column = effect.adds.get(name) or step.columns.get(name)
        is_final = is_typed or name in effect.adds  # no `validate` is sure to see it
        if not (name in effect.writes or name in effect.adds):
            yield f"writes {name}, which its `effect` does not declare"
        elif column is None:
            yield f"writes {name}, which is no column here"
        elif not isinstance(values, pa.Array | pa.ChunkedArray):
            yield f"writes {name} as a {type(values).__name__}, where an Arrow array is needed"
        elif len(values) != count:
            yield f"writes {len(values):,} values of {name} for {count:,} rows"
        elif is_final and values.type != arrow_type(column):
            yield f"writes {name} as Arrow's {values.type}, where {arrow_type(column)} is needed"
        elif is_final and column.required and values.null_count and _keeps_a_null(verdict, values):
            yield f"writes a null into {name}, which is required, and does not remove that row"


def _is_whole_order(verdict: Verdict, count: int) -> bool:
    if verdict.order is None or not _are_indices(verdict.order, count):
        return False
    times = np.bincount(verdict.order, minlength=count)
    for removal in verdict.removed:
        times[removal.rows] |= 1  # a removed row may be left out
    return bool((times == 1).all())


def _mistakes(step: Step, verdict: Verdict, count: int, *, is_typed: bool) -> Iterator[str]:
    if not all(_are_indices(removal.rows, count) for removal in verdict.removed):
        yield "gives a `Removal` something other than a NumPy array of row indices"
    yield from _writing_mistakes(step, verdict, count, is_typed=is_typed)
    if verdict.order is not None and not step.effect.orders:
        yield "orders the rows, which its `effect` does not declare"
    elif verdict.order is not None and not _is_whole_order(verdict, count):
        yield "gives an `order` that is not a signed NumPy array with each row's index once"


def as_declared(step: Step, rows: Rows, verdict: Verdict, *, is_typed: bool) -> Verdict:
    """With any order applied within each file. `is_typed`: the step comes after `validate`."""
    if not isinstance(verdict, Verdict):
        raise UsageError("it returns no `Verdict`", subject=step.id, advice="Correct its plug-in.")
    if step.options.sets_types:
        return verdict
    if mistake := next(_mistakes(step, verdict, len(rows), is_typed=is_typed), None):
        raise UsageError(f"it {mistake}", subject=step.id, advice="Correct its plug-in.")
    return verdict if verdict.order is None else replace(verdict, order=rows.within_files(verdict.order))
