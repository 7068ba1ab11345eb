"""Web pages that are named .xls."""

import pytest

from filedge.errors import DataError
from filedge.readers.excel.workbook import is_workbook
from tests.workbooks import opened

TABLE = "<table><tr><th>k<th>n<tr><td>a<td>1</table>"
ROWS = [["k", "n"], ["a", "1"]]


def sheets(page):
    book = opened(page)
    return [book.cells(name) for name in book.names]


def test_it_is_authored_and_loaded_between_its_title_and_footer(space):
    page = """<!DOCTYPE html><html><head><title>x</title><style>td {}</style></head><body><h1>Orders of March</h1>
        <TABLE><TR><TH>Ref</TH><TH>Amount</TH></TR><TR><TD>007</TD><TD>1,234.50</TD></TR>
        <TR><TD>A&amp;B</TD><TD>&nbsp;</TD></TR><TR><TD>C</TD><TD>2.00</TD></TR></TABLE>Generated on 1 April"""
    path = space.land("t.xls", page, folder=".")
    space.filedge("author", path, "--yes", expect=0)
    assert "set aside as title, footer or totals: lines 1,8" in space.filedge("run", path, expect=0).output
    assert space.rows("duckdb") == [["007", "1234.50"], ["A&B", None], ["C", "2.00"]]


@pytest.mark.parametrize("start", ["", "\ufeff \n", "<!-- x --><html>", "Report<br>", "<?xml version='1.0'?><div>"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_it_is_recognised(start, encoding):
    assert is_workbook((start + TABLE).encode(encoding))


def test_the_text_of_a_cell():
    page = "<table><tr><td> a \n <b>b</b>c<br>d&#233;<script>x('<td>')</script><td>1 &lt; 2 < 3<!-- x --></table>"
    assert sheets(page) == [[["a bc\ndé", "1 < 2 < 3"]]]


def test_spans_are_merges():
    book = opened(
        "<table><thead><tr><td rowspan=99>id<td colspan='2'>amount<tr><td>net<td>tax</thead>"
        "<tr><td rowspan=0>A<td>1<td>2<tr style='display: none'><td>3<td>4</table>"
    )
    assert book.cells("Table 1") == [["id", "amount", ""], ["id", "net", "tax"], ["A", "1", "2"], ["A", "3", "4"]]
    assert (book.merged("Table 1"), book.hidden_rows("Table 1")) == ({0: [range(1, 3)]}, [4])


def test_each_table_is_a_sheet_under_the_text_before_it():
    captioned = TABLE.replace("<table>", "<table><caption>Two</caption>")
    assert sheets(f"<p>One{TABLE}{captioned}End") == [
        [["One", ""], ["", ""], *ROWS],
        [["Two", ""], ["", ""], *ROWS, ["", ""], ["End", ""]],
    ]


def test_tables_for_layout_lose_no_text():
    page = f"<table><tr><td>Account:<td>12<tr><td>Top{TABLE}<tr><td><table><tr><td>Total<td>1</table></table>"
    assert sheets(page) == [[["Account:", "12"], ["Top", ""], ["", ""], *ROWS, ["", ""], ["Total", "1"]]]
    assert sheets(TABLE.replace("<td>a", "<td><table><tr><td>a</table>")) == [ROWS]
    assert sheets(TABLE.replace("<td>1", f"<td>1{TABLE}")) == [ROWS, ROWS]


@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ("windows-1251", "cp1251", "Итог"),
        ("ISO-8859-1", "cp1252", "5 €"),
        ("utf-16", "utf-8", "é"),
        ("latin1", "utf-8-sig", "é"),
        ("nonsense", "utf-16", "é"),
    ],
)
def test_its_encoding(declared, encoding, text):
    page = f'<meta http-equiv="Content-Type" content="text/html; charset={declared}"><table><td>{text}</table>'
    assert sheets(page.encode(encoding)) == [[[text]]]


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (TABLE[:-8], "cut short"),
        (TABLE[:-2], "cut short"),
        (TABLE + "<!-- " + TABLE, "cut short"),
        (TABLE + "<script>" + TABLE, "cut short"),
        ("<html><body>Please log in</body></html>", "a web page with no table"),
        ("<table><td>" * 100, "nested more than 64 deep"),
        ("<table><tr>" + "<td colspan=1000>x" * 20 + "<tr><td>y</table>", "more than the limit"),
        (b"<meta charset=utf-8><table><td>\xe9</table>", "not utf-8 text"),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_whole_is_refused(page, message):
    with pytest.raises(DataError, match=message):
        opened(page)
