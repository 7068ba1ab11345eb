"""The order of deliveries, kept in line with the pipeline's rule for periods and with all that its names show."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from filedge.audit import dependencies, failures, loads, remerges
from filedge.audit.intake import arrivals
from filedge.audit.records import Position, StoredLoad
from filedge.audit.store import Audit
from filedge.engine.versions.originals import Originals
from filedge.engine.versions.policy import modes
from filedge.sources.dates_in_names import Period
from filedge.sources.periods import Periods

_SETTING = "periods"


def forget_periods(audit: Audit) -> None:
    """Inside a transaction. The next command works them out anew."""
    audit.set(_SETTING, None)


def periods_for(originals: Originals, names: Iterable[str], notice: Callable[[str], None]) -> Periods:
    """`names` are about to arrive. If they or the pipeline change what earlier names mean, the audit follows."""
    audit, periods = originals.audit, Periods(originals.pipeline.definition.source)
    stored = audit.setting(_SETTING)
    known = replace(periods, orders=json.loads(stored)[1]) if stored else periods
    periods = (known if known.id == stored else periods.knowing(arrivals.recent_names(audit))).knowing(names)
    if periods.id != stored:
        # A column's values would have to be read again, so files that were loaded before keep the periods they had.
        _reorder(originals, periods, [] if periods.column else loads.every(audit), notice)
    return periods


def _orders(files: Iterable[StoredLoad], periods: Mapping[str, Period | None]) -> Iterator[tuple[str, int]]:
    """`files` are by their places."""
    greatest = 0
    for id in (each.load.id for each in files):
        yield id, (order := period.order if (period := periods[id]) else greatest)
        greatest = max(greatest, order)


def _as_they_stand(files: Iterable[StoredLoad], orders: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    """As near to `orders` as they can be without moving any file."""
    last = Position(0, 0)
    for load in (each.load for each in files):
        last = Position(max(orders[load.id], last.period + (load.sequence < last.place)), load.sequence)
        yield load.id, last.period


def _reorder(originals: Originals, rule: Periods, files: Sequence[StoredLoad], notice: Callable[[str], None]) -> None:
    audit, tables = originals.audit, modes(originals.pipeline.definition)
    times = arrivals.times(audit) if files else {}
    periods = {
        e.load.id: None if e.load.corrects else rule.of(e.load.name, times.get(e.load.arrival, e.at)) for e in files
    }
    orders = dict(_orders(files, periods))
    before = sorted((e for e in files if e.is_delivered and not e.load.corrects), key=lambda e: e.load.position)
    after = sorted(before, key=lambda each: (orders[each.load.id], each.load.sequence))
    moved = next((after[at:] for at, each in enumerate(before) if each is not after[at]), [])
    merged = moved if "merge" in tables else []
    last = after[-1:] if "replace" in tables and moved and after[-1] is not before[-1] else []
    last += loads.corrections_of(audit, [each.load.id for each in last])
    if gone := originals.missing([*merged, *last]):
        notice(f"Earlier files keep the order that they were loaded in, since {gone[0].name} cannot be read again.")
        orders, merged, last = orders | dict(_as_they_stand(before, orders)), [], []
    elif merged or last:
        notice(
            f"By their periods, {moved[0].load.name} comes before files that were loaded earlier. The tables follow."
        )
    # To a `replace` or `merge` table, what was a copy may now be a later delivery.
    copies = arrivals.duplicates_of(audit, (each.load.id for each in before if tables != {"append"}))
    for_other_periods = [each for each in copies if rule.of(each.name, each.at) != periods[str(each.delivery)]]
    with audit.transaction():
        audit.set(_SETTING, rule.id)
        loads.set_periods(audit, ((period.text if period else None, orders[id], id) for id, period in periods.items()))
        dependencies.require_reloads(audit, (each.load.id for each in last))
        if merged:
            remerges.require(audit, remerges.Owed(Position(orders[merged[0].load.id], merged[0].load.sequence)))
        failures.reconsider_held(audit)
        arrivals.reopen(audit, for_other_periods)
