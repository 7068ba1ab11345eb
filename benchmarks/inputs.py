"""Seeded benchmark inputs: an orders table of ten mixed columns, in each format, spelling and shape."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from timing import CACHE

WORDS = ["rush", "gift", "bulk", "return", "café", "pallet", "retail", "online", "spare", "sample"]
COUNTRIES = ["DE", "FR", "NA", "US", "GB", "BR", "JP", "NL"]
STATUSES = ["paid", "pending", "refunded", "cancelled"]
COLUMNS = {"order_id": "string", "customer_id": "integer", "booked_on": "date", "created_at": "datetime"}
COLUMNS |= {"amount": "decimal", "quantity": "integer", "country": "string", "status": "string"}
COLUMNS |= {"express": "boolean", "note": "string"}
WIDTHS = dict(zip(COLUMNS, (14, 7, 11, 20, 8, 3, 3, 10, 6, 24), strict=True))


def joined(*parts, by=""):
    return pc.binary_join_element_wise(*parts, by)


def padded(numbers, width):
    return pc.utf8_lpad(pa.array(numbers).cast(pa.string()), width, "0")


def orders(rows: int, start: int = 0) -> pa.Table:
    """Typed rows, the same for the same arguments."""
    random = np.random.default_rng(start)

    def pick(words):
        return pa.array(words).take(random.integers(0, len(words), rows))

    cents = random.integers(1, 500_000, rows)
    seconds = 1_924_992_000 + random.integers(0, 365 * 86_400, rows)
    amount = joined(padded(cents // 100, 1), padded(cents % 100, 2), by=".")
    note = joined(pick(WORDS), pick(WORDS), by=" ")
    return pa.table(
        {
            "order_id": joined("ORD-", padded(np.arange(start, start + rows), 9)),
            "customer_id": random.integers(1, 1_000_000, rows),
            "booked_on": pa.array((seconds // 86_400).astype("int32")).cast(pa.date32()),
            "created_at": pa.array(seconds).cast(pa.timestamp("s")),
            "amount": amount.cast(pa.decimal128(18, 2)),
            "quantity": random.integers(1, 100, rows),
            "country": pick(COUNTRIES),
            "status": pick(STATUSES),
            "express": random.random(rows) < 0.2,
            "note": pc.if_else(random.random(rows) < 0.1, joined(note, pick(WORDS), by=", "), note),
        }
    )


def csv_text(table: pa.Table, *, european: bool = False) -> bytes:
    """Rows without a header, quoted only where needed. `european` is `;`, a decimal comma and day first."""
    cells = {name: table[name].cast(pa.string()) for name in table.column_names}
    if european:
        cells["amount"] = pc.replace_substring(cells["amount"], ".", ",")
        for name in ("booked_on", "created_at"):
            cells[name] = pc.replace_substring_regex(cells[name], r"^(\d+)-(\d+)-(\d+)", r"\3.\2.\1")
    else:
        note = cells["note"]
        cells["note"] = pc.if_else(pc.match_substring(note, ","), joined('"', note, '"'), note)
    return lines(joined(*cells.values(), by=";" if european else ","))


def lines(text) -> bytes:
    return ("\n".join(text.to_pylist()) + "\n").encode()


def write_csv(path: Path, rows: int, start: int = 0, *, european: bool = False, table=orders, step=500_000) -> None:
    with path.open("wb") as out:
        out.write((";" if european else ",").join(table(1).column_names).encode() + b"\n")
        for done in range(0, rows, step):
            out.write(csv_text(table(min(step, rows - done), start + done), european=european))


def write_json(path: Path, rows: int, start: int = 0, *, array: bool = False) -> None:
    with path.open("wb") as out:
        for done in range(0, rows, 500_000):
            table, parts = orders(min(500_000, rows - done), start + done), []
            for column in table.schema:
                quote = '"' if pa.types.is_string(column.type) or pa.types.is_temporal(column.type) else ""
                parts.append(joined(f'"{column.name}":{quote}', table[column.name].cast(pa.string()), quote))
            text = lines(joined(",{" if array else "{", joined(*parts, by=","), "}"))
            out.write(b"[" + text[1:] if array and not done else text)
        out.write(b"]" * array)


def write_fixed(path: Path, rows: int, start: int = 0) -> None:
    with path.open("wb") as out:
        for done in range(0, rows, 500_000):
            table = orders(min(500_000, rows - done), start + done)
            out.write(lines(joined(*(pc.utf8_rpad(table[name].cast(pa.string()), n) for name, n in WIDTHS.items()))))


def wide(rows: int, start: int = 0) -> pa.Table:
    table = orders(rows, start)
    turned = (
        (f"{name}_{at}", table[name].take((np.arange(rows) + at) % rows))
        for at in range(1, 56)
        for name in table.column_names[:9]
    )
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | dict(list(turned)[:490]))


def long_text(rows: int, start: int = 0) -> pa.Table:
    words = pa.array(WORDS).take(np.random.default_rng(start).integers(0, len(WORDS), rows * 1200))
    return orders(rows, start).set_column(
        9, "note", pc.binary_join(pa.ListArray.from_arrays(np.arange(rows + 1) * 1200, words), " ")
    )


def spoilt(rows: int, start: int = 0) -> pa.Table:
    table = orders(rows, start)
    return table.set_column(
        5, "quantity", pc.if_else(np.arange(rows) % 20 == 7, "n/a", table["quantity"].cast(pa.string()))
    )


def write_parquet(path: Path, rows: int, start: int = 0) -> None:
    with pq.ParquetWriter(path, orders(1).schema) as writer:
        for done in range(0, rows, LARGE.rows):
            writer.write_table(orders(min(LARGE.rows, rows - done), start + done), row_group_size=250_000)


def write_excel(path: Path, rows: int, start: int = 0) -> None:
    book, table = openpyxl.Workbook(write_only=True), orders(rows, start)
    sheet = book.create_sheet("Orders")
    sheet.append(table.column_names)
    for row in table.to_pylist():
        sheet.append(list(row.values()))
    book.save(path)


@dataclass(frozen=True)
class Input:
    name: str
    rows: int  # of each file
    files: int = 1
    format: str = "csv"
    write: Callable[[Path, int, int], None] = write_csv
    columns: Mapping[str, object] = field(default_factory=lambda: COLUMNS)
    start: int = 0

    def folder(self) -> Path:
        """It is made once, in the user's cache folder."""
        folder, extension = (
            CACHE / "inputs" / self.name,
            {"excel": "xlsx", "fixed_width": "txt"}.get(self.format, self.format),
        )
        if not folder.exists():
            scratch = folder.with_suffix(".part")
            scratch.mkdir(parents=True, exist_ok=True)
            for at in range(self.files):
                self.write(scratch / f"orders_{at:04}.{extension}", self.rows, self.start + at * self.rows)
            scratch.rename(folder)
            time.sleep(1)  # a run waits for files that were written just now
        return folder

    def small(self) -> "Input":
        return replace(self, name=f"{self.name} of 100", rows=100, start=self.start * 100 // self.rows)

    def tenfold(self) -> "Input":
        return replace(self, name=f"{self.name} x10", rows=self.rows * 10, start=self.start * 10)

    def file(self) -> Path:
        return min(self.folder().iterdir())


_STARTS = np.cumsum([1, *WIDTHS.values()]).tolist()
_CUT = {
    name: {"type": COLUMNS[name], "start": at, "width": n}
    for (name, n), at in zip(WIDTHS.items(), _STARTS, strict=False)
}
_WIDE = {name: COLUMNS[name.rstrip("0123456789").removesuffix("_")] for name in wide(1).column_names}
ONE, MANY, LARGE = Input("one", 100), Input("many", 100, 1_000), Input("large", 2_000_000)
MEDIUM, CHANGES = Input("medium", 200_000), Input("changes", 2_000_000, start=1_000_000)
EUROPEAN = Input("european", 2_000_000, write=partial(write_csv, european=True))
WIDE = Input("wide", 40_000, write=partial(write_csv, table=wide, step=10_000), columns=_WIDE)
LONG = Input("long-text", 25_000, write=partial(write_csv, table=long_text, step=5_000))
SPOILT = Input("spoilt", 2_000_000, write=partial(write_csv, table=spoilt))
FORMATS = [
    Input("ndjson", 2_000_000, format="ndjson", write=write_json),
    Input("json", 2_000_000, format="json", write=partial(write_json, array=True)),
    Input("parquet", 2_000_000, format="parquet", write=write_parquet),
    Input("excel", 100_000, format="excel", write=write_excel),
    Input("fixed-width", 2_000_000, format="fixed_width", write=write_fixed, columns=_CUT),
]
