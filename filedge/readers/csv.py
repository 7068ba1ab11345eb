"""CSV and TSV."""

from __future__ import annotations

from itertools import islice
from typing import ClassVar

from filedge.readers.delimited.options import SEPARATORS, Delimited
from filedge.readers.delimited.reader import DelimitedReader
from filedge.readers.delimited.top import Top
from filedge.readers.protocol import Items, SniffedStructure, SourceFile
from filedge.readers.sniff.table import separator_of, sniff_table


class Csv(Delimited):
    """Delimited text. Each file's separator and header row are found by looking for the columns' names."""

    extensions: ClassVar = (".csv", ".tsv", ".txt")
    reads_types: ClassVar = False
    understands: ClassVar = frozenset({"source", "position", "match", "totals", "label"})
    libraries: ClassVar = ("pyarrow.csv",)

    def reader(self, items: Items) -> DelimitedReader:
        return DelimitedReader(self, items)

    def sniff(self, file: SourceFile) -> SniffedStructure:
        data, last = next(self.blocks(file))
        top = Top(data, last, self)
        separator = top.announced or self.separator or separator_of(top.text[top.start :], SEPARATORS)
        sniff = sniff_table(list(islice(top.records(top.start, separator), 1200)), self.header_given)
        keep = self.separator or (separator if sniff.source.get("header") is False and not top.announced else None)
        alone = separator != "," and separator not in top.text
        return SniffedStructure(
            sniff.items, {**sniff.source, **({"separator": separator} if keep or alone else {})}, sniff.notes
        )
