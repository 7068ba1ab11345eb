"""Sorting a commit's rows into folders by the values of a column."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from urllib.parse import quote

from filedge.errors import DataError
from filedge.libraries import np, pa
from filedge.rows.arrays import as_text, whole

MOST_PARTITIONS = 10_000


def _folder_name(text: str) -> str:
    name = quote(text, safe="")
    return name if len(name) <= 100 else f"{name[:60].rstrip('%')}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"


class Partitions:
    def __init__(self, column: str | None, where: str) -> None:
        self.column, self.where, self.values = column, where, set[str]()

    def split(self, rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
        """Each folder's name, which is empty or ends in a slash, and its rows."""
        if (name := self.column) is None:
            yield "", rows
            return
        values = as_text(whole(rows[name])).fill_null("").dictionary_encode()
        self.values.update(texts := values.dictionary.to_pylist())
        if len(self.values) > MOST_PARTITIONS:
            advice = "Partition by a coarser column."
            cause = f"{name} has more values than the limit of {MOST_PARTITIONS:,} partitions"
            raise DataError(cause, subject=self.where, advice=advice)
        rows, start = rows.take(np.argsort(values.indices.to_numpy(), kind="stable")), 0
        for text, count in zip(texts, np.bincount(values.indices.to_numpy()).tolist(), strict=True):
            # The column stays in the files, and the folders take another name: readers would read `k=007` as 7.
            folder = f"by_{_folder_name(name)}={_folder_name(text) or '__HIVE_DEFAULT_PARTITION__'}/"
            yield folder, rows.slice(start, count)
            start += count
