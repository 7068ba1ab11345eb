"""What every exporter must do, and what follows from each ability that it declares."""

from __future__ import annotations

import datetime as dt
import hashlib
import itertools
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

import filedge
from filedge.plugins import Migratable, Readable, Replaceable, Retractable
from filedge.readers import limits
from filedge.results import LoadState
from filedge.testing.workspace import Delivered, Workspace

KEY = {"k": "integer"}
AMOUNTS = {"k": "integer", "n": "decimal"}


def _needs(workspace: Workspace, ability: type) -> None:
    if not workspace.can(ability):
        pytest.skip(f"{workspace.kind} is not {ability.__name__}")


class ExporterContract:
    """Derive a class whose name starts with `Test`, and give it the fixtures `kind`, `options` and `delivered`."""

    @pytest.fixture
    def kind(self) -> str:
        """The name that the exporter is registered under."""
        raise NotImplementedError

    @pytest.fixture
    def options(self) -> Mapping[str, Any]:
        """Its options in pipeline.yaml, for a destination that is empty and this test's own. Paths start at `root`."""
        raise NotImplementedError

    @pytest.fixture
    def delivered(self) -> Delivered:
        """A function that gives the rows of the table `t`, in order, as a user's program would read them."""
        raise NotImplementedError

    @pytest.fixture
    def root(self, tmp_path: Path) -> Path:
        """The workspace's folder."""
        return tmp_path

    @pytest.fixture
    def workspace(self, root: Path, kind: str, options: Mapping[str, Any], delivered: Delivered) -> Workspace:
        return Workspace(root, kind, options, delivered)

    def test_every_type_arrives_exactly(self, workspace: Workspace) -> None:
        columns: dict[str, Any] = {
            "s": "string",
            "i": "integer",
            "d": {"type": "decimal", "precision": 38, "scale": 10},
        }
        workspace.define(columns | {"f": "float", "b": "boolean", "day": "date", "wall": "datetime", "at": "timestamp"})
        workspace.load(
            "a.csv",
            "s,i,d,f,b,day,wall,at\n"
            "007,9007199254740993,1234567890123456789012345678.0000000001,0.1,yes,0001-01-01,"
            "2031-03-05 01:02:03.000004,2031-03-05T01:00:00+01:00\n"
            " é'; -- ,,-0.00000001,,,,2031-03-05 00:00,\n",
        )
        assert workspace.column("s") == ["007", " é'; -- "]
        assert workspace.column("i") == ["9007199254740993", None]
        assert workspace.column("d") == ["1234567890123456789012345678.0000000001", "-0.0000000100"]
        assert workspace.column("f") == ["0.1", None]
        assert workspace.column("b") in (["True", None], ["true", None], ["1", None])
        assert workspace.column("day") == ["0001-01-01", None]
        wall, at = ([each and dt.datetime.fromisoformat(each) for each in workspace.column(n)] for n in ("wall", "at"))
        assert wall == [dt.datetime(2031, 3, 5, 1, 2, 3, 4), dt.datetime(2031, 3, 5)]
        assert at == [dt.datetime(2031, 3, 5, tzinfo=dt.UTC), None]
        assert filedge.verify(workspace.pipeline).ok

    def test_each_row_says_where_it_came_from(self, workspace: Workspace) -> None:
        workspace.define(KEY)
        workspace.load("a.csv", text := "k\n7\n\n8\n")
        assert workspace.column("_source_row") == ["2", "4"]
        assert workspace.column("_source_file_hash") == [hashlib.sha256(text.encode()).hexdigest()] * 2

    def test_names_are_only_names(self, workspace: Workspace) -> None:
        columns = {'a"b': "string", "select": "integer", "?1 %s": "string"}
        pipeline = workspace.define(columns, table='x"; DROP TABLE y; --/../[1]')
        for at in range(2):
            assert workspace.load(f"{at}.csv", f'"a""b",select,?1 %s\nx,{at},y\n').rows.delivered == 1
        assert filedge.healthcheck(pipeline).ok
        assert filedge.verify(pipeline).ok

    def test_rows_keep_their_order_across_batches(self, workspace: Workspace, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.setattr(limits, "CHUNK_BYTES", 6_000)
        workspace.define(KEY)
        workspace.load("a.csv", "k\n" + "".join(f"{n}\n" for n in range(12_000)))
        assert workspace.column("k") == [str(n) for n in range(12_000)]
        assert filedge.verify(workspace.pipeline).ok

    def test_a_file_that_fails_late_leaves_nothing(self, workspace: Workspace, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.setattr(limits, "CHUNK_BYTES", 20_000)
        workspace.define(KEY)
        assert workspace.load("a.csv", "k\n" + "1\n" * 150_000 + "x\n").failed
        assert workspace.keys() == []
        workspace.load("a.csv", "k\n1\n")
        assert workspace.keys() == [1]

    @pytest.mark.parametrize("ability", [Retractable, Replaceable])
    def test_a_file_that_fails_late_takes_nothing_out(
        self, workspace: Workspace, monkeypatch: pytest.MonkeyPatch, ability: type
    ) -> None:
        _needs(workspace, ability)
        monkeypatch.setattr(limits, "CHUNK_BYTES", 2_000)
        if ability is Replaceable:
            workspace.define(KEY, options={"mode": "replace"})
        else:
            workspace.define(KEY, source={"format": "csv", "on_resend": "supersede"})
        workspace.load("a.csv", "k\n1\n")
        assert workspace.load("a.csv", "k\n" + "2\n" * 15_000 + "x\n").failed
        assert (workspace.keys(), workspace.markers()) == ([1], [("a.csv", "delivered")])

    def test_a_file_is_committed_once_even_if_it_has_no_rows(self, workspace: Workspace) -> None:
        pipeline = workspace.define(KEY)
        workspace.land("a.csv", "k\n")
        assert [filedge.run(pipeline).files.committed for _ in range(2)] == [1, 0]
        assert filedge.verify(pipeline).ok

    def test_a_file_that_grows_doubles_no_row(self, workspace: Workspace) -> None:
        pipeline = workspace.define(AMOUNTS)
        for last in (2, 3, 5):
            workspace.load("a.csv", "k,n\n" + "".join(f"{k},{k}.50\n" for k in range(1, last + 1)))
            assert workspace.keys() == list(range(1, last + 1))
            assert filedge.verify(pipeline).discrepancies == []

    def test_an_upload_that_stalls_and_then_grows_doubles_no_row(self, workspace: Workspace) -> None:
        pipeline = workspace.define(KEY, source={"format": "csv", "on_resend": "append"})
        workspace.load("a.csv", "k\n1\n2\n")
        workspace.load("a.csv", "k\n1\n")
        before = workspace.keys()
        workspace.load("a.csv", "k\n1\n2\n3\n")
        # What cannot be taken back stays, but nothing is sent yet again.
        assert workspace.keys() == ([1, 2, 3] if workspace.can(Retractable) else [*before, 3])
        assert filedge.verify(pipeline).discrepancies == []

    def test_a_reload_doubles_no_row(self, workspace: Workspace) -> None:
        pipeline = workspace.define(AMOUNTS)
        workspace.load("a.csv", "k,n\n1,1.50\n2,3\n")
        assert filedge.reload(pipeline, "a.csv", reason="test").files.committed == 1
        assert (workspace.keys(), filedge.verify(pipeline).ok) == ([1, 2], True)
        if workspace.can(Retractable):
            assert workspace.markers() == [("a.csv", "delivered")]

    def test_a_crash_at_any_moment_of_a_commit_loses_and_doubles_nothing(self, workspace: Workspace) -> None:
        # With a second destination, the next run may have to finish the commit for this one.
        pipeline = workspace.define(KEY, exporters={"csv.first": {"item": "t", "dir": "./0"}})
        for moment in itertools.count(1):
            workspace.land(f"{moment}.csv", f"k\n{moment}\n")
            died = workspace.crash(moment)
            filedge.run(pipeline)
            assert (workspace.keys(), filedge.verify(pipeline).ok) == (list(range(1, moment + 1)), True)
            if not died:
                break
        assert moment > 4

    def test_it_refuses_another_audit_db(self, workspace: Workspace) -> None:
        pipeline = workspace.define(KEY)
        workspace.load("a.csv", "k\n1\n")
        with pytest.raises(filedge.UsageError, match="under another Audit DB"):
            filedge.run(pipeline, audit_db_url=f"sqlite:///{workspace.root}/other.db")
        assert workspace.keys() == [1]

    def test_it_refuses_an_older_copy_of_its_audit_db(self, workspace: Workspace) -> None:
        pipeline = workspace.define(KEY)
        workspace.load("a.csv", "k\n1\n")
        shutil.copy(workspace.audit_db, workspace.root / "backup.db")
        workspace.load("b.csv", "k\n2\n")
        shutil.copy(workspace.root / "backup.db", workspace.audit_db)
        with pytest.raises(filedge.UsageError, match="may be an older copy"):
            filedge.run(pipeline)
        assert workspace.keys() == [1, 2]

    def test_a_lost_audit_db_is_rebuilt_from_its_markers(self, workspace: Workspace) -> None:
        pipeline = workspace.define(AMOUNTS, steps={"dedupe.t": {"by": "k"}})
        for name, rows in (("a.csv", "1,1.50\n"), ("a.csv", "1,1.50\n2,3\n"), ("b.csv", "2,9\n3,1\n")):
            workspace.load(name, "k,n\n" + rows)
        before = filedge.status(pipeline).rows
        shutil.rmtree(workspace.audit_db.parent)
        with pytest.raises(filedge.UsageError, match="filedge rebuild-audit"):
            workspace.load("c.csv", "k,n\n1,7\n4,7\n")
        restored = filedge.rebuild_audit(pipeline, reason="disk lost").files
        assert restored == {LoadState.COMMITTED: 2, LoadState.SUPERSEDED: 1, LoadState.UNDONE: 0}
        assert filedge.status(pipeline).rows == before
        filedge.run(pipeline)
        assert (workspace.keys(), filedge.verify(pipeline).ok) == ([1, 2, 3, 4], True)

    def test_undo_takes_out_one_file_or_is_refused(self, workspace: Workspace) -> None:
        pipeline = workspace.define(KEY)
        workspace.land("a.csv", "k\n1\n")
        workspace.load("b.csv", "k\n2\n")
        if workspace.can(Retractable):
            assert filedge.undo(pipeline, "a.csv", reason="test").taken_out == {workspace.exporter: 1}
            assert workspace.markers() == [("a.csv", "undone"), ("b.csv", "delivered")]
        else:
            with pytest.raises(filedge.UsageError, match="cannot take rows back"):
                filedge.undo(pipeline, "a.csv", reason="test")
        assert workspace.keys() == ([2] if workspace.can(Retractable) else [1, 2])
        assert filedge.verify(pipeline).ok

    def test_two_deliveries_of_the_same_bytes_are_told_apart(self, workspace: Workspace) -> None:
        pipeline = workspace.define(AMOUNTS, source={"format": "csv", "on_resend": "append"})
        for day in (1, 2, 3):
            workspace.load(f"a_2031-03-0{day}.csv", "k,n\n1,1.50\n")
        assert (workspace.keys(), filedge.verify(pipeline).discrepancies) == ([1, 1, 1], [])
        if workspace.can(Retractable):
            filedge.undo(pipeline, "a_2031-03-02.csv", reason="test")
            assert (workspace.keys(), filedge.verify(pipeline).discrepancies) == ([1, 1], [])
        if workspace.can(Retractable) and workspace.can(Readable):
            found = filedge.lineage(pipeline, row={"k": 1}).lineage
            assert sorted(each.name for each in found) == ["a_2031-03-01.csv", "a_2031-03-03.csv"]

    def test_lineage_finds_a_row_or_says_that_it_cannot_look(self, workspace: Workspace) -> None:
        pipeline = workspace.define(AMOUNTS)
        workspace.load("a.csv", "k,n\n1,1.50\n2,3\n")
        [outcome] = filedge.lineage(pipeline, "a.csv", line=3).lineage[0].fates
        assert ("found at" if workspace.can(Readable) else "cannot be read back") in outcome
        if not workspace.can(Readable):
            with pytest.raises(filedge.UsageError, match="cannot be read back"):
                filedge.lineage(pipeline, row={"k": 2})
            return
        for row in ({"k": 2}, {"n": "3.00"}):
            assert [(each.name, each.line) for each in filedge.lineage(pipeline, row=row).lineage] == [("a.csv", 3)]

    def test_a_replaceable_one_holds_the_latest_file(self, workspace: Workspace) -> None:
        _needs(workspace, Replaceable)
        pipeline = workspace.define(KEY, options={"mode": "replace"})
        workspace.load("a.csv", "k\n1\n")
        workspace.land("b.csv", "k\n2\n")
        workspace.load("c.csv", "k\n3\n")
        assert workspace.keys() == [3]
        filedge.undo(pipeline, "c.csv", reason="test")
        assert (workspace.keys(), filedge.verify(pipeline).ok) == ([2], True)

    def test_a_migratable_one_stops_a_run_until_it_has_a_new_column(self, workspace: Workspace) -> None:
        _needs(workspace, Migratable)
        workspace.define(KEY)
        workspace.load("a.csv", "k\n1\n")
        pipeline = workspace.define(KEY | {"v": "string"})
        with pytest.raises(filedge.UsageError, match="it lacks v"):
            workspace.load("b.csv", "k,v\n2,b\n")
        assert list(filedge.migrate(pipeline).added[workspace.exporter]) == ["v"]
        filedge.run(pipeline)
        assert (workspace.column("v"), filedge.verify(pipeline).ok) == ([None, "b"], True)
