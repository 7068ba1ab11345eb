"""The `csv` exporter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, ClassVar

from filedge.definition.items import Columns
from filedge.exporters.files.folder import FileExporter, Writer
from filedge.libraries import pa
from filedge.rows import write_csv


class Csv(FileExporter):
    """A folder of CSV files in UTF-8. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    extension: ClassVar = ".csv"

    def writer(self, file: IO[bytes], columns: Columns, sample: pa.Table) -> Writer:
        return write_csv.Writer(file, list(columns))

    def read(self, file: IO[bytes], columns: Columns) -> Iterator[pa.Table]:
        return (rows.select([name for name in rows.column_names if name in columns]) for rows in write_csv.read(file))
