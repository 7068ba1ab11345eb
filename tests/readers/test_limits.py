"""Input past a limit is refused by a real process that stays small."""

import gzip
import io
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

STOPWATCH = Path(__file__).parents[2] / "benchmarks/stopwatch.py"
MB = 1 << 20


def workbook_with(cell):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active[cell] = "k", 1
    book.save(content)
    return content.getvalue()


TOO_BIG = {
    "line": ("csv", lambda: b"k\n" + b"x" * 40 * MB, "longer than the limit of 16 MiB"),
    "first line": ("csv", lambda: b"x" * 40 * MB, "longer than the limit"),
    "cell": ("csv", lambda: b'k\n"' + b"x\n" * 20 * MB, "never closed"),
    "columns": ("csv", lambda: b"k," + b",".join(b"c%d" % at for at in range(20_000)) + b"\n", "limit of 16,384"),
    "ratio": (
        "csv",
        lambda: gzip.compress(b"k\n") + gzip.compress((b"x" * 999 + b"\n") * 10_000) * 300,
        "times its size",
    ),
    "ndjson depth": ("ndjson", lambda: b'{"k":' + b"[" * 100_000 + b"]" * 100_000 + b"}\n", "limit of 64 levels"),
    "json depth": ("json", lambda: b"[" * 100_000, "limit of 64 levels"),
    "json size": ("json", lambda: b'{"k":"' + b"x" * 127 * MB + b'"}', "limit of 64 MiB"),
    "json values": ("json", lambda: b'{"k":[' + b"0," * 5 * MB + b"0]}", "limit of 5,000,000 values"),
    "far cell": ("excel", lambda: workbook_with("CV499999"), "limit of 10,000,000 cells"),
    "ndjson line": ("ndjson", lambda: b'{"k":"' + b"x" * 40 * MB + b'"}\n', "longer than the limit"),
    "fixed line": ("fixed_width", lambda: b"x" * 40 * MB, "longer than the limit"),
}


@pytest.mark.long
@pytest.mark.parametrize("name", TOO_BIG)
def test_it_is_refused_under_a_memory_cap(space, name):
    format, content, message = TOO_BIG[name]
    space.define({"k": {"start": 1, "width": 1} if format == "fixed_width" else "string"}, format=format)
    command = [sys.executable, "-S", STOPWATCH, sys.executable, "-m", "filedge", "run", space.land("in", content())]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr[-500:]
    assert int(done.stdout.split()[-1]) < 600
