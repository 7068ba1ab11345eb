"""The period that a file's name gives."""

import datetime as dt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filedge.authoring.infer.period import period_from_file
from filedge.definition.options import SourceOptions
from filedge.sources.periods import Periods

NOW = dt.datetime(2031, 3, 9, 23, 30, tzinfo=dt.UTC)


def periods(rule=None, names=()):
    return Periods(SourceOptions.model_validate({"format": "csv", "period": rule})).knowing(names)


def texts(name, rule=None, names=()):
    return [each.text for each in periods(rule, names).readings(name, NOW)]


@pytest.mark.parametrize(
    ("name", "period"),
    [
        ("a_2031-03-01.csv", "2031-03-01"),
        ("sales20310301 (1).csv.gz", "2031-03-01"),
        ("2031/03/01/tx.csv", "2031-03-01"),
        ("year=2031/month=3/day=1/tx.csv", "2031-03-01"),
        ("2031-04-02/tx_2031.03.01_v2.csv", "2031-03-01"),
        ("s_2031-03-01_2031-03-31.csv", "2031-03-01"),
        ("s_20310301_090005.csv", "2031-03-01 09:00:05"),
        ("s_2031-03-01T09-30Z.csv", "2031-03-01 09:30"),
        ("c_31032031.csv", "2031-03-31"),
        ("c 3-31-2031.csv", "2031-03-31"),
        ("c_03032031.csv", "2031-03-03"),
        ("x_01MAR2031.csv", "2031-03-01"),
        ("x_01-Mar-31.csv", "2031-03-01"),
        ("March 1st, 2031.xlsx", "2031-03-01"),
        ("5. März 2031.csv", "2031-03-05"),
        ("payroll_2031-03.csv", "2031-03"),
        ("payroll Mar 2031.csv", "2031-03"),
        ("売上_2031年3月1日.csv", "2031-03-01"),
        ("매출 2031년 3월.csv", "2031-03"),
        ("tx_2031-W09.csv", "2031-W09"),
        ("tx_2031-W54.csv", None),
        ("tx_2031q1.csv", "2031-Q1"),
        ("Q4 2031 fees.csv", "2031-Q4"),
        ("2031/03/tx.csv", None),
        ("payments_out_2031.csv", None),
        ("mt940_12345678.sta", None),
        ("orders_00017.csv", None),
        ("a_2031-02-30_x.csv", "2031-02"),
    ],
)
def test_a_date_in_the_path_is_the_period(name, period):
    assert texts(name) == ([period] if period else [])


def test_day_and_month_are_never_guessed_and_other_names_settle_them():
    name = "c_01042031.csv"
    assert texts(name) == ["01042031", "01042031"]
    assert texts(name, names=["c_31032031.csv"]) == ["2031-04-01"]
    assert texts(name, names=["c_03312031.csv"]) == ["2031-01-04"]
    assert len(texts(name, names=["c_31032031.csv", "c_03312031.csv"])) == 2


@pytest.mark.parametrize(
    ("rule", "name", "period"),
    [
        ({"regex": r"_(\d{6})", "format": "%y%m%d"}, "s_310301.csv", "2031-03-01"),
        ({"regex": r"_(\d{8})", "format": "%d%m%Y"}, "s 01.04.2031.csv", "2031-04-01"),
        ({"regex": r"to_(\d+)"}, "20310301_to_20310331.csv", "2031-03-31"),
        ({"regex": r"batch_(\d+)", "type": "integer"}, "2031-03-01_BATCH_007.csv", "7"),
        ({"regex": r"batch_(\w+)", "type": "integer"}, "batch_x.csv", None),
        ("arrival", "s_2031-03-01.csv", "2031-03-09"),
        ("None", "s_2031-03-01.csv", None),
    ],
)
def test_a_declared_rule(rule, name, period):
    assert texts(name, rule) == ([period] if period else [])


SPELLINGS = ["%Y%m%d", "%Y-%m-%d", "%Y_%m_%d_%H%M%S", "%Y%m%dT%H%M", "%d%b%Y", "%B %d %Y", "%d.%m.%Y", "%m-%d-%Y"]
TIMES = st.datetimes(dt.datetime(1990, 1, 1), dt.datetime(2099, 1, 1))


@given(st.sampled_from(SPELLINGS), TIMES, TIMES)
def test_the_rule_that_authoring_writes_sorts_other_names_by_their_dates(spelling, one, other):
    sample = dt.datetime(2031, 3, 25, 10, 5).strftime(f"tx_{spelling}.csv")
    rule = period_from_file(sample, None, [])
    names = [each.strftime(f"tx_{spelling}.csv") for each in sorted([one, other])]
    first, second = (periods(rule).of(name, NOW) for name in names)
    assert [first, second] == [periods(names=[sample]).of(name, NOW) for name in names]
    assert first.order < second.order or names[0] == names[1]


def test_authoring_writes_the_period_out_unless_its_order_is_open(space):
    def written(*options):
        space.filedge(
            "author",
            sample,
            "--yes",
            "--out",
            name := f"p{len(list(space.root.glob('pipelines/*')))}",
            *options,
            expect=0,
        )
        return (space.root / "pipelines" / name / "pipeline.yaml").read_text()

    sample = space.land("tx_01042031.csv", "k\n1\n")
    assert "period" not in written()
    assert "%m%d%Y" in written("--date-order", "mdy")
    space.land("tx_31032031.csv", "k\n2\n")
    assert "%d%m%Y" in written()


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ({"period": "daily"}, "Write arrival, none"),
        ({"period": {}}, "either a regex or a column"),
        ({"period": {"regx": "a"}}, 'Did you mean "regex"'),
        ({"period": {"regex": "(", "format": "%Y"}}, "not a regular expression"),
        ({"period": {"regex": "a", "format": "YYYYMMDD"}}, "a format with a year"),
        ({"period": {"column": "day"}}, 'no column "day"'),
        ({"period": {"column": "k"}}, "must be a date, a time or an integer"),
        ({"archive": "./here"}, "must be false, or a mapping"),
        ({"archive": {"keep": "for ever"}}, "a number and a unit"),
    ],
)
def test_a_wrong_option_says_what_is_wrong(space, source, said):
    assert said in space.define({"k": "string"}, source=source).filedge("plan", expect=2).output


@pytest.mark.parametrize(
    "names",
    [("t_2031-W52.csv", "t_2032-W01.csv"), ("Q4 2031.csv", "Q1 2032.csv"), ("2031年9月1日.csv", "2031年10月1日.csv")],
)
def test_the_rule_that_authoring_writes_orders_weeks_quarters_and_other_scripts(names):
    rule = period_from_file(names[0], None, [])
    first, second = (periods(rule).of(name, NOW) for name in names)
    assert rule and first.order < second.order
