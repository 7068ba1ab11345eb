"""One file under two definitions: which rows and values come out differently."""

from __future__ import annotations

from collections.abc import Iterator

from filedge.definition.pipeline import Definition
from filedge.engine.checks.validate_file import LINE, validate_file
from filedge.engine.pipeline import PathLike
from filedge.errors import counted, quoted
from filedge.libraries import Array, Ints, np, pa, pc
from filedge.results.workspace import SampleDifference
from filedge.rows.arrays import as_text, mask, present, whole

SHOWN = 5


def _identities(rows: pa.Table) -> Ints:
    """Each row's line and, since child rows share one, its place among that line's rows."""
    lines = rows[LINE].to_numpy()
    order = np.argsort(lines, kind="stable")
    places = np.empty(len(lines), np.int64)
    places[order] = np.arange(len(lines)) - np.searchsorted(lines[order], lines[order])
    return np.asarray(lines << 24 | places)


def differences(old: Definition, new: Definition, file: PathLike) -> Iterator[SampleDifference]:
    before, after = (validate_file(each, file, rows=1 << 62) for each in (old, new))
    if errors := after.errors or before.errors:
        verb = "now loads" if not after.errors else "fails under both definitions" if before.errors else "now fails"
        yield SampleDifference(f"the file {verb}", [str(error) for error in errors[:SHOWN]])
        return
    for item in (item for item in after.rows if item in before.rows):
        yield from _columns(item, before.rows[item], after.rows[item])
        if (was := before.load.items[item].rejected) != (now := after.load.items[item].rejected):
            yield SampleDifference(f"{item}: {counted(now, 'row')} rejected, where it was {was:,}", [])
        yield from _rows(item, before.rows[item], after.rows[item])


def _columns(item: str, was: pa.Table, now: pa.Table) -> Iterator[SampleDifference]:
    for what, own, other in (("gone", was, now), ("new", now, was)):
        if names := [name for name in own.column_names if name not in other.column_names]:
            yield SampleDifference(f"{item}: columns {what}: {', '.join(names)}", [])


def _rows(item: str, was: pa.Table, now: pa.Table) -> Iterator[SampleDifference]:
    ids = _identities(was), _identities(now)
    for what, lone in (("no longer", np.setdiff1d(*ids)), ("now", np.setdiff1d(*ids[::-1]))):
        if len(lone):
            lines = [f"line {each >> 24}" for each in lone[:SHOWN].tolist()]
            yield SampleDifference(f"{item}: {counted(len(lone), 'row')} {what} delivered", lines)
    both, left, right = np.intersect1d(*ids, return_indices=True)
    if (np.argsort(left) != np.argsort(right)).any():
        yield SampleDifference(f"{item}: the rows come in another order", [])
    for name in (name for name in now.column_names if name in was.column_names):
        yield from _values(f"{item}.{name}", both >> 24, whole(was[name]).take(left), whole(now[name]).take(right))


def _values(column: str, lines: Ints, was: Array, now: Array) -> Iterator[SampleDifference]:
    a, b = as_text(was), as_text(now)
    same = ~(present(a) | present(b)) | mask(pc.equal(a, b))
    if pa.types.is_decimal(was.type) and pa.types.is_decimal(now.type):  # 1.50 is 1.500
        same |= mask(pc.equal(*(each.cast(pa.decimal256(76, 38)) for each in (was, now))))

    def shown(values: Array, row: int) -> str:
        return quoted(values[row]) if values[row].is_valid else "null"

    if len(rows := np.flatnonzero(~same)):
        examples = [f"line {lines[row]}: {shown(a, row)} is now {shown(b, row)}" for row in rows[:SHOWN].tolist()]
        yield SampleDifference(f"{column}: {counted(len(rows), 'value')} changed", examples)
