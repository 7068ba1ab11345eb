"""CSV that is safe to open in a spreadsheet: no cell is run as a formula, and numbers stay numbers."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from typing import IO

from filedge.libraries import Array, np, pa, pc, pcsv
from filedge.rows.arrays import as_text, is_text, mask, present, slices, text_bytes, whole
from filedge.rows.write_json import joined

# With any apostrophes that the text starts with, so that taking one off again is never in doubt.
_FORMULA = r"'*([\t\r\n]|\s*[-+=@＝＋－＠])"
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)$"
_FIRST_BYTES = list(b"'\t\n\f\r -+=@\xef")


def guarded(text: Array) -> Array:
    data, offsets = text_bytes(text)
    if not len(data) or not np.isin(data.take(offsets[:-1], mode="clip"), _FIRST_BYTES).any():
        return text
    risky = mask(pc.match_substring_regex(text, f"^{_FORMULA}")) & ~mask(pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, joined(["'", text]), text)


def unguarded(text: Array) -> Array:
    risky = pc.match_substring_regex(text, f"^'{_FORMULA}")
    return pc.if_else(risky, pc.utf8_slice_codeunits(text, 1), text) if pc.any(risky).as_py() else text


def _cells(values: Array) -> Array:
    if not is_text(values):
        return as_text(values)
    text = guarded(values)
    data, offsets = text_bytes(text)
    # Also for the separators of other countries' spreadsheets, which would start a new cell.
    special = np.flatnonzero((data < 14) | (data == ord('"')) | (data == ord(",")) | (data == ord(";")))
    if not len(special):
        return text
    needs = np.zeros(len(text), bool)
    needs[np.searchsorted(offsets, special, "right") - 1] = True
    needs &= present(text)
    return pc.replace_with_mask(text, needs, joined(['"', pc.replace_substring(text.filter(needs), '"', '""'), '"']))


class Writer:
    def __init__(self, file: IO[bytes], names: Sequence[str]) -> None:
        self.file = file
        file.write(",".join(_cells(pa.array(names)).to_pylist()).encode() + b"\n")

    def write_table(self, rows: pa.Table) -> None:
        for part in slices(rows, 2 << 20):
            *cells, last = (_cells(whole(column)) for column in part.columns)
            lines = pc.binary_join_element_wise(
                *cells, joined([last.fill_null(""), "\n"]), ",", null_handling="replace"
            )
            self.file.write(text_bytes(lines)[0].data)

    def close(self) -> None: ...


def _records(file: IO[bytes], size: int) -> bytes:
    """About that many bytes, ending with a record. Arrow can lose a line end at the edge of its own blocks."""
    parts = [file.read(size), file.readline()]
    quotes = parts[0].count(b'"') + parts[1].count(b'"')
    while quotes % 2 and (line := file.readline()):
        parts.append(line)
        quotes += line.count(b'"')
    return b"".join(parts)


def read(file: IO[bytes]) -> Iterator[pa.Table]:
    """What a Writer wrote, as text."""
    header = next(csv.reader([_records(file, 0).decode(errors="replace")]), [])
    names = unguarded(pa.array(header, pa.string())).to_pylist()
    as_read = pcsv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
    )
    while block := _records(file, 8 << 20):
        layout = pcsv.ReadOptions(use_threads=False, column_names=names, block_size=len(block) + 1)
        rows = pcsv.read_csv(pa.py_buffer(b"\n" + block), layout, pcsv.ParseOptions(newlines_in_values=True), as_read)
        yield pa.table([unguarded(whole(column)) for column in rows.columns], names)
