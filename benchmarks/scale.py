"""Past one machine's usual size: Dask workers, a file of 5 GB, and 20,000,000 remembered keys."""

import json
import os
import shutil
import sys

import timing
from inputs import COLUMNS, LARGE, MANY, ONE, Input
from steps import DIAMOND
from timing import WORK, Postgres, server

from tests.programs import Dask

PARTS, HUGE = Input("parts", 500_000, 24), Input("huge", 54_000_000)
DEDUPE = {"dedupe.orders": {"by": ["order_id"]}}


def on_dask(steps, workers: int) -> timing.Time:
    """Each worker is held to one core."""
    with Dask() as dask:
        for core in sorted(os.sched_getaffinity(0))[:workers]:
            dask.add_worker()
            os.sched_setaffinity(dask.workers[-1].pid, [core])
        dask.await_workers()

        def prepare(source=PARTS):
            timing.fresh()
            own = ["--audit-db-url", server(Postgres).new_schema(), "--scheduler", dask.address, "--json"]
            return [*timing.define(COLUMNS, steps), "--dir", source.folder(), *own]

        timing.once(prepare(MANY))  # the workers import their libraries
        return timing.timed(prepare)


def main() -> None:
    if timing.wanted("dask"):
        timing.header("24 files of 46 MB, to Parquet", "1 worker, s", "2 workers, s", "Gain", "In its turn, ms a file")
        for name, steps in (("clean and validate", None), ("dedupe", DEDUPE)):
            one, two = (on_dask(steps, count) for count in (1, 2))
            report = json.loads(two.output)
            assert report["rows"]["delivered"] == PARTS.rows * PARTS.files
            timing.row(
                name,
                one,
                two,
                f"{one.seconds / two.seconds:.2f}x",
                round(report["seconds_in_turn"] * 1000 / PARTS.files),
            )
    timing.header("Case", "Seconds", "Peak MB")
    if timing.wanted("huge"):
        timing.fresh()
        time = timing.once([*timing.define(COLUMNS, DIAMOND), HUGE.file(), "--json"])
        assert json.loads(time.output)["rows"]["delivered"] == HUGE.rows
        timing.row(f"The diamond on {HUGE.file().stat().st_size / 1e9:.1f} GB", time, time.megabytes)
    if timing.wanted("keys"):
        numbers = iter(range(sys.maxsize))

        def small() -> list:
            (WORK / "new.csv").write_text(ONE.file().read_text().replace("ORD-", f"{next(numbers)}-"))
            os.utime(WORK / "new.csv", (0, 0))
            return [*command, shutil.move(WORK / "new.csv", WORK / f"{next(numbers)}.csv")]

        for name, source in (("100", ONE), ("20,000,000", LARGE.tenfold())):
            timing.fresh()
            timing.once([*(command := timing.define(COLUMNS, DEDUPE)), source.file()])
            time = timing.timed(small)
            timing.row(f"100 rows against {name} remembered keys", time, time.megabytes)


if __name__ == "__main__":
    timing.run(main, __doc__)
