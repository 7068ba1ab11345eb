import json

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from filedge.errors import DataError
from filedge.steps.json_lines import from_json_lines, to_json_lines

value = st.none() | st.booleans() | st.integers() | st.text(max_size=3) | st.sampled_from([1.5, 1e20, [1]])
line = st.dictionaries(st.sampled_from("ab"), value).map(json.dumps) | st.sampled_from(["null", "1", "{}{}"])


def answer(lines):
    try:
        return {name: values.to_pylist() for name, values in from_json_lines([each.encode() for each in lines]).items()}
    except DataError as error:
        return str(error)


@given(line, line)
def test_many_lines_are_read_as_a_few_are(usual, odd):
    few, many = answer([usual, odd]), answer([usual] * 300 + [odd])
    assert few == (many if isinstance(many, str) else {name: values[-2:] for name, values in many.items()})


@given(
    st.lists(
        st.tuples(
            st.none() | st.integers(-(2**63), 2**63 - 1),
            st.none() | st.text(),
            st.none() | st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
    )
)
def test_a_script_is_sent_every_value_exactly(rows):
    columns = zip(zip(*rows, strict=True), (pa.int64(), pa.string(), pa.float64()), strict=True)
    sent = to_json_lines(pa.table([pa.array(*each) for each in columns], ["n", "s", "f"])).split(b"\n")[:-1]
    found = [(each["n"], each["s"], each["f"] and float(each["f"])) for each in map(json.loads, sent)]
    assert found == [(str(n) if n and abs(n) >= 2**53 else n, s, f) for n, s, f in rows]
