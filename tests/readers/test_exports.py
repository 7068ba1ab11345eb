"""Invented exports of many countries, authored and loaded with no more help than their values need."""

import io
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML

from tests.space import PROVENANCE, text_of

EXPORTS = YAML(typ="safe").load(Path(__file__).with_name("exports.yaml"))


def content(export):
    if "text" in export:
        text = export["text"].replace("\n", "\r\n") if export.get("crlf") else export["text"]
        return text.encode(export.get("encoding", "utf-8"))
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in export["sheets"].items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for place, code in export.get("formats", {}).items():
        sheet, cell = place.split("!")
        book[sheet][cell].number_format = code
    for sheet, cells in (place.split("!") for place in export.get("merged", ())):
        book[sheet].merge_cells(cells)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize("export", EXPORTS, ids=[each["file"].encode("ascii", "replace").decode() for each in EXPORTS])
def test_an_export_is_right_or_is_refused(space, export):
    sample = space.land(export["file"], content(export), ".")
    answers = [f"--{key.replace('_', '-')}={export[key]}" for key in ("date_order", "decimal_mark") if key in export]
    command = ("author", sample, "--yes", "--out", "t", "--exporter", "parquet", *answers)
    if "refused" in export:
        space.filedge(*command, expect=1)
        assert not space.config.exists()
        return
    if "asks" in export:
        assert space.filedge(*command).exit_code in (1, 2)
    space.filedge(*command, *export.get("asks", ()), expect=0)
    space.run(sample)
    tables = [pq.read_table(path).drop_columns(list(PROVENANCE)) for path in space.root.rglob("warehouse/**/*.parquet")]
    tables = [table for table in tables if len(table.columns) * 2 >= max(len(each.columns) for each in tables)]
    columns = {}
    for table in tables:
        for name, values in table.to_pydict().items():
            columns.setdefault(name, []).extend(value for value in values if value is not None)
    sums = {sum(values) for values in columns.values() if all(type(value) in (int, Decimal) for value in values)}
    cells = {text for values in columns.values() for value in values for text in (text_of(value), text_of(value)[:10])}
    assert (sum(map(len, tables)), set(export["has"]) - cells) == (export["rows"], set())
    assert Decimal(export["sum"]) in sums
