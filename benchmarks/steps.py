"""Every kind of step and aspect, to Parquet, each beside a baseline."""

import os
import shutil
from functools import partial

import duckdb
import timing
from inputs import COLUMNS, LARGE, MANY, MEDIUM, ONE
from timing import ARGUMENTS, WORK, text

from tests.receivers import http_receiver

TYPED = {"requires": ["validate.orders"]}
USUAL = {"clean.orders": {}, "validate.orders": {"requires": ["clean.orders"]}}
DIAMOND = {
    "clean.orders": {"columns": {"status": {"case": "lower"}}},
    "validate.orders": {"requires": ["clean.orders"], "checks": {"positive": "amount > 0"}},
    "dedupe.orders": {"requires": ["clean.orders"], "by": ["order_id"]},
    "rank.orders": {"requires": ["validate.orders", "dedupe.orders"], "by": "amount", "descending": True},
}
FIRST = "QUALIFY row_number() OVER (PARTITION BY order_id ORDER BY line) = 1"
# Each with the DuckDB statement that gives the same rows.
IN_SQL = {
    "sql": (
        {"sql.orders": {"columns": {"quantity": "quantity * 2"}, "where": "amount > 9"}},
        "* REPLACE (quantity * 2 AS quantity)",
        "WHERE amount > 9",
    ),
    "dedupe": ({"dedupe.orders": {"by": ["order_id"]}}, "*", f"{FIRST} ORDER BY line"),
    "rank": ({"rank.orders": {"by": "amount"}}, "*", "ORDER BY amount, line"),
    "the diamond": (
        DIAMOND,
        "* REPLACE (lower(trim(status)) AS status)",
        f"WHERE amount > 0 {FIRST} ORDER BY amount DESC, line",
    ),
}
OTHERS = {
    "python": ({"script": "def transform(table):\n    return table\n"}, (LARGE, MANY)),
    "bash": ({"script": "cat"}, (MEDIUM, MANY)),
    "nodejs": ({"script": "function transform(row) { return row }"}, (MEDIUM, MANY)),
    "rhai": ({"script": "fn transform(row) { row }"}, (MEDIUM, MANY)),
    "entities": ({"entities": {"customer": {"key": "customer_id", "attributes": ["country"]}}}, (MEDIUM, MANY)),
    "pipeline": ({"file": "inner.yaml"}, (LARGE,)),
}


def after_typing(kind, options):
    return USUAL | {f"{kind}.orders": options | TYPED}


def aspects(url):
    last = {"scope": "steps", "target_steps": ["validate.orders"]}
    return {
        "metrics and tracing": {"metrics.all": {}, "tracing.all": {"endpoint": url}},
        "persistence": {"persistence.last": last | {"dir": "kept"}},
        "observe": {"observe.last": last | {"url": url}},
        "python": {"python.last": last | {"script": "def observe(table, about):\n    pass\n"}},
        "cache, being filled": {"cache.last": last},
    }


def ours(source, steps=None, **sections):
    timing.fresh()
    timing.define(COLUMNS)
    shutil.copy(WORK / "pipeline.yaml", WORK / "inner.yaml")
    return [*timing.define(COLUMNS, steps, **sections), "--dir", source.folder()]


def bare(columns, rest):
    timing.fresh()
    read = f"read_csv({text(LARGE.file())}, types = {{'amount': 'DECIMAL(18,2)'}})"
    rows = f"SELECT *, row_number() OVER () AS line FROM {read}"
    return timing.bare(f"COPY (SELECT {columns} FROM ({rows}) {rest}) TO 'out/rows.parquet'")


def order():
    return duckdb.sql(f"SELECT order_id, quantity FROM '{WORK}/out/**/*.parquet'").to_arrow_table().combine_chunks()


def beside(name, own, baseline, theirs):
    timing.row(name, own, own.megabytes, baseline, theirs, theirs and f"{own.seconds / theirs.seconds:.2f}")


def in_turn(name, prepare, source, runs):
    """Against the same load without it, run by run, so that a drift of the machine's speed hits both."""
    if timing.wanted(name):
        pairs = [(timing.timed(prepare, 1), timing.timed(partial(ours, source), 1)) for _ in range(runs)]
        own, plain = map(timing.median, zip(*pairs, strict=True))
        beside(name, own, "the same without it", plain)


def main() -> None:
    timing.header("Case", "Filedge, s", "Peak MB", "Baseline", "Baseline, s", "Times as long")
    for name, (steps, *statement) in IN_SQL.items():
        if timing.wanted(name := f"{name}, large"):
            own, rows = timing.timed(partial(ours, LARGE, steps)), order()
            theirs = None if ARGUMENTS.alone else timing.timed(partial(bare, *statement))
            assert order().equals(rows), "the two disagree"
            beside(name, own, "one DuckDB statement", theirs)
    for kind, (options, sources) in OTHERS.items():
        for source in sources:
            in_turn(f"{kind}, {source.name}", partial(ours, source, after_typing(kind, options)), source, 3)
    sleepers = {f"bash.{name}": {"item": "orders", "script": "sleep 1; cat"} for name in "ab"}
    in_turn("two independent steps of one second, one", partial(ours, ONE, sleepers), ONE, 3)

    os.environ["XDG_CACHE_HOME"] = str(WORK / "cache")
    with http_receiver() as receiver:
        for name, own in aspects(receiver.url).items():
            runs = 21 if "tracing" in name else 3
            in_turn(f"aspect {name}, large", partial(ours, LARGE, aspects=own), LARGE, runs)
            receiver.calls.clear()


if __name__ == "__main__":
    timing.run(main, __doc__)
