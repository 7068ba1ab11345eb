"""The rules that fail a file, going by its counts."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import cast

from filedge.audit.records import ALL_LINES
from filedge.engine.checks.control_totals import check_balances, check_subtotals, check_totals
from filedge.engine.checks.gaps import check_gaps
from filedge.engine.checks.rejections import Rejection
from filedge.engine.checks.row_counts import FileCounts
from filedge.engine.planned_file import ResumePoint
from filedge.errors import DataError, counted, quoted
from filedge.exporters.protocol import Exporter
from filedge.readers.tabular.non_data_lines import is_value
from filedge.readers.tabular.notices import SOME_ROWS, complaint, is_a_part

_ENDLESS = 1 << 62  # stands for the number of a file's rows, while more may come


def apply_rules(file: FileCounts, *, complete: bool) -> None:
    """Fail the file if what is known of it is enough. `complete`: all its rows have been counted."""
    definition, new_columns = file.definition, file.metadata.new_columns
    if new_columns and definition.source.on_new_columns == "fail" and not file.file_errors:
        names = ", ".join(map(quoted, list(new_columns)[:10]))
        file.fail(DataError(f"it has new columns: {names}", advice="Declare them, or change source.on_new_columns."))
    file.row_errors = [error for id in sorted(file.rejections) for error in _too_many_rejected(file, id, complete)]
    if complete and not file.row_errors and not file.planned.corrects:
        for item in definition.items:
            _check_item(file, item)
        for error in _signs_of_a_cut(file):
            file.fail(error)
    if complete and not file.errors:
        for error in (*_would_empty_a_table(file), *_differs_from_what_stays(file)):
            file.fail(error)


def _too_many_rejected(file: FileCounts, id: str, complete: bool) -> list[DataError]:
    step, count = file.definition.steps[id], file.rejections[id]
    read, options = file.items[step.item].read, step.options
    if options.tolerates(count, read if complete else _ENDLESS):
        return []
    first = _without_repeats(file.first_rejections[id]) if options.has_script else file.first_rejections[id]
    errors = [each.error.at(file=file.planned.name, subject=id if options.has_script else None) for each in first]
    if options.recover_on_failure:
        cause = f"{id} rejects {count:,} of {counted(read, 'row')}, past its max_rejected of {options.max_rejected}"
        return [*errors, DataError(cause, advice="Fix the file, or raise that.")]
    if options.has_script:
        return errors
    advice = " ".join(dict.fromkeys(_advice(file, each) for each in first))
    if count > len({each.line for each in first}):
        return [*errors, DataError("There are more; `filedge validate` lists them all", advice=advice)]
    return [*errors[:-1], errors[-1].advising(advice)]


def _advice(file: FileCounts, rejection: Rejection) -> str:
    if rejection.advice:
        return rejection.advice
    advice = f"Fix the file, or set recover_on_failure on {rejection.step}."
    is_a_label = rejection.value is not None and not is_value(rejection.value)
    if is_a_label and file.items[rejection.item].running.gaps.has(rejection.line):
        return f"{advice} If it is a total or a balance, declare it under items.{rejection.item}."
    return advice


def _without_repeats(rejections: list[Rejection]) -> list[Rejection]:
    """A script that fails does so for all the rows that it was given, and once is enough to say so."""
    first, *others = rejections
    return [first, *(each for each in others if each.column or each.text != first.text)]


def _check_item(file: FileCounts, name: str) -> None:
    """What only all of an item's rows can show: keys that are never there, and totals."""
    item, counts, metadata = file.definition.items[name], file.items[name], file.metadata
    try:
        if (absent := file.absent_columns(name)) and metadata.new_columns:
            lacks, has = (", ".join(map(quoted, list(names)[:5])) for names in (absent, metadata.new_columns))
            raise DataError(
                f"no record has {lacks}, and some have the undeclared {has}",
                advice="If a key was renamed, correct the column's source. If not, set optional: true.",
            )
        running = counts.running
        check_totals(name, item, metadata, counts.read, running.end.sums)
        check_subtotals(name, item, metadata, running.before, running.end)
        check_balances(name, item, metadata, running.before, running.end)
        check_gaps(name, item, running.gaps, running.before, running.end)
        if running.named_sum:
            raise running.named_sum
    except DataError as error:
        # A value that cannot be read is missing from the sum, and may be all that is wrong.
        for each in chain.from_iterable(file.first_rejections.values()):
            if each.column in item.controlled:
                cause = f"{each.reason}, so the totals cannot be checked"
                file.fail(DataError(cause, each.line, column=each.column, value=each.value))
        file.fail(error)


def _signs_of_a_cut(file: FileCounts) -> Iterator[DataError]:
    last_lines = [remark.text for remark in file.metadata.remarks if remark.is_last]
    for remark in file.metadata.remarks:
        counts = [file.items[name].read for name in remark.items]
        if remark.is_last:
            causes = [complaint(remark.text, rows, last_lines) for rows in {sum(counts), *counts}]
        else:
            causes = [SOME_ROWS if is_a_part(remark.text, sum(counts)) else None]
        if all(causes) and not file.definition.source.is_not_data(remark.text):
            advice = "Ask for the file again or, if the line means no such thing, list it under source.not_data."
            yield DataError(str(causes[0]), remark.line, value=remark.text, advice=advice)


def _would_empty_a_table(file: FileCounts) -> Iterator[DataError]:
    if file.definition.is_whole and not file.planned.corrects:
        for id, exporter in file.definition.exporters.items():
            if cast(Exporter, exporter.options).refuses_empty and not file.items[exporter.item].delivered:
                advice = "If that is right, set allow_empty."
                yield DataError(f"it has no rows for {id}, and would empty that table", advice=advice)


def _differs_from_what_stays(file: FileCounts) -> Iterator[DataError]:
    for point in file.planned.resume_points:
        if not _gives_the_same_rows(file, point):
            yield DataError(
                f"its earlier lines now give other rows than those that {point.exporter} has of it, and must keep",
                advice="Load it with the lines and steps that it had, or take that exporter out of the pipeline.",
            )


def _gives_the_same_rows(file: FileCounts, point: ResumePoint) -> bool:
    if (file.delivered_up_to[point], file.rejected_up_to[point]) != (point.counts.delivered, point.counts.rejected):
        return False
    before, has_all = file.planned.before, point.line == ALL_LINES
    return not (before and has_all) or before.load.has_rows_of(file.load())
