"""Every command, after one small file, one large, one ten times that, and 100,000 small ones. And the Python API."""

import shutil
import subprocess
import sys
from functools import partial

import compare
import timing
from inputs import COLUMNS, LARGE, MANY, ONE, Input
from timing import ARGUMENTS, FILEDGE, HERE, WORK

from filedge.definition.yaml.writing import written
from filedge.workspace.registry import Entry

HISTORY = Input("history", 2, 100_000)
SQLITE = {"sqlite.orders": {"path": "out/rows.sqlite"}}
WHY = "--reason=timing"
# In an order in which each finds what it needs.
COMMANDS = {
    "run, with nothing new": "run --dir FOLDER",
    "validate": "validate FILE",
    "preview": "preview FILE",
    "healthcheck": "healthcheck --dir FOLDER",
    "status": "status",
    "history": "history",
    "lineage FILE": "lineage orders_0000.csv",
    "lineage --row": "lineage --row order_id=ORD-000000001",
    "dead-letters": "dead-letters",
    "migrate": "migrate",
    "verify": "verify",
    "export-audit": "export-audit --out site",
    "reload FILE": f"reload orders_0000.csv {WHY}",
    "undo": f"undo orders_0000.csv {WHY} --yes",
    "rebuild-audit": f"rebuild-audit {WHY}",
}


def column(source: Input) -> dict[str, timing.Time]:
    timing.fresh()
    found = {"run": timing.once([*timing.define(COLUMNS, exporter=SQLITE), "--dir", source.folder()])}
    for name, line in COMMANDS.items():
        words = [{"FOLDER": source.folder(), "FILE": source.file()}.get(word, word) for word in line.split()]
        if name == "rebuild-audit":
            shutil.rmtree(WORK / "state")
        if timing.wanted(name):
            found[name] = timing.timed(lambda words=words: [FILEDGE, *words], 1 if WHY in line else 3)
    return found


def definitions() -> None:
    def time(*words):
        return timing.timed(lambda: [FILEDGE, *words])

    timing.fresh()
    for name in ("pipelines", "samples"):
        shutil.copytree(HERE.parent / name, WORK / name)
    shutil.copy(HERE.parent / "pipeline-registry.yaml", WORK)
    for words in ("init -q", "add .", "-c user.name=x -c user.email=x@example.org commit -qm x"):
        subprocess.run(["git", *words.split()], cwd=WORK, check=True)
    timing.header("Command", "Seconds")
    for line in (
        "--help",
        "schema",
        "check",
        "diff",
        *(f"{each} --pipeline orders" for each in ("plan", "inspect", "graph", "proto")),
    ):
        timing.row(f"`{line.split()[0]}`", time(*line.split()))
    entries = [Entry.usual(f"p{at}") for at in range(200)]
    for entry in entries:
        shutil.copytree(HERE.parent / "pipelines/orders", WORK / entry.folder)
    for name in ("orders", "settlements"):
        shutil.rmtree(WORK / "pipelines" / name)
    (WORK / "pipeline-registry.yaml").write_text(
        written({"version": 1, "pipelines": [each.model_dump() for each in entries]})
    )
    timing.once([FILEDGE, "check", "--fix"])
    timing.row("`check` on 200 pipelines", time("check"))
    timing.fresh()
    needs = [[f"dedupe.s{at - 10}"] if at >= 10 else [] for at in range(1000)]
    timing.define(COLUMNS, {f"dedupe.s{at}": {"item": "orders", "requires": each} for at, each in enumerate(needs)})
    timing.row("`plan` on 1,000 steps", time("plan"))


def idle() -> None:
    """Each tool loads the 100,000 files, which takes PyPI's filedge ten minutes. Then they take turns."""
    (timing.fresh() / "own").mkdir()
    own = [*timing.define(COLUMNS, exporter=SQLITE), "--workspace", "own", "--config", "own/pipeline.yaml"]
    shutil.move(WORK / "pipeline.yaml", WORK / "own")
    tools = [[*own, "--dir", HISTORY.folder()], compare.namesake(compare.Case(HISTORY, "sqlite"), HISTORY.folder())]
    _, _, *turns = ([timing.once(each) for each in tools] for _ in range(2 + ARGUMENTS.runs))
    ours, theirs = map(timing.median, zip(*turns, strict=True))
    timing.header("100,000 files that are loaded", "Filedge, s", "PyPI's filedge, s", "Against it")
    timing.row("run, with nothing new", ours, theirs, f"{theirs.seconds / ours.seconds:.1f}x")


def library() -> None:
    """A program that calls `filedge.run`, beside the command, which also tunes its process."""
    call = "import filedge, sys; assert filedge.run(filedge.load(), dir=sys.argv[-1]).rows.delivered"
    timing.header("To Parquet", "Python API, s", "Command, s")
    for source in (ONE, MANY, LARGE):

        def prepare(api: bool, source: Input = source) -> list:
            timing.fresh()
            command = timing.define(COLUMNS)
            return [*([sys.executable, "-c", call] if api else command), "--dir", source.folder()]

        pairs = [[timing.timed(partial(prepare, api), 1) for api in (True, False)] for _ in range(ARGUMENTS.runs)]
        timing.row(source.name, *map(timing.median, zip(*pairs, strict=True)))


def commands() -> None:
    columns = [column(source) for source in (ONE, LARGE, LARGE.tenfold(), HISTORY)]
    timing.header("Command, in seconds", "One small file", "One large file", "Ten times that", "100,000 files")
    for name in columns[0]:
        timing.row(name, *(each[name] for each in columns))


def main() -> None:
    if any(map(timing.wanted, COMMANDS)):
        commands()
    for part in (definitions, library, idle):
        if timing.wanted(part.__name__) and not (part is idle and ARGUMENTS.alone):
            part()


if __name__ == "__main__":
    timing.run(main, __doc__)
