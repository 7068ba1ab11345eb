"""Page checksums, and the INT96 times that Spark, Hive and Impala write."""

import datetime as dt
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.space import chunks_of, fresh_space

FIRST, LAST, USUAL = dt.datetime.min, dt.datetime.max, dt.datetime(2031, 3, 5, 1, 2, 3)
PLAIN = {"compression": "none", "use_dictionary": False, "write_statistics": False}


def parquet(columns, **options):
    buffer = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), buffer, use_deprecated_int96_timestamps=True, **PLAIN | options)
    return buffer.getvalue().to_pybytes()


def with_a_nanosecond(content):
    """Added to USUAL. No Arrow type holds both that and the year 9999."""
    nanoseconds = 3723 * 10**9
    assert struct.pack("<q", nanoseconds) in content
    return content.replace(struct.pack("<q", nanoseconds), struct.pack("<q", nanoseconds + 1))


def test_a_damaged_page_fails_the_file(space):
    content = parquet({"v": [1, 123456789]}, write_page_checksum=True)
    damaged = content.replace(struct.pack("<q", 123456789), struct.pack("<q", 123456788))
    said = space.define({"v": "integer"}, format="parquet").refusal(damaged, "bad.parquet")
    assert ("checksum" in said, "sent again" in said) == (True, True)
    assert space.load(content, "good.parquet") == [["1"], ["123456789"]]


@settings(max_examples=20)
@given(st.lists(st.none() | st.datetimes(), max_size=30), st.integers(1, 9), st.integers(20, 600))
def test_int96_times_of_any_year_are_right(moments, group, chunk):
    moments = [*moments, FIRST, LAST]
    columns = {"v": moments, "s": [{"at": each} for each in moments], "k": pa.array(["a"] * len(moments))}
    columns["k"] = columns["k"].dictionary_encode()  # which has Arrow end its batches with each row group
    with fresh_space() as space, chunks_of(chunk):
        space.define({"k": {}, "v": "datetime", "w": {"source": "s.at", "type": "datetime"}}, format="parquet")
        space.load(parquet(columns, row_group_size=group))
        assert [(row["v"], row["w"]) for row in space.records()] == [(each, each) for each in moments]


@pytest.mark.parametrize("beside", [dt.datetime(2031, 1, 1), FIRST, LAST])
def test_int96_nanoseconds_are_refused_at_their_row(space, beside):
    content = with_a_nanosecond(parquet({"v": [beside, None, USUAL]}))
    said = space.define({"v": "datetime"}, format="parquet").refusal(content)
    assert ("in.csv:3: v:" in said, "finer than a microsecond" in said) == (True, True)
    space.define({"v": "string"}, format="parquet")
    assert space.load(content, "again.parquet")[1:] == [[None], ["2031-03-05 01:02:03.000000001"]]


def test_int96_times_in_a_list_or_a_map(space):
    pairs = pa.array([[("to", LAST)]], pa.map_(pa.string(), pa.timestamp("us")))
    content = parquet({"v": [[USUAL, LAST]], "m": pairs})
    space.define({"v": "json", "m": "json"}, format="parquet")
    assert "finer than a microsecond" in space.refusal(with_a_nanosecond(content), "bad.parquet")
    assert space.load(content) == [[f'["{USUAL}", "{LAST}"]', f'[["to", "{LAST}"]]']]


def test_authoring_takes_int96_for_a_datetime_whatever_its_years(space):
    sample = space.land("t.parquet", parquet({"v": [USUAL] * 200 + [LAST]}), ".")
    with chunks_of(500):
        assert space.json("author", sample, "--yes")["columns"][0]["type"] == "datetime"
