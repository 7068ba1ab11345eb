"""What became of the rows of each file in a group, counted batch by batch."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct, field

from filedge.audit.records import Load, ReadFacts
from filedge.definition.pipeline import Definition
from filedge.engine.checks.rejections import Rejection, ranges, rejections, removed_rows
from filedge.engine.checks.running_sums import RunningSums, add_batch
from filedge.engine.graph.join import Result, SortPhase
from filedge.engine.planned_file import PlannedFile, ResumePoint
from filedge.errors import DataError
from filedge.libraries import Ints, np
from filedge.readers.protocol import ReadMetadata, SourceFile, read_columns
from filedge.results.files import Counts
from filedge.rows.arrays import counts_by_file, from_units, is_text, sums_by_file

SHOWN = 5  # rejections of each step, in the message of a file that fails


class ItemCounts(Struct):
    """One item of one file."""

    read: int = 0
    delivered: int = 0
    rejected_by: Counter[str] = field(default_factory=Counter)  # by step. In these two a row counts once
    dropped_by: Counter[str] = field(default_factory=Counter)
    running: RunningSums = field(default_factory=RunningSums)
    delivered_sums: Counter[str] = field(default_factory=Counter)  # in units of each column's last place
    last_line: int = 0

    @property
    def counts(self) -> Counts:
        counts = Counts(self.read, self.delivered, self.rejected_by.total(), self.dropped_by.total())
        assert counts.read == counts.delivered + counts.rejected + counts.dropped
        return counts


class FileCounts(Struct):
    definition: Definition
    planned: PlannedFile
    number: int  # in its group
    metadata: ReadMetadata
    items: dict[str, ItemCounts] = field(default_factory=lambda: defaultdict(ItemCounts))
    rejections: Counter[str] = field(default_factory=Counter)  # by step; a row counts for each step that rejects it
    first_rejections: dict[str, list[Rejection]] = {}
    asserted: Counter[str] = field(default_factory=Counter)  # by step
    spellings: dict[str, str] = {}  # where they are not the declared ones
    # The rows up to each resume point's line.
    delivered_up_to: Counter[ResumePoint] = field(default_factory=Counter)
    rejected_up_to: Counter[ResumePoint] = field(default_factory=Counter)
    has_malformed: bool = False
    # Why it fails: for what is wrong with it as a whole, or else for more rejections than its steps allow.
    file_errors: list[DataError] = []
    row_errors: list[DataError] = []

    @property
    def errors(self) -> Sequence[DataError]:
        return self.file_errors or self.row_errors

    @property
    def rows(self) -> Counts:
        return sum((item.counts for item in self.items.values()), Counts())

    @property
    def last_line(self) -> int:
        return max((item.last_line for item in self.items.values()), default=0)

    def fail(self, error: DataError) -> None:
        error = error.at(file=self.planned.name)
        if str(error) not in map(str, self.file_errors):
            self.file_errors.append(error)

    def absent_columns(self, item: str) -> list[str]:
        """The keys that no record of a file with no header has."""
        seen, columns = self.metadata.keys_seen, read_columns(self.definition.items[item])
        if seen is None or not self.items[item].read:
            return []
        return [each.source or name for name, each in columns.items() if (item, name) not in seen and not each.optional]

    def load(self) -> Load:
        """What the audit is to record."""
        planned, counts = self.planned, {name: self.items[name].counts for name in self.definition.items}
        own = (self.number, planned.id, planned.name, planned.size)
        return Load(*own, counts, self._facts(), planned.plan, corrects=planned.corrects, period=planned.period)

    def _facts(self) -> ReadFacts:
        metadata, items = self.metadata, {name: self.items[name] for name in self.definition.items}
        set_aside = sorted(set(metadata.set_aside))
        return ReadFacts(
            path=self.planned.path,
            rows_id=self.definition.rows_id,
            last_line=self.last_line,
            lacks_line_end=metadata.lacks_line_end,
            last_lines={name: item.last_line for name, item in items.items()} if len(items) > 1 else {},
            dialect=metadata.dialect,
            point_in_doubt=not metadata.presumes_point,
            lines_set_aside=len(set_aside),
            set_aside_at=ranges(set_aside) if set_aside else "",
            new_columns=tuple(sorted(metadata.new_columns)),
            absent_columns=tuple(column for name in items for column in self.absent_columns(name)),
            asserted=dict(self.asserted),
            spellings=self.spellings,
            rejected_by={step: count for item in items.values() for step, count in item.rejected_by.items()},
            dropped_by={step: count for item in items.values() for step, count in item.dropped_by.items()},
            sums={
                f"{name}.{column}": from_units(units, self.definition.delivered[name][column])
                for name, item in items.items()
                for column, units in item.delivered_sums.items()
            },
        )


class GroupCounts:
    def __init__(self, definition: Definition, planned: Sequence[PlannedFile], files: Sequence[SourceFile]) -> None:
        self.definition = definition
        self.files = [FileCounts(definition, a, b.number, b.metadata) for a, b in zip(planned, files, strict=True)]
        self._detects_totals = getattr(definition.source, "detect_totals", False) and not planned[0].corrects
        self._resumes = any(each.resume_points for each in planned)
        for file in self.files:
            if failure := file.planned.failure:
                file.fail(failure)

    @property
    def passing(self) -> list[bool]:
        return [not file.errors for file in self.files]

    def add(self, result: Result) -> None:
        if result.state.phase is not SortPhase.AFTER:  # else these rows have been read before
            self._add_read(result)
            self._add_read_sums(result)
        self._add_malformed(result)
        self._add_removed(result)
        self._add_rejections(result)
        self._add_delivered(result)
        if self._resumes:
            self._add_resumed(result)

    def _add_read(self, result: Result) -> None:
        batch, item = result.state.batch, result.state.item
        end = 0
        for number, count in counts_by_file(batch.files):
            own, end = self.files[number].items[item], end + count
            own.read, own.last_line = own.read + count, max(own.last_line, int(batch.lines[end - 1]))

    def _add_read_sums(self, result: Result) -> None:
        item, files = result.state.item, [self.files[number] for number, _ in counts_by_file(result.state.batch.files)]
        if files:
            own = {file.number: (file.items[item].running, file.metadata) for file in files}
            add_batch(result, own, is_lone=len(self.files) == 1, detects_totals=self._detects_totals)

    def _add_malformed(self, result: Result) -> None:
        item = result.state.item
        for record in result.state.malformed:
            file, step = self.files[record.file], self.definition.typing_step(item)
            file.items[item].read += 1
            file.items[item].rejected_by[step] += 1
            file.rejections[step] += 1
            file.has_malformed = True
            file.items[item].last_line = max(file.items[item].last_line, record.line)

    def _add_removed(self, result: Result) -> None:
        for (step, removal), rows in removed_rows(result):
            for number, count in counts_by_file(result.state.batch.files[rows]):
                item = self.files[number].items[result.state.item]
                (item.rejected_by if removal.rejected else item.dropped_by)[step] += count

    def _add_rejections(self, result: Result) -> None:
        by_step = defaultdict[str, list[Ints]](list)
        for step, removal in result.removals:
            if removal.rejected:
                by_step[step].append(removal.rows)
        for step, rows in by_step.items():
            for number, count in counts_by_file(result.state.batch.files[np.unique(np.concatenate(rows))]):
                self.files[number].rejections[step] += count
        for rejection in rejections(result, SHOWN):
            first = self.files[rejection.file].first_rejections.setdefault(rejection.step, [])
            if len(first) < SHOWN:
                first.append(rejection)

    def _add_delivered(self, result: Result) -> None:
        item, delivered = result.state.item, result.delivered
        for number, count in counts_by_file(delivered.files):
            self.files[number].items[item].delivered += count
        for name, values in delivered.columns.items():
            if self.definition.delivered[item][name].type == "decimal" and not is_text(values):
                for number, units in sums_by_file(values, delivered.files).items():
                    self.files[number].items[item].delivered_sums[name] += units
        for step, assertions in result.asserted.items():
            for number, count in counts_by_file(assertions.files):
                self.files[number].asserted[step] += count

    def _add_resumed(self, result: Result) -> None:
        batch, malformed, delivered = result.state.batch, result.state.malformed, result.delivered
        rows = np.concatenate([np.arange(0), *(rows for each, rows in removed_rows(result) if each.removal.rejected)])
        files = np.append(batch.files[rows], [record.file for record in malformed])
        lines = np.append(batch.lines[rows], [record.line for record in malformed])
        for number in {*np.unique(batch.files).tolist(), *(record.file for record in malformed)}:
            file = self.files[number]
            for point in {each for each in file.planned.resume_points if each.item in (None, result.state.item)}:
                file.delivered_up_to[point] += int(
                    ((delivered.files == number) & (delivered.lines <= point.line)).sum()
                )
                file.rejected_up_to[point] += int(((files == number) & (lines <= point.line)).sum())
