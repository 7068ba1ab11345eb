"""A workspace for tests, driven as a user drives one."""

import csv
import datetime as dt
import itertools
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from unittest import mock

import duckdb
import pyarrow.parquet as pq
from click.testing import CliRunner
from psycopg.rows import dict_row
from psycopg.types.json import set_json_loads

from filedge.cli.main import cli
from filedge.definition.yaml.writing import written
from filedge.readers import limits
from tests.engine.crashing import PASSED, point_at
from tests.programs import Nats, Postgres, shared

PROVENANCE = ("_source_file_hash", "_source_row", "_ingested_at")
EXPORTERS = {
    "duckdb": {"path": "./warehouse/t.duckdb"},
    "sqlite": {"path": "./warehouse/t.sqlite"},
    "parquet": {"dir": "./warehouse/t"},
    "csv": {"dir": "./warehouse/t-csv"},
    "ndjson": {"dir": "./warehouse/t-ndjson"},
    "postgres": {"url": "env:T_POSTGRES_URL"},
    "nats": {"url": "env:T_NATS_URL"},
}
LOCAL = ("duckdb", "sqlite", "parquet")
BETWEEN = 11  # the point of a crash at which only some of the LOCAL exporters have committed
TABLES = ("duckdb", "sqlite", "postgres")
READABLE = (*LOCAL, "csv", "ndjson", "postgres")
REGISTRY = """\
version: 1
pipelines:
  - id: t
    folder: pipelines/t
    watched_directory: ./landing
    audit_db: env:T_AUDIT_DB_URL
    audit_export: ./audit-exports/t
"""


class Killed(BaseException):
    """Unlike a real kill it lets handlers run, so it also stands for Ctrl-C. `Space.crash` is the real one."""


def text_of(value):
    if isinstance(value, dt.date):
        return value.isoformat()
    return value if value is None else format(value, "f") if isinstance(value, Decimal) else str(value)


def _records_in(path):
    if path.suffix == ".parquet":
        return pq.ParquetFile(path).read().to_pylist()
    with path.open(newline="", encoding="utf-8") as file:
        if path.suffix == ".csv":
            return [{name: cell or None for name, cell in row.items()} for row in csv.DictReader(file)]
        return [json.loads(line, parse_float=Decimal) for line in file]


def chunks_of(size):
    """Cut files into chunks of this many bytes, so that small inputs take the path of large ones."""
    return mock.patch.object(limits, "CHUNK_BYTES", size)


def own_environment(folder):
    """With nothing that could lead a test to the user's own folders, servers or credentials."""
    theirs = ("OTEL_", "AWS_", "AZURE_", "GOOGLE_", "FSSPEC_", "DASK_", "TRACEPARENT")
    kept = {k: v for k, v in os.environ.items() if not (k.upper().endswith(("_URL", "_PROXY")) or k.startswith(theirs))}
    personal = dict.fromkeys(("XDG_STATE_HOME", "XDG_CONFIG_HOME"), f"{folder}/personal")
    return (
        kept
        | personal
        | {"XDG_CACHE_HOME": f"{folder}/cache", "AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
    )


@contextmanager
def fresh_space():
    """For property tests, which need a new workspace for each example."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, own_environment(folder), clear=True):
        yield Space(Path(folder).resolve())


class Space:
    def __init__(self, root):
        self.root = root
        self.config = root / "pipelines/t/pipeline.yaml"
        self.stream, self.schema_url, self.audit_url = f"s{os.urandom(6).hex()}", None, None
        self.points = []  # the crash points that commands have passed

    def exporter(self, kind, **options):
        """Its options. One that needs a server gets a schema or a stream of its own."""
        if kind == "postgres":
            os.environ["T_POSTGRES_URL"] = self.schema_url = self.schema_url or shared(Postgres).new_schema()
        elif kind == "nats":
            os.environ["T_NATS_URL"] = shared(Nats).url
            options = {"subject": f"{self.stream}.t", "stream": self.stream, **options}
        return {**EXPORTERS[kind], **options}

    def audit_in_postgres(self):
        os.environ["T_AUDIT_DB_URL"] = self.audit_url = shared(Postgres).new_schema()
        return self

    def lose_audit(self):
        self.audit_in_postgres() if self.audit_url else shutil.rmtree(self.root / "state/t")

    def define(self, columns=None, steps=None, to=("parquet",), format="csv", source=None, item=None, **sections):
        """Register the pipeline `t`, with one item `t` unless `items` says otherwise."""
        items = sections.pop("items", None) or {"t": {**(item or {}), "columns": columns}}
        exporters = {f"{kind}.t": self.exporter(kind, **to[kind] if isinstance(to, dict) else {}) for kind in to}
        if list(items) != ["t"]:
            exporters = {f"parquet.{name}": {"dir": f"./warehouse/{name}"} for name in items}
        data = {"version": 1, "source": {"format": format, **(source or {})}, "items": items}
        return self.write_config(written({**data, "steps": steps or {}, "exporters": exporters, **sections}))

    def write_config(self, text):
        self.config.parent.mkdir(parents=True, exist_ok=True)
        self.config.write_bytes(text.encode())
        (self.root / "pipeline-registry.yaml").write_text(REGISTRY)
        (self.root / "landing").mkdir(exist_ok=True)
        return self

    def land(self, name, content, folder="landing"):
        """A file that has been at rest for a while."""
        (path := self.root / folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.utime(path, (time.time() - 3600,) * 2)
        return path

    def filedge(self, command, *arguments, expect=None):
        result = CliRunner().invoke(
            cli, [command, "--workspace", str(self.root), *map(str, arguments)], catch_exceptions=False
        )
        assert expect is None or result.exit_code == expect, result.output
        return result

    def json(self, *arguments, expect=0):
        return json.loads(self.filedge(*arguments, "--json", expect=expect).stdout)

    def run(self, *arguments, expect=0):
        return self.json("run", *arguments, expect=expect)

    def process(self, *arguments, python=("-m", "filedge"), **options):
        command = [sys.executable, *python, *map(str, arguments)]
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.root, text=True, **piped | options)

    def crash(self, point, *arguments):
        """Whether the command was killed, at that point of its commits. If not, it had fewer."""
        command = [sys.executable, Path(__file__).parent / "engine/crashing.py", str(point), *arguments]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        self.points += [line.removeprefix(PASSED) for line in done.stderr.splitlines() if line.startswith(PASSED)]
        return done.returncode == -9

    def finishes(self, point, *arguments, expect=0):
        """Whether the command ended before that point of its commits, at which `Killed` is raised in this process."""
        count = itertools.count(1)

        def watch(frame, event, argument):
            is_main = threading.current_thread() is threading.main_thread()
            if point_at(frame, event) and is_main and next(count) == point:
                raise Killed

        sys.setprofile(watch if point else None)
        try:
            self.filedge(*arguments, expect=expect)
        except Killed:
            return False
        finally:
            sys.setprofile(None)
        return True

    def records(self, kind="parquet", item="t"):
        """What a destination holds, as dicts, in the order in which it was written."""
        if kind in ("parquet", "csv", "ndjson"):
            folder = self.root / "warehouse" / (item if kind == "parquet" else f"{item}-{kind}")
            files = sorted(folder.rglob(f"*.{kind}"), key=lambda path: path.stat().st_mtime_ns)
            return [row for path in files for row in _records_in(path)]
        if kind == "nats":
            return [body["fields"] for _, body in shared(Nats).messages(self.stream)]
        if kind == "postgres":
            with shared(Postgres).connect(self.schema_url.rpartition("=")[2]) as database:
                set_json_loads(bytes.decode, database)
                found = database.execute("SELECT to_regclass(quote_ident(%s))", [item]).fetchone()[0]
                return (
                    database.cursor(row_factory=dict_row).execute(f'SELECT * FROM "{item}"').fetchall() if found else []
                )
        path = self.root / EXPORTERS[kind]["path"]
        if not path.exists():
            return []
        if kind == "duckdb":
            with closing(duckdb.connect(path)) as database:
                found = database.execute("FROM duckdb_tables() WHERE table_name = ?", [item]).fetchall()
                return database.sql(f'FROM "{item}"').to_arrow_table().to_pylist() if found else []
        with closing(sqlite3.connect(path)) as database:
            database.row_factory = sqlite3.Row
            found = database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [item]).fetchall()
            return [dict(row) for row in database.execute(f'SELECT * FROM "{item}"')] if found else []

    def rows(self, kind="parquet", item="t"):
        """The same as lists of text, without provenance."""
        return [[text_of(v) for k, v in row.items() if k not in PROVENANCE] for row in self.records(kind, item)]

    def lines(self, item="t"):
        return [row["_source_row"] for row in self.records(item=item)]

    def load(self, content, name="in.csv"):
        self.run(self.land(name, content))
        return self.rows()

    def refusal(self, content, name="in.csv"):
        """What a run says of a file that must fail."""
        said = self.filedge("run", self.land(name, content), expect=1).output
        assert not list(self.root.glob("warehouse/**/*.parquet"))
        self.filedge("requeue", name, "--dismiss", "--reason", "so that the next file can load", expect=0)
        return said

    def keys(self, *kinds):
        """The first column, in order, which must be the same at each of these destinations."""
        [found] = {tuple(sorted(int(row[0]) for row in self.rows(kind))) for kind in kinds}
        return list(found)

    def alter(self, kind, sql):
        """Change a database behind Filedge's back."""
        if kind == "postgres":
            database = shared(Postgres).connect(self.schema_url.rpartition("=")[2])
        else:
            path = self.root / EXPORTERS[kind]["path"]
            database = duckdb.connect(path) if kind == "duckdb" else sqlite3.connect(path, isolation_level=None)
        with closing(database):
            database.execute(sql)

    def audit(self, sql, *values):
        if self.audit_url:
            with shared(Postgres).connect(self.audit_url.rpartition("=")[2]) as database:
                cursor = database.execute(sql.replace("?", "%s"), values or None)
                return cursor.fetchall() if cursor.description else []
        with closing(sqlite3.connect(self.root / "state/t/audit.db", isolation_level=None)) as database:
            return database.execute(sql, values).fetchall()

    def dead_letters(self):
        return [json.loads(line) for line in self.filedge("dead-letters", "--json", expect=0).stdout.splitlines()]


def copy_example(space):
    project = Path(__file__).parents[1]
    for name in ("pipelines", "samples"):
        shutil.copytree(project / name, space.root / name, dirs_exist_ok=True)
    shutil.copy(project / "pipeline-registry.yaml", space.root)
    return space
