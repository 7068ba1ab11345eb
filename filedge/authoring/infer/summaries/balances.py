"""Whether some suspect rows are balances, and how pipeline.yaml declares them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, pairwise, permutations, starmap
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from filedge.authoring.infer.summaries.table import (
    MOST_BALANCES,
    WIDE,
    Proposal,
    Suspects,
    is_telling,
    pattern_of,
    where,
)
from filedge.engine.checks.control_totals import readings
from filedge.engine.checks.ledger import Figure, Movements, Position, unbalanced
from filedge.errors import quoted
from filedge.libraries import np, pa, pc
from filedge.readers.summary_rows import figures_of, is_filled
from filedge.readers.tabular.labels import BALANCE_LABEL, is_like_a_balance
from filedge.readers.tabular.non_data_lines import kind_of

MOST_REMARKS = 10  # titles and footers with figures, among which two may be balances
MOST_COLUMNS = 8  # of which one or two may be the movements


class _Balance(Struct, frozen=True):
    line: int
    label: str
    figure: Figure
    row: int | None = None  # None in a title or a footer


def balances_in(suspects: Suspects, rows: Sequence[int]) -> Proposal | None:
    """None unless all these rows are balances. Titles and footers may have the others."""
    table = suspects.table
    if len(rows) > MOST_BALANCES or not all(_may_be_a_balance(suspects, row) for row in rows):
        return None
    own = [
        _Balance(line, table.label(row), Figure(suspects.places[row], _readings(suspects.figures[row])), row)
        for row, line in zip(rows, table.lines(rows), strict=True)
    ]
    others = list(_in_remarks(suspects))[-MOST_REMARKS:]
    # Two balances with a row of data for one of them agree by a running balance, so a nameless row needs its like.
    has_nameless = any(not table.loosely_named[row] and not suspects.lacks_its_key(row) for row in rows)
    for extra in (each for count in ((0,) if has_nameless else (0, 1, 2)) for each in combinations(others, count)):
        chosen = sorted([*own, *extra], key=lambda each: each.line)
        if len(chosen) > 1 and table.complete and (movements := _movements(suspects, chosen)):
            return _declared(suspects, chosen, movements, "Every file must have such balances, which its rows match")
    usual = [each for each in others if BALANCE_LABEL.match(each.label)]
    ends = sorted([*own, *usual], key=lambda each: each.line)
    are_single = len({pattern_of(each.label) or each.line for each in own}) == len(own)
    if not are_single or not all(_is_evident(suspects, each) for each in own):
        return None
    if _should_agree(suspects, ends):
        found = _declared(suspects, ends, Movements(table.numbers), "They do not match the rows")
    elif own:
        found = _declared(suspects, own, Movements(), "No sum confirms that. Every file must have them")
    else:
        return Proposal()
    return found and replace(found, is_proven=False)


def _readings(figures: Mapping[str, int]) -> set[int]:
    return set(figures.values()) - {0} or {0}


def _may_be_a_balance(suspects: Suspects, row: int) -> bool:
    """A movement beside its running balance has two figures."""
    table = suspects.table
    is_alone = len(suspects.figures[row]) == 1 and (suspects.lacks[row] or table.loosely_named[row])
    return bool(suspects.lacks_its_key(row) or table.named[row] or is_alone)


def _in_remarks(suspects: Suspects) -> Iterator[_Balance]:
    for remark in suspects.table.remarks:
        label = next((cell.strip() for cell in remark.cells if kind_of(cell) == "text"), "")
        if label and (texts := figures_of(remark)):
            figures = set[int]().union(*readings(texts, WIDE))
            # `Fees: 0` would agree with any total, and a line with more figures is another table's.
            if is_like_a_balance(label) or (any(figures) and len(texts) == 1):
                yield _Balance(remark.line, label, Figure(suspects.end if remark.is_last else Position(), figures))


def _movements(suspects: Suspects, balances: Sequence[_Balance]) -> Movements | None:
    """The columns by which the balances differ: one with signs, or credits and debits."""
    are_named = all(is_like_a_balance(each.label) for each in balances)
    figures = [each.figure for each in balances]
    if not are_named and len(figures) > 2 and any(a.at.rows == b.at.rows for a, b in pairwise(figures)):
        return None  # one of the two would go unchecked
    names = [name for name in suspects.table.numbers if suspects.end.sums[name]][:MOST_COLUMNS]
    choices = [Movements([name]) for name in names]
    choices += [Movements([a], [b]) for a, b in permutations(names, 2)] + [
        Movements(each) for each in combinations(names, 2)
    ]
    either_way = (replace(each, newest_first=flag) for flag in (False, True)[: 1 + are_named] for each in choices)
    fitting = [each for each in either_way if not unbalanced(figures, suspects.end, each)]
    fitting = [each for each in fitting if are_named or _is_no_accident(suspects, balances, each)]

    def needs_an_overdraft(each: Movements) -> bool:
        signed = replace(each, plus=[*each.plus, *each.minus], minus=(), scales=dict.fromkeys(each.minus, -1))
        return unbalanced(figures, suspects.end, signed) is not None

    return min(fitting, key=needs_an_overdraft, default=None)


def _is_no_accident(suspects: Suspects, balances: Sequence[_Balance], movements: Movements) -> bool:
    """Of nameless balances that agree. A row with a date and a figure among the movements is mostly one of them."""
    moving, moved = {*movements.plus, *movements.minus}, movements.up_to(suspects.end)
    dated = [each.row for each in balances if each.row is not None and not suspects.lacks_its_key(each.row)]
    are_at_both_ends = [each.figure.at.rows for each in balances] == [0, suspects.end.rows]
    if not dated:
        return bool(moved)
    are_alike = len(dated) == len(balances) and suspects.lacks[dated].all()
    are_apart = not any(moving & suspects.figures[row].keys() for row in dated)
    have_own_columns = all(_own_columns(suspects, row) for row in dated)
    return bool(are_alike and moved and (have_own_columns or (is_telling(moved) and (are_apart or are_at_both_ends))))


def _should_agree(suspects: Suspects, ends: Sequence[_Balance]) -> bool:
    """Two usual balances round one column of signed amounts leave no other way to add up."""
    table = suspects.table
    if (
        len(ends) != 2
        or len(table.numbers) > 1
        or not table.complete
        or not all(BALANCE_LABEL.match(e.label) for e in ends)
    ):
        return False
    return bool(pc.any(pc.less(table.values[table.numbers[0]].filter(suspects.is_data), 0)).as_py())


def _is_evident(suspects: Suspects, balance: _Balance) -> bool:
    """Whether a row at one end is no data, although no other balance confirms that."""
    table, row = suspects.table, balance.row
    if row is None or balance.figure.at.rows not in (0, suspects.end.rows) or not suspects.lacks[row]:
        return False
    if suspects.lacks_its_key(row):
        is_in_place_of_a_date = any(is_filled(table.batch.columns[name][row : row + 1])[0] for name in table.dates)
        return (
            is_in_place_of_a_date
            or is_like_a_balance(balance.label)
            or bool(_own_columns(suspects, row))
            or _runs_on(suspects, row)
        )
    # A statement's only credit lacks a debit too, and may be a `Balance transfer`.
    return bool(BALANCE_LABEL.match(balance.label)) or _runs_on(suspects, row)


def _own_columns(suspects: Suspects, row: int) -> list[str]:
    """Those with its figures, if no row of data fills them."""
    return [name for name in suspects.figures[row] if not suspects.table.has[name][suspects.is_data].any()]


def _runs_on(suspects: Suspects, row: int) -> bool:
    """Whether a row's only figure starts or ends a running balance, as the two nearest rows show."""
    names, data = [name for name, units in suspects.figures[row].items() if units], np.flatnonzero(suspects.is_data)
    near = sorted([row, *data[np.argsort(abs(data - row), kind="stable")[:2]].tolist()])
    if len(names) != 1 or len(near) < 3:
        return False
    cells = pa.table({name: values.take(near) for name, values in suspects.table.values.items()}).to_pylist()

    def follows(a: dict[str, Any], b: dict[str, Any]) -> bool:
        first, second = a[names[0]], b[names[0]]
        moves = {abs(value) for own in (a, b) for name, value in own.items() if name != names[0] and value}
        is_repeated = first == second and cells[near.index(row)] in (a, b)
        return None not in (first, second) and (abs(first - second) in moves or is_repeated)

    return all(starmap(follows, pairwise(cells)))


def _declared(suspects: Suspects, found: Sequence[_Balance], movements: Movements, note: str) -> Proposal | None:
    labels = list(dict.fromkeys(pattern_of(each.label) for each in found))
    own = [[] if each.row is None else _own_columns(suspects, each.row)[:1] for each in found]
    columns = list(dict.fromkeys(name for each in own for name in each))
    if all(own) and (len(columns) > 1 or not all(labels)):
        key, marks = "columns", columns
    elif all(labels) and not (suspects.table.marked_by(labels) & suspects.is_data).any():
        key, marks = "labels", labels
    else:
        return None
    moving = {"plus": list(movements.plus), "minus": list(movements.minus), "newest_first": movements.newest_first}
    lines = [each.line for each in found]
    options = {key: marks} | {name: value for name, value in moving.items() if value}
    return Proposal(
        {"balances": options}, lines, [f"Balances ({', '.join(map(quoted, marks))}) are on {where(lines)}. {note}."]
    )
