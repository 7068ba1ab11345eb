"""The top of a file, where its separator and header are looked for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from filedge.errors import DataError
from filedge.readers import limits
from filedge.readers.delimited.dialect import STAND_IN, Dialect
from filedge.readers.delimited.options import SEPARATORS, Delimited
from filedge.readers.encoding import decoded
from filedge.readers.tabular.non_data_lines import Record
from filedge.readers.tabular.quoting import records

LINE_END = re.compile(r"\r\n?|\n")


class Top:
    """The top of a file, as text."""

    def __init__(
        self, data: bytes, last: bool, options: Delimited, dialect: Dialect | None, size: int = 1 << 20
    ) -> None:
        self.complete = last and len(data) <= size
        end = len(data) if self.complete else max(data.rfind(b"\n", 0, size), data.rfind(b"\r", 0, size - 1)) + 1
        if not end and data:
            end = re.match(rb"[^\r\n]*(\r\n?|\n)?", data).end()  # type: ignore[union-attr]
            if end > limits.MAX_RECORD_BYTES or (end == len(data) and not last):
                raise DataError(f"its first line is longer than the limit of {limits.CHUNK_BYTES >> 20} MiB", 1)
        self.text = decoded(data[:end], 1)
        if self.complete and not self.text.strip():
            raise DataError("the file is empty")
        line = re.match(r'"?(?i:sep)=((?![\r\n"])[\0-\x7f])"?[,;\t]*(\r\n?|\n)', self.text)
        self.announced: str | None = line[1] if line else None
        if dialect and dialect.standard_separator == STAND_IN:
            self.announced = STAND_IN
        skipped = [end.end() for end in islice(LINE_END.finditer(self.text), max(options.skip_lines, bool(line)))]
        self.start = skipped[-1] if skipped else 0
        self.skipped = [Record(at, [self.text[a:b]]) for at, (a, b) in enumerate(pairwise([0, *skipped]), 1)]
        declared = [options.separator] if options.separator and len(options.separator.encode()) == 1 else []
        self.separators = [self.announced] if self.announced else list(dict.fromkeys([*declared, *SEPARATORS]))

    def line_at(self, at: int) -> int:
        return len(LINE_END.findall(self.text, 0, at)) + 1

    def records(self, at: int, separator: str) -> Iterator[Record]:
        line = self.line_at(at)
        for start, cells in records(self.text, separator, at):
            line += len(LINE_END.findall(self.text, at, start))
            at = start
            yield Record(line, cells)

    def line_starts(self) -> Iterator[int]:
        yield self.start
        ends = LINE_END.finditer(self.text, self.start)
        yield from (end.end() for end in islice(ends, limits.MAX_TITLE_LINES))
