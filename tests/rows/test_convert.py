import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filedge.definition.items import Column
from filedge.rows.arrays import as_text, sums_by_file
from filedge.rows.convert.column import Hints, convert
from tests.space import text_of


def read(texts, **options):
    """Each value as text, or the cause for which it is invalid."""
    found = convert(pa.array(texts, pa.string()), Column(**options), np.zeros(len(texts), np.int32), Hints())
    causes = {at: cause for cause, rows in found.invalid.items() for at in np.flatnonzero(rows)}
    return [causes.get(at) or text_of(value) for at, value in enumerate(found.values.to_pylist())]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("-9223372036854775808", {"type": "integer"}, "-9223372036854775808"),
        ("9223372036854775808", {"type": "integer"}, "is too large for a 64-bit integer"),
        ("0xFFFFFFFFFFFFFFFF", {"type": "integer"}, "is not a whole number"),
        ("1.23457E+15", {"type": "integer"}, "is not a whole number"),
        ("12,34,567", {"type": "integer"}, "1234567"),
        ("1 23", {"type": "integer"}, "is not a whole number"),
        ("--1", {"type": "integer"}, "is not a whole number"),
        ("(-1)", {"type": "integer"}, "is not a whole number"),
        ("٣", {"type": "integer"}, "is not a whole number"),
        (" ", {"type": "integer"}, None),
        ("1" * 39, {"type": "decimal", "precision": 38, "scale": 0}, "has more than 38 digits before the decimal mark"),
        (str(2**128 + 5), {"type": "decimal"}, "has more than 16 digits before the decimal mark"),
        ("9" * 38, {"type": "decimal", "precision": 38, "scale": 0}, "9" * 38),
        ("1.0E-01", {"type": "decimal"}, "0.10"),
        ("-1,2505E+03", {"type": "decimal"}, "-1250.50"),
        ("1.5000", {"type": "decimal"}, "1.50"),
        ("−CHF 1'234.50", {"type": "decimal"}, "-1234.50"),
        ("$.23", {"type": "decimal"}, "0.23"),
        ("0,125", {"type": "decimal", "scale": 3}, "0.125"),
        ("12%", {"type": "decimal"}, "is not a decimal"),
        ("10.00 XR", {"type": "decimal"}, "is not a decimal"),
        ("1e999", {"type": "float"}, "is too large for a float"),
        ("inf", {"type": "float"}, "is not a finite number"),
        ("-1,5e-3", {"type": "float"}, "-0.0015"),
        (" YES ", {"type": "boolean"}, "True"),
        ("nein", {"type": "boolean", "false_values": ("Nein",)}, "False"),
        ("2", {"type": "boolean"}, "is not true or false"),
        ('{"a": NaN}', {"type": "json"}, "is not valid JSON"),
        ("30/02/2031", {"type": "date", "format": "%d/%m/%Y"}, "is not a date in the format %d/%m/%Y"),
        ("25/06/24", {"type": "date", "format": "%d/%m/%Y"}, "2024-06-25"),
        ("0000-01-01", {"type": "date"}, "is not a date in the format ISO 8601"),
        ("3. März 2031", {"type": "date"}, "2031-03-03"),
        ("Mon, March 3rd, 2031", {"type": "date"}, "2031-03-03"),
        ("6/25/2031 12:05 AM", {"type": "datetime"}, "2031-06-25T00:05:00"),
        ("25.06.2031 01:02:03,5", {"type": "datetime"}, "2031-06-25T01:02:03.500000"),
        ("20310625T010203", {"type": "datetime"}, "2031-06-25T01:02:03"),
        ("2031-06-25 01:02:03.1234567", {"type": "datetime"}, "is finer than a microsecond"),
        (
            "2031-06-25T01:02:03Z",
            {"type": "datetime"},
            "has an offset, which a datetime would lose (use type: timestamp)",
        ),
        ("2045-07-01 12:00", {"type": "timestamp", "timezone": "Europe/Berlin"}, "2045-07-01T10:00:00+00:00"),
        ("2031-10-26 03:30", {"type": "timestamp", "timezone": "Europe/Berlin"}, "2031-10-26T02:30:00+00:00"),
        (
            "2031-10-26 02:30",
            {"type": "timestamp", "timezone": "Europe/Berlin"},
            "happens twice or never in Europe/Berlin, where the clocks changed",
        ),
        (
            "2031-03-30 02:30",
            {"type": "timestamp", "timezone": "Europe/Berlin"},
            "happens twice or never in Europe/Berlin, where the clocks changed",
        ),
    ],
)
def test_a_value(text, options, expected):
    assert read([text], **options) == [expected]


NUMBERS = st.text("0123456789.-/", min_size=1, max_size=22)
TIMES = st.from_regex(
    r"\A[0-2]00[0-9]-[01][0-9]-[0-3][0-9]"
    r"([T ][0-2][0-9](:[0-6][0-9](:[0-6][0-9](\.[0-9]{0,8})?)?)?(Z|[-+][0-2][0-9](:?[0-6]0)?)?)?\Z"
)


@given(
    st.tuples(NUMBERS, st.sampled_from(["integer", "decimal", "float"]))
    | st.tuples(TIMES, st.sampled_from(["date", "datetime", "timestamp"]))
)
def test_a_value_reads_the_same_whatever_stands_beside_it(case):
    # Alone it may take Arrow's own cast; beside an invalid value it cannot.
    text, type = case
    assert read([text], type=type) == read([text, "?"], type=type)[:1]


@given(st.decimals(-(10**12), 10**12, places=3), st.integers(0, 9))
def test_a_decimal_is_exact_or_invalid(value, scale):
    [found] = read([f"{value:+f}"], type="decimal", scale=scale, precision=30)
    assert found == f"has more than {scale} decimal places" if value != round(value, scale) else Decimal(found) == value


@given(
    st.datetimes(dt.datetime(1000, 1, 1)),
    st.sampled_from(["%d/%m/%Y %H:%M:%S.%f", "%b %d %Y %I:%M:%S.%f %p", "%Y-%m-%dT%H%M%S.%f"]),
)
def test_a_declared_format_reads_what_strftime_writes(moment, format):
    assert read([moment.strftime(format)], type="datetime", format=format) == [moment.isoformat()]


@given(st.lists(st.none() | st.integers(-(10**38) + 1, 10**38 - 1), min_size=1, max_size=9), st.integers(0, 12))
def test_sums_and_text_of_decimals_are_exact(units, scale):
    values = [None if each is None else Decimal(f"{each}e-{scale}") for each in units]
    array = pa.array([None, *values], pa.decimal128(38, scale))[1:]
    assert sums_by_file(array, np.zeros(len(units), np.int32)) == {0: sum(filter(None, units))}
    assert as_text(array).to_pylist() == list(map(text_of, values))
