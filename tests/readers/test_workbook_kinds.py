"""Workbooks other than .xlsx and .xls: binary, OpenDocument and the XML of Excel 2003."""

import datetime as dt
import random
import zipfile
from contextlib import suppress
from io import BytesIO

import pytest

from filedge.errors import DataError
from filedge.readers.excel.workbook import is_workbook
from tests.workbooks import KINDS, by_xlsxwriter, edited, ods, open_document, opened, spreadsheetml, xlsb, xml_2003

ROWS = [["Ref", "Amount"], ["007", 1.5], ["é漢", -2.25]]


@pytest.mark.parametrize(("write", "name"), [(xlsb, "t.xlsb"), (ods, "t.ods"), (spreadsheetml, "t.xls")])
@pytest.mark.parametrize("is_named", [True, False])
def test_it_is_authored_and_loaded(space, write, name, is_named):
    path = space.land(name if is_named else "t.export", write(ROWS), folder=".")
    space.filedge("author", path, "--yes", expect=0)
    space.run(path)
    assert space.rows("duckdb") == [["007", "1.50"], ["é漢", "-2.25"]]


@pytest.mark.parametrize(
    "head",
    [b"", b"a,b\n1,2\n", b"PK,xl/name\n", b"id\t<table>\n", b"html\n<table>\n", b"<id>,<b>\n", b"<Document><Table>"],
)
def test_what_is_no_workbook(head):
    assert not is_workbook(head)


@pytest.mark.parametrize("write", KINDS)
def test_one_that_is_cut_short_fails(space, write):
    content = write(ROWS)
    said = space.define({"ref": "string"}, format="excel").refusal(content[: len(content) // 3])
    assert "cannot be read as a workbook" in said


@pytest.mark.parametrize("write", [by_xlsxwriter, xlsb, ods, spreadsheetml])
def test_damage_gives_no_traceback(write):
    content, chance = write(ROWS, merges=[(1, 2, 0, 0)], hidden=[1]), random.Random(1)

    def damaged(data):
        at = chance.randrange(len(data))
        return data[:at] + bytes([chance.choice(b'09-"<\0\xff')]) + data[at + 1 :]

    for _ in range(150):
        members = zipfile.ZipFile(BytesIO(content)).namelist() if content.startswith(b"PK") else None
        with suppress(DataError):
            book = opened(edited(content, damaged, chance.choice(members)) if members else damaged(content))
            [book.hidden_rows(name) for name in book.names]


def ods_row(cells, repeated=1):
    return f'<table:table-row table:number-rows-repeated="{repeated}">{cells}</table:table-row>'


def ods_cell(attributes="", text=None):
    return f"<table:table-cell {attributes}>{'' if text is None else f'<text:p>{text}</text:p>'}</table:table-cell>"


def sheet_2003(rows, more=""):
    return f'<Worksheet ss:Name="S"><Table>{rows}</Table>{more}</Worksheet>'


@pytest.mark.parametrize(
    "content",
    [
        xlsb([[1], *[[]] * 99_999, [None] * 999 + [1]]),
        open_document(ods_row(ods_cell('table:number-columns-repeated="16384"', "x"), 1_000_000)),
        xml_2003(sheet_2003('<Row ss:Index="999999999"><Cell><Data ss:Type="String">x</Data></Cell></Row>')),
    ],
    ids=["xlsb", "ods", "xml"],
)
def test_a_vast_sheet_is_refused_before_it_is_laid_out(content):
    with pytest.raises(DataError, match="spans more than the limit"):
        opened(content).cells("S")


def test_the_cells_of_an_ods():
    cells = {
        ods_cell('office:value-type="date" office:date-value="2031-01-02"', "2 Jan"): dt.date(2031, 1, 2),
        ods_cell('office:value-type="date" office:date-value="2031-01-02T03:04:00"'): dt.datetime(2031, 1, 2, 3, 4),
        ods_cell('office:value-type="time" office:time-value="PT03H04M05S"'): dt.time(3, 4, 5),
        ods_cell('office:value-type="time" office:time-value="PT36H00M00S"'): dt.timedelta(hours=36),
        ods_cell('office:value-type="boolean" office:boolean-value="false"'): False,
        ods_cell('office:value-type="percentage" office:value="0.125"', "13%"): 0.125,
        ods_cell('table:formula="of:=1/0" office:value-type="string" office:string-value=""', "#DIV/0!"): "#DIV/0!",
        ods_cell('table:formula="of:=T(1)"', ""): "",
        ods_cell("", 'a<text:s text:c="2"/><text:span>b</text:span></text:p><text:p>c'): "a  b\nc",
        "<table:table-cell><office:annotation><text:p>note</text:p></office:annotation></table:table-cell>": "",
        ods_cell("", "end"): "end",
    }
    rest = ods_row(ods_cell('table:number-columns-repeated="16384"'), 1_048_000)
    book = opened(open_document(ods_row("".join(cells), 2) + rest))
    book.refuse_unsaved_formulas("S")
    assert book.cells("S") == [list(cells.values())] * 2


def test_the_cells_of_excel_2003():
    cell = '<Cell><Data ss:Type="{}">{}</Data></Cell>'.format
    cells = {
        cell("DateTime", "2031-01-02T00:00:00.000"): dt.date(2031, 1, 2),
        cell("DateTime", "1899-12-31T03:04:05.000"): dt.time(3, 4, 5),
        cell("DateTime", "2031-02-30T00:00:00"): "2031-02-30T00:00:00",
        cell("Number", "1_0"): "1_0",
        cell("Boolean", "1"): True,
        cell("Error", "#N/A"): "#N/A",
        "<Cell><Comment><Data>note</Data></Comment></Cell>": "",
        cell("String", "a &amp; <B>b</B>&#10;c"): "a & b\nc",
        '<Cell ss:StyleID="day"><Data ss:Type="Number">47850</Data></Cell>': dt.date(2031, 1, 2),
        cell("Number", "7"): "007",
    }
    styles = (
        '<Style ss:ID="id"><NumberFormat ss:Format="000"/></Style><Style ss:ID="own" ss:Parent="id"/>'
        '<Style ss:ID="day"><NumberFormat ss:Format="Short Date"/></Style>'
    )
    hidden = '<Worksheet ss:Name="H"><WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions></Worksheet>'
    table = f'<Column ss:Index="10" ss:StyleID="own"/><Row ss:Span="1"/><Row>{"".join(cells)}</Row>'
    book = opened(xml_2003(sheet_2003(table) + hidden, styles).decode().encode("utf-16"))
    assert (book.cells("S")[2:], book.names, book.visible) == ([list(cells.values())], ["S", "H"], ["S"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (open_document(ods_row(ods_cell('table:formula="of:=1+1"'))), "the formula in A1"),
        (xml_2003(sheet_2003('<Row><Cell ss:Index="28" ss:Formula="=1+1"/></Row>')), "the formula in AB1"),
        (xml_2003(sheet_2003('<Row><Cell/><Cell ss:Index="1"/></Row>')), "ss:Index goes back"),
        (xml_2003(sheet_2003("") * 2), "two sheets have one name"),
        (xml_2003("&a;").replace(b"<Workbook", b'<!DOCTYPE Workbook [<!ENTITY a "b">]><Workbook'), "has a DOCTYPE"),
    ],
    ids=range(5),
)
def test_what_would_be_lost_is_refused(content, message):
    with pytest.raises(DataError, match=message):
        opened(content).refuse_unsaved_formulas("S")
