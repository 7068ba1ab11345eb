"""Time whole processes beside the rivals, and check the rows that each delivered.

    python benchmarks/compare.py [WORD...]    the cases whose names hold any of the words

Inputs and the rivals' environments are made once, in the user's cache folder.
"""

import argparse
import compileall
import json
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb
import inputs
import platformdirs

HERE = Path(__file__).resolve().parent
CACHE = platformdirs.user_cache_path("filedge") / "benchmarks"
FILEDGE = Path(sys.executable).with_name("filedge")
RIVALS = {
    "dlt": [
        "dlt[duckdb,parquet,filesystem,sqlalchemy]==1.31.0",
        "adbc-driver-sqlite",
        "adbc-driver-manager",
        "pandas",
        "python-calamine",
    ],
    "namesake": ["filedge[duckdb]==0.6.0"],  # the unrelated package of the same name on PyPI
}
QUIET = {"RUNTIME__DLTHUB_TELEMETRY": "false", "AWS_EC2_METADATA_DISABLED": "true", "OTEL_SDK_DISABLED": "true"}
TYPES = {"customer_id": "integer", "booked_on": "date", "created_at": "datetime", "amount": "decimal"}
TYPES |= {"quantity": "integer", "express": "boolean"}
COLUMNS = {name: TYPES.get(name, "string") for name in inputs.orders(1).column_names}


@dataclass(frozen=True)
class Input:
    name: str
    rows: int  # of each file
    files: int = 1
    format: str = "csv"
    european: bool = False

    def folder(self) -> Path:
        folder = CACHE / "inputs" / self.name
        if not folder.exists():
            scratch = folder.with_suffix(".part")
            scratch.mkdir(parents=True, exist_ok=True)
            write = (
                partial(inputs.write_csv, european=True) if self.european else getattr(inputs, f"write_{self.format}")
            )
            for at in range(self.files):
                write(scratch / f"orders_{at:04}.{self.format.replace('excel', 'xlsx')}", self.rows, at * self.rows)
            scratch.rename(folder)
            time.sleep(1)  # a run waits for files that were written just now
        return folder


LARGE, MANY = Input("large", 2_000_000), Input("many", 100, 1_000)
CASES = [
    *((each, to) for each in (LARGE, MANY, Input("one", 100)) for to in ("parquet", "duckdb", "sqlite")),
    (Input("european", 2_000_000, european=True), "parquet"),
    (Input("ndjson", 2_000_000, format="ndjson"), "parquet"),
    (Input("parquet", 2_000_000, format="parquet"), "parquet"),
    (Input("excel", 100_000, format="excel"), "parquet"),
    *((Input("tenfold", 20_000_000), to) for to in ("parquet", "duckdb", "sqlite")),
]


def environment(rival: str) -> Path:
    folder = CACHE / "rivals" / rival
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *RIVALS[rival]], check=True)
        (folder / "ready").touch()
    return folder / "bin"


def ours(source: Input, to: str, folder: Path) -> list:
    """The steps that authoring writes, with hashing and the audit. Odd spellings are left for the run to find."""
    config = {
        "version": 1,
        "source": {"format": source.format},
        "items": {"orders": {"columns": COLUMNS}},
        "steps": {"clean.orders": {}, "validate.orders": {"requires": ["clean.orders"]}},
        "exporters": {f"{to}.orders": {"dir": "out/orders"} if to == "parquet" else {"path": f"out/rows.{to}"}},
    }
    (folder / "pipeline.yaml").write_text(json.dumps(config))
    return [FILEDGE, "run", "--config", "pipeline.yaml", "--dir", source.folder()]


def dlt(source: Input, to: str, folder: Path) -> list | None:
    if source.european or source.name == "tenfold":
        return None
    return [environment("dlt") / "python", HERE / "with_dlt.py", source.format, source.folder(), to]


def namesake(source: Input, to: str, folder: Path) -> list | None:
    if to == "parquet" or source.name == "tenfold":
        return None
    types = {"decimal": "float", "datetime": "timestamp"}
    connector = {"path": "out/rows.duckdb"} if to == "duckdb" else {"url": "sqlite:///out/rows.sqlite"}
    config = {
        "format": "csv",
        "dest_table": "orders",
        "batch_size": 50_000,
        "connector": {"type": to, **connector},
        "columns": [{"source": name, "dest": name, "type": types.get(type, type)} for name, type in COLUMNS.items()],
    }
    (folder / "pipeline.yaml").write_text(json.dumps(config))
    (folder / "out").mkdir()
    options = ["--config", "pipeline.yaml", "--dir", source.folder(), "--audit-db-url", "sqlite:///audit.db"]
    return [environment("namesake") / "filedge", "run", *options, "--no-progress", "--log-level", "ERROR"]


def delivered(folder: Path, to: str) -> tuple[int, int]:
    """The number of rows, and the sum of their amounts in cents."""
    query = "SELECT count(*), sum(CAST(round(amount * 100) AS BIGINT)) FROM "
    if to == "parquet":
        return duckdb.execute(query + "read_parquet(?)", [f"{folder}/out/**/orders/*.parquet"]).fetchone()
    with closing((duckdb if to == "duckdb" else sqlite3).connect(str(folder / f"out/rows.{to}"))) as database:
        return database.execute(query + "orders").fetchone()


def expected(source: Input) -> tuple[int, int]:
    step = source.rows if source.format in ("parquet", "excel") else min(source.rows, 500_000)
    starts = range(0, source.rows * source.files, step)
    return source.rows * source.files, int(
        sum(inputs.pc.sum(inputs.orders(step, at)["amount"]).as_py() for at in starts) * 100
    )


def timed(tool, source: Input, to: str, runs: int) -> tuple[float, int] | None:
    """The median seconds, and the peak memory in MB, of loading into an empty folder."""
    folder, seconds, peak = CACHE / "work", [], 0
    while len(seconds) < runs and sum(seconds) < 30:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        if (command := tool(source, to, folder)) is None:
            return None
        os.sync()
        # By way of a small process, since a child's peak memory starts at its parent's.
        report = subprocess.run(
            [sys.executable, "-S", HERE / "stopwatch.py", *command],
            cwd=folder,
            env=os.environ | QUIET,
            capture_output=True,
            text=True,
        )
        if report.returncode:
            sys.exit(f"{tool.__name__} failed:\n{report.stderr[-2000:]}")
        took, megabytes = report.stdout.split()[-2:]
        seconds.append(float(took))
        peak = max(peak, int(megabytes))
    if (found := delivered(folder, to)) != expected(source):
        sys.exit(f"{tool.__name__} delivered {found}, not {expected(source)}")
    return statistics.median(seconds), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--alone", action="store_true", help="leave out the rivals")
    arguments = parser.parse_args()
    # The rivals were compiled when they were installed; a checkout may not have been.
    compileall.compile_dir(HERE.parent / "filedge", quiet=1)
    print("| Case | Filedge, s | Peak MB | dlt, s | PyPI's filedge, s | Against the best |\n" + "| --- " * 6 + "|")
    for source, to in CASES:
        name = f"{source.name} to {to}"
        if not arguments.words or any(word in name for word in arguments.words):
            seconds, peak = timed(ours, source, to, arguments.runs)
            rivals = [None if arguments.alone else timed(tool, source, to, arguments.runs) for tool in (dlt, namesake)]
            best = min((each[0] for each in rivals if each), default=None)
            others = " | ".join(f"{each[0]:.2f}" if each else "" for each in rivals)
            print(
                f"| {name} | {seconds:.2f} | {peak} | {others} | {f'{best / seconds:.1f}x' if best else ''} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
