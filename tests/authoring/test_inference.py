import datetime as dt
import gzip
import json
from decimal import Decimal

import pytest

import filedge
from tests.readers.test_excel import workbook
from tests.readers.test_parquet import parquet
from tests.space import chunks_of


def author(space, content, name="t.csv", *options, expect=0):
    """Author a pipeline from a sample, and load the sample with it."""
    sample = space.land(name, content, ".")
    result = space.filedge(
        "author", sample, "--yes", "--out", "t", "--exporter", "parquet", "--json", *options, expect=expect
    )
    if expect:
        return result.output
    space.run(sample)
    return json.loads(result.stdout)


def types(report):
    return {column["name"]: column["type"] for column in report["columns"]}


@pytest.mark.parametrize(
    ("name", "values", "type", "tier"),
    [
        ("v", "1 2 3", "integer", "high"),
        ("v", "1 2", "integer", "low"),
        ("v", "1 007 3", "string", "high"),
        ("v", "1 2 12345678901234567", "string", "high"),
        ("zip", "10115 80331 20095", "string", "low"),
        ("v", "+4915112345678 +4915112345679 +4915112345670", "string", "low"),
        ("amount", "10 20 30", "decimal", "low"),
        ("v", "$1 ($2.50) $3", "decimal", "high"),
        ("amount", "1.0E-01 2.50 3", "decimal", "high"),
        ("qty", "1.0 20.0 3.0", "integer", "high"),
        ("date", "47920 47921 47922", "integer", "low"),
        ("v", "$1 €2 $3", "string", "low"),
        ("v", "1.5e-7 2 3", "float", "high"),
        ("v", "20310314 00000000 20310315", "date", "low"),
        ("v", "12345678 00000000 12345679", "string", "high"),
        ("v", "1.50 N/A 2.25", "decimal", "low"),
        ("v", "1 2 3 A4", "string", "low"),
        ("v", "12345678.123456789012 1.5 2.25", "decimal", "high"),
        ("v", "0.30000000000000004 1.5 2.25", "float", "high"),
        ("v", "2031-03-05T10:00:00.123456789Z " * 3, "string", "low"),
        ("v", "NA US DE", "string", "high"),
        ("v", "Y n y", "boolean", "high"),
        ("v", "F F F", "string", "high"),
        ("v", "20310305 20310306 20310307", "date", "low"),
        ("booking_date", "20310305 20310306 20310307", "date", "high"),
        ("v", "1.2.10 1.3.11 2.1.12", "string", "high"),
        ("v", "1/2/2031 1/25/2031 1/3/2031", "date", "high"),
        ("v", "2031-03-05T10:00 2031-03-05T11:00 2031-03-06", "datetime", "high"),
        ("v", "2031-03-05T10:00Z 2031-03-05T11:00+01:00 2031-03-06T00:00Z", "timestamp", "high"),
        ("v", "2031-03-05T10:00Z 2031-03-05T11:00 2031-03-06T00:00Z", "string", "low"),
    ],
)
def test_a_columns_type_and_tier(space, name, values, type, tier):
    report = author(
        space, f"k,{name},n\n" + "".join(f"k{at},{value},{at}\n" for at, value in enumerate(values.split()))
    )
    assert (report["columns"][1]["type"], report["columns"][1]["confidence"]) == (type, tier)
    assert (f"t.{name}" in filedge.load().definition.authoring.accepted) == (tier == "low")


def test_a_tiny_sample_is_not_brittle(space):
    author(space, "id,amount,rate,memo\n1,5,0.5,a\n")
    assert space.load("ID;Amount;Rate;Memo\n;1.234.567.890,99;0,125;\n")[1] == [None, "1234567890.99", "0.1250", None]


@pytest.mark.parametrize(
    ("content", "question", "answer", "value"),
    [
        ("k,day\na,01/02/2031\n", "01/02/2031: 1 February or 2 January?", ["--date-order", "dmy"], "2031-02-01"),
        ("k,day\na,01/01/2031\n", "day first or month first?", ["--date-order", "mdy"], "2031-01-01"),
        ("k;n\na;1,234\n", "1,234: 1234 or 1.234?", ["--decimal-mark", ","], "1.234"),
        ("k;n\na;1,234\n", "--decimal-mark", ["--decimal-mark", "."], "1234"),
    ],
)
def test_yes_never_answers_an_open_question(space, content, question, answer, value):
    assert question in author(space, content, expect=2)
    assert [path.name for path in space.root.iterdir()] == ["t.csv"]
    author(space, content, "t.csv", *answer)
    assert space.rows() == [["a", value]]


def test_two_digit_years_that_seem_to_stand_first_are_asked_about(space):
    content = "day\n24-03-01\n24-03-02\n24-03-15\n"
    assert "24-03-01: 1 March 2024 or 24 March 2001? Pass --date-order ymd or" in author(space, content, expect=2)
    author(space, content, "t.csv", "--date-order", "ymd")
    assert space.rows()[2] == ["2024-03-15"]


def test_one_column_settles_the_mark_and_order_of_another(space):
    author(space, "a;b;c;d\n1.234;2,5;01.02.2031;25.02.2031\n")
    assert space.rows() == [["1234", "2.5000", "2031-02-01", "2031-02-25"]]


def test_names_are_safe_and_never_collide(space):
    header = 'Order ID,order_id,orderId,Betrag (€),select,2031,_source_row,"a\nb",,Größe,名前,Sum,Sum'
    report = author(space, header + "\n" + ",".join(map(str, range(1, 14))) + "\n")
    assert (
        " ".join(types(report))
        == "order_id order_id_2 order_id_3 betrag_eur select_ column_2031 source_row a_b column_9 grosse 名前 sum sum_2"
    )
    assert [Decimal(value) for value in space.rows()[0]] == list(range(1, 14))


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("Report, March\nAccount;123\n\nref;amount\nA;1,50\nB;2,25\n", [["A", "1.50"], ["B", "2.25"]]),
        (
            "Report,,\n,,\nref,amount,memo\nA,1.50,\nB,2.25,x\n,,\nGenerated by the bank,,\n",
            [["A", "1.50", None], ["B", "2.25", "x"]],
        ),
        ("A;1,50\nB;2,25\n", [["A", "1.50"], ["B", "2.25"]]),
        ("A,,x\nB,2.25,y\nC,1.50,z\n", [["A", None, "x"], ["B", "2.25", "y"], ["C", "1.50", "z"]]),
        ("amount\n1,50\n2,25\n", [["1.50"], ["2.25"]]),
        ("tag\nred\nblue\nup;down\n", [["red"], ["blue"], ["up;down"]]),
        ("id,tags\n1,a;b\n2,c;d\n", [["1", "a;b"], ["2", "c;d"]]),
        ("name,city\nAl,Rome\nBo,Rome\n", [["Al", "Rome"], ["Bo", "Rome"]]),
        ("land,2030,2031\nDE,5,7\nFR,6,9\n", [["DE", "5", "7"], ["FR", "6", "9"]]),
        ("k,2031-01-31,2031-02-28\na,1,2\nb,3,4\n", [["a", "1", "2"], ["b", "3", "4"]]),
        ("k,v\n", []),
        (gzip.compress(b"k\tv\na\t1\n"), [["a", "1"]]),
    ],
)
def test_the_table_is_found_with_no_help(space, content, rows):
    author(space, content)
    assert space.rows() == rows


@pytest.mark.parametrize(
    ("footer", "totals"),
    [
        ("TOTAL,,3.75", {"label": "TOTAL", "sums": {"amount": None}}),
        ("Total:,2,3.75", {"label": "Total", "count": {"source": "memo"}, "sums": {"amount": None}}),
        (",,3.75", {"label": "", "sums": {"amount": None}}),
    ],
)
def test_a_totals_row_becomes_a_control_total(space, footer, totals):
    author(space, f"ref,memo,amount\nA,x,1.50\nB,y,2.25\n{footer}\n")
    assert filedge.load().definition.items["t"].totals.model_dump(exclude_defaults=True) == totals
    assert len(space.rows()) == 2


def test_a_unique_key_is_proposed_and_drops_nothing(space):
    author(space, "order_id,qty\n1,5\n2,5\n")
    definition = filedge.load().definition
    assert (definition.authoring.unique, list(definition.steps)) == ({"t": "order_id"}, ["clean.t", "validate.t"])


def test_a_long_sample_is_read_at_both_ends_and_says_so(space):
    with chunks_of(1000):
        report = author(space, "k,v\n" + "1,5\n" * 5000 + "1,5.25\n")
    assert types(report)["v"] == "decimal"
    assert "The sample is large" in report["notes"][0]


def test_record_types_and_their_trailer(space):
    author(space, "H,2031-03-05\nD,A,x,1.50\nD,B,y,2.25\nT,2,3.75\n")
    definition = filedge.load().definition
    assert (list(definition.items), definition.items["detail"].totals.count.position) == (["header", "detail"], 2)
    assert space.rows(item="t/detail") == [["A", "x", "1.50"], ["B", "y", "2.25"]]


def test_ndjson_with_a_child_array(space):
    lines = [
        '{"id":"7","at":"2031-03-05T10:00:00Z","price":{"value":19.90},"tags":["a"],"lines":[{"id":1,"ok":true}]}',
        '{"id":"8","at":null,"lines":[]}',
    ]
    report = author(space, "\n".join(lines), "t.jsonl")
    assert [(column["item"], column["name"], column["type"]) for column in report["columns"]] == [
        ("t", "id", "string"), ("t", "at_", "timestamp"), ("t", "price_value", "decimal"), ("t", "tags", "json"),
        ("lines", "parent_id", "string"), ("lines", "id", "integer"), ("lines", "ok", "boolean"),
    ]  # fmt: skip


def test_a_wrapped_json_array(space):
    author(space, '{"count": 2, "data": [{"amount": 1.234}, {"amount": 2}]}', "t.json")
    assert space.rows() == [["1.23400"], ["2.00000"]]


def test_a_workbook_gives_an_item_for_each_table(space):
    sales = [
        ["Sales for March"],
        [],
        ["Day", "Amount", "Ref"],
        [dt.date(2031, 3, 1), 1.5, "007"],
        [dt.date(2031, 3, 2), 2, "8"],
        ["Total", 3.5],
    ]
    author(space, workbook(Notes=[["Prepared by finance"]], Sales=sales, Fees=[["k", "n"], ["a", 1]]), "t.xlsx")
    assert space.rows(item="t/sales") == [["2031-03-01", "1.50", "007"], ["2031-03-02", "2.00", "8"]]
    assert space.rows(item="t/fees") == [["a", "1"]]


def test_parquet_keeps_its_own_types(space):
    report = author(
        space, parquet(n=[1], d=[Decimal("1.234")], f=[0.5], day=[dt.date(2031, 1, 2)], s=["x"], xs=[[1]]), "t.bin"
    )
    assert types(report) == {"n": "integer", "d": "decimal", "f": "float", "day": "date", "s": "string", "xs": "json"}


@pytest.mark.parametrize("header", ["", "Ref   Payee name     Amount  Day\n-----------------------------------\n"])
def test_fixed_width_is_cut_at_its_gaps(space, header):
    author(
        space, header + "007   Acme Ltd     1,234.50  2031-03-05\n008   Bo              -2.25  2031-03-06\n", "t.txt"
    )
    assert space.rows() == [["007", "Acme Ltd", "1234.50", "2031-03-05"], ["008", "Bo", "-2.25", "2031-03-06"]]


def test_a_last_row_that_looks_like_years_is_a_row(space):
    sample = space.land("t.csv", "name,city,zip\nann,rome,1\nbo,oslo,2\ncy,bern,7\n2030,2031,2032\n", ".")
    assert [column["name"] for column in space.json("author", sample, "--yes")["columns"]] == ["name", "city", "zip"]


def test_a_stated_decimal_comma_holds_in_a_comma_separated_file_and_in_the_next(space):
    sample = space.land("w.csv", 'name,weight,price\na,"1,234",3\nb,"2,500",4\nc,"1,001",5\n', ".")
    space.filedge("author", sample, "--yes", "--decimal-mark", "comma", expect=0)
    assert "1.234" in space.filedge("preview", sample, expect=0).output
    later = space.land("later.csv", 'name,weight,price\na,"1,234","1,500"\n', ".")
    assert "1500" not in space.filedge("preview", later).output


@pytest.mark.parametrize(
    ("text", "option", "shown"),
    [
        ("k;a;b\nx;1,234;0.5\ny;2,500;1.25\n", "--decimal-mark=comma", "1.234"),
        ("k,a,b\nx,01/02/2031,01/13/2031\ny,03/04/2031,02/14/2031\n", "--date-order=dmy", "2031-02-01"),
    ],
)
def test_an_option_comes_before_what_another_column_suggests(space, text, option, shown):
    sample = space.land("s.csv", text, ".")
    space.filedge("author", sample, "--yes", option, expect=0)
    assert shown in space.filedge("preview", sample, expect=0).output


def test_a_two_digit_year_is_not_read_last_when_it_is_said_to_come_first(space):
    sample = space.land("s.csv", "k,day\nx,25/02/03\ny,25/04/05\n", ".")
    assert "%y/%m/%d" in space.filedge("author", sample, "--yes", "--date-order=ymd", expect=2).output
