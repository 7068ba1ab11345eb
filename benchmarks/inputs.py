"""Seeded benchmark inputs: an orders table of ten mixed columns, in each format and spelling."""

from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

WORDS = ["rush", "gift", "bulk", "return", "café", "pallet", "retail", "online", "spare", "sample"]
COUNTRIES = ["DE", "FR", "NA", "US", "GB", "BR", "JP", "NL"]
STATUSES = ["paid", "pending", "refunded", "cancelled"]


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


def write_csv(path: Path, rows: int, start: int = 0, *, european: bool = False) -> None:
    with path.open("wb") as out:
        out.write((";" if european else ",").join(orders(1).column_names).encode() + b"\n")
        for done in range(0, rows, 500_000):
            out.write(csv_text(orders(min(500_000, rows - done), start + done), european=european))


def write_ndjson(path: Path, rows: int, start: int = 0) -> None:
    with path.open("wb") as out:
        for done in range(0, rows, 500_000):
            table, parts = orders(min(500_000, rows - done), start + done), []
            for field in table.schema:
                quote = '"' if pa.types.is_string(field.type) or pa.types.is_temporal(field.type) else ""
                parts.append(joined(f'"{field.name}":{quote}', table[field.name].cast(pa.string()), quote))
            out.write(lines(joined("{", joined(*parts, by=","), "}")))


def write_parquet(path: Path, rows: int, start: int = 0) -> None:
    pq.write_table(orders(rows, start), path, row_group_size=250_000)


def write_excel(path: Path, rows: int, start: int = 0) -> None:
    book, table = openpyxl.Workbook(write_only=True), orders(rows, start)
    sheet = book.create_sheet("Orders")
    sheet.append(table.column_names)
    for row in table.to_pylist():
        sheet.append(list(row.values()))
    book.save(path)
