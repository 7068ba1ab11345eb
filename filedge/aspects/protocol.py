"""What a kind of aspect provides: an observer of rows, of calls or of timings. Nothing it does reaches the rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import ClassVar, Literal

from msgspec import Struct, field
from msgspec.structs import asdict

from filedge.definition.options import AspectOptions
from filedge.definition.pipeline import Definition, Step
from filedge.libraries import pa
from filedge.rows.batch import Rows
from filedge.rows.verdict import Verdict


class Setting(Struct, frozen=True):
    """Where an aspect finds itself."""

    id: str
    pipeline: str
    root: Path
    definition: Definition
    steps: Sequence[str]  # those that it observes


class Observation(Struct, frozen=True):
    """One file's share of one batch, on its way into or out of a step."""

    step: str
    position: str
    item: str
    file_name: str
    file_hash: str
    part: int  # the batch's number in its file
    rows: pa.Table  # text before validate, typed after; with `_source_row`
    cancelled: Event = field(default_factory=Event)  # an observer that waits should give up once this is set

    @property
    def about(self) -> dict[str, str | int]:
        return {key: value for key, value in asdict(self).items() if key not in ("rows", "cancelled")}


class Span(Struct, frozen=True):
    """What one step did to one file. With no step it is the file as a whole, and with no file the whole run."""

    run: str  # 32 hexadecimal digits
    file_name: str
    file_hash: str
    step: str
    start: int  # nanoseconds since 1970
    end: int
    seconds: float = 0  # of work. Batches overlap, and small files share one
    rows_in: int = 0
    rejected: int = 0
    dropped: int = 0
    failed: bool = False

    @property
    def rows_out(self) -> int:
        return self.rows_in - self.rejected - self.dropped


class Observer:
    """An aspect for the length of one run. Several threads call it at once.

    A method raises DataError to fail the file, TransientError to be tried again, or another FiledgeError to stop.
    """

    def begin(self, hashes: Sequence[str], replayed: bool) -> None:
        """These files are about to be read from their start. `replayed`: they have been through before."""

    def observe(self, observation: Observation) -> None:
        """Rows on their way into or out of a step. A file that is tried again is observed again."""

    def record(self, spans: Sequence[Span]) -> None:
        """Files' spans come before they commit. The run's comes last, with each step's totals."""

    def call(self, step: Step, rows: Rows, run: Callable[[Rows], Verdict]) -> Verdict:
        return run(rows)

    def close(self) -> None: ...


class Aspect(AspectOptions):
    """A kind's options, from which each run opens an observer."""

    # Whether its observer gets `observe` or `record`. One that `wraps` gets `call`.
    sees: ClassVar[Literal["rows", "spans", "nothing"]] = "rows"
    # Whether the run's summary shows its steps' totals.
    summarises: ClassVar[bool] = False

    def open(self, setting: Setting) -> Observer:
        """Called once, before a run reads any file. A dry run opens no aspect."""
        raise NotImplementedError
