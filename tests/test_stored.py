"""Each workspace in `stored/` was written by the release of its name, and must go on working in every later one.

To add this release's: python -m tests.test_stored
"""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest

from filedge import __version__
from tests.space import Space

STORED = Path(__file__).with_name("stored")
KINDS = ("sqlite", "duckdb", "parquet", "csv", "ndjson")
WHY = ("--reason", "test")
OBSERVER = "import os\ndef observe(table, about):\n    assert about.file_name != 'b.csv' or os.path.exists('ready')\n"


@pytest.mark.parametrize("archive", sorted(STORED.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_stored_workspace_opens_whole_and_goes_on(space, archive):
    shutil.unpack_archive(archive, space.root, filter="data")
    assert space.json("verify")["ok"]
    assert space.json("status")["rows"] == {"read": 6, "delivered": 4, "rejected": 1, "dropped": 1}
    assert [each.get("line") for each in space.dead_letters()] == [4, None]
    assert [each["key"] for each in space.json("entities", "list", "thing")] == ["1", "2", "7"]
    assert space.json("lineage", "--row", "k=7")["lineage"][0]["corrects"]

    space.land("e.csv", "k,n\n1,9\n8,9\n")
    assert space.run(expect=1)["files"] == {"committed": 1, "failed": 1, "skipped": 3}
    (space.root / "ready").touch()
    assert space.json("dead-letters", "replay", "--observations", *WHY)["replayed"] == 1
    space.filedge("reload", "--all-files", *WHY, expect=0)
    assert space.keys(*KINDS) == [1, 2, 3, 7, 8]
    space.filedge("undo", "a.csv", *WHY, "--yes", expect=0)
    space.lose_audit()
    space.filedge("rebuild-audit", *WHY, expect=0)
    assert (space.keys(*KINDS), space.json("verify")["ok"]) == ([1, 2, 3, 8], True)


def test_this_releases_formats_are_stored():
    assert (STORED / f"{__version__}.tar.xz").exists()


def write(space):
    steps = {"validate.t": {"recover_on_failure": True, "max_rejected": 2}, "dedupe.t": {"by": "k"}}
    steps["entities.t"] = {"requires": ["validate.t", "dedupe.t"], "entities": {"thing": {"key": "k"}}}
    watched = {"scope": "steps", "target_steps": "validate.t", "script": OBSERVER, "recover_on_failure": True}
    space.define({"k": "integer", "n": "decimal"}, steps, to=KINDS, aspects={"python.b": watched})
    files = [
        ("a", "1,1.50\nx,2\ny,2"),
        ("a", "1,1.50\nx,2\ny,2\n2,3"),
        ("b", "2,4\n3,5"),
        ("c", "4,1"),
        ("d", "x,1\n" * 3),
    ]
    for name, rows in files:
        space.land(f"{name}.csv", f"k,n\n{rows}\n")
        space.run(expect=int(name == "d"))
    space.filedge("undo", "c.csv", *WHY, "--yes", expect=0)
    sheet = space.land("fixes.csv", f"_dead_letter,k,n\n{space.dead_letters()[0]['id']},7,2\n", folder=".")
    space.filedge("dead-letters", "replay", sheet, *WHY, expect=0)
    space.filedge("entities", "merge", "thing", "3", "2", *WHY, expect=0)
    for day in (1, 2):  # the same bytes twice, which only the archive then has
        path = space.land(f"none_2031-03-0{day}.csv", "k,n\n")
        space.run(expect=1)
        path.unlink()
    with closing(sqlite3.connect(space.root / "state/t/audit.db", isolation_level=None)) as audit:
        audit.executescript("DELETE FROM sightings; VACUUM")  # they hold this machine's inodes


if __name__ == "__main__":
    # The audit records paths and the user, so those are made neutral.
    root = Path(tempfile.gettempdir(), "workspace")
    root.mkdir()
    with mock.patch.dict(os.environ, LOGNAME="engineer"):
        write(Space(root))
    shutil.make_archive(str(STORED / __version__), "xztar", root, owner="root", group="root")
    shutil.rmtree(root)
