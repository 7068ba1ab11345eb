"""A draft rehearsed on its sample: the real steps, in memory, on the rows that inference read."""

from __future__ import annotations

import io
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import cast

from msgspec import Struct, field

from filedge.authoring.draft import Draft
from filedge.authoring.infer.items import ColumnKey, source_model
from filedge.authoring.infer.sample import Sample, excerpt_of, read_sample
from filedge.authoring.profile import Profile, profile_of
from filedge.definition.items import ADDRESS, Item
from filedge.definition.pipeline import Definition
from filedge.engine.checks.file_rules import apply_rules
from filedge.engine.checks.rejections import removed_rows
from filedge.engine.checks.row_counts import GroupCounts
from filedge.engine.graph.dedupe import KeptRows
from filedge.engine.graph.join import BatchState, Result, Shared
from filedge.engine.graph.scheduler import Scheduler
from filedge.engine.planned_file import PlannedFile
from filedge.errors import DataError, FiledgeError, quoted
from filedge.libraries import Array, Ints, np
from filedge.readers.protocol import Excerpt, Format, SourceFile
from filedge.rows.arrays import as_text
from filedge.rows.convert.column import Hints
from filedge.scripts.process import Children
from filedge.sources.entries import DirectoryEntry
from filedge.sources.hashed_file import HashedFile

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
    trouble: str | None = None  # why there is no more to see
    failure: str | None = None  # why a run would fail the sample
    sample: Sample | None = None
    results: Mapping[str, Result] = {}
    flows: Mapping[str, Flow] = {}
    held_back: Sequence[str] = ()  # steps that run scripts, and were not run
    _profiles: dict[ColumnKey, Profile] = {}

    def read(self, item: str) -> int:
        return len(self.results[item].state.batch) + len(self.results[item].state.malformed)

    def parsed(self, item: str) -> Listing:
        batch = self.results[item].state.batch
        return _listing(batch.columns, batch.lines)

    def delivered(self, item: str) -> Listing:
        return _listing(self.results[item].delivered.columns, self.results[item].delivered.lines)

    def output(self, item: str, step: str) -> Listing:
        result = self.results[item]
        rows, gone = result.state.output(step), [cut.removal.rows for cut in result.removals if cut.step == step]
        # The duplicates of a dedupe go at the next join, but to the user they are its doing.
        kept = np.flatnonzero(~np.isin(rows.lines, result.state.batch.lines[np.concatenate([*gone, np.arange(0)])]))[
            :500
        ]
        return _listing({name: rows.cells(name).take(kept) for name in rows.columns}, rows.lines[kept])

    def removed(self, item: str, step: str) -> Listing:
        state, found = self.results[item].state, []
        if step == state.definition.typing_step(item):
            found += [(fault.line, ["rejected", fault.cause]) for fault in state.malformed[:500]]
        for cut in (cut.removal for cut in self.results[item].removals if cut.step == step):
            values = [None] * 500 if cut.values is None else cut.values[:500].to_pylist()
            for line, value in zip(state.batch.lines[cut.rows[:500]].tolist(), values, strict=False):
                why = " ".join(filter(None, [cut.column and f"{cut.column}:", value and quoted(value), cut.reason]))
                found.append((line, ["rejected" if cut.rejected else "dropped", why]))
        return Listing(["fate", "why"], sorted(found)[:500])

    def verdict(self) -> tuple[str, bool]:
        """What a run would make of the sample, and whether all is well."""
        if self.trouble or self.held_back or not self.results or not self.sample:
            return self.trouble or ("The scripts have not been rehearsed." if self.held_back else "Rehearsing…"), False
        if self.failure:
            return f"A run would fail this sample. {self.failure}", False
        read, delivered = sum(map(self.read, self.results)), sum(len(each.delivered) for each in self.results.values())
        rejected = sum(flow.rejected for flow in self.flows.values())
        removed_rows = f"{delivered:,} delivered + {rejected:,} rejected + {read - delivered - rejected:,} dropped"
        return (
            f"{'The sample' if self.sample.complete else 'Part of the sample'}: {read:,} read = {removed_rows}",
            not rejected,
        )

    def distinct(self, place: ColumnKey) -> list[str]:
        cells = self.results[place[0]].state.batch.columns.get(place[1]) if place[0] in self.results else None
        values = [] if cells is None else as_text(cells).drop_null().unique().to_pylist()
        return list({value.strip().lower(): value.strip() for value in values}.values())

    def profiled(self, place: ColumnKey) -> Profile | None:
        """Its profile, if that has been worked out already."""
        return self._profiles.get(place)

    def profile(self, place: ColumnKey) -> Profile | None:
        if place not in self._profiles and place[0] in self.results and place[1] in self.results[place[0]].state.base:
            self._profiles[place] = profile_of(self.results[place[0]].state, place[1])
        return self._profiles.get(place)


class Previewer:
    """Reads the sample again only when an edit changes how it is read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._key: object = None
        self._excerpt = Excerpt()
        self._sample: Sample | None = None
        self._trouble: str | None = None

    def preview(
        self, draft: Draft, *, run_scripts: bool = False, unless: Callable[[], bool] = lambda: False
    ) -> Preview:
        """`unless` says whether the draft has been overtaken by an edit, and the work can be spared."""
        if draft.sample is None:
            return Preview(
                trouble=f"This pipeline names no sample. To see rows: filedge author FILE --pipeline {draft.entry.id}"
            )
        with self._lock:
            if unless():
                return Preview()
            self._read(draft)
            preview = Preview(self._excerpt, self._trouble, sample=self._sample)
        if preview.trouble is None and draft.definition is None:
            preview.trouble = "The rows show once the pipeline has no errors."
        if preview.trouble is None and draft.definition:
            try:
                _rehearse(draft.definition, preview, draft.sample.name, run_scripts)
            except FiledgeError as error:
                preview.trouble = str(error)
        return preview

    def _read(self, draft: Draft) -> None:
        assert draft.sample
        items = {name: _lenient(item) for name, item in draft.definition.items.items()} if draft.definition else {}
        key = (draft.sample, draft.section("source"), items)
        if key == self._key:
            return
        self._key, self._sample, self._trouble, self._excerpt = key, None, None, Excerpt()
        try:
            source = (
                cast(Format, draft.definition.source) if draft.definition else source_model(draft.section("source"))
            )
            self._excerpt = excerpt_of(draft.sample, source, next((item.sheet for item in items.values()), None))
            self._sample = read_sample(draft.sample, source, items) if items else None
        except FiledgeError as error:
            self._trouble = str(error.at(file=draft.sample.name) if isinstance(error, DataError) else error)


def _lenient(item: Item) -> Item:
    """Only what decides how a file is cut up. A column that the sample lacks comes out empty, and spoils nothing."""
    kept = {*ADDRESS, "origin", "regex"}
    columns = {
        name: type(column).model_construct(
            **{key: getattr(column, key) for key in kept},
            optional=True,
            type="json" if column.type == "json" else "string",
        )
        for name, column in item.columns.items()
    }
    return item.model_copy(update={"columns": columns})


def _rehearse(definition: Definition, preview: Preview, name: str, run_scripts: bool) -> None:
    assert preview.sample
    sample, graph = preview.sample, definition.graph
    preview.held_back = [id for id, step in definition.steps.items() if step.options.has_script and not run_scripts]
    steps = [id for id in graph.order if not {id, *graph.ancestors[id]} & set(preview.held_back)]
    hints, kept_rows = Hints(lambda file: sample.metadata.presumes_point), KeptRows(None)
    faults = {item: [fault for fault in sample.malformed if fault.item == item] for item in sample.batches}
    with closing(Children()) as children:
        states = {
            item: BatchState(definition, item, 0, batch, faults[item], Shared(kept_rows, lambda *_: hints, children))
            for item, batch in sample.batches.items()
        }
        Scheduler(definition, steps).run(states)
    preview.results = {item: state.result() for item, state in states.items()}
    flows = {}
    for item, result in preview.results.items():
        counted = removed_rows(result)
        for id in steps:
            if definition.steps[id].item != item:
                continue
            gone = np.zeros(len(result.state.batch), bool)
            for cut in result.removals:
                if cut.step == id or cut.step in graph.ancestors[id]:
                    gone[cut.removal.rows] = True
            own = [(cut.removal.rejected, len(rows)) for cut, rows in counted if cut.step == id]
            malformed = len(result.state.malformed) * (id == definition.typing_step(item))
            rejected, dropped = (sum(count for outcome, count in own if outcome is each) for each in (True, False))
            flows[id] = Flow(int((~gone).sum()), rejected + malformed, dropped)
    preview.flows, preview.failure = flows, _failure(definition, sample, name, preview.results)


def _failure(definition: Definition, sample: Sample, name: str, results: Mapping[str, Result]) -> str | None:
    file = SourceFile(0, name, 0, io.BytesIO(), sample.metadata)
    counts = GroupCounts(definition, [PlannedFile(HashedFile(DirectoryEntry(name), 0, "", None))], [file])
    for result in results.values():
        counts.add(result)
    apply_rules(counts.files[0], complete=sample.complete)
    return next((f"{error.summary}." for error in counts.files[0].errors), None)
