"""Where a table's rows end. A line after them is one that cannot be a row, not even one that was cut short."""

import re
from collections.abc import Callable, Collection, Iterable

from filedge.readers.tabular.labels import is_like_a_balance
from filedge.readers.tabular.non_data_lines import (
    Record,
    has_another_separator,
    is_sentence,
    is_title_or_footer,
    is_value,
    kind_of,
    words_in,
)
from filedge.readers.tabular.notices import counts_rows

MOST_FOOTER_LINES = 200


def _is_prose(record: Record, row: Record | None, width: int) -> bool:
    """A sentence, which its commas may have split into cells. `row` is the last row above it, if that is known."""
    first, *others = record.cells
    is_one_text = bool(first.strip()) and all(re.match(r" |\d{3}\b|$", cell) for cell in others)
    if width == 1 or not is_one_text or not is_sentence(", ".join(record.filled)):
        return False
    if row is None:
        return True
    if len(record.filled) > 1 and any(cell.startswith(" ") for cell in row.cells):
        return False
    return len(record.cells) != width or (
        (len(record.filled) > 1 or any(map(is_value, row.cells))) and not any(map(is_value, record.cells))
    )


def _is_a_phrase(record: Record) -> bool:
    return len(record.filled) == 1 and words_in(record.filled[0]) > 3 and record.finished


def _has_words_for_values(record: Record, row: Record | None) -> bool:
    """As a line for signatures has: it has no number or date, and text where the row above has one."""
    pairs = zip(record.cells, row.cells, strict=False) if row else ()
    is_out_of_place = row is None or any(own.strip() and is_value(cell) for own, cell in pairs)
    return len(record.filled) * 2 <= len(record.cells) and not any(map(is_value, record.filled)) and is_out_of_place


def _is_too_unlike(record: Record, width: int, dates: Collection[int], after_a_remark: bool) -> bool:
    """It counts the rows, or has something else where they have a date. Among full rows, that may be a typo."""
    is_short = len(record.cells) < width and record.finished
    if is_short and counts_rows(" ".join(record.filled)):
        return True
    whole = record.cells[:-1] if is_short else record.cells  # the last cell of a short row may be cut
    kinds = {kind_of(whole[at]) for at in dates if at < len(whole)} - {""}
    is_labelled = record.filled[0].endswith(":") or is_like_a_balance(record.filled[0])
    if (is_short or "text" in kinds) and not is_labelled and any(map(is_value, record.filled)):
        return False  # a row whose date is mistyped, or says `Pending`
    if is_short:
        is_unlike = bool(kinds - {"date"})
    else:
        is_undated = after_a_remark and bool(dates) and "date" not in kinds
        is_unlike = is_undated and (bool(kinds) or all(map(is_value, record.filled)))
    return is_unlike and not has_another_separator(record, width)


def footer_of(
    backwards: Iterable[Record],
    width: int,
    is_totals: Callable[[Record], bool],
    *,
    balances: bool = True,
    dates: Collection[int] = (),
) -> tuple[list[Record], list[Record]]:
    """Split the end of a table into its last rows, as far as they were looked at, and all that follows them.

    `dates` has the cells in which its first row has a date.
    """

    def follows(record: Record, above: Collection[Record] | None, row: Record | None) -> bool:
        """`above` has the lines between it and `row`, the last row. While they are unknown, any will do."""
        apart, after_a_remark = above is None or bool(above), above is None or any(each.filled for each in above)
        return (
            is_title_or_footer(record, width, apart, balances=balances)
            or _is_prose(record, row, width)
            or is_totals(record)
            or (
                (apart or _is_a_phrase(record))
                and _has_words_for_values(record, row)
                and not has_another_separator(record, width)
            )
            or _is_too_unlike(record, width, dates, after_a_remark and not any(map(is_totals, above or ())))
        )

    tail: list[Record] = []
    rows: list[Record] = []
    looked = 0
    for record in backwards:
        looked += bool(record.filled)
        if record.filled and (looked > MOST_FOOTER_LINES or not follows(record, None, None)):
            rows.append(record)
            break
        tail.append(record)
    footer: list[Record] = []
    for record in reversed(tail):
        if not record.filled or follows(record, footer, rows[-1] if rows else record):
            footer.append(record)
        else:
            rows, footer = [*rows, *(each for each in footer if each.filled), record], []
    return rows, footer
