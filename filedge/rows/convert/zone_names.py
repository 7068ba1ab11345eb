"""The short names of time zones, such as CEST, and the offsets that they stand for."""

import datetime as dt
from functools import lru_cache
from zoneinfo import ZoneInfo

# Hours east of UTC. A test holds these against the tz database.
FIXED = {
    "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
    "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3,
    "PKT": 5, "WIB": 7, "WITA": 8, "WIT": 9, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9,
    "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
    "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10, "NDT": -2.5,
}  # fmt: skip
# Each is in use for several offsets: PST is Manila's too, and AST is Arabia's.
AMBIGUOUS = ("ADT", "AST", "BST", "CDT", "CST", "IDT", "IST", "NST", "PST", "SST")
NAMES = (*FIXED, *AMBIGUOUS)
_HOMES = {"MSK": "Europe/Moscow"}  # where it was an hour more from 2011 to 2014


@lru_cache(maxsize=1 << 14)
def offset_of(name: str, day: dt.date, timezone: str | None) -> dt.timedelta | None:
    """What the name meant on that day. `timezone` is the column's, and has the last word if it uses the name."""
    ends = [dt.datetime.combine(day, time) for time in (dt.time.min, dt.time.max)]
    seasons = [dt.datetime(day.year, month, 15) for month in (1, 7)]  # PST is the same offset in July
    for zone in map(ZoneInfo, filter(None, (timezone, _HOMES.get(name)))):
        for moments in (ends, seasons):
            if offsets := {zone.utcoffset(each) for each in moments if zone.tzname(each) == name}:
                return offsets.pop() if len(offsets) == 1 else None
    return dt.timedelta(hours=FIXED[name]) if name in FIXED else None
