import datetime as dt
import gzip
import io

import openpyxl
import pytest

COLUMNS = {"ref": "string", "day": {"type": "date", "format": "%d/%m/%Y"}, "amount": "decimal"}
HEADER = ["Ref", "Day", "Amount"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def test_typed_and_text_cells_under_a_title_on_whichever_sheet(space):
    rows = [
        ["March"],
        [],
        [None, *HEADER],
        [None, "007", dt.date(2031, 2, 1), 0.1 + 0.7],
        [],
        [None, 12, "01/02/2031", "1.234,50"],
    ]
    content = workbook(Cover=[["Prepared for the auditors"]], March=[*rows, [], [None, "Generated on 1 April"]])
    assert space.define(COLUMNS, format="excel").load(content) == [
        ["007", "2031-02-01", "0.80"],
        ["12", "2031-02-01", "1234.50"],
    ]
    assert space.lines() == [4, 6]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["A", None, "#DIV/0!"], 'in.csv:2: amount: "#DIV/0!" is not a decimal'),
        (["A", None, "=1+1"], 'the formula in C2 of "S" has no saved value'),
        (["A", None, 1.005], "has more than 2 decimal places"),
        (["A", dt.datetime(2031, 1, 2, 3, 4), 1], "has a time of day"),
        (["Total", None, 5], "looks like a totals row"),
    ],
)
def test_a_cell_that_would_be_lost_is_refused(space, row, message):
    assert message in space.define(COLUMNS, format="excel").refusal(workbook(S=[HEADER, row]))


def test_a_sheet_each(space):
    content = workbook(Sales=[["n"], [1]], Refunds=[["n"], [2]])
    assert 'the sheets "Sales" and "Refunds" could both be t' in space.define({"n": "integer"}, format="excel").refusal(
        content
    )
    space.define(
        items={name: {"sheet": name, "columns": {"n": "integer"}} for name in ("sales", "refunds")}, format="excel"
    )
    space.run(space.land("again.csv", content))
    assert (space.rows(item="sales"), space.rows(item="refunds")) == ([["1"]], [["2"]])


def test_text_that_is_named_as_a_workbook_is_read_as_text(space):
    assert space.define(COLUMNS, format="excel").load("Ref\tDay\tAmount\n007\t01/02/2031\t1.50\n", "a.xls") == [
        ["007", "2031-02-01", "1.50"]
    ]


def test_a_gzipped_workbook_is_read(space):
    content = gzip.compress(workbook(S=[HEADER, ["A", None, 1.5]]))
    assert space.define(COLUMNS, format="excel").load(content) == [["A", None, "1.50"]]


def test_what_is_no_workbook_says_so(space):
    content = workbook(S=[HEADER])[:500]
    assert "the file is empty" in space.define(COLUMNS, format="excel").refusal(b"")
    assert "cannot be read as a workbook" in space.define(COLUMNS, format="excel").refusal(content)


def test_one_far_cell_is_refused_before_the_sheet_is_laid_out(space):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "ref", 1
    book.save(buffer)
    assert "spans more than the limit" in space.define(COLUMNS, format="excel").refusal(buffer.getvalue())
