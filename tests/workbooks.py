"""One sheet in each kind of workbook. The .xlsb, the .ods and the XML of Excel 2003 are put together here."""

import io
import struct
import zipfile
from xml.sax.saxutils import escape, quoteattr

import openpyxl
import xlsxwriter
import xlwt

from filedge.readers.excel.workbook import Workbook
from filedge.readers.protocol import SourceFile

LINKS = "http://schemas.openxmlformats.org/package/2006/relationships"
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def opened(content):
    content = content.encode() if isinstance(content, str) else content
    return Workbook(SourceFile(0, "a.xls", len(content), io.BytesIO(content)))


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def edited(content, change, member="xl/worksheets/sheet1.xml"):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return zipped({name: (change if name == member else bytes)(archive.read(name)) for name in archive.namelist()})


def cells(rows):
    """A cell is None, a value, or a value and its format. A merge is top, bottom, left and right. All count from 0."""
    for row, own in enumerate(rows):
        for column, cell in enumerate(own):
            if cell is not None:
                yield row, column, *(cell if isinstance(cell, tuple) else (cell, "General"))


def by_openpyxl(rows, merges=(), hidden=()):
    book = openpyxl.Workbook()
    book.active.title = "S"
    for row, column, value, code in cells(rows):
        book.active.cell(row + 1, column + 1, value).number_format = code
    for top, bottom, left, right in merges:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    for row in hidden:
        book.active.row_dimensions[row + 1].hidden = True
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def by_xlsxwriter(rows, merges=(), hidden=(), then=None):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet("S")
        for top, bottom, left, right in merges:
            sheet.merge_range(top, left, bottom, right, "")
        for row, column, value, code in cells(rows):
            sheet.write(row, column, value, book.add_format({"num_format": code}))
        for row in hidden:
            sheet.set_row(row, options={"hidden": True})
        if then:
            then(book, sheet)
    return buffer.getvalue()


def xls(rows, merges=(), hidden=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("S", cell_overwrite_ok=True)
    for merge in merges:
        sheet.merge(*merge)
    for row, column, value, code in cells(rows):
        sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    for row in hidden:
        sheet.row(row).hidden = True
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def record(kind, *fields):
    def number(value):
        return bytes([value & 127 | 128, value >> 7] if value > 127 else [value])

    data = b"".join(struct.pack("<I", len(f)) + f.encode("utf-16-le") if isinstance(f, str) else f for f in fields)
    return number(kind) + number(len(data)) + data


def xlsb(rows, merges=(), hidden=(), short=False):
    codes, body, last = ["General", *sorted({code for *_, code in cells(rows)})], [], (-1, -1)
    for row, column, value, code in cells(rows):
        if row != last[0]:
            body.append(record(0, struct.pack("<IIHBBBI", row, 0, 300, 0, 0x10 * (row in hidden), 0, 0)))
        kind, data = (6, value) if isinstance(value, str) else (5, struct.pack("<d", value))
        place, is_short = struct.pack("<II", column, codes.index(code)), short and last == (row, column - 1)
        body.append(record(kind + 11 * is_short, place[4 * is_short :], data))
        last = row, column
    count = struct.pack("<I", len(codes))
    formats = [record(44, struct.pack("<H", 164 + at), code) for at, code in enumerate(codes)]
    styles = [record(47, struct.pack("<HH12x", 0, 164 + at)) for at in range(len(codes))]
    named = [record(626, struct.pack("<I", 1)), record(47, bytes(16)), record(627)]
    sheet = [record(129), record(148, bytes(16)), record(145), *body, record(146)]
    book = [record(131), record(143), record(156, struct.pack("<II", 0, 1), "rId1", "S"), record(144)]
    return zipped(
        {
            "_rels/.rels": f'<Relationships xmlns="{LINKS}"><Relationship Id="rId1" Type="{OFFICE}/officeDocument" '
            'Target="xl/workbook.bin"/></Relationships>',
            "xl/_rels/workbook.bin.rels": f'<Relationships xmlns="{LINKS}"><Relationship Id="rId1" '
            f'Type="{OFFICE}/worksheet" Target="worksheets/sheet1.bin"/></Relationships>',
            "xl/workbook.bin": b"".join([*book, record(157, bytes(26)), record(132)]),
            "xl/styles.bin": b"".join(
                [record(278), record(615, count), *formats, record(616), *named, record(617, count), *styles]
            ),
            "xl/worksheets/sheet1.bin": b"".join(
                [*sheet, *(record(176, struct.pack("<4I", *merge)) for merge in merges), record(130)]
            ),
        }
    )


def spans(merges, row, column):
    return next(((b - t, r - left) for t, b, left, r in merges if (t, left) == (row, column)), (0, 0))


def xml_2003(sheets, styles=""):
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    head = '<?xml version="1.0"?>\n<?mso-application progid="Excel.Sheet"?>\n'
    return f'{head}<Workbook xmlns="{space}" xmlns:ss="{space}"><Styles>{styles}</Styles>{sheets}</Workbook>'.encode()


def spreadsheetml(rows, merges=(), hidden=()):
    body, styles = {}, []
    for at, (row, column, value, code) in enumerate(cells(rows)):
        styles.append(f'<Style ss:ID="s{at}"><NumberFormat ss:Format={quoteattr(code)}/></Style>')
        down, across = spans(merges, row, column)
        body[row] = body.get(row, "") + (
            f'<Cell ss:Index="{column + 1}" ss:StyleID="s{at}" ss:MergeDown="{down}" ss:MergeAcross="{across}">'
            f'<Data ss:Type="{"String" if isinstance(value, str) else "Number"}">{escape(str(value))}</Data></Cell>'
        )
    table = "".join(f'<Row ss:Index="{at + 1}" ss:Hidden="{at in hidden:d}">{own}</Row>' for at, own in body.items())
    return xml_2003(f'<Worksheet ss:Name="S"><Table>{table}</Table></Worksheet>', "".join(styles))


def open_document(table, styles=""):
    kinds = {"office": "office", "table": "table", "text": "text", "style": "style", "number": "datastyle"}
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{kind}:1.0"' for name, kind in kinds.items()
    )
    content = (
        f"<office:document-content {spaces}><office:automatic-styles>{styles}</office:automatic-styles><office:body>"
        f'<office:spreadsheet><table:table table:name="S">{table}</table:table></office:spreadsheet></office:body>'
        "</office:document-content>"
    )
    return zipped({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content})


def ods(rows, merges=(), hidden=()):
    def cell(row, column, value):
        down, across = spans(merges, row, column)
        kind = "string" if isinstance(value, str) else "float"
        return (
            f'<table:table-cell office:value-type="{kind}" office:value="{value}"'
            f' table:number-rows-spanned="{down + 1}" table:number-columns-spanned="{across + 1}">'
            f"<text:p>{value}</text:p></table:table-cell>"
        )

    return open_document(
        "".join(
            f'<table:table-row table:visibility="{"filter" if row in hidden else "visible"}">'
            + "".join("<table:covered-table-cell/>" if v is None else cell(row, at, v) for at, v in enumerate(own))
            + "</table:table-row>"
            for row, own in enumerate(rows)
        )
    )


WITH_FORMAT_CODES = [by_openpyxl, by_xlsxwriter, xls, xlsb, spreadsheetml]
KINDS = [*WITH_FORMAT_CODES, ods]
