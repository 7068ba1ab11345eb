"""Corrected dead letters, as the audit keeps them: JSON, with each row's item, original line and cells."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from filedge.libraries import np, pa
from filedge.readers.protocol import Chunk, Items, Parsed, SourceFile, read_columns
from filedge.rows.batch import Batch


class _Rows(Chunk, frozen=True):
    rows: Sequence[dict[str, Any]]


class CorrectionReader(Struct, frozen=True):
    items: Items

    def split(self, file: SourceFile) -> Iterator[_Rows]:
        content = json.load(file.stream)
        file.metadata.presumes_point = content["presumes_point"]
        yield _Rows(file, file.size, content["rows"])

    def parse(self, chunks: Sequence[_Rows]) -> Parsed:
        parsed = Parsed()
        for name, item in self.items.items():
            rows = sorted((row for row in chunks[0].rows if row["item"] == name), key=lambda row: row["line"])
            columns = {
                each: pa.array([row["cells"].get(each) for row in rows], pa.string()) for each in read_columns(item)
            }
            native = {each: np.array([each in row["plain"] for row in rows], bool) for each in columns}
            lines = np.array([row["line"] for row in rows], np.int64)
            typed = {each: flags for each, flags in native.items() if flags.any()}
            parsed.batches.append((name, Batch(columns, np.zeros(len(rows), np.int32), lines, typed)))
        return parsed
