"""Dates and times, from text in a given format to typed values."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from functools import partial
from zoneinfo import ZoneInfo

from filedge.definition.items import Column
from filedge.libraries import Array, Ints, Mask, np, pa, pc
from filedge.rows.arrays import arrow_type, present, text_bytes, try_cast
from filedge.rows.convert import zone_names
from filedge.rows.convert.date_formats import layout_of
from filedge.rows.convert.shapes import Shapes
from filedge.rows.convert.spelling import Reading, Typed

SECOND = 1_000_000
DAY = 86_400 * SECOND
_EPOCH = dt.datetime(1970, 1, 1)
FIRST, LAST = ((moment - _EPOCH) // dt.timedelta(microseconds=1) for moment in (dt.datetime.min, dt.datetime.max))
OPEN_YEARS = range(2040, 2069)  # in two digits, these are as likely a hundred years earlier


def quick(text: Array, column: Column) -> Array | None:
    """The values, if all are in the ISO spellings on which Arrow's own cast agrees with `read`."""
    lengths = np.diff(text_bytes(text)[1])
    shortest = (lengths[present(text)] if text.null_count else lengths).min(initial=99)
    if shortest < {"date": 10, "datetime": 16, "timestamp": 20}[column.type]:
        return None
    values = try_cast(text, arrow_type(column))
    return values if values is not None and in_range(values) else None


def in_range(values: Array) -> bool:
    """Whether all are within the years 1 to 9999, outside which Python and most databases cannot hold them."""
    is_date = pa.types.is_date32(values.type)
    ends = pc.min_max(values.view(pa.int32() if is_date else pa.int64())).as_py()
    return all(end is None or FIRST <= end * (DAY if is_date else 1) <= LAST for end in ends.values())


def read(shapes: Shapes, format: str, column: Column) -> Reading:
    layouts = [layout_of(shape, format) if "9" in shape else None for shape in shapes.distinct]
    valid = shapes.each([layout is not None for layout in layouts], bool)

    def spans(name: str) -> list[tuple[int, int]]:
        return [layout.spans.get(name, (0, 0)) if layout else (0, 0) for layout in layouts]

    def field(name: str) -> Ints:
        return shapes.digits(spans(name))

    def word(name: str) -> Ints:
        return shapes.each([getattr(layout, name) if layout else 0 for layout in layouts])

    year, month, day = field("y" if "%y" in format else "Y"), field("m") + word("month"), field("d")
    doubts: dict[str, Mask] = {}  # by cause, values that are well spelled and still cannot be taken
    if "%y" in format:
        year = _with_century(year, month, day, column)
        if column.two_digit_years is None:
            cause = "could be in either century (set the column's two_digit_years to past or future)"
            doubts[cause] = np.isin(year, OPEN_YEARS)
    # With no separators, only a believable year tells 20120112 from 20/12/0112.
    packed = any(run in format for run in ("%m%Y", "%d%Y", "%Y%m"))
    valid &= ((year >= 1900) & (year < 2200) | (year == 9999)) if packed else year >= 1
    valid &= (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0)
    earliest = months.min(initial=0)
    firsts = np.arange(earliest, months.max(initial=0) + 2).astype("datetime64[M]").astype("datetime64[D]").astype(int)
    days = firsts[months - earliest] + day - 1
    valid &= days < firsts[months - earliest + 1]
    wall = days * DAY
    if any(layout and "H" in layout.spans for layout in layouts):
        hour, minute, second = field("H"), field("M"), field("S")
        if "%p" in format:
            valid &= (hour >= 1) & (hour <= 12)
            hour = hour % 12 + (word("half") - 1) * 12
        valid &= (hour < 24) & (minute < 60) & (second < 60)
        wall += (hour * 3600 + minute * 60 + second).astype(int) * SECOND
        wall += field("f") * shapes.each([10 ** (6 - end + start) for start, end in spans("f")])
        doubts["is finer than a microsecond"] = field("beyond") > 0
    sign, offset = word("sign"), np.zeros(len(valid), int)
    if sign.any():
        hours, minutes = field("zh"), field("zm")
        valid &= (hours < 24) & (minutes < 60)
        offset = (sign * (hours * 60 + minutes)).astype(int) * 60 * SECOND
        if column.type == "timestamp":
            doubts |= _fill_named(
                offset, shapes, [layout.zone if layout else "" for layout in layouts], days, valid, column
            )
    return Reading(valid, wall, partial(_finish, wall, offset, valid & (sign != 0), valid, doubts, column))


def _with_century(year: Ints, month: Ints, day: Ints, column: Column) -> Ints:
    if column.two_digit_years != "past":
        return year + np.where(year < 69, 2000, 1900)  # as POSIX has it
    today = dt.date.today()
    year = year + today.year // 100 * 100
    return np.where(year * 10_000 + month * 100 + day > int(f"{today:%Y%m%d}"), year - 100, year)


def _fill_named(
    offset: Ints, shapes: Shapes, zones: Sequence[str], days: Ints, valid: Mask, column: Column
) -> dict[str, Mask]:
    """Set the `offset` of the rows that name a zone. Returns, by cause, those whose name does not settle it."""
    unsettled = {}
    for name in sorted(set(zones).intersection(zone_names.NAMES)):
        rows = valid & shapes.each([zone == name for zone in zones], bool)
        distinct, index = np.unique(days[rows].astype("datetime64[D]"), return_inverse=True)
        meant = [zone_names.offset_of(name, day, column.timezone) for day in distinct.tolist()]
        offset[rows] = np.array([each or dt.timedelta() for each in meant], "timedelta64[us]").astype(int)[index]
        rows[rows] = np.array([each is None for each in meant], bool)[index]
        unsettled[f"has {name}, which has several meanings (set the column's timezone to a zone that uses it)"] = rows
    return unsettled


def _finish(wall: Ints, offset: Ints, zoned: Mask, valid: Mask, doubts: dict[str, Mask], column: Column) -> Typed:
    invalid = {cause: rows & valid for cause, rows in doubts.items()}
    values = wall
    if column.type == "date":
        invalid["has a time of day, which a date would lose (use type: datetime)"] = valid & (wall % DAY != 0)
        values = wall // DAY
    elif column.type == "datetime":
        invalid["has an offset, which a datetime would lose (use type: timestamp)"] = zoned
    else:
        local = valid & ~zoned
        if column.timezone is None:
            invalid["has no offset (set the column's timezone)"] = local
        elif local.any():
            unsure, offset = np.zeros(len(wall), bool), offset.copy()
            offset[local], unsure[local] = _offsets(wall[local], ZoneInfo(column.timezone))
            invalid[f"happens twice or never in {column.timezone}, where the clocks changed"] = unsure
        values = wall - offset
        invalid["is outside the years 1 to 9999"] = valid & ((values < FIRST) | (values > LAST))
    null = ~valid | np.logical_or.reduce(list(invalid.values()))
    stored = pa.array(values.astype(np.int32) if column.type == "date" else values, mask=null)
    return Typed(stored.view(arrow_type(column)), invalid)


def _offsets(wall: Ints, zone: ZoneInfo) -> tuple[Ints, Mask]:
    """Each wall-clock time's offset, and whether it is in doubt. Arrow's own zone rules stop at 2037."""

    def at(moments: Ints, fold: int) -> Ints:
        distinct, index = np.unique(moments, return_inverse=True)
        found = [
            (_EPOCH + dt.timedelta(microseconds=moment)).replace(tzinfo=zone, fold=fold).utcoffset()
            for moment in distinct.tolist()
        ]
        return np.array(found, "timedelta64[us]").astype(int)[index]

    midnight = wall // DAY * DAY
    offsets, unsure = at(midnight, 0), np.zeros(len(wall), bool)
    changing = offsets != at(midnight + DAY - 1, 1)
    if changing.any():
        seconds = wall[changing] // SECOND * SECOND
        offsets[changing] = at(seconds, 0)
        unsure[changing] = offsets[changing] != at(seconds, 1)
    return offsets, unsure
