"""dlt at its fastest: its filesystem source, typed Arrow batches, and Parquet load files.

Run in dlt's own environment: with_dlt.py FORMAT INPUT_DIR DESTINATION MODE. It reads the columns from types.json.
"""

import json
import os
import sys
from pathlib import Path

import dlt
import pyarrow as pa
from dlt.sources.filesystem import filesystem

format, folder, destination, mode = sys.argv[1:]
ARROW = {"integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_(), "date": pa.date32()}
ARROW |= {"datetime": pa.timestamp("us"), "timestamp": pa.timestamp("us", "UTC")}
TYPES = {
    name: pa.decimal128(18, scale) if type == "decimal" else ARROW.get(type, pa.string())
    for name, (type, scale) in json.loads(Path("types.json").read_text()).items()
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


@dlt.transformer(name="orders", write_disposition=mode, primary_key="order_id" if mode == "merge" else None)
def rows(files):
    for item in files:
        with item.open() as file:
            yield from globals()[f"read_{format}"](file)


out = Path("out").absolute()
target = {
    "parquet": lambda: dlt.destinations.filesystem(str(out)),
    "csv": lambda: dlt.destinations.filesystem(str(out)),
    "postgres": lambda: dlt.destinations.postgres(os.environ["BENCH_URL"]),
    "duckdb": lambda: dlt.destinations.duckdb(str(out / "rows.duckdb")),
    "sqlite": lambda: dlt.destinations.sqlalchemy(f"sqlite:///{out}/rows.sqlite"),
}[destination]()
os.environ["DATA_WRITER__DISABLE_COMPRESSION"] = str(destination == "csv")
pipeline = dlt.pipeline("bench", pipelines_dir="state", destination=target, dataset_name="main")
pipeline.run(
    filesystem(folder, file_glob="*", files_per_page=1000) | rows,
    loader_file_format="csv" if destination == "csv" else "parquet",
)
