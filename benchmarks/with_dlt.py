"""dlt at its fastest: its filesystem source, typed Arrow batches, and Parquet load files.

Run in dlt's own environment: with_dlt.py FORMAT INPUT_DIR DESTINATION
"""

import sys
from pathlib import Path

import dlt
import pyarrow as pa
from dlt.sources.filesystem import filesystem

format, folder, destination = sys.argv[1:]
TYPES = {
    "order_id": pa.string(),
    "customer_id": pa.int64(),
    "booked_on": pa.date32(),
    "created_at": pa.timestamp("us"),
    "amount": pa.decimal128(18, 2),
    "quantity": pa.int64(),
    "country": pa.string(),
    "status": pa.string(),
    "express": pa.bool_(),
    "note": pa.string(),
}


def read_csv(file):
    from pyarrow import csv

    blocks = csv.ReadOptions(block_size=8 << 20)
    yield from csv.open_csv(file, blocks, convert_options=csv.ConvertOptions(column_types=TYPES))


def read_ndjson(file):
    from pyarrow import json

    # Arrow's JSON reader has no dates.
    options = json.ParseOptions(explicit_schema=pa.schema(TYPES | {"booked_on": pa.timestamp("s")}))
    for batch in json.open_json(file, json.ReadOptions(block_size=8 << 20), options):
        yield batch.cast(pa.schema(TYPES))


def read_parquet(file):
    from pyarrow import parquet

    yield from parquet.ParquetFile(file).iter_batches(250_000)


def read_excel(file):
    import pandas

    frame = pandas.read_excel(file, engine="calamine", keep_default_na=False)
    yield pa.Table.from_pandas(frame).cast(pa.schema(TYPES), safe=False)


@dlt.transformer(name="orders")
def rows(files):
    for item in files:
        with item.open() as file:
            yield from globals()[f"read_{format}"](file)


out = Path("out").absolute()
out.mkdir()
target = {
    "parquet": lambda: dlt.destinations.filesystem(str(out)),
    "duckdb": lambda: dlt.destinations.duckdb(str(out / "rows.duckdb")),
    "sqlite": lambda: dlt.destinations.sqlalchemy(f"sqlite:///{out}/rows.sqlite"),
}[destination]()
pipeline = dlt.pipeline("bench", pipelines_dir="state", destination=target, dataset_name="main")
pipeline.run(filesystem(folder, file_glob="*", files_per_page=1000) | rows, loader_file_format="parquet")
