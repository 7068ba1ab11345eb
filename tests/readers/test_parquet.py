import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def parquet(**columns):
    buffer = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("values", "column", "expected"),
    [
        (pa.array([5], pa.int8()), "decimal", "5.00"),
        ([Decimal("1.500")], "decimal", "1.50"),
        ([0.1], "decimal", "0.10"),
        ([1e-7], {"type": "decimal", "scale": 7}, "0.0000001"),
        ([12.0], "integer", "12"),
        ([1.234], {"type": "decimal", "scale": 3, "decimal_mark": ","}, "1.234"),
        ([20310305], {"type": "date", "format": "%Y%m%d"}, "2031-03-05"),
        (pa.array([dt.datetime(2031, 3, 5)], pa.timestamp("ns")), "date", "2031-03-05"),
        (
            [dt.datetime(2031, 7, 1, 12)],
            {"type": "timestamp", "timezone": "Europe/Berlin"},
            "2031-07-01T10:00:00+00:00",
        ),
        (pa.array([0], pa.timestamp("s", "Asia/Tokyo")), "timestamp", "1970-01-01T00:00:00+00:00"),
        (pa.array(["007"]).dictionary_encode(), "string", "007"),
        (pa.array(["1,5"], pa.large_string()), {"type": "decimal", "decimal_mark": ","}, "1.50"),
        ([[1, 2]], "json", "[1, 2]"),
        ([{"a": 1}], "json", '{"a": 1}'),
        ([{"value": 7}], {"source": "V.value", "type": "integer"}, "7"),
        ([1], "boolean", "True"),
    ],
)
def test_a_typed_column_is_checked_into_the_declared_type(space, values, column, expected):
    space.define({"v": column}, {"clean.t": {}}, format="parquet")
    assert space.load(parquet(v=values)) == [[expected]]


@pytest.mark.parametrize(
    ("values", "type", "cause"),
    [
        ([Decimal("1.00"), Decimal("1.005")], "decimal", "more than 2 decimal places"),
        ([1.0, 1.5], "integer", "not a whole number"),
        (pa.array([1, 2**63], pa.uint64()), "integer", "too large"),
        ([1.0, float("nan")], "float", "not a finite number"),
        (pa.array([0, 1], pa.timestamp("ns")), "datetime", "finer than a microsecond"),
        (pa.array([None, 0], pa.timestamp("s")), "timestamp", "timezone"),
        (pa.array([None, 0], pa.timestamp("s", "UTC")), "datetime", "has an offset"),
    ],
)
def test_a_value_that_would_change_is_refused_at_its_row(space, values, type, cause):
    said = space.define({"v": type}, format="parquet").refusal(parquet(v=values))
    assert "in.csv:2: v:" in said
    assert cause in said


def test_small_files_of_differing_types_load_together(space):
    space.define({"v": "decimal"}, format="parquet")
    for name, values in {"a": [1], "b": [2.5], "c": ["3.25"], "d": [Decimal("4.1")]}.items():
        space.land(f"{name}.parquet", parquet(v=values))
    space.land("e.parquet", parquet(v=[1])[:-10])
    assert "cannot be read as Parquet" in space.run(expect=1)["unresolved"][0]["reason"]
    assert space.rows() == [["1.00"], ["2.50"], ["3.25"], ["4.10"]]
