"""What only a number format holds."""

import re

import pytest

from filedge.readers import limits
from filedge.readers.excel.number_formats import Shown, is_telling, shown
from tests.workbooks import WITH_FORMAT_CODES, by_openpyxl, by_xlsxwriter, edited, open_document, opened, xlsb

ACCOUNTING = '_-* #,##0.00\\ "€"_-;\\-* #,##0.00\\ "€"_-;_-* "-"??\\ "€"_-;_-@_-'
CASES = [
    (2134, "00000", "02134"),
    (0, "000", "000"),
    (-12, "0000", "-0012"),
    (1234567, "00000", "1234567"),
    (12.5, "00000", 12.5),
    (1e17, "0000 0000", 1e17),
    (12345678, "000-00-0000", "012-34-5678"),
    (12, '"INV-"0000', "INV-0012"),
    (21341234, "[<=99999]00000;00000\\-0000", "02134-1234"),
    (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
    (5.5, '0.00" Dr"', "5.5 Dr"),
    (1.005, "0.00\\ \\C\\r", "1.005 Cr"),
    (-5.5, '0.00" Dr"', "-5.5 Dr"),
    (-1.5, '0.00" Dr";0.00" Cr"', "1.5 Cr"),
    (-1.5, '#,##0.00;#,##0.00" CR"', "1.5 CR"),
    (7, 'General" Cr"', "7 Cr"),
    (3, "-0.00", -3),
    (3, "0.00-", -3),
    (3, "-[$€-407]0.00", -3),
    (3, '"$"\\(#,##0.00\\)', -3),
    (3, "(0.00);0.00", -3),
    (-3, "(0.00);0.00", 3),
    (-3, "0.00;[Red]0.00", -3),
    (-3, "0.00_);(0.00)", -3),
    (3, ACCOUNTING, 3),
    (-3, ACCOUNTING, -3),
    (5, '"Fr. "0.-', 5),
    (5, '#,##0",-"', 5),
    (5, '0" (kg)"', 5),
    (5, '"INV-"0', 5),
    (0.125, "00%", 0.125),
    (1234567, '#,##0,"K"', 1234567),
    (1234, "#\\.##0", 1234),
    (1234, '0"."00', 1234),
    (1234567, "[>=100000]##\\,##\\,##0;##,##0", 1234567),
    (1234, "00E+00", 1234),
    (2, "# ??/??", 2),
    (5, ";;;", 5),
]


@pytest.mark.parametrize(("value", "code", "expected"), CASES)
def test_a_format_adds_only_what_the_number_lacks(value, code, expected):
    assert shown(value, code) == expected
    assert isinstance(shown(value, code), Shown) == isinstance(expected, str)


@pytest.mark.parametrize("write", [*WITH_FORMAT_CODES, lambda rows: xlsb(rows, short=True)])
def test_each_kind_of_workbook_shows_the_same(write):
    assert opened(write([[case[:2] for case in CASES]])).cells("S") == [[case[2] for case in CASES]]


@pytest.mark.parametrize("write", WITH_FORMAT_CODES)
def test_a_currency_or_a_unit_is_shown_only_in_a_column_that_mixes_them(write):
    euros, dollars, sides = "0.00\\ [$€-407]", '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', '0.00" H";0.00" S"'
    rows = [
        [(1.5, euros), (1.5, euros), (1, sides), (2e6, '0.0,,"M"'), (1, dollars)],
        [(-2, ACCOUNTING), (-2, dollars), (-2, sides), (2e3, '0.0,"K"'), (0, euros)],
    ]
    assert opened(write(rows)).cells("S") == [[1.5, "1.5 €", "1 H", 2e6, 1], [-2, "-2 $", "2 S", 2e3, 0]]


@pytest.mark.parametrize("code", ["General", "#,##0.00", "0%", ACCOUNTING, "0.00;[Red]-0.00", "dd/mm/yyyy ss.00", "@"])
def test_a_usual_format_needs_no_look_at_the_cells(code):
    assert not is_telling(code, False)


def test_shown_numbers_have_a_point_beside_text_with_a_comma(space):
    rows = [["zip", "n"], [(2134, "00000"), (1.125, "-0.000")], [(501, "00000"), (7, "000")], ["x", "1.234,5"]]
    space.define({"zip": "string", "n": {"type": "decimal", "scale": 3}}, format="excel")
    assert space.load(by_openpyxl(rows)) == [["02134", "-1.125"], ["00501", "7.000"], ["x", "1234.500"]]


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: re.sub(rb' r="\w+"', b"", xml),
        lambda xml: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
        lambda xml: re.sub(rb'<c (r="\w+") (s="\d+")', rb"<c \2 \1", xml).replace(b'"', b"'"),
    ],
    ids=["no addresses", "a prefix", "other quotes and order"],
)
def test_other_spellings_of_the_xml(change, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_BYTES", 300)
    book = opened(edited(by_xlsxwriter([["a", (n, "000")] for n in range(40)], hidden=[30]), change))
    assert (book.cells("S"), book.hidden_rows("S")) == ([["a", f"{n:03}"] for n in range(40)], [31])


def test_a_format_of_the_default_style():
    content = edited(
        by_openpyxl([[7, (8, "000")]]),
        lambda xml: xml.replace(b'<xf numFmtId="0"', b'<xf numFmtId="164"'),
        "xl/styles.xml",
    )
    assert opened(content).cells("S") == [["007", "008"]]


def test_the_data_styles_of_an_ods():
    amount = '<number:number number:decimal-places="2" number:min-integer-digits="1"/>'
    formats = {
        "id": '<number:number number:min-integer-digits="6">'
        '<number:embedded-text number:position="4">-</number:embedded-text></number:number>',
        "dr": f"{amount}<number:text> Dr</number:text>",
        "cr": f'{amount}<number:text> Cr</number:text><style:map style:condition="value()&gt;=0" '
        'style:apply-style-name="dr"/>',
    }
    styles = "".join(
        f'<number:number-style style:name="{name}">{parts}</number:number-style>'
        f'<style:style style:name="{name}" style:family="table-cell" style:data-style-name="{name}"/>'
        for name, parts in formats.items()
    )
    cell = '<table:table-cell office:value-type="float" office:value="{}" {}/>'.format
    row = cell(123, "") + cell(5.5, 'table:style-name="cr"') + cell(-1.5, 'table:style-name="cr"') + cell(123, "")
    table = f'<table:table-column table:default-cell-style-name="id"/><table:table-row>{row}</table:table-row>'
    assert opened(open_document(table, styles)).cells("S") == [["00-0123", "5.5 Dr", "1.5 Cr", 123]]
