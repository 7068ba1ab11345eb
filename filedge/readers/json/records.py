"""Splitting JSON text into records, one a line, without parsing it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from msgspec import Struct

from filedge.errors import DataError
from filedge.libraries import Ints, np
from filedge.readers import limits

Blocks = Iterator[tuple[bytes, bool]]


class Lines(Struct, frozen=True):
    data: bytes  # each line ends with LF
    first: int  # the line, or the record number, of the first
    count: int
    sole: bool = False  # it is the file's one record


def as_lines(blocks: Blocks, *, by_line: bool) -> Iterator[Lines]:
    """With `by_line`, a line is a record, unless the text turns out to be an array."""
    head, last = next(blocks)
    start = head.lstrip()[:1]
    if not start and last:
        raise DataError("the file is empty")
    blocks = chain([(head, last)], blocks)
    if start == b"[":
        return _split(chain([(head[head.index(b"[") + 1 :], last)], _after_first(blocks)), in_array=True)
    if not by_line and start not in (b"{", b""):
        raise DataError("this is not JSON: it starts with neither [ nor {", 1)
    return _lines(blocks) if by_line else _split(blocks, in_array=False)


def _after_first(blocks: Blocks) -> Blocks:
    next(blocks)
    yield from blocks


def _count(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))


def _lines(blocks: Blocks) -> Iterator[Lines]:
    rest, line = b"", 1
    for block, last in blocks:
        data = rest + block
        if b"\n" not in data and b"\r" in data[:-1]:
            data = data.replace(b"\r", b"\n")
        end = len(data) if last else data.rfind(b"\n") + 1
        if max(data.find(b"\n"), len(data) - data.rfind(b"\n")) > limits.MAX_RECORD_BYTES:
            raise limits.too_long(line + (_count(data) if 0 <= data.find(b"\n") <= limits.MAX_RECORD_BYTES else 0))
        data, rest = data[:end], data[end:]
        data += b"\n" * (not data.endswith(b"\n") and bool(data))
        _check_values(data, line)
        yield (lines := Lines(data, line, _count(data)))
        line += lines.count


def quotes_of(data: bytes) -> Ints:
    """Where strings start and end."""
    # With escaped backslashes and quotes out of the way, every quote that is left counts.
    unescaped = data.replace(b"\\\\", b"  ").replace(b'\\"', b"  ") if b"\\" in data else data
    return np.flatnonzero(np.frombuffer(unescaped, np.uint8) == ord('"'))


def nesting(data: bytes) -> tuple[Ints, Ints, Ints]:
    """The quotes; the brackets outside strings; and the depth after each of those."""
    view, quotes = np.frombuffer(data, np.uint8), quotes_of(data)
    square = view & np.uint8(0xDF)  # { and } become [ and ]
    brackets = np.flatnonzero((square == ord("[")) | (square == ord("]")))
    brackets = brackets[np.searchsorted(quotes, brackets) % 2 == 0]
    return quotes, brackets, np.cumsum(np.where(square[brackets] == ord("["), 1, -1))


def too_deep(line: int) -> DataError:
    return DataError(f"this record is nested deeper than the limit of {limits.MAX_JSON_DEPTH} levels", line)


def _check_values(data: bytes, first: int) -> None:
    most = limits.MAX_JSON_VALUES
    for line, record in enumerate(data.split(b"\n") if len(data) > most else (), first):
        if len(record) > most and sum(map(record.count, (b",", b"[", b"{"))) > most:
            raise _too_large(f"{most:,} values", line)


def _too_large(limit: str, line: int) -> DataError:
    return DataError(f"this record is larger than the limit of {limit}", line, advice="Ask for an array, or NDJSON.")


def _split(blocks: Blocks, *, in_array: bool) -> Iterator[Lines]:
    """The elements of an array, after its opening bracket; or else objects that follow one another."""
    held: list[bytes] = []
    number, size, scanned, closed = 1, 0, 0, False
    for block, last in blocks:
        if closed and block.strip():
            raise _text_after_array()
        held.append(block)
        size += len(block)
        # A long record is scanned again only when it has doubled.
        if closed or (size < 2 * scanned and not last and size <= limits.MAX_DOCUMENT_BYTES):
            continue
        data = b"".join(held)
        quotes, ends, closed = _record_ends(data, number, in_array=in_array)
        used = int(ends[-1]) + in_array if len(ends) else 0
        held = [rest := data[used:]]
        size = scanned = len(rest)
        if closed and rest.strip():
            raise _text_after_array()
        _check_sizes(ends, len(rest), number)
        if last and (not closed if in_array else bool(rest.strip())):
            advice = "The file may be cut short, or lack a quote."
            raise DataError("the JSON is never closed", number + len(ends), advice=advice)
        text = _one_per_line(memoryview(data)[:used], quotes, ends, in_array=in_array)
        _check_values(text, number)
        yield Lines(text, number, len(ends), sole=not in_array and last and number == len(ends) == 1)
        number += len(ends)


def _text_after_array() -> DataError:
    return DataError("there is more text after the array's closing bracket")


def _record_ends(data: bytes, first: int, *, in_array: bool) -> tuple[Ints, Ints, bool]:
    """The quotes; where each whole record ends; and whether the array closes. `first` is the first one's number."""
    quotes, brackets, depths = nesting(data)
    closes = in_array and bool((depths < 0).any())
    if in_array:
        commas = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(","))
        commas = commas[np.append(0, depths)[np.searchsorted(brackets, commas)] == 0]
        ends = commas[np.searchsorted(quotes, commas) % 2 == 0]
    else:
        ends = brackets[depths == 0] + 1
    if closes:
        closing = brackets[np.argmax(depths < 0)]
        ends = np.append(ends[ends < closing], closing)
    if depths.max(initial=0) > limits.MAX_JSON_DEPTH:
        raise too_deep(first + int(np.searchsorted(ends, brackets[np.argmax(depths > limits.MAX_JSON_DEPTH)])))
    return quotes, ends, closes


def _check_sizes(ends: Ints, unfinished: int, first: int) -> None:
    if max(unfinished, int(np.diff(ends, prepend=0).max(initial=0))) > limits.MAX_DOCUMENT_BYTES:
        raise _too_large(f"{limits.MAX_DOCUMENT_BYTES >> 20} MiB", first)


def _one_per_line(data: memoryview, quotes: Ints, ends: Ints, *, in_array: bool) -> bytes:
    """The text with a line end after each record, and none inside one."""
    text = np.frombuffer(data, np.uint8).copy()
    breaks = np.flatnonzero((text == 10) | (text == 13))
    # A line end inside a string is not JSON. As a control character it stays wrong, and splits no record.
    text[breaks] = np.where(np.searchsorted(quotes, breaks) % 2 == 0, 32, 1)
    if in_array:
        text[ends] = 10  # over the comma or the closing bracket
    else:
        text = np.insert(text, ends, 10)
    return text.tobytes()
