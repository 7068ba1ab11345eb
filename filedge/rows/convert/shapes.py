"""Text grouped by shape: a value with every digit written as 9.

A column has few shapes however many rows it has. So a spelling is worked out once a shape, in Python, and then
applied to all rows at once by position.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from filedge.libraries import Array, Ints, Mask, np
from filedge.rows.arrays import from_bytes, text_bytes

LONGEST = 400  # no number or date is longer; a float written out in full comes nearest


class Shapes(Struct, frozen=True):
    data: Ints  # the values' bytes, end to end
    offsets: Ints
    index: Ints  # each row's index in `distinct`
    distinct: Sequence[str]

    @classmethod
    def of(cls, text: Array) -> Shapes:
        data, offsets = text_bytes(text.fill_null("") if text.null_count else text)
        nines = np.maximum(data, (data - np.uint8(ord("0")) < 10) * np.uint8(ord("9")))
        encoded = from_bytes(nines, offsets).dictionary_encode()
        distinct = [shape if len(shape) <= LONGEST else "?" for shape in encoded.dictionary.to_pylist()]
        return cls(data, offsets, encoded.indices.to_numpy().astype(np.intp), distinct)

    def each(self, by_shape: Sequence[Any], dtype: Any = "int32") -> Ints:
        """One value a shape, as one value a row."""
        values = np.array(by_shape, dtype)
        return np.full(len(self.index), values[0]) if len(values) == 1 else values[self.index]

    @property
    def blank(self) -> Mask:
        return self.each([not shape.strip() for shape in self.distinct], bool)

    def digits(self, spans: Sequence[tuple[int, int]]) -> Ints:
        """The whole number that stands in each row at its shape's span of bytes. An empty span is 0."""
        value = np.zeros(len(self.index), np.int32)
        lengths = [end - start for start, end in spans]
        if any(lengths):
            at = self.offsets[:-1] + self.each([start for start, _ in spans], np.intp)
            for digit in range(max(lengths)):
                longer = value * 10 + self.data.take(at + digit, mode="clip") - ord("0")
                value = longer if digit < min(lengths) else np.where(self.each(lengths) > digit, longer, value)
        return value


def byte_span(shape: str, span: tuple[int, int]) -> tuple[int, int]:
    """A regex group's span, in bytes. A group that took no part is empty."""
    return (0, 0) if span[0] < 0 else (len(shape[: span[0]].encode()), len(shape[: span[1]].encode()))
