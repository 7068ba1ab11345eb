"""CSV and TSV."""

from __future__ import annotations

from itertools import islice
from typing import ClassVar

from filedge.errors import DataError
from filedge.readers.delimited.dialect import STAND_IN, standard_blocks
from filedge.readers.delimited.options import SEPARATORS, Delimited
from filedge.readers.delimited.reader import DelimitedReader
from filedge.readers.delimited.top import Top
from filedge.readers.protocol import TABLE_OPTIONS, Items, SniffedStructure, SourceFile
from filedge.readers.sniff.table import is_running_text, separator_of, sniff_table, with_last_cells


class Csv(Delimited):
    """Delimited text. Each file's separator and header row are found by looking for the columns' names."""

    extensions: ClassVar = (".csv", ".tsv", ".txt")
    reads_types: ClassVar = False
    understands: ClassVar = frozenset({"source", "position", "match", *TABLE_OPTIONS})
    libraries: ClassVar = ("pyarrow.csv",)

    def reader(self, items: Items) -> DelimitedReader:
        return DelimitedReader(self, items)

    def sniff(self, file: SourceFile) -> SniffedStructure:
        dialect, blocks = standard_blocks(self.blocks(file), self)
        top = Top(*next(blocks), self, dialect)
        declared = self.separator if self.separator in top.separators else None
        separator = top.announced or declared or separator_of(top.text[top.start :], SEPARATORS)
        records = list(islice(top.records(top.start, separator), 1200))
        filled_up = with_last_cells(records, declared=self.short_rows)
        sniff = sniff_table(filled_up or records, self.header_given)
        if self.header_given is None and is_running_text(records, sniff):
            advice = "If it is a table of one column, pass --header or --no-header."
            raise DataError("this is running text, or a format that no reader takes, and not a table", advice=advice)
        source = {**sniff.source, **(dialect.options if dialect else {}), **({"short_rows": True} if filled_up else {})}
        is_needed = sniff.source.get("header") is False and not top.announced
        if separator == STAND_IN and dialect:
            source["separator"] = dialect.separator
        elif is_needed or (separator != "," and separator not in top.text):
            source["separator"] = separator
        notes = ["Rows leave off their empty last cells, so short_rows is set."] if filled_up else []
        return SniffedStructure(sniff.items, source, [*sniff.notes, *notes])
