"""`bash`: a filter over JSON lines."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from filedge.libraries import Array, pa
from filedge.rows.batch import Rows
from filedge.steps.json_lines import from_json_lines, to_json_lines
from filedge.steps.script import Script

_SHOW_LINE = """trap 'echo "line $LINENO: $BASH_COMMAND" >&2' ERR; """


class Bash(Script):
    """Runs a shell script on JSON lines. It reads a row a line, and writes those to keep: `cat` changes nothing."""

    program: ClassVar = "bash"

    def call(self, rows: Rows, table: pa.Table) -> Mapping[str, Array]:
        # A command that fails inside a pipeline must not pass for one that dropped every row.
        lines = to_json_lines(table)
        ended = self.execute(rows, ["-e", "-o", "pipefail"], lines, _SHOW_LINE + self.text)
        return from_json_lines(ended.output.split(b"\n"))
