"""Times that name their zone, as in 22:00 CEST."""

import datetime as dt
from zoneinfo import ZoneInfo, available_timezones

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import filedge
from filedge.rows.convert.zone_names import AMBIGUOUS, FIXED, offset_of
from tests.authoring.test_inference import author
from tests.space import fresh_space


def csv(*values):
    return "k,v\n" + "".join(f'k{at},"{value}"\n' for at, value in enumerate(values))


def test_the_table_agrees_with_the_tz_database():
    used, others = set(), set()
    for zone in map(ZoneInfo, available_timezones()):
        for moment in (dt.datetime(year, month, 15) for year in range(1992, 2036) for month in (1, 7)):
            used.add(name := zone.tzname(moment))
            if name in FIXED and offset_of(name, moment.date(), None) != zone.utcoffset(moment):
                others.add((name, zone.key))
    assert {*FIXED, *AMBIGUOUS} - used == {"SGT"}  # which the database now writes as +08
    assert dt.timedelta(hours=FIXED["SGT"]) == ZoneInfo("Asia/Singapore").utcoffset(dt.datetime(2031, 1, 1))
    assert others == {("KST", "Asia/Pyongyang")}  # from 2015 to 2018, which takes the column's timezone


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("2031-07-14 22:00:00 CEST", {}, "2031-07-14T20:00"),
        ("2031-07-14T22:00:00.000JST", {}, "2031-07-14T13:00"),
        ("Jan 14, 2031 10:00:00 PM PDT", {}, "2031-01-15T05:00"),
        ("Tue Jan 14 22:00:00 CET 2031", {}, "2031-01-14T21:00"),
        ("14.01.2031 22:00 ACDT", {"format": "%d.%m.%Y %H:%M %z"}, "2031-01-14T11:30"),
        ("2012-07-14 22:00 MSK", {}, "2012-07-14T18:00"),
        ("2031-07-14 22:00 MSK", {}, "2031-07-14T19:00"),
        ("2031-07-14 22:00 CEST", {"timezone": "Asia/Tokyo"}, "2031-07-14T20:00"),
        ("2031-01-14 12:00 CST", {"timezone": "America/Chicago"}, "2031-01-14T18:00"),
        ("2031-07-14 12:00 CST", {"timezone": "America/Chicago"}, "2031-07-14T18:00"),
        ("2031-01-14 12:00 CST", {"timezone": "Asia/Shanghai"}, "2031-01-14T04:00"),
        ("2031-07-14 12:00 IST", {"timezone": "Asia/Kolkata"}, "2031-07-14T06:30"),
        ("2031-07-14 12:00 IST", {"timezone": "Europe/Dublin"}, "2031-07-14T11:00"),
        ("2031-11-02 01:30 PST", {"timezone": "America/Los_Angeles"}, "2031-11-02T09:30"),
        ("2031-11-02 01:30 PDT", {"timezone": "America/Los_Angeles"}, "2031-11-02T08:30"),
    ],
)
def test_a_name_is_read_as_its_offset(space, text, options, expected):
    space.define({"k": {}, "v": {"type": "timestamp", **options}})
    assert space.load(csv(text)) == [["k0", f"{expected}:00+00:00"]]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("2031-01-14 12:00 CST", {}, "set the column's timezone"),
        ("2031-01-14 12:00 PST", {"timezone": "Europe/Berlin"}, "PST, which has several meanings"),
        ("2031-01-14 12:00 XYZ", {"timezone": "Europe/Berlin"}, "is not a timestamp"),
        ("2031-02-30 12:00 CET", {}, "is not a timestamp"),
        ("2031-01-14 12:00 CET", {"type": "datetime"}, "use type: timestamp"),
    ],
)
def test_a_name_is_never_guessed_or_dropped(space, text, options, cause):
    said = space.define({"k": {}, "v": {"type": "timestamp", **options}}).refusal(csv(text))
    assert ("in.csv:2: v:" in said, cause in said) == (True, True)


@settings(max_examples=25)
@given(
    st.sampled_from(["America/Chicago", "America/Havana", "Europe/London", "Asia/Jerusalem", "Australia/Adelaide"]),
    st.lists(st.datetimes(dt.datetime(1992, 1, 1), dt.datetime(2100, 1, 1), timezones=st.just(dt.UTC)), min_size=1),
)
def test_what_a_zone_prints_is_read_back(zone, moments):
    texts = [f"{each.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M:%S.%f %Z}" for each in moments]
    with fresh_space() as space:
        space.define({"k": {}, "v": {"type": "timestamp", "timezone": zone}}).load(csv(*texts))
        assert [row["v"] for row in space.records()] == moments


@pytest.mark.parametrize(
    ("winter", "summer", "zone", "hours"),
    [
        ("CET", "CEST", None, [11, 10]),
        ("PST", "PDT", "America/Los_Angeles", [20, 19]),
        ("CST", "CDT", "America/Chicago", [18, 17]),
        ("GMT", "BST", "Europe/London", [12, 11]),
    ],
)
@pytest.mark.parametrize("days", [("2031-01-14", "2031-07-14"), ("01/02/2031", "07/07/2031")])
def test_authoring_proposes_the_zone_that_the_sample_shows(space, days, winter, summer, zone, hours):
    author(space, csv(f"{days[0]} 12:00 {winter}", f"{days[1]} 12:00 {summer}"), "t.csv", "--date-order=dmy")
    assert filedge.load().definition.items["t"].columns["v"].timezone == zone
    assert [row["v"].hour for row in space.records()] == hours


@pytest.mark.parametrize("names", ["PST PST", "IST GMT", "PST PDT CST", "BST GMT+01:00"])
def test_authoring_leaves_an_unclear_name_as_text(space, names):
    column = author(space, csv(*(f"2031-01-14 12:00 {name}" for name in names.split())))["columns"][1]
    assert (column["type"], column["confidence"], "timezone" in column["evidence"]) == ("string", "low", True)
