"""`nodejs`: a JavaScript function of a row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from filedge.libraries import Array, pa
from filedge.rows.batch import Rows
from filedge.scripts.process import ScriptFailed
from filedge.steps.json_lines import from_json_lines, to_json_lines
from filedge.steps.script import Script

_DRIVER = """
const fs = require("fs"), path = process.argv[1], own = { exports: {} };
console.log = console.info = console.error;
Object.assign(globalThis, { module: own, require: require("module").createRequire(process.cwd() + "/") });
const place = (error) => (String(error?.stack).split(path)[1] ?? "").match(/^:\\d+/)?.[0] ?? "";
const stop = (error) => { console.error(`${path}${place(error)}: ${error}`); process.exit(1); };
const exact = (key, value) => {
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`${key} is ${value}`);
  return typeof value === "bigint" ? String(value) : value;
};
(async () => {
  const last = require("vm").runInThisContext(fs.readFileSync(path, "utf8"), { filename: path });
  const named = typeof transform === "undefined" ? null : transform;
  const change = [named, own.exports, last].find((f) => typeof f === "function");
  if (!change) stop("it must define a function transform(row)");
  const out = [];
  for (const line of fs.readFileSync(0, "utf8").split("\\n").filter(Boolean)) {
    const { _row, ...row } = JSON.parse(line);
    try {
      const result = await change(row);
      if (result === undefined) throw new Error("transform returned nothing. Return the row, or null to drop it");
      if (result) out.push(JSON.stringify({ ...result, _row }, exact));
    } catch (error) {
      out.push(JSON.stringify({ _row, _error: `${path}${place(error)}: ${error}` }));
    }
  }
  process.stdout.write([...out, "done"].join("\\n"), () => process.exit(0));
})().catch(stop);
"""


class Nodejs(Script):
    """Runs a JavaScript function on each row. `transform(row)` returns the row, or null to drop it."""

    program: ClassVar = "node"
    by_row: ClassVar = True

    def call(self, rows: Rows, table: pa.Table) -> Mapping[str, Array]:
        ended = self.execute(rows, ["--eval", f"{{{_DRIVER}}}"], to_json_lines(table).rstrip(b"\n"))
        *lines, last = ended.output.split(b"\n")
        if last != b"done":
            raise ScriptFailed(ended.told("ended before it had seen every row"))
        return from_json_lines(lines)
