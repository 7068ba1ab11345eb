"""Loading, beside the rivals and a bare DuckDB statement: every format, shape, exporter and write mode."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import duckdb
import inputs
import timing
from inputs import CHANGES, EUROPEAN, FORMATS, LARGE, LONG, MANY, MEDIUM, ONE, SPOILT, WIDE, Input
from timing import ARGUMENTS, FILEDGE, HERE, WORK, Postgres, environment, server, text

import filedge
from filedge.definition.items import Item
from tests.programs import Nats

TABLES = ("duckdb", "sqlite", "postgres")


@dataclass(frozen=True)
class Case:
    source: Input
    to: str = "parquet"
    mode: str = "append"
    over: Input = LARGE  # what the table has already, in a mode that changes rows

    def __str__(self) -> str:
        return f"{self.source.name} to {self.to}" + (f", {self.mode}" if self.mode != "append" else "")

    @property
    def types(self) -> dict[str, tuple[str, int]]:
        """By the names in the file."""
        columns = Item.model_validate({"columns": dict(self.source.columns)}).columns
        return {column.source or name: (column.type, column.scale) for name, column in columns.items()}


CASES = [
    *(Case(each, to) for each in (LARGE, MANY, ONE) for to in ("parquet", *TABLES)),
    *(Case(LARGE, to) for to in ("csv", "ndjson")),
    Case(MEDIUM, "nats"),
    *(Case(CHANGES, to, mode) for mode in ("merge", "replace") for to in TABLES),
    *(Case(each, to) for each in (WIDE, LONG) for to in ("parquet", "duckdb")),
    *(Case(each) for each in (SPOILT, EUROPEAN, *FORMATS)),
]


def ours(case: Case, folder: Path) -> list:
    """With hashing and the audit. Odd spellings are left for the run to find."""
    place = {"path": f"out/rows.{case.to}"} if case.to in TABLES else {"dir": "out/orders"}
    place = {"url": "env:BENCH_URL"} if case.to in ("postgres", "nats") else place
    place |= {"subject": "orders"} if case.to == "nats" else {"mode": case.mode}
    place |= {"keys": ["order_id"]} if case.mode == "merge" else {}
    lenient = {"clean.orders": {}, "validate.orders": {"requires": ["clean.orders"], "recover_on_failure": True}}
    steps, source = lenient if case.source.write is SPOILT.write else None, {"format": case.source.format}
    return [*timing.define(case.source.columns, steps, {f"{case.to}.orders": place}, source), "--dir", folder]


def dlt(case: Case, folder: Path) -> list | None:
    unread = case.source in (EUROPEAN, SPOILT) or case.source.format in ("json", "fixed_width")
    too_slow = (case.to, case.mode) == ("sqlite", "merge")  # it had not ended after seven minutes
    if unread or too_slow or case.to in ("nats", "ndjson"):
        return None
    (WORK / "types.json").write_text(json.dumps(case.types))
    return [environment("dlt") / "python", HERE / "with_dlt.py", case.source.format, folder, case.to, case.mode]


def namesake(case: Case, folder: Path) -> list | None:
    too_slow = (case.source, case.to) == (LARGE, "postgres")  # minutes
    if case.to not in TABLES or case.source.name not in ("one", "many", "large", "history") or too_slow:
        return None
    types = {"decimal": "float", "datetime": "timestamp"}
    url = os.environ["BENCH_URL"] if case.to == "postgres" else "sqlite:///out/rows.sqlite"
    config = {
        "format": "csv",
        "dest_table": "orders",
        "batch_size": 50_000,
        "connector": {"type": case.to, **({"path": "out/rows.duckdb"} if case.to == "duckdb" else {"url": url})},
        "columns": [
            {"source": name, "dest": name, "type": types.get(type, type)} for name, (type, _) in case.types.items()
        ],
    }
    (WORK / "pipeline.yaml").write_text(json.dumps(config))
    options = ["--config", "pipeline.yaml", "--dir", folder, "--audit-db-url", "sqlite:///audit.db"]
    return [environment("namesake") / "filedge", "run", *options, "--no-progress", "--log-level", "ERROR"]


def bare(case: Case, folder: Path) -> list | None:
    """With no hash, validation or audit."""
    if case.to == "nats":
        return [sys.executable, HERE / "with_nats.py", case.source.file()]
    if case.to in ("sqlite", "postgres") or case.mode != "append" or case.source.format == "excel":
        return None
    names = {"string": "VARCHAR", "integer": "BIGINT", "float": "DOUBLE", "timestamp": "TIMESTAMPTZ"}
    types = {
        name: f"DECIMAL(18,{scale})" if type == "decimal" else names.get(type, type)
        for name, (type, scale) in case.types.items()
    }
    files, columns = (
        text(folder / "*"),
        f"{{{', '.join(f'{text(name)}: {text(type)}' for name, type in types.items())}}}",
    )
    odd = ", delim = ';', decimal_separator = ',', dateformat = '%d.%m.%Y', timestampformat = '%d.%m.%Y %H:%M:%S'"
    odd = odd if case.source is EUROPEAN else ", ignore_errors = true" * (case.source is SPOILT)
    rows = f"FROM read_json({files}, columns = {columns})"
    if case.source.format == "csv":
        rows = f"FROM read_csv({files}, header = true, auto_detect = false, columns = {columns}{odd})"
    elif case.source.format == "parquet":
        rows = f"FROM read_parquet({files})"
    elif case.source.format == "fixed_width":
        cuts = (
            f"trim(substr(line, {c['start']}, {c['width']}))::{types[n]} AS {n}" for n, c in case.source.columns.items()
        )
        lines = f"read_csv({files}, header = false, delim = '|', columns = {{'line': 'VARCHAR'}})"
        rows = f"SELECT {', '.join(cuts)} FROM {lines}"
    if case.to == "duckdb":
        return timing.bare(f"CREATE TABLE orders AS {rows}", "out/rows.duckdb")
    (WORK / "out/orders").mkdir()
    return timing.bare(f"COPY ({rows}) TO 'out/orders/rows.{case.to}'")


def prepare(tool, case: Case) -> list | None:
    """Empty destinations or, for a mode that changes rows, ones into which the same tool has loaded `large`."""
    timing.fresh()
    if case.to == "postgres":
        os.environ["BENCH_URL"] = server(Postgres).url
        with server(Postgres).connect() as database:
            database.execute(
                "DROP SCHEMA IF EXISTS public, main, main_staging CASCADE; CREATE SCHEMA public; CHECKPOINT"
            )
    elif case.to == "nats":
        os.environ["BENCH_URL"] = server(Nats).url
        for name in ("orders", "KV_filedge_markers"):
            with suppress(Exception):
                server(Nats).do(lambda js, name=name: js.delete_stream(name))
        server(Nats).do(lambda js: js.add_stream(name="orders", subjects=["orders"]))
    if case.mode != "append" and (first := tool(case, case.over.folder())):
        timing.once(first)
    return tool(case, case.source.folder())


def delivered(case: Case) -> tuple:
    """The number of rows, and the sum of their amounts in cents."""
    if case.to == "nats":
        return (server(Nats).do(lambda js: js.stream_info("orders")).state.messages,)
    query = "SELECT count(*)" + ", sum(CAST(round(amount * 100) AS BIGINT))" * ("amount" in case.types) + " FROM "
    if case.to == "postgres":
        database = server(Postgres).connect("main,public")
    elif case.to in TABLES:
        database = (duckdb if case.to == "duckdb" else sqlite3).connect(str(WORK / f"out/rows.{case.to}"))
    else:
        return duckdb.execute(query + text(f"{WORK}/out/**/orders/*.{case.to}")).fetchone()
    with closing(database):
        return database.execute(query + "orders").fetchone()


@cache
def expected(name: str, mode: str) -> tuple:
    """As DuckDB reads the input, or as the input was made."""
    source = next((case.source for case in CASES if case.source.name == name), None)
    if source is None:
        return ()
    if source.format == "csv" and source is not EUROPEAN:
        read = "FROM read_csv({}, all_varchar = true) WHERE quantity != 'n/a'"
        rows = read.format(text(source.folder() / "*"))
        rows += f" UNION ALL {read.format(text(LARGE.file()))} AND order_id < 'ORD-001000000'" * (mode == "merge")
        return duckdb.execute(f"SELECT count(*), sum(amount::DECIMAL(18,2)) * 100 FROM ({rows})").fetchone()
    step = source.rows if source.format in ("parquet", "excel") else 500_000
    return source.rows, sum(
        inputs.pc.sum(inputs.orders(step, at)["amount"]).as_py() for at in range(0, source.rows, step)
    ) * 100


def own_cases(path: Path) -> list[Case]:
    """The user's file, with the columns that authoring infers."""
    subprocess.run([FILEDGE, "author", path.resolve(), "--yes"], cwd=timing.fresh(), check=True, capture_output=True)
    [item] = filedge.load(workspace=WORK).definition.items.values()
    columns = {name: column.model_dump(exclude_defaults=True, by_alias=True) for name, column in item.columns.items()}
    first, _, rest = path.read_bytes().partition(b"\n")
    rest, cases = rest.rstrip(b"\r\n") + b"\r" * first.endswith(b"\r") + b"\n", []
    for times in (1, max(2, 200_000_000 // len(rest))):
        name = f"{path.stem} x{times}"
        shutil.rmtree(timing.CACHE / "inputs" / name, ignore_errors=True)
        source = Input(name, times, columns=columns, write=lambda to, n, _: to.write_bytes(first + b"\n" + rest * n))
        cases += [Case(source, to) for to in ("parquet", "duckdb")]
    return cases


def main() -> None:
    timing.header("Case", "Filedge, s", "Peak MB", "dlt, s", "PyPI's filedge, s", "Against the best", "Bare, s")
    for case in own_cases(ARGUMENTS.csv) if ARGUMENTS.csv else filter(lambda each: timing.wanted(str(each)), CASES):
        tools, right = [ours] if ARGUMENTS.alone else [ours, dlt, namesake, bare], expected(case.source.name, case.mode)
        runs = {tool: [] for tool in (ours, dlt, namesake, bare)}
        # They take turns, so that a drift of the machine's speed hits all alike.
        for tool in tools * ARGUMENTS.runs:
            if sum(each.seconds for each in runs[tool]) < 8 and (time := timing.timed(partial(prepare, tool, case), 1)):
                runs[tool].append(time)
                found = delivered(case) if len(runs[tool]) == 1 else right
                right = right or found
                if found != right[: len(found)]:
                    sys.exit(f"{case}: {tool.__name__} delivered {found}, not {right}")
        times = {tool: timing.median(own) if own else None for tool, own in runs.items()}
        best = min((times[each].seconds for each in (dlt, namesake) if times[each]), default=None)
        own = times[ours]
        timing.row(
            case, own, own.megabytes, times[dlt], times[namesake], best and f"{best / own.seconds:.1f}x", times[bare]
        )


if __name__ == "__main__":
    timing.run(main, __doc__)
