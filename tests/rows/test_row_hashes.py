"""Rows have one hash exactly if their values are equal, wherever in an array they stand."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filedge.rows.row_hashes import row_hashes

VALUES = {
    pa.string(): st.text("ab\0é", max_size=24),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.float64(): st.floats(allow_nan=False),
    pa.bool_(): st.booleans(),
    pa.date32(): st.dates(),
    pa.decimal128(18, 2): st.decimals(-(10**15), 10**15, places=2),
    pa.decimal128(38, 2): st.integers(-(10**35), 10**35),
}


def hashes(rows, kind, skip=0):
    columns = {name: pa.array([row[at] for row in rows], kind)[skip:] for at, name in enumerate("ab")}
    return row_hashes(columns, len(rows) - skip, whole=True).tolist()


@pytest.mark.parametrize("kind", VALUES, ids=str)
@given(data=st.data())
def test_equal_rows_and_only_those_have_equal_hashes(kind, data):
    cell = st.none() | VALUES[kind]
    rows = data.draw(st.lists(st.tuples(cell, cell), min_size=1, max_size=6))
    rows += [row[::-1] for row in rows]
    found = hashes(rows, kind)
    assert len(set(found)) == len(set(rows)) == len(set(zip(rows, found, strict=True)))
    assert found[1:] == hashes(rows, kind, skip=1)
    assert found == [hashes([row], kind)[0] for row in rows]
