"""A workspace for tests, driven as a user drives one."""

import datetime as dt
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from unittest import mock

import duckdb
import pyarrow.parquet as pq
from click.testing import CliRunner

from filedge.cli.main import cli
from filedge.definition.writing import written
from filedge.readers import limits

PROVENANCE = ("_source_file_hash", "_source_row", "_ingested_at")
EXPORTERS = {
    "duckdb": {"path": "./warehouse/t.duckdb"},
    "sqlite": {"path": "./warehouse/t.sqlite"},
    "parquet": {"dir": "./warehouse/t"},
}
REGISTRY = """\
version: 1
pipelines:
  - id: t
    folder: pipelines/t
    watched_directory: ./landing
    audit_db: env:T_AUDIT_DB_URL
    audit_export: ./audit-exports/t
"""


def text_of(value):
    if isinstance(value, dt.date):
        return value.isoformat()
    return value if value is None else format(value, "f") if isinstance(value, Decimal) else str(value)


def pieces_of(size):
    """Cut files into pieces of this many bytes, so that small inputs take the path of large ones."""
    return mock.patch.object(limits, "PIECE_BYTES", size)


@contextmanager
def fresh_space():
    """For property tests, which need a new workspace for each example."""
    with tempfile.TemporaryDirectory() as folder:
        yield Space(Path(folder).resolve())


class Space:
    def __init__(self, root):
        self.root = root
        self.config = root / "pipelines/t/pipeline.yaml"

    def define(self, columns=None, steps=None, to=("parquet",), format="csv", source=None, item=None, **sections):
        """Register the pipeline `t`, with one item `t` unless `items` says otherwise."""
        items = sections.pop("items", None) or {"t": {**(item or {}), "columns": columns}}
        exporters = {f"{kind}.t": EXPORTERS[kind] for kind in to}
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
        path = self.root / folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.utime(path, (time.time() - 60,) * 2)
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

    def process(self, *arguments, **options):
        command = [sys.executable, "-m", "filedge", *map(str, arguments)]
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.root, text=True, **piped | options)

    def records(self, kind="parquet", item="t"):
        """What a destination holds, as dicts, in the order in which it was written."""
        if kind == "parquet":
            files = sorted((self.root / "warehouse" / item).glob("*.parquet"), key=lambda path: path.stat().st_mtime_ns)
            return [row for path in files for row in pq.read_table(path).to_pylist()]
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
        return said

    def audit(self, sql, *values):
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
