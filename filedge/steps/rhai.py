"""`rhai`: a Rhai function of a row, through `rhai-run`."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

from filedge.libraries import Array, np, pa, pc
from filedge.rows.arrays import as_text, slices, text_bytes, whole
from filedge.rows.batch import Rows
from filedge.rows.write_json import Part, joined
from filedge.scripts.process import Ended, ScriptFailed, interpreter, scratch_folder
from filedge.steps.json_lines import from_json_lines
from filedge.steps.script import ERROR, Script

# The user's script is a module. So it has its own line numbers, and can neither see nor redefine anything here.
# rhai-run reads no input, so the rows are part of the driver, as calls of `answer`.
_DRIVER = """\
import "script" as user;
fn checked(result) {
    if type_of(result) != "map" { throw "transform must return the row, or () to drop it"; }
    let text = result.to_json();
    if "null" in text || "NaN" in text || "inf" in text {  // to_json would pass a NaN off as null
        for name in result.keys() {
            let value = result[name];
            if type_of(value) == "f64" && !value.is_finite() { throw `${name} is ${value}`; }
        }
    }
    text
}
fn reason(error) {
    if type_of(error) != "map" || type_of(error.message) != "string" { return `${error}`; }
    if error.error == "ErrorFunctionNotFound" { return "it must define a function transform(row)"; }
    error.message
}
fn answer(number, row) {
    try {
        let result = user::transform(row);
        if type_of(result) == "()" { return; }
        if type_of(result) == "map" { result._row = number; }
        print("<mark>" + checked(result));
    } catch (error) {
        print("<mark>" + #{ _row: number, _error: "<mark>" + reason(error) }.to_json());  // never empty
    }
}
"""
_POSITION = re.compile(r"(?: @ '[^']*')? \(line (\d+), position \d+\)| @ 'script'\n")
_UNDER_THE_LINE = re.compile(r"^ +\^ (.*(?:\n +\| .*)*)\n\Z", re.MULTILINE)
_RUST_ESCAPE = re.compile(rb"\\(?:u\{([0-9a-f]+)\}|(0)|.)")


class Rhai(Script):
    """Runs a Rhai function on each row. `transform(row)` returns the row, or `()` to drop it."""

    program: ClassVar = "rhai-run"
    by_row: ClassVar = True

    def call(self, rows: Rows, table: pa.Table) -> Mapping[str, Array]:
        # The script prints where the driver does, so the driver's lines start with something that it cannot know.
        mark = os.urandom(8).hex()
        ended = self._drive(rows, table, mark)
        start = mark.encode()
        lines = [line[len(start) :] for line in _with_json_escapes(ended.output).split(b"\n") if line.startswith(start)]
        if lines[-1:] != [b"done"]:  # rhai-run exits with 0 after an error
            raise ScriptFailed(self._failure(ended))
        answer = from_json_lines(lines[:-1])
        if ERROR in answer:
            errors = answer[ERROR].dictionary_encode()
            told = [self._placed(each.removeprefix(mark)) for each in errors.dictionary.to_pylist()]
            answer[ERROR] = pa.array(told, pa.string()).take(errors.indices)
        return answer

    def _drive(self, rows: Rows, table: pa.Table, mark: str) -> Ended:
        with scratch_folder() as folder:
            Path(folder, "script.rhai").write_bytes(self.text.removeprefix("\ufeff").encode())
            with (driver := Path(folder, "driver.rhai")).open("wb") as file:
                file.write(_DRIVER.replace("<mark>", mark).encode())
                file.writelines(_calls(table))
                file.write(f'print("{mark}done");\n'.encode())
            return rows.children.run([interpreter(self.program), str(driver)], b"", self).checked(self)

    def _failure(self, ended: Ended) -> str:
        """rhai-run shows the driver's line on standard error, and points at it with the reason on standard output."""
        last = ended.output[-4000:].decode(errors="replace")
        if ended.errors and (found := _UNDER_THE_LINE.search(last)):
            return f"the script failed: {self._placed(found[1])}"
        return ended.told("ended before it had seen every row")

    def _placed(self, reason: str) -> str:
        """After the script's name and, if Rhai gives one, its line. The calls that led there are left out."""
        if found := _POSITION.search(reason):
            return f"{self.name}{f':{found[1]}' if found[1] else ''}: {reason[: found.start()]}"
        return f"{self.name}: {reason or 'it threw with no reason'}"


def _calls(table: pa.Table) -> Iterator[memoryview]:
    """A line of Rhai for each row."""
    for part in slices(table):
        parts: list[Part] = ["answer(", as_text(whole(part[0])), ",#{"]
        names = _literals(pa.array(part.column_names[1:], pa.string())).to_pylist()
        for name, values in zip(names, part.columns[1:], strict=True):
            parts += [f"{name}:", _literals(whole(values)).fill_null("()"), ","]
        yield text_bytes(joined([*parts, "});\n"]))[0].data


def _literals(values: Array) -> Array:
    """Rhai's integers have 64 bits, so all go as numbers. Decimals and times go as text."""
    text = as_text(values)
    if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        return text
    if pa.types.is_floating(values.type):
        return pc.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0")  # or 3 / 2 would be 1
    data, _ = text_bytes(text)
    special = data[(data < 0x20) | (data == ord('"')) | (data == ord("\\"))]
    for byte in sorted(np.unique(special).tolist(), reverse=True):  # so the backslash goes first
        text = pc.replace_substring(text, chr(byte), f"\\x{byte:02x}")
    return joined(['"', text, '"'])


def _with_json_escapes(output: bytes) -> bytes:
    """Some versions of Rhai write Rust's escapes, such as `\\u{a0}` and `\\0`, which are not JSON."""

    def mended(found: re.Match[bytes]) -> bytes:
        code = int(digits, 16) if (digits := found[1] or found[2]) else None
        return found[0] if code is None or code > 0x10FFFF else json.dumps(chr(code))[1:-1].encode()

    return _RUST_ESCAPE.sub(mended, output) if b"\\u{" in output or b"\\0" in output else output
