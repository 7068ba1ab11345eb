"""The `parquet` exporter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, ClassVar, cast

from filedge.definition.items import Columns
from filedge.exporters.files.folder import FileExporter, Writer
from filedge.libraries import pa, pq
from filedge.rows.arrays import is_text


def _is_whole(type: pa.DataType) -> bool:
    """Whether Parquet stores it as an integer. Some readers cannot take differences of the narrowest decimals."""
    is_decimal = pa.types.is_decimal(type) and 9 < type.precision <= 18
    return bool(is_decimal or pa.types.is_integer(type) or pa.types.is_temporal(type))


class Parquet(FileExporter):
    """A folder of Parquet files, which DuckDB and others read in place as `<dir>/**/*.parquet`."""

    extension: ClassVar = ".parquet"
    libraries: ClassVar = ("pyarrow.parquet",)

    def writer(self, file: IO[bytes], columns: Columns, sample: pa.Table) -> Writer:
        # Trying a dictionary on a column of distinct values would double the time that writing takes.
        top = sample.slice(0, 2000)
        repetitive = [name for name in top.column_names if len(top[name].unique()) * 2 <= len(top)]
        # The least and greatest of a few words rule out no row group.
        words = {name for name in repetitive if is_text(top[name])} - {self.partition_by}
        # Other numbers come out smaller as differences than by Snappy, in a third of the time.
        counting = [name for name in top.column_names if name not in repetitive and _is_whole(top[name].type)]
        writer = pq.ParquetWriter(
            file,
            sample.schema,
            use_dictionary=repetitive,
            column_encoding=dict.fromkeys(counting, "DELTA_BINARY_PACKED"),
            compression={name: "none" if name in counting else "snappy" for name in top.column_names},
            write_statistics=[name for name in top.column_names if name not in words],
            store_schema=False,
            store_decimal_as_integer=True,
        )
        return cast(Writer, writer)

    def read(self, file: IO[bytes], columns: Columns) -> Iterator[pa.Table]:
        # With no threads: Arrow's could still hold the file as the interpreter ends, and would abort it.
        source = pq.ParquetFile(file, pre_buffer=False)
        # By their places, since a name with a point in it would be taken for a path.
        places = [at for at, name in enumerate(source.schema_arrow.names) if name in columns]
        return (
            source.reader.read_row_group(group, places, use_threads=False) for group in range(source.num_row_groups)
        )
