"""A draft rehearsed on its sample: the real steps, in memory, on the rows that inference read."""

from __future__ import annotations

import io
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import cast

from msgspec import Struct, field

from filedge.authoring.draft import Draft
from filedge.authoring.infer.items import Place, source_model
from filedge.authoring.infer.sample import Sample, excerpt_of, read_sample
from filedge.authoring.profile import Profile, profile_of
from filedge.definition.items import ADDRESS, Item
from filedge.definition.pipeline import Definition
from filedge.engine.checks.rejections import fates
from filedge.engine.checks.row_counts import Ledger
from filedge.engine.graph.dedupe import Survivors
from filedge.engine.graph.join import Result, Work
from filedge.engine.graph.scheduler import Schedule
from filedge.errors import DataError, FiledgeError, quoted
from filedge.libraries import Array, Ints, np
from filedge.readers.protocol import Excerpt, Format, SourceFile
from filedge.rows.arrays import as_text
from filedge.rows.convert.column import Hints
from filedge.scripts.process import Children
from filedge.sources.hashed_file import Arrival
from filedge.sources.listing import Sighting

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


class Look(Struct):
    excerpt: Excerpt = field(default_factory=Excerpt)
    trouble: str | None = None  # why there is no more to see
    failure: str | None = None  # why a run would fail the sample
    sample: Sample | None = None
    results: Mapping[str, Result] = {}
    flows: Mapping[str, Flow] = {}
    held_back: Sequence[str] = ()  # steps that run scripts, and were not run
    _profiles: dict[Place, Profile] = {}

    def read(self, item: str) -> int:
        return len(self.results[item].work.batch) + len(self.results[item].work.faults)

    def parsed(self, item: str) -> Listing:
        batch = self.results[item].work.batch
        return _listing(batch.columns, batch.lines)

    def delivered(self, item: str) -> Listing:
        return _listing(self.results[item].delivered.columns, self.results[item].delivered.lines)

    def output(self, item: str, step: str) -> Listing:
        result = self.results[item]
        rows, gone = result.work.output(step), [cut.removal.rows for cut in result.cuts if cut.step == step]
        # The duplicates of a dedupe go at the next join, but to the user they are its doing.
        kept = np.flatnonzero(~np.isin(rows.lines, result.work.batch.lines[np.concatenate([*gone, np.arange(0)])]))[
            :500
        ]
        return _listing({name: rows.cells(name).take(kept) for name in rows.columns}, rows.lines[kept])

    def removed(self, item: str, step: str) -> Listing:
        work, found = self.results[item].work, []
        if step == work.definition.typing_step(item):
            found += [(fault.line, ["rejected", fault.cause]) for fault in work.faults[:500]]
        for cut in (cut.removal for cut in self.results[item].cuts if cut.step == step):
            values = [None] * 500 if cut.values is None else cut.values[:500].to_pylist()
            for line, value in zip(work.batch.lines[cut.rows[:500]].tolist(), values, strict=False):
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
        fates = f"{delivered:,} delivered + {rejected:,} rejected + {read - delivered - rejected:,} dropped"
        return (
            f"{'The sample' if self.sample.complete else 'Part of the sample'}: {read:,} read = {fates}",
            not rejected,
        )

    def distinct(self, place: Place) -> list[str]:
        cells = self.results[place[0]].work.batch.columns.get(place[1]) if place[0] in self.results else None
        values = [] if cells is None else as_text(cells).drop_null().unique().to_pylist()
        return list({value.strip().lower(): value.strip() for value in values}.values())

    def profiled(self, place: Place) -> Profile | None:
        """Its profile, if that has been worked out already."""
        return self._profiles.get(place)

    def profile(self, place: Place) -> Profile | None:
        if place not in self._profiles and place[0] in self.results and place[1] in self.results[place[0]].work.base:
            self._profiles[place] = profile_of(self.results[place[0]].work, place[1])
        return self._profiles.get(place)


class Looker:
    """Reads the sample again only when an edit changes how it is read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._key: object = None
        self._excerpt = Excerpt()
        self._sample: Sample | None = None
        self._trouble: str | None = None

    def look(self, draft: Draft, *, run_scripts: bool = False, unless: Callable[[], bool] = lambda: False) -> Look:
        """`unless` says whether the draft has been overtaken by an edit, and the work can be spared."""
        if draft.sample is None:
            return Look(
                trouble=f"This pipeline names no sample. To see rows: filedge author FILE --pipeline {draft.entry.id}"
            )
        with self._lock:
            if unless():
                return Look()
            self._read(draft)
            look = Look(self._excerpt, self._trouble, sample=self._sample)
        if look.trouble is None and draft.definition is None:
            look.trouble = "The rows show once the pipeline has no errors."
        if look.trouble is None and draft.definition:
            try:
                _rehearse(draft.definition, look, draft.sample.name, run_scripts)
            except FiledgeError as error:
                look.trouble = str(error)
        return look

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
            self._trouble = error.about(draft.sample.name) if isinstance(error, DataError) else str(error)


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


def _rehearse(definition: Definition, look: Look, name: str, run_scripts: bool) -> None:
    assert look.sample
    sample, graph = look.sample, definition.graph
    look.held_back = [id for id, step in definition.steps.items() if step.options.has_script and not run_scripts]
    steps = [id for id in graph.order if not {id, *graph.ancestors[id]} & set(look.held_back)]
    hints, survivors = Hints(lambda file: sample.findings.presumes_point), Survivors(None)
    faults = {item: [fault for fault in sample.faults if fault.item == item] for item in sample.batches}
    with closing(Children()) as children:
        works = {
            item: Work(definition, item, 0, batch, faults[item], survivors, lambda *_: hints, children)
            for item, batch in sample.batches.items()
        }
        Schedule(definition, steps).run(works)
    look.results = {item: work.result() for item, work in works.items()}
    flows = {}
    for item, result in look.results.items():
        counted = fates(result)
        for id in steps:
            if definition.steps[id].item != item:
                continue
            gone = np.zeros(len(result.work.batch), bool)
            for cut in result.cuts:
                if cut.step == id or cut.step in graph.ancestors[id]:
                    gone[cut.removal.rows] = True
            own = [(cut.removal.rejected, len(rows)) for cut, rows in counted if cut.step == id]
            malformed = len(result.work.faults) * (id == definition.typing_step(item))
            rejected, dropped = (sum(count for fate, count in own if fate is each) for each in (True, False))
            flows[id] = Flow(int((~gone).sum()), rejected + malformed, dropped)
    look.flows, look.failure = flows, _failure(definition, sample, name, look.results)


def _failure(definition: Definition, sample: Sample, name: str, results: Mapping[str, Result]) -> str | None:
    file = SourceFile(0, name, 0, io.BytesIO(), sample.findings)
    ledger = Ledger(definition, [Arrival(Sighting(name), 0, "", None)], [file])
    for result in results.values():
        ledger.add(result)
    ledger.judge(0, complete=sample.complete)
    failure = ledger.accounts[0].failure
    return failure and failure.partition("\n")[0].partition(" Fix the file")[0]
