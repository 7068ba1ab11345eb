"""A draft previewed on its sample: the real steps and checks, in memory, on the rows that inference read."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from msgspec import Struct, field
from msgspec.structs import replace

from filedge.authoring.draft import Draft
from filedge.authoring.infer.items import ColumnKey, source_model
from filedge.authoring.infer.sample import Sample, excerpt_of, read_sample
from filedge.authoring.profile import Profile, profile_of
from filedge.definition.items import ADDRESS, Column, Item
from filedge.definition.pipeline import Definition
from filedge.engine.checks.formats import UnsettledSpelling
from filedge.engine.checks.rejections import removed_rows
from filedge.engine.checks.validate_sample import validate_sample
from filedge.engine.graph.join import Result
from filedge.errors import DataError, FiledgeError, quoted
from filedge.libraries import Array, Ints, np
from filedge.readers.protocol import Excerpt, Format, Parsed
from filedge.rows.arrays import as_text

SHOWN_CELLS = 20_000


class Listing(Struct, frozen=True):
    """Rows to show, each after its line."""

    names: Sequence[str]
    rows: Sequence[tuple[int, Sequence[str | None]]]


def _listing(columns: Mapping[str, Array], lines: Ints) -> Listing:
    most = min(500, SHOWN_CELLS // max(1, len(columns)))
    cells = zip(*(as_text(values[:most]).to_pylist() for values in columns.values()), strict=True)
    return Listing(list(columns), list(zip(lines[:most].tolist(), cells, strict=True)))


class Flow(Struct, frozen=True):
    """The sample's rows at one step."""

    left: int  # after it
    rejected: int
    dropped: int


class Preview(Struct):
    excerpt: Excerpt = field(default_factory=Excerpt)
    error: str | None = None  # why there is no more to see
    failures: Sequence[DataError] = ()  # why a run would fail the sample
    sample: Sample | None = None
    results: Mapping[str, Result] = {}
    flows: Mapping[str, Flow] = {}
    held_back: Sequence[str] = ()  # steps that run scripts, and were not run
    _profiles: dict[ColumnKey, Profile] = {}

    @property
    def fails(self) -> bool:
        return bool(self.error or self.failures)

    def read(self, item: str) -> int:
        return len(self.results[item].state.batch) + len(self.results[item].state.malformed)

    def parsed(self, item: str) -> Listing:
        batch = self.results[item].state.batch
        return _listing(batch.columns, batch.lines)

    def delivered(self, item: str) -> Listing:
        return _listing(self.results[item].delivered.columns, self.results[item].delivered.lines)

    def output(self, item: str, step: str) -> Listing:
        result = self.results[item]
        rows, gone = result.state.output(step), [each.removal.rows for each in result.removals if each.step == step]
        # The duplicates of a dedupe go at the next join, but to the user they are its doing.
        kept = np.flatnonzero(~np.isin(rows.lines, result.state.batch.lines[np.concatenate([*gone, np.arange(0)])]))[
            :500
        ]
        return _listing({name: rows.cells(name).take(kept) for name in rows.columns}, rows.lines[kept])

    def removed(self, item: str, step: str) -> Listing:
        state, found = self.results[item].state, []
        if step == state.definition.typing_step(item):
            found += [(record.line, ["rejected", record.cause]) for record in state.malformed[:500]]
        for removal in (each.removal for each in self.results[item].removals if each.step == step):
            values = [None] * 500 if removal.values is None else removal.values[:500].to_pylist()
            for line, value in zip(state.batch.lines[removal.rows[:500]].tolist(), values, strict=False):
                why = " ".join(
                    filter(None, [removal.column and f"{removal.column}:", value and quoted(value), removal.reason])
                )
                found.append((line, ["rejected" if removal.rejected else "dropped", why]))
        return Listing(["outcome", "why"], sorted(found)[:500])

    def verdict(self) -> tuple[str, bool]:
        """What a run would make of the sample, and whether all is well."""
        if self.error:
            return self.error, False
        if self.failures:
            return f"A run would fail this sample. {self.failures[0].summary}.", False
        if self.held_back or not self.results or not self.sample:
            return "The scripts have not been run." if self.held_back else "Previewing…", False
        read, delivered = sum(map(self.read, self.results)), sum(len(each.delivered) for each in self.results.values())
        rejected = sum(flow.rejected for flow in self.flows.values())
        removed_rows = f"{delivered:,} delivered + {rejected:,} rejected + {read - delivered - rejected:,} dropped"
        if not self.sample.complete:
            rest = "`filedge validate` checks the rest, and any control totals"
            return f"Part of the sample: {read:,} read = {removed_rows}. {rest}.", False
        return f"The sample: {read:,} read = {removed_rows}", not rejected

    def distinct(self, key: ColumnKey) -> list[str]:
        cells = self.results[key[0]].state.batch.columns.get(key[1]) if key[0] in self.results else None
        values = [] if cells is None else as_text(cells).drop_null().unique().to_pylist()
        return list({value.strip().lower(): value.strip() for value in values}.values())

    def profiled(self, key: ColumnKey) -> Profile | None:
        """Its profile, if that has been worked out already."""
        return self._profiles.get(key)

    def profile(self, key: ColumnKey) -> Profile | None:
        if key not in self._profiles and key[0] in self.results and key[1] in self.results[key[0]].state.base:
            doubts = (each for each in self.failures if isinstance(each, UnsettledSpelling) and each.key == key)
            self._profiles[key] = profile_of(self.results[key[0]].state, key[1], next(doubts, None))
        return self._profiles.get(key)


class _Reading(Struct, frozen=True):
    excerpt: Excerpt = field(default_factory=Excerpt)
    sample: Sample | None = None
    error: str | None = None
    failure: DataError | None = None  # with the pipeline's own columns. The sample is then read leniently


class Previewer:
    """Reads the sample again only when an edit changes how it is read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._key: object = None
        self._reading = _Reading()

    def preview(
        self, draft: Draft, *, run_scripts: bool = False, unless: Callable[[], bool] = lambda: False
    ) -> Preview:
        """`unless` says whether the draft has been overtaken by an edit, and the work can be spared."""
        if draft.sample is None:
            return Preview(
                error=f"This pipeline names no sample. To see rows: filedge author FILE --pipeline {draft.entry.id}"
            )
        with self._lock:
            if unless():
                return Preview()
            reading = self._read(draft, draft.sample)
        preview = Preview(reading.excerpt, reading.error, sample=reading.sample)
        if not (draft.definition and reading.sample):
            return replace(preview, error=reading.error or "The rows show once the pipeline has no errors.")
        try:
            return _checked(draft.definition, draft.sample.name, reading, run_scripts)
        except FiledgeError as error:
            return replace(preview, error=str(error))

    def _read(self, draft: Draft, path: Path) -> _Reading:
        source = cast(Format, draft.definition.source) if draft.definition else None
        items = draft.definition.items if draft.definition else {}
        items = {name: _as_read(item, bool(source and source.reads_types)) for name, item in items.items()}
        if (key := (path, draft.section("source"), items)) != self._key:
            self._key, self._reading = key, _read(path, source or draft.section("source"), items)
        return self._reading


def _read(path: Path, source: Format | Mapping[str, Any], items: Mapping[str, Item]) -> _Reading:
    excerpt = Excerpt()
    try:
        format = source if isinstance(source, Format) else source_model(source)
        excerpt = excerpt_of(path, format, next((item.sheet for item in items.values()), None))
        try:
            return _Reading(excerpt, read_sample(path, format, items) if items else None)
        except DataError as error:
            # A column that the sample lacks fails it, but the others are still worth showing.
            lenient = {name: _as_read(item, False, optional=True) for name, item in items.items()}
            return _Reading(excerpt, read_sample(path, format, lenient), failure=error.at(file=path.name))
    except FiledgeError as error:
        return _Reading(excerpt, error=str(error.at(file=path.name) if isinstance(error, DataError) else error))


def _as_read(item: Item, with_types: bool, *, optional: bool = False) -> Item:
    """With only the options that a reader looks at."""

    def as_read(column: Column) -> Column:
        if with_types or item.has_summary_rows:
            return column.model_copy(update={"required": False, "optional": optional or column.optional})
        kept = {key: getattr(column, key) for key in (*ADDRESS, "origin", "regex")}
        kept["type"] = "json" if column.type == "json" else "string"
        return Column.model_construct(**kept, optional=optional or column.optional)

    return item.model_copy(update={"columns": {name: as_read(column) for name, column in item.columns.items()}})


def _checked(definition: Definition, name: str, reading: _Reading, run_scripts: bool) -> Preview:
    sample, graph = cast(Sample, reading.sample), definition.graph
    held_back = [id for id, step in definition.steps.items() if step.options.has_script and not run_scripts]
    if held_back:
        runnable = (id for id in graph.order if {id, *graph.ancestors[id]}.isdisjoint(held_back))
        definition = replace(definition, graph=graph.sliced(runnable))
    parsed = Parsed(list(sample.batches.items()), list(sample.malformed))
    file, results = validate_sample(definition, name, parsed, sample.metadata, complete=sample.complete)
    # A script may put right what is wrong with the file as a whole, but takes back no rejection.
    failures = [reading.failure] if reading.failure else []
    failures += file.row_errors if held_back else file.errors
    error = None if results else "\n".join(map(str, file.errors))
    flows = {id: _flow(results[definition.steps[id].item], id) for id in definition.graph.order if results}
    return Preview(reading.excerpt, error, failures, sample, results, flows, held_back)


def _flow(result: Result, id: str) -> Flow:
    state = result.state
    gone = np.zeros(len(state.batch), bool)
    for step, removal in result.removals:
        if step == id or step in state.definition.graph.ancestors[id]:
            gone[removal.rows] = True
    own = [(removal.rejected, len(rows)) for (step, removal), rows in removed_rows(result) if step == id]
    malformed = len(state.malformed) * (id == state.definition.typing_step(state.item))
    rejected, dropped = (sum(count for is_rejected, count in own if is_rejected is each) for each in (True, False))
    return Flow(int((~gone).sum()), rejected + malformed, dropped)
