"""The sums that totals and balances are held against: of all of a file's rows, and of those above each of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from heapq import heappop, heappush

from msgspec import Struct, field

from filedge.engine.checks.gaps import Gaps, named_sums, note_gaps
from filedge.engine.checks.ledger import Position, positions
from filedge.engine.graph.join import Result
from filedge.errors import DataError
from filedge.libraries import Ints
from filedge.readers.protocol import ReadMetadata
from filedge.rows.arrays import counts_by_file


class RunningSums(Struct):
    """Those of one item in one file."""

    end: Position = Position()  # after the rows so far
    before: dict[int, Position] = {}  # by line, for the summary rows and gaps that have been passed
    awaited: list[int] = []  # a heap of the lines that have not
    summary_rows_seen: int = 0
    gaps: Gaps = field(default_factory=Gaps)
    named_sum: DataError | None = None  # about the first full row that is in doubt

    def await_lines(self, lines: Iterable[int]) -> None:
        for line in lines:
            heappush(self.awaited, line)

    def reached(self, lines: Ints) -> dict[int, int]:
        """The awaited lines up to the end of these, each with the number of these that are above it."""
        found = {}
        while self.awaited and self.awaited[0] <= lines[-1] + 1:
            line = heappop(self.awaited)
            found[line] = int(lines.searchsorted(line))
        return found


def add_batch(
    result: Result, files: Mapping[int, tuple[RunningSums, ReadMetadata]], *, is_lone: bool, detects_totals: bool
) -> None:
    """`files` has those with rows in the batch. In a group of several, each is there whole."""
    state, item = result.state, result.state.definition.items[result.state.item]
    own = {number: running for number, (running, _) in files.items()}
    is_first, detects_totals = not next(iter(own.values())).end.rows, detects_totals and not item.match
    for running, metadata in files.values() if item.has_summary_rows else ():
        rows = metadata.summary_rows[running.summary_rows_seen :]
        running.summary_rows_seen += len(rows)
        running.await_lines(row.line for row in rows if row.item == state.item)
    if detects_totals:
        for number, line in note_gaps(result, {number: each.gaps for number, each in own.items()}, is_first=is_first):
            own[number].await_lines([line, line + 1])
    # What a lone file's last batch needs is not known before it comes.
    if item.controlled or is_lone or any(each.awaited for each in own.values()):
        _advance(result, own)
    for number, error in named_sums(result, None if is_first else own[0].end.sums) if detects_totals else ():
        own[number].named_sum = own[number].named_sum or error


def _advance(result: Result, own: Mapping[int, RunningSums]) -> None:
    state, spans, start = result.state, {}, 0
    for number, size in counts_by_file(state.batch.files):
        spans[number] = start, size, own[number].reached(state.batch.lines[start : start + size])
        start += size
    values = {name: state.figures(name).values for name in state.definition.items[state.item].summable}
    cuts = {start + cut for start, size, lines in spans.values() for cut in (0, size, *lines.values())}
    found = positions(values, len(state.batch), cuts)
    for number, (start, size, lines) in spans.items():
        running = own[number]
        offset = running.end - found[start]
        running.before.update({line: found[start + cut] + offset for line, cut in lines.items()})
        running.end = found[start + size] + offset
