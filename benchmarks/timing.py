"""What the benchmarks share: the cache folder, the rivals' environments, the servers, and timing a whole process."""

import argparse
import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from tests import programs  # noqa: E402

CACHE = platformdirs.user_cache_path("filedge") / "benchmarks"
WORK = CACHE / "work"
FILEDGE = Path(sys.executable).with_name("filedge")
RIVALS = {
    "dlt": [
        "dlt[duckdb,parquet,filesystem,sqlalchemy,postgres]==1.31.0",
        *(f"adbc-driver-{name}" for name in ("manager", "sqlite", "postgresql")),
        "pandas",
        "python-calamine",
    ],
    "namesake": ["filedge[duckdb,postgres]==0.6.0"],  # the unrelated package of the same name on PyPI
}
os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "AWS_EC2_METADATA_DISABLED": "true", "OTEL_SDK_DISABLED": "true"}


class Postgres(programs.Postgres):
    settings = ()  # its defaults, which sync each commit


def server(kind):
    return programs.shared(kind)


def environment(rival: str) -> Path:
    folder, wanted = CACHE / "rivals" / rival, " ".join(RIVALS[rival])
    if not (folder / "ready").exists() or (folder / "ready").read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *RIVALS[rival]], check=True)
        (folder / "ready").write_text(wanted)
    return folder / "bin"


def fresh() -> Path:
    shutil.rmtree(WORK, ignore_errors=True)
    (WORK / "out").mkdir(parents=True)
    return WORK


def define(columns, steps=None, exporter=None, source=None, **sections) -> list:
    """Write a pipeline, by default with the steps that authoring writes. Returns the command that runs it."""
    usual = {"clean.orders": {}, "validate.orders": {"requires": ["clean.orders"]}}
    config = {"version": 1, "source": {"format": "csv", **(source or {})}, "items": {"orders": {"columns": columns}}}
    config |= {
        "steps": usual if steps is None else steps,
        "exporters": exporter or {"parquet.orders": {"dir": "out/orders"}},
    }
    (WORK / "pipeline.yaml").write_text(json.dumps(config | sections))
    return [FILEDGE, "run"]


def bare(statement: str, database: str = ":memory:") -> list:
    return [sys.executable, "-c", f"import duckdb; duckdb.connect({database!r}).execute({statement!r})"]


def text(path: Path | str) -> str:
    return "'" + str(path).replace("'", "''") + "'"


@dataclass(frozen=True)
class Time:
    seconds: float
    megabytes: int
    output: str = ""

    def __str__(self) -> str:
        return f"{self.seconds:.2f}"


def once(command: list) -> Time:
    # By way of a small process, since a child's peak memory starts at its parent's.
    done = subprocess.run(
        [sys.executable, "-S", HERE / "stopwatch.py", *command], cwd=WORK, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-2000:]}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    return Time(float(figures.split()[0]), int(figures.split()[1]), output)


def timed(prepare: Callable[[], list | None], runs: int | None = None) -> Time | None:
    """The median seconds and the peak memory. `prepare` sets each run up, and gives its command."""
    times: list[Time] = []
    while len(times) < (runs or ARGUMENTS.runs) and (runs or sum(each.seconds for each in times) < 15):
        if (command := prepare()) is None:
            return None
        os.sync()
        times.append(once(command))
    return median(times)


def median(times: Sequence[Time]) -> Time:
    """With the highest peak of memory."""
    seconds, megabytes = statistics.median(each.seconds for each in times), max(each.megabytes for each in times)
    return Time(seconds, megabytes, times[-1].output)


def row(*cells: object) -> None:
    print("| " + " | ".join("" if cell is None else str(cell) for cell in cells) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def wanted(name: str) -> bool:
    return not ARGUMENTS.words or any(word in name for word in ARGUMENTS.words)


def run(main: Callable[[], None], about: str | None) -> None:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("words", nargs="*", help="only the cases whose names hold any of these")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave out the rivals and baselines")
    parser.add_argument("--csv", type=Path, help="compare.py: time this file, as it is and repeated to 200 MB")
    parser.parse_args(namespace=ARGUMENTS)
    # The rivals were compiled when they were installed; a checkout may not have been.
    compileall.compile_dir(HERE.parent / "filedge", quiet=1)
    with programs.RUNNING:
        main()


ARGUMENTS = argparse.Namespace()
