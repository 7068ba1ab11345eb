"""Which columns are dates, and in which century."""

import datetime as dt

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import filedge
from tests.authoring.test_inference import author
from tests.space import fresh_space
from tests.tui.driving import authoring, press, screen_text


def csv(name, *values):
    return f"k,{name}\n" + "".join(f"k{at},{value}\n" for at, value in enumerate(values))


def loaded(space):
    return [row[1] for row in space.rows()]


@pytest.mark.parametrize(
    ("name", "values", "type"),
    [
        *((name, "20310314 20310315", "date") for name in ("取引日", "v", "payment_date", "date_paid")),
        *((name, "20310314 20310315", "integer") for name in ("order_id", "mandate_id", "row_count")),
        ("amount", "20310314 20310315", "decimal"),
        ("sku", "20310314 20310315", "string"),
        ("v", "20310314 20310332", "integer"),
        ("v", "14032031 15032031", "integer"),
        ("v", "20310314", "integer"),
        *((name, "20-11-30 30-12-45 20-02-17", "string") for name in ("sort_code", "SortCode", "sortcode")),
        ("account_date", "20-11-30 30-12-31 21-02-17", "date"),
        ("account_opened", "20-Nov-30 30-Dec-31 21-Feb-17", "date"),
    ],
)
def test_a_name_can_say_that_digits_are_no_date(space, name, values, type):
    assert author(space, csv(name, *values.split()))["columns"][1]["type"] == type


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["2031年3月14日", "2031年12月1日"], ["2031-03-14", "2031-12-01"]),
        (["2031년 3월 14일", "2031년 12월 01일"], ["2031-03-14", "2031-12-01"]),
        (["2031. 03. 14.", "2031. 12. 1."], ["2031-03-14", "2031-12-01"]),
        (["2031年3月14日 9:05", "2031年12月1日 10:00"], ["2031-03-14T09:05:00", "2031-12-01T10:00:00"]),
        (["Tue Jan 14 22:00:00 2031", "Sat Feb  1 02:00:00 2031"], ["2031-01-14T22:00:00", "2031-02-01T02:00:00"]),
    ],
)
def test_a_spelling_is_found_by_authoring_and_by_a_run(space, values, expected):
    type = author(space, csv("v", *values))["columns"][1]["type"]
    assert loaded(space) == expected
    with fresh_space() as other:
        other.define({"k": {}, "v": type}).load(csv("v", *values))
        assert loaded(other) == expected


def test_years_40_to_68_need_the_option(space):
    space.define({"k": {}, "v": "date"})
    for year in (40, 68):
        said = space.refusal(csv("v", "14/03/31", f"14/03/{year}"), f"{year}.csv")
        assert (f"{year}.csv:3: v:" in said, "two_digit_years" in said) == (True, True)
    space.load(csv("v", "14/03/69", "14/03/99", "14/03/00", "14/03/39"))
    assert loaded(space) == ["1969-03-14", "1999-03-14", "2000-03-14", "2039-03-14"]


@settings(max_examples=20)
@given(st.lists(st.integers(0, 36_500)))
def test_past_reads_back_any_day_of_the_last_hundred_years(ages):
    today = dt.date.today()
    days = [today - dt.timedelta(age) for age in (0, *ages)]
    later = today + dt.timedelta(2 + ((today + dt.timedelta(2)).strftime("%m%d") == "0229"))
    with fresh_space() as space:
        space.define({"k": {}, "v": {"type": "date", "format": "%d/%m/%y", "two_digit_years": "past"}})
        space.load(csv("v", *(f"{day:%d/%m/%y}" for day in (*days, later))))
        assert loaded(space) == list(map(str, [*days, later.replace(year=later.year - 100)]))


@pytest.mark.parametrize(
    "name", ["birth_date", "DOB", "Geburtsdatum", "Date de naissance", "fecha_nacimiento", "生年月日", "생년월일"]
)
def test_a_birth_is_in_the_past(space, name):
    author(space, csv(name, "01/03/55", "02/06/62"), "t.csv", "--date-order=dmy", "--two-digit-years=future")
    assert loaded(space) == ["1955-03-01", "1962-06-02"]


def test_a_birth_stays_in_the_past_when_a_later_file_drops_the_century(space):
    author(space, csv("born", "1955-03-14"))
    assert space.load(csv("born", "25/06/62"))[1][1] == "1962-06-25"


@pytest.mark.parametrize(("answer", "year"), [("past", 1955), ("future", 2055)])
@pytest.mark.parametrize(("day", "order"), [("14", []), ("01", ["--date-order=dmy"])])
def test_the_century_is_asked_for(space, day, order, answer, year):
    content = csv("airborne", "02/03/99", f"{day}/03/55", "n/a")
    said = author(space, content, expect=2)
    assert f"{day}/03/55: which century, 1955 or 2055? Pass --two-digit-years past or" in said
    assert ("--date-order" in said) == bool(order)
    assert "century" in author(space, content, "t.csv", *order, expect=2)
    author(space, content, "t.csv", *order, f"--two-digit-years={answer}")
    assert loaded(space) == ["1999-03-02", f"{year}-03-{day}", None]


def test_a_column_whose_century_is_open_still_settles_the_order_of_another(space):
    content = "a,b,c\n14/03/55,01/02/60,01/02/31\n"
    assert "--date-order" not in author(space, content, expect=2)
    author(space, content, "t.csv", "--two-digit-years=past")
    assert space.rows() == [["1955-03-14", "1960-02-01", "2031-02-01"]]


async def test_the_screen_asks_for_the_order_and_then_for_the_century(space):
    sample = space.land("t.csv", csv("due", "01/02/55"), ".")
    async with authoring(space, sample) as pilot:
        await press(pilot, "1", "ctrl+s", "down", "enter", "enter")
        assert "01/02/55: which century, 1955 or 2055?" in screen_text(pilot)
        await press(pilot, "down", "enter", "ctrl+s", "enter")
    assert filedge.load().definition.items["t"].columns["due"].two_digit_years == "future"
    space.run(sample)
    assert space.rows("duckdb") == [["k0", "2055-01-02"]]
