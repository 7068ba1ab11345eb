"""The account of each file in a group: what became of its rows, and whether it may be delivered."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, cast

from msgspec import Struct, field

from filedge.audit.records import Counts, Load
from filedge.definition.pipeline import Definition
from filedge.engine.checks.control_totals import check_bare_row, check_totals, summable
from filedge.engine.checks.rejections import Rejection, ranges, rejections, removed_rows
from filedge.engine.graph.batches import by_source
from filedge.engine.graph.join import Result
from filedge.errors import DataError, counted, quoted
from filedge.exporters.protocol import Exporter
from filedge.libraries import np
from filedge.readers.protocol import SourceFile, read_columns
from filedge.rows.arrays import counts_by_file, from_units, is_text, sums_by_file
from filedge.rows.fingerprints import ContentFingerprint, RowSample, add_fingerprints, add_row_samples
from filedge.sources.hashed_file import Arrival, ResumePoint

SHOWN = 5  # faults in the message of a file that fails


class ItemCounts(Struct):
    """One item of one file."""

    read: int = 0
    delivered: int = 0
    removed: Counter[tuple[str, str]] = field(default_factory=Counter)  # by fate and step; a row counts once
    read_sums: Counter[str] = field(default_factory=Counter)  # in units of each column's last place
    delivered_sums: Counter[str] = field(default_factory=Counter)
    bare_row: dict[str, int] = {}
    fingerprint: ContentFingerprint = field(default_factory=ContentFingerprint)
    sample: RowSample = field(default_factory=RowSample)

    def outcome(self, outcome: str) -> dict[str, int]:
        return {step: count for (each, step), count in self.removed.items() if each == outcome}

    @property
    def counts(self) -> Counts:
        counts = Counts(
            self.read, self.delivered, *(sum(self.outcome(each).values()) for each in ("rejected", "dropped"))
        )
        assert counts.read == counts.delivered + counts.rejected + counts.dropped
        return counts


class FileCounts(Struct):
    arrival: Arrival
    file: SourceFile
    items: dict[str, ItemCounts] = field(default_factory=lambda: defaultdict(ItemCounts))
    rejected_by: Counter[str] = field(default_factory=Counter)  # by step; a row counts for each step that rejects it
    first_rejections: dict[str, list[Rejection]] = {}
    asserted: Counter[str] = field(default_factory=Counter)  # by step
    switches: dict[str, str] = {}
    faults: list[str] = []  # of the file as a whole
    overrun: list[str] = []  # the rejections that are more than its steps allow
    # By what an exporter has, the rows up to its last line that were delivered, and rejected.
    up_to: dict[ResumePoint, tuple[int, int]] = field(default_factory=lambda: defaultdict(lambda: (0, 0)))
    last_line: int = 0
    malformed: bool = False  # some record is no row
    closed: bool = False

    @property
    def failure(self) -> str | None:
        return "\n".join(self.faults or self.overrun) or None

    def fail(self, error: DataError) -> None:
        if (text := str(error.at(file=self.arrival.name))) not in self.faults:
            self.faults.append(text)


class GroupCounts:
    def __init__(self, definition: Definition, arrivals: Sequence[Arrival], files: Sequence[SourceFile]) -> None:
        self.definition = definition
        self.files = [FileCounts(*pair) for pair in zip(arrivals, files, strict=True)]
        self.keeps = any(arrival.kept for arrival in arrivals)
        for account in self.files:
            if objection := account.arrival.objection:
                account.fail(DataError(objection))

    @property
    def passing(self) -> list[bool]:
        return [not (account.faults or account.overrun) for account in self.files]

    def add(self, result: Result) -> None:
        state, batch, item = result.state, result.state.batch, result.state.item
        if state.half != "second":  # else these rows have been read before, and are now in their order
            read = by_source(self.definition.items[item], batch)
            add_fingerprints(read, lambda file: self.files[file].items[item].fingerprint)
            add_row_samples(read, lambda file: self.files[file].items[item].sample)
            for file, count in counts_by_file(batch.files):
                account = self.files[file]
                account.items[item].read += count
                account.last_line = max(account.last_line, account.items[item].fingerprint.last_line)
        for file, count in counts_by_file(result.delivered.files):
            self.files[file].items[item].delivered += count
        for fault in state.malformed:
            account, step = self.files[fault.file], self.definition.typing_step(item)
            account.items[item].read += 1
            account.items[item].removed["rejected", step] += 1
            account.rejected_by[step] += 1
            account.malformed = True
            account.last_line = max(account.last_line, fault.line)
        for each_removal, rows in removed_rows(result):
            outcome = "rejected" if each_removal.removal.rejected else "dropped"
            for file, count in counts_by_file(batch.files[rows]):
                self.files[file].items[item].removed[outcome, each_removal.step] += count
        for step in {each_removal.step for each_removal in result.removals if each_removal.removal.rejected}:
            own = [
                each_removal.removal.rows
                for each_removal in result.removals
                if each_removal.step == step and each_removal.removal.rejected
            ]
            for file, count in counts_by_file(batch.files[np.unique(np.concatenate(own))]):
                self.files[file].rejected_by[step] += count
        for rejection in rejections(result, SHOWN):
            first = self.files[rejection.file].first_rejections.setdefault(rejection.step, [])
            if len(first) < SHOWN:
                first.append(rejection)
        for step, batch in result.asserted.items():
            for file, count in counts_by_file(batch.files):
                self.files[file].asserted[step] += count
        self._add_sums(result)
        if self.keeps:
            self._add_kept(result)

    def _add_kept(self, result: Result) -> None:
        batch, faults = result.state.batch, result.state.malformed
        rows = np.concatenate(
            [np.arange(0), *(rows for each_removal, rows in removed_rows(result) if each_removal.removal.rejected)]
        )
        rejected = [
            np.append(batch.files[rows], [f.file for f in faults]),
            np.append(batch.lines[rows], [f.line for f in faults]),
        ]
        for number in {*np.unique(batch.files).tolist(), *(fault.file for fault in faults)}:
            account = self.files[number]
            for kept in {each for each in account.arrival.kept if each.item in (None, result.state.item)}:
                fates_of = ((result.delivered.files, result.delivered.lines), rejected)
                more = [int(((files == number) & (lines <= kept.line)).sum()) for files, lines in fates_of]
                account.up_to[kept] = account.up_to[kept][0] + more[0], account.up_to[kept][1] + more[1]

    def _add_sums(self, result: Result) -> None:
        state, batch, item = result.state, result.state.batch, result.state.item
        for name, values in result.delivered.columns.items():
            if self.definition.delivered[item][name].type == "decimal" and not is_text(values):
                for file, units in sums_by_file(values, result.delivered.files).items():
                    self.files[file].items[item].delivered_sums[name] += units
        declared = self.definition.items[item]
        bare = {
            file: line
            for file, _ in counts_by_file(batch.files)
            if (line := self.files[file].file.metadata.bare_last_lines.get(item))
        }
        # Whether a lone file ends in a bare row is not known until its last batch.
        if (declared.totals or bare or len(self.files) == 1) and state.half != "second":
            for name in summable(declared):
                values = state.figures(name).values
                for file, units in sums_by_file(values, batch.files).items():
                    self.files[file].items[item].read_sums[name] += units
                for file, line in bare.items():
                    row = (batch.files == file) & (batch.lines == line)
                    for units in sums_by_file(values.filter(row), batch.files[row]).values():
                        self.files[file].items[item].bare_row[name] = units

    def check(self, number: int, *, complete: bool) -> None:
        """Fail the file if what is known of it is enough. `complete`: all its rows have been added."""
        account = self.files[number]
        metadata, account.closed = account.file.metadata, complete
        if metadata.new_columns and self.definition.source.on_new_columns == "fail" and not account.faults:
            names = ", ".join(map(quoted, list(metadata.new_columns)[:10]))
            account.fail(
                DataError(f"it has new columns: {names}", advice="Declare them, or change source.on_new_columns.")
            )
        account.overrun = [line for step in sorted(account.rejected_by) for line in self._overrun(account, step)]
        if complete and not account.overrun and not account.arrival.corrects:
            for name in self.definition.items:
                self._check_whole(account, name)
        if complete and not account.failure:
            for reason in self._objections(account):
                account.fail(DataError(reason))

    def _check_whole(self, account: FileCounts, name: str) -> None:
        """What only all of an item's rows can show: keys that are never there, and totals."""
        item, tally, metadata = self.definition.items[name], account.items[name], account.file.metadata
        try:
            if (absent := self._absent(account, name)) and metadata.new_columns:
                lacks, has = (", ".join(map(quoted, list(names)[:5])) for names in (absent, metadata.new_columns))
                raise DataError(
                    f"no record has {lacks}, and some have the undeclared {has}",
                    advice="If a key was renamed, correct the column's source. If not, set optional: true.",
                )
            check_totals(name, item, metadata, tally.read, tally.read_sums)
            if tally.bare_row:
                check_bare_row(name, metadata.bare_last_lines[name], tally.read, tally.read_sums, tally.bare_row)
        except DataError as error:
            # A value that cannot be read is missing from the sum, and may be all that is wrong.
            for each in chain.from_iterable(account.first_rejections.values()):
                if item.totals and each.column in item.totals.sums:
                    account.fail(DataError(f"{each.text}, so the totals cannot be checked", each.line))
            account.fail(error)

    def _objections(self, account: FileCounts) -> Iterator[str]:
        """The exporters', to a file as a whole."""
        if self.definition.is_whole and not account.arrival.corrects:
            for id, exporter in self.definition.exporters.items():
                if cast(Exporter, exporter.options).refuses_empty and not account.items[exporter.item].delivered:
                    yield f"it has no rows for {id}, and would empty that table. If that is right, set allow_empty."
        before = account.arrival.before
        for kept in account.arrival.kept:
            same = account.up_to[kept] == (kept.counts.delivered, kept.counts.rejected)
            if not same or (
                before and kept.line > account.last_line and not before.load.has_rows_of(self.load(account))
            ):
                yield (
                    f"its earlier lines now give other rows than those that {kept.exporter} has of it, and must keep. "
                    "Load it with the lines and steps that it had, or take that exporter out of the pipeline."
                )

    def _absent(self, account: FileCounts, item: str) -> list[str]:
        """The keys that no record of a file with no header has."""
        seen, columns = account.file.metadata.keys_seen, read_columns(self.definition.items[item])
        if seen is None or not account.items[item].read:
            return []
        return [each.source or name for name, each in columns.items() if (item, name) not in seen and not each.optional]

    def _overrun(self, account: FileCounts, id: str) -> list[str]:
        step, count, name = self.definition.steps[id], account.rejected_by[id], account.arrival.name
        read = account.items[step.item].read
        if step.options.tolerates(count, read if account.closed else 1 << 62):
            return []
        first = account.first_rejections[id]
        # A script that fails does so for all the rows that it was given, and once is enough to say so.
        first = [
            each
            for at, each in enumerate(first)
            if each.column or not at or each.text != first[0].text or not step.options.has_script
        ]
        where = f"{id}: " if step.options.has_script else ""
        lines = [f"{name}:{each.line}: {where}{each.text.rstrip('.')}." for each in first]
        if step.options.recover_on_failure:
            limit = step.options.max_rejected
            past = f"{id} rejects {count:,} of {counted(read, 'row')}, past its max_rejected of {limit}."
            return [*lines, f"{past} Fix the file, or raise that."]
        advice = f"Fix the file, or set recover_on_failure on {id}."
        if step.options.has_script:
            return lines
        if count > len({each.line for each in first}):
            return [*lines, f"There are more; `filedge validate` lists them all. {advice}"]
        return [*lines[:-1], f"{lines[-1]} {advice}"]

    def load(self, account: FileCounts) -> Load:
        arrival, metadata = account.arrival, account.file.metadata
        tallies = {name: account.items[name] for name in self.definition.items}
        notes: dict[str, Any] = {
            "path": arrival.seen.text,
            "rows_id": self.definition.rows_id,
            "last_line": account.last_line,
            "unended": metadata.lacks_line_end,
            "imprints": {item: tally.fingerprint.record for item, tally in tallies.items() if tally.fingerprint.rows},
            "samples": {item: tally.sample.record for item, tally in tallies.items() if tally.sample.rows},
            "context": not account.malformed and metadata.context_digest,
            "dialect": metadata.dialect,
            "point_in_doubt": not metadata.presumes_point,
            "lines_set_aside": len(set(metadata.set_aside)),
            "set_aside_at": ranges(sorted(set(metadata.set_aside))) if metadata.set_aside else "",
            "new_columns": sorted(metadata.new_columns),
            "absent_columns": [name for item in tallies for name in self._absent(account, item)],
            "asserted": dict(account.asserted),
            "spellings": account.switches,
            "rejected_by": {step: n for tally in tallies.values() for step, n in tally.outcome("rejected").items()},
            "dropped_by": {step: n for tally in tallies.values() for step, n in tally.outcome("dropped").items()},
            "sums": {
                f"{item}.{name}": from_units(units, self.definition.delivered[item][name])
                for item, tally in tallies.items()
                for name, units in tally.delivered_sums.items()
            },
        }
        counts = {name: tally.counts for name, tally in tallies.items()}
        kept = {key: value for key, value in notes.items() if value}
        own = (account.file.number, arrival.hash, arrival.name, arrival.size, counts)
        return Load(*own, {**kept, **arrival.notes}, corrects=arrival.corrects)
