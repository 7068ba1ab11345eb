"""Where the quoted cells and the records of delimited text are.

pyarrow accepts an unclosed quote and reads "x"y as xy, so the quoting is checked here, for all bytes at once.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

from filedge.libraries import Ints, Mask, np

QUOTE, LF, CR = b'"\n\r'


class Scan:
    """`data` starts at the start of a record."""

    def __init__(self, data: bytes, separator: str) -> None:
        self.data = data
        self.view = np.frombuffer(data, np.uint8)
        self.separator = ord(separator)
        self.flips: Ints = np.zeros(0, int)  # where quoted text starts or ends
        self.strays: Ints = self.flips  # closing quotes that have text straight after them
        self.unopened: Ints = self.flips  # quotes in the middle of a cell that are closed at the end of a later one
        if b'"' in data:
            self._find_quotes()

    def _find_quotes(self) -> None:
        view, quotes = self.view, np.flatnonzero(self.view == QUOTE)
        beside = _table(self.separator, LF, CR, QUOTE)
        if _are_whole(view, quotes, beside):
            self.flips = quotes
            return
        # Some quote is plain text, as in 9" tin. Take them in runs: an even run changes nothing, an odd run at the
        # start of a cell goes in or out, and any other odd run ends up outside.
        firsts = np.flatnonzero(np.diff(quotes, prepend=-2) != 1)
        starts, lengths = quotes[firsts], np.diff(firsts, append=len(quotes))
        odd, at_start = lengths % 2 == 1, beside[view.take(starts - 1, mode="clip")]
        toggles = np.cumsum(odd & at_start)
        inside = (toggles - np.maximum.accumulate(np.where(odd & ~at_start, toggles, 0))) % 2 == 1
        was_inside = np.concatenate([[False], inside[:-1]])
        closing = np.where(was_inside, odd, at_start & ~odd)
        self.flips = starts[inside != was_inside]
        following = view.take(starts + lengths, mode="clip")
        at_end, is_text = beside[following], odd & ~at_start & ~was_inside
        self.strays = starts[closing & ~at_end]
        # As in 2.50"Table, round", which has lost a separator.
        pairs = np.flatnonzero((is_text & ~at_end & (following != ord(" ")))[:-1] & (is_text & at_end)[1:])
        if len(pairs):
            opening, closing, separators = starts[pairs], starts[pairs + 1], np.flatnonzero(view == self.separator)
            is_split = separators.searchsorted(opening) < separators.searchsorted(closing)
            self.unopened = opening[is_split & (self.lines_before(opening) == self.lines_before(closing))]

    @property
    def unclosed(self) -> int | None:
        """Where the quote opens that is still open at the end."""
        return int(self.flips[-1]) if len(self.flips) % 2 else None

    def outside(self, offsets: Ints) -> Ints:
        return offsets[np.searchsorted(self.flips, offsets) % 2 == 0] if len(self.flips) else offsets

    def last_end(self) -> int:
        """The end of the last whole record, or 0. A CR at the very end may be half of a CRLF, and does not count."""
        for since in (max(0, len(self.view) - 4096), 0):
            ends = self.outside(self._line_ends(since)) + 1
            if len(ends) and ends[-1] == len(self.view) and self.view[-1] == CR:
                ends = ends[:-1]
            if len(ends):
                return int(ends[-1])
        return 0

    def _line_ends(self, since: int = 0) -> Ints:
        view = self.view[since:]
        ends = view == LF
        if self.data.find(b"\r", since) >= 0:
            ends |= (view == CR) & ~np.append(ends[1:], False)
        return np.flatnonzero(ends) + since

    @cached_property
    def line_ends(self) -> Ints:
        return self._line_ends()

    @cached_property
    def bounds(self) -> Ints:
        """Where each record starts, and then where the last one ends."""
        ends = self.outside(self.line_ends) + 1
        torn = len(self.view) > (ends[-1] if len(ends) else 0)
        return np.concatenate([[0], ends, [len(self.view)] if torn else ends[:0]])

    def lines_before(self, offsets: Ints | int) -> Ints:
        return np.asarray(self.line_ends.searchsorted(offsets))

    def widths(self) -> Ints:
        """Each record's number of cells."""
        return np.diff(np.searchsorted(self.outside(np.flatnonzero(self.view == self.separator)), self.bounds)) + 1


def has_only_whole_quotes(data: bytes) -> bool:
    """Whether every quote encloses a cell or is doubled in one, whichever the separator is."""
    view = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(view == QUOTE)
    return len(quotes) % 2 == 0 and _are_whole(view, quotes, _table(*b",;|\t", LF, CR, QUOTE))


def _are_whole(view: Ints, quotes: Ints, beside: Mask) -> bool:
    # Clipping makes a quote at either end of the data its own neighbour.
    before, after = view.take(quotes[::2] - 1, mode="clip"), view.take(quotes[1::2] + 1, mode="clip")
    return bool(beside.take(before).all() and beside.take(after).all())


@lru_cache
def _table(*members: int) -> Mask:
    table = np.zeros(256, bool)
    table[list(members)] = True
    return table


@lru_cache
def _cell(separator: str) -> re.Pattern[str]:
    end = re.escape(separator)
    return re.compile(rf'(?:"((?:[^"]++|"")*+)"|([^{end}\r\n]*+))({end}|\r\n?|\n|\Z)')


def record_at(text: str, at: int, separator: str, most: int = 1 << 15) -> tuple[list[str], int]:
    """The cells of the record that starts at `at`, and where it ends. For the few records that are looked at singly."""
    cells: list[str] = []
    for found in _cell(separator).finditer(text, at):  # with no gaps, since an unquoted cell matches anything
        inside, bare, end = found.groups()
        cells.append(bare if inside is None else inside.replace('""', '"'))
        if end != separator or len(cells) == most:
            return cells, found.end()
    return cells, at


def records(text: str, separator: str, at: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Where each record starts, and its cells."""
    while at < len(text):
        cells, end = record_at(text, at, separator)
        yield at, cells
        at = end
