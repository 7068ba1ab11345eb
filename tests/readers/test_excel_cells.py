"""A column of a workbook's cells is spelled at once just as it is one by one."""

import datetime as dt

from hypothesis import given, settings
from hypothesis import strategies as st

from filedge.readers.excel import cells as cells_module

KINDS = [
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-(2**54), 2**54).map(float),
    st.decimals(-(10**9), 10**9, places=2).map(float),
    st.sampled_from([0.1 + 0.2, -0.0, 1e-7, 1e15, 0.000001, 1.5]),
    st.booleans(),
    st.dates(),
    st.datetimes(),
    st.datetimes().map(lambda moment: moment.replace(microsecond=0)),
    st.times(),
    st.just(dt.date(2031, 1, 2)) | st.just(1.0) | st.just("x"),
]


@settings(max_examples=400)
@given(st.sampled_from(KINDS).flatmap(lambda kind: st.lists(kind | st.just(""), min_size=1, max_size=4)), st.booleans())
def test_a_column_is_spelled_as_its_cells_are(cells, every_digit):
    text, typed = cells_module.column_text(cells, every_digit)
    assert text.to_pylist() == [cells_module.cell_text(cell, every_digit) or None for cell in cells]
    assert [typed is not None and typed[at] for at in range(len(cells))] == [type(each) is not str for each in cells]
