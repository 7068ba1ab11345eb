"""Time the step graph, and the commands that only read definitions, each beside a baseline."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import duckdb
from compare import CACHE, COLUMNS, FILEDGE, HERE, LARGE, Input

from filedge.definition.writing import written
from filedge.workspace.registry import Entry

FOLDER = CACHE / "work"
DIAMOND = {
    "clean.orders": {"columns": {"status": {"case": "lower"}}},
    "validate.orders": {"requires": ["clean.orders"], "checks": {"positive": "amount > 0"}},
    "dedupe.orders": {"requires": ["clean.orders"], "by": ["order_id"]},
    "rank.orders": {"requires": ["validate.orders", "dedupe.orders"], "by": "amount", "descending": True},
}
BARE = """
COPY (
    SELECT * REPLACE (trim(order_id) AS order_id, trim(country) AS country,
        lower(trim(status)) AS status, trim(note) AS note)
    FROM (SELECT *, row_number() OVER () AS line FROM read_csv({file}, types = {{'amount': 'DECIMAL(18,2)'}}))
    WHERE amount > 0
    QUALIFY row_number() OVER (PARTITION BY trim(order_id) ORDER BY line) = 1
    ORDER BY amount DESC, line
) TO 'out/rows.parquet'
"""


def seconds(*command, fresh=("out", "state")) -> float:
    times = []
    for _ in range(5):
        for name in fresh:
            shutil.rmtree(FOLDER / name, ignore_errors=True)
        (FOLDER / "out").mkdir(exist_ok=True)
        started = time.perf_counter()
        subprocess.run(command, cwd=FOLDER, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def define(steps, path: Path = FOLDER / "pipeline.yaml") -> None:
    items, exporters = {"orders": {"columns": COLUMNS}}, {"parquet.orders": {"dir": "out"}}
    path.write_text(
        written({"version": 1, "source": {"format": "csv"}, "items": items, "steps": steps, "exporters": exporters})
    )


def order() -> list:
    return duckdb.sql(f"SELECT order_id FROM '{FOLDER}/out/*.parquet'").to_arrow_table()[0].combine_chunks()


def row(case: str, ours: float, baseline: str, theirs: float) -> None:
    print(f"| {case} | {ours:.2f} | {baseline} | {theirs:.2f} |", flush=True)


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    print("| Case | Filedge, s | Baseline | Baseline, s |\n" + "| --- " * 4 + "|")
    large, small = next(LARGE.folder().iterdir()), next(Input("one", 100).folder().iterdir())
    define(DIAMOND)
    ours, rows = seconds(FILEDGE, "run", large), order()
    statement = BARE.format(file="'" + str(large).replace("'", "''") + "'")
    theirs = seconds(sys.executable, "-c", f"import duckdb; duckdb.sql({json.dumps(statement)})")
    assert order().equals(rows), "the two disagree"
    row("The diamond, large to Parquet", ours, "one DuckDB statement, with no hash, audit or keys kept", theirs)

    def two(script: str) -> float:
        define({f"bash.{name}": {"item": "orders", "script": script} for name in "ab"})
        return seconds(FILEDGE, "run", small)

    row("Two independent steps of one second", two("sleep 1; cat"), "the same steps with no sleep", two("cat"))

    define(DIAMOND)
    startup = seconds(FILEDGE, "plan")
    needs = [[f"dedupe.s{at - 10}"] if at >= 10 else [] for at in range(1000)]
    define(
        {
            f"dedupe.s{at}": {"item": "orders", "requires": each, "metadata": {"owner": "a"}}
            for at, each in enumerate(needs)
        }
    )
    for command in ("plan", "inspect"):
        row(f"`{command}` on 1,000 steps", seconds(FILEDGE, command), "`plan` on the diamond", startup)

    (FOLDER / "pipeline.yaml").unlink()
    entries = [Entry.usual(f"p{at}") for at in range(200)]
    for entry in entries:
        shutil.copytree(HERE.parent / "pipelines/orders", FOLDER / entry.folder)
    (FOLDER / "pipeline-registry.yaml").write_text(
        written({"version": 1, "pipelines": [each.model_dump() for each in entries]})
    )
    subprocess.run([FILEDGE, "check", "--fix"], cwd=FOLDER, check=True, capture_output=True)
    row("`check` on 200 copies of the example", seconds(FILEDGE, "check"), "`plan` on the diamond", startup)


if __name__ == "__main__":
    main()
