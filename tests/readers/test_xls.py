"""Legacy workbooks, beside the same cells in an .xlsx."""

import datetime as dt
import io
import struct

import openpyxl
import pytest
import xlwt
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from tests.space import Space

FORMATS = {dt.date: "DD/MM/YYYY", dt.datetime: "YYYY-MM-DD hh:mm:ss"}
ERRORS = {"#DIV/0!": 0x07, "#VALUE!": 0x0F}
ORDERS = [
    ["March"],
    [],
    ["Ref", "Day", "At", "Amount", "Paid", "Note"],
    ["007", dt.date(2031, 2, 1), dt.datetime(2031, 2, 1, 3, 4, 5), 0.1 + 0.7, True, "é€漢"],
    ["008", dt.date(2031, 2, 2), dt.datetime(2031, 2, 2, 3, 4, 5), -1234.56, False, "#DIV/0!"],
    ["009", dt.date(2031, 2, 3), dt.datetime(2031, 2, 3, 3, 4, 5), 12, True, "#VALUE!"],
]


def xls(sheets, from_1904=False):
    book, buffer = xlwt.Workbook(), io.BytesIO()
    book.dates_1904 = from_1904
    styles = {kind: xlwt.easyxf(num_format_str=text) for kind, text in FORMATS.items()}
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for line, row in enumerate(rows):
            for at, value in enumerate(row):
                if value in ERRORS:
                    sheet.row(line).set_cell_error(at, ERRORS[value])
                else:
                    sheet.write(line, at, value, styles.get(type(value), xlwt.Style.default_style))
    book.save(buffer)
    return buffer.getvalue()


def xlsx(sheets, from_1904=False):
    book, buffer = openpyxl.Workbook(write_only=True), io.BytesIO()
    book.epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("from_1904", [False, True])
def test_it_is_authored_and_loaded_as_the_same_xlsx_is(space, from_1904):
    sheets, definitions = {"Cover": [["For the auditors"]], "Orders": ORDERS, "Stock": [["n", "m"], [1, 2], [3, 4]]}, []
    for write in (xls, xlsx):
        own, name = Space(space.root / write.__name__), f"t.{write.__name__}"
        own.root.mkdir()
        path = own.land(name, write(sheets, from_1904), folder=".")
        own.filedge("author", path, "--yes", expect=0)
        own.run(path)
        definitions.append(own.config.read_text().replace(write.__name__, ""))
        assert own.rows("duckdb", "orders") == [
            ["007", "2031-02-01", "2031-02-01T03:04:05", "0.80", "True", "é€漢"],
            ["008", "2031-02-02", "2031-02-02T03:04:05", "-1234.56", "False", "#DIV/0!"],
            ["009", "2031-02-03", "2031-02-03T03:04:05", "12.00", "True", "#VALUE!"],
        ]
        assert own.rows("duckdb", "stock") == [["1", "2"], ["3", "4"]]
    assert definitions[0] == definitions[1]


def test_a_formula_with_no_saved_value_is_refused_but_not_one_that_gives_nothing(space):
    content = xls({"Cover": [["Hello"]], "S": [["k", "n"], [1, xlwt.Formula("1+1")], [2, xlwt.Formula('""')]]})
    space.define({"k": "integer", "n": "integer"}, format="excel")
    assert 'the formula in B2 of "S" has no saved value' in space.refusal(content, "a.xls")
    calculated = content.replace(b"\3\0\0\0\0\0\xff\xff", struct.pack("<d", 2), 1)
    assert space.load(calculated, "a.xls") == [["1", "2"], ["2", None]]


def test_a_damaged_file_fails_whole(space):
    content = xls({"S": [["n"], *([n + 0.001] for n in range(200))]})
    row, later = (content.index(struct.pack("<5H", 0x208, 16, line, 0, 1)) for line in (50, 100))
    space.define({"n": "float"}, format="excel")
    assert "cannot be read" in space.refusal(content[:row], "a.xls")
    assert "the workbook is damaged" in space.refusal(content[:row] + bytes(later - row) + content[later:], "a.xls")


def test_a_date_that_makes_calamine_panic_fails_its_file(space):
    content = xls({"S": [["at"], [dt.datetime(2031, 1, 1, 8)]]})
    serial = struct.pack("<d", (dt.datetime(2031, 1, 1, 8) - WINDOWS_EPOCH) / dt.timedelta(1))
    content = content.replace(serial, struct.pack("<d", -1e300))
    assert "a value that cannot be read" in space.define({"at": "string"}, format="excel").refusal(content, "a.xls")
