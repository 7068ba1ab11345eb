"""`rhai`: a Rhai function of a row, through `rhai-run`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import ClassVar

from filedge.libraries import Array, pa
from filedge.rows.batch import Rows
from filedge.scripts.process import ScriptFailed
from filedge.steps.json_lines import from_json_lines, to_json_lines
from filedge.steps.script import Script

OURS, DONE = b"filedge: ", b"filedge is done"
# It follows the user's text, whose line numbers therefore hold. rhai-run reads no input, so the rows are part of it.
_DRIVER = """
fn filedge_row(line) {
    let row = parse_json(line);
    let number = row.remove("_row");
    let result = ();
    try { result = transform(row); } catch (error) { result = #{ _error: error.to_string() }; }
    if type_of(result) == "map" { result._row = number; print("filedge: " + result.to_json()); }
    else if type_of(result) != "()" { throw "transform must return the row, or () to drop it"; }
}
"""
_ESCAPES = {r"\b": r"\u0008", r"\f": r"\u000c"}  # which Rhai lacks


class Rhai(Script):
    """Runs a Rhai function on each row. `transform(row)` returns the row, or `()` to drop it."""

    program: ClassVar = "rhai-run"
    by_row: ClassVar = True

    def call(self, rows: Rows, table: pa.Table) -> Mapping[str, Array]:
        lines = (
            re.sub(r"\\.", lambda found: _ESCAPES.get(found[0], found[0]), line)
            for line in to_json_lines(table).decode().split("\n")[:-1]
        )
        calls = "".join('filedge_row("' + re.sub(r'["\\]', r"\\\g<0>", line) + '");\n' for line in lines)
        ended = self.execute(rows, [], b"", f'{self.text}\n{_DRIVER}{calls}print("{DONE.decode()}");\n')
        printed = ended.output.split(b"\n")
        if DONE not in printed:
            raise ScriptFailed(ended.told("failed"))  # rhai-run exits with 0 after an error
        return from_json_lines([line.removeprefix(OURS) for line in printed if line.startswith(OURS)])
