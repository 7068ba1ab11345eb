"""A daily feed: what one more file costs after 3 days and after 399, and what it costs to put a merge in order."""

import os
import time
from datetime import date, timedelta

import timing
from inputs import COLUMNS, write_csv
from timing import ARGUMENTS, FILEDGE, WORK

import filedge

ROWS = 5_000
DATED, OVERWRITTEN = "orders_{}.csv", "orders.csv"
TABLES = {
    "append": {"parquet.orders": {"dir": "out/orders"}},
    "replace": {"duckdb.orders": {"path": "out/rows.duckdb", "mode": "replace"}},
    "merge": {"duckdb.orders": {"path": "out/rows.duckdb", "mode": "merge", "keys": ["order_id"]}},
}
RUN = [FILEDGE, "run", "--dir", "in"]


def name_on(name: str, day: int) -> str:
    return name.format(date(2031, 1, 1) + timedelta(day))


def land(name: str, day: int) -> list:
    write_csv(path := WORK / "in" / name_on(name, day), ROWS, day * ROWS)
    os.utime(path, (time.time() - 3600,) * 2)
    return RUN


def after(days: int, mode: str, name: str) -> timing.Time:
    """Each earlier day has had a run of its own."""
    (timing.fresh() / "in").mkdir()
    timing.define(COLUMNS, exporter=TABLES[mode])
    for day in range(1, days + 1):
        land(name, day)
        filedge.run(filedge.load(config=WORK / "pipeline.yaml", workspace=WORK), dir=WORK / "in")
    next_days = iter(range(days + 1, days + 100))
    return timing.timed(lambda: land(name, next(next_days)), ARGUMENTS.runs)


def main() -> None:
    timing.header(f"A file of {ROWS:,} rows a day", "Day 4, s", "Day 400, s", "Times as long")
    for mode, name in ((mode, name) for mode in TABLES for name in (DATED, OVERWRITTEN)):
        if timing.wanted(case := f"{mode}, {'dated names' if name == DATED else 'one path'}"):
            early, late = (after(days, mode, name) for days in (3, 399))
            timing.row(case, early, late, f"{late.seconds / early.seconds:.2f}")
    if timing.wanted("in order"):
        after(399, "merge", DATED)
        timing.header("In that merge of 400 dated files", "Seconds", "Peak MB")
        undo = [FILEDGE, "undo", name_on(DATED, 200), "--yes", "--reason=timing"]
        for case, prepare in (("undo", lambda: undo), ("a file that comes before all", lambda: land(DATED, 0))):
            found = timing.timed(prepare, 1)
            timing.row(case, found, found.megabytes)


if __name__ == "__main__":
    timing.run(main, __doc__)
