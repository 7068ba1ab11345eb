"""One file under two definitions: which rows and values come out differently."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from filedge.definition.pipeline import Definition
from filedge.engine.checks.validate_file import LINE, validate_file
from filedge.engine.pipeline import PathLike
from filedge.errors import counted, quoted
from filedge.libraries import Ints, np, pa, pc
from filedge.rows.arrays import as_text, mask, present, whole

SHOWN = 5


class Difference(Struct, frozen=True):
    text: str
    examples: list[str]


def _identities(rows: pa.Table) -> Ints:
    """Each row's line and, since child rows share one, its place among that line's rows."""
    lines = rows[LINE].to_numpy()
    order = np.argsort(lines, kind="stable")
    places = np.empty(len(lines), np.int64)
    places[order] = np.arange(len(lines)) - np.searchsorted(lines[order], lines[order])
    return np.asarray(lines << 24 | places)


def differences(old: Definition, new: Definition, file: PathLike) -> Iterator[Difference]:
    before, after = (validate_file(each, file, rows=1 << 62) for each in (old, new))
    if before.failure or after.failure:
        verb = "now fails" if after.failure else "now loads"
        verb = "fails under both definitions" if before.failure and after.failure else verb
        yield Difference(f"the file {verb}", str(after.failure or before.failure).splitlines()[:SHOWN])
        return
    for item in before.rows.keys() & after.rows.keys():
        was, now = before.rows[item], after.rows[item]
        ids = _identities(was), _identities(now)
        for what, names in (("gone", was.schema.names), ("new", now.schema.names)):
            if lone_names := [name for name in names if name not in was.schema.names or name not in now.schema.names]:
                yield Difference(f"{item}: columns {what}: {', '.join(lone_names)}", [])
        if (a := before.load.items[item].rejected) != (b := after.load.items[item].rejected):
            yield Difference(f"{item}: {counted(b, 'row')} rejected, where it was {a:,}", [])
        for what, lone in (("no longer", np.setdiff1d(*ids)), ("now", np.setdiff1d(*ids[::-1]))):
            if len(lone):
                yield Difference(
                    f"{item}: {counted(len(lone), 'row')} {what} delivered",
                    [f"line {each >> 24}" for each in lone[:SHOWN].tolist()],
                )
        both, left, right = np.intersect1d(*ids, return_indices=True)
        if (np.argsort(left) != np.argsort(right)).any():
            yield Difference(f"{item}: the rows come in another order", [])
        for name in (name for name in now.column_names if name in was.column_names):
            columns = whole(was[name]).take(left), whole(now[name]).take(right)
            a, b = map(as_text, columns)
            same = ~(present(a) | present(b)) | mask(pc.equal(a, b))
            if all(pa.types.is_decimal(each.type) for each in columns):  # 1.50 is 1.500
                same |= mask(pc.equal(*(each.cast(pa.decimal256(76, 38)) for each in columns)))
            if len(rows := np.flatnonzero(~same)):
                shown = (
                    (both[row] >> 24, *(quoted(each[row]) if each[row].is_valid else "null" for each in (a, b)))
                    for row in rows[:SHOWN].tolist()
                )
                yield Difference(
                    f"{item}.{name}: {counted(len(rows), 'value')} changed",
                    [f"line {line}: {x} is now {y}" for line, x, y in shown],
                )
