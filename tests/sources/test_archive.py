"""Every file that arrives can be read again, whatever becomes of it where it landed."""

import datetime as dt
import shutil

import pytest

from filedge.sources import archive, entries

KEY = {"k": "integer"}
WHY = ("--reason", "test")


def original(space, name, *arguments):
    (out := space.root / "out.csv").unlink(missing_ok=True)
    space.filedge("original", name, "--out", out, *arguments, expect=0)
    return out.read_text()


def refusal(space, name):
    return space.filedge("original", name, "--out", space.root / "none.csv", expect=2).output


def clear_landing(space):
    for path in (space.root / "landing").iterdir():
        path.unlink()


def archived(space, folder="state/t/archive"):
    return [path for path in (space.root / folder).glob("*/*") if path.is_file()]


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(entries, "SMALL_BYTES", 2)


def test_files_of_every_outcome_are_kept(space, any_audit, any_size):
    files = {"a_20310301.csv": "k\n1\n", "a_20310301_v2.csv": "k\n2\n", "bad.csv": "k\nx\n", "copy.csv": "k\r\n1\r\n"}
    space.define(KEY)
    for name, content in files.items():
        space.land(name, content)
    assert space.run(expect=1)["files"] == {"committed": 1, "failed": 2, "skipped": 1}
    clear_landing(space)
    for name, content in files.items():
        space.filedge("original", name, "--out", space.root, expect=0)
        assert (space.root / name).read_bytes() == content.encode()


def test_small_files_share_one_write_that_only_the_owner_can_read(space):
    for number in range(50):
        space.land(f"{number}.csv", f"k\n{number}\n")
    space.define(KEY).run()
    [pack] = archived(space)
    assert pack.parents[1].stat().st_mode & 0o077 == 0


def test_a_dry_run_keeps_nothing(space):
    space.define(KEY).land("a.csv", "k\n1\n")
    assert (space.run("--dry-run")["files"]["committed"], archived(space)) == (1, [])


def test_original_overwrites_nothing_and_asks_which_of_several(space):
    space.define(KEY)
    hashes = [space.run(space.land("a.csv", f"k\n{k}\n"))["committed"][0]["file_hash"] for k in (1, 2)]
    assert all(hash[:12] in refusal(space, "a.csv") for hash in hashes)
    assert original(space, hashes[0][:8]) == "k\n1\n"
    assert "there already" in space.filedge("original", hashes[1], "--out", "out.csv", expect=2).output


def test_corrections_and_retries_need_no_landed_file(space, any_size):
    steps = {"dedupe.t": {"by": "k"}}
    for name, rows in (("a.csv", "1,a"), ("b.csv", "1,b\n2,b"), ("c.csv", "none,c")):
        space.land(name, f"k,v\n{rows}\n")
    space.define(KEY | {"v": "string"}, steps).run(expect=1)
    clear_landing(space)
    space.filedge("undo", "a.csv", *WHY, "--yes", expect=0)
    columns = {"k": {"type": "integer", "null_values": ["none"]}, "v": "string"}
    space.define(columns, steps).run()
    space.define(columns, steps, to=("parquet", "sqlite")).filedge("reload", "--missing", *WHY, expect=0)
    space.filedge("reload", "b.csv", *WHY, expect=0)
    for kind in ("parquet", "sqlite"):
        assert sorted(space.rows(kind), key=str) == [["1", "b"], ["2", "b"], [None, "c"]]


def test_a_damaged_copy_is_never_taken_for_the_original(space, any_size):
    space.define(KEY).load("k\n1\n", "a.csv")
    [path] = archived(space)
    path.chmod(0o600)
    path.write_bytes(path.read_bytes().replace(b"k\n1\n", b"k\n7\n"))
    clear_landing(space)
    assert "no whole copy" in refusal(space, "a.csv")
    space.land("a.csv", "k\n1\n", folder="backup")
    space.filedge("reload", "a.csv", "--dir", "backup", *WHY, expect=0)
    assert (original(space, "a.csv"), space.keys("parquet")) == ("k\n1\n", [1])


def test_with_the_archive_off_what_needs_it_says_so(space):
    space.define(KEY, source={"archive": False}).load("k\n1\n", "a.csv")
    assert (archived(space), original(space, "a.csv")) == ([], "k\n1\n")
    clear_landing(space)
    assert "the archive is off" in refusal(space, "a.csv")
    assert "the archive is off" in space.filedge("reload", "a.csv", *WHY, expect=1).output


def test_a_file_from_before_the_archive_is_kept_when_it_is_next_read(space, any_size):
    space.define(KEY, source={"archive": False}).load("k\n1\n", "a.csv")
    space.define(KEY).filedge("reload", "a.csv", *WHY, expect=0)
    clear_landing(space)
    assert original(space, "a.csv") == "k\n1\n"


def test_a_moved_archive_still_finds_what_the_default_one_has(space, any_size):
    space.define(KEY).load("k\n1\n", "a.csv")
    space.define(KEY, source={"archive": {"dir": "./vault"}}).load("k\n2\n", "b.csv")
    clear_landing(space)
    assert len(archived(space, "vault/t")) == 1
    assert [original(space, name) for name in ("a.csv", "b.csv")] == ["k\n1\n", "k\n2\n"]


def test_an_archive_that_cannot_be_written_lets_no_row_commit(space, any_size):
    space.define(KEY, source={"archive": {"dir": "./vault"}}).land("a.csv", "k\n1\n")
    (space.root / "vault/t").mkdir(parents=True)
    for name in ("packs", "files"):
        (space.root / "vault/t" / name).touch()
    assert "vault" in space.filedge("run", expect=3).output
    assert space.rows() == []
    shutil.rmtree(space.root / "vault")
    space.run()
    clear_landing(space)
    assert (original(space, "a.csv"), space.keys("parquet")) == ("k\n1\n", [1])


def test_old_files_are_deleted_unless_they_are_unresolved(space, any_audit, any_size, monkeypatch):
    space.define(KEY, source={"archive": {"keep": "7 years"}}).load("k\n1\n", "a.csv")
    space.run(space.land("bad.csv", "k\nx\n"), expect=1)
    clear_landing(space)
    today = archive.now()
    for years, kept in ((6.9, 2), (7.1, 1)):
        monkeypatch.setattr(archive, "now", lambda years=years: today + dt.timedelta(years * 365.25))
        space.run(expect=1)
        assert len(archived(space)) == kept
    assert (original(space, "bad.csv"), "no whole copy" in refusal(space, "a.csv")) == ("k\nx\n", True)
    assert "7 years" in space.filedge("history").output


def test_a_rebuilt_audit_finds_the_archive_again(space, any_size):
    space.define(KEY).load("k\n1\n", "a.csv")
    clear_landing(space)
    for path in space.root.glob("state/t/audit.db*"):
        path.unlink()
    space.filedge("rebuild-audit", *WHY, expect=0)
    assert original(space, "a.csv") == "k\n1\n"


def test_with_postgres_as_the_audit_db_a_workspace_need_not_have_room_for_it(space):
    space.audit_in_postgres().define(KEY).land("a.csv", "k\n1\n")
    (space.root / "state").touch()
    assert "No original is kept" in space.filedge("run", expect=0).output
    assert space.keys("parquet") == [1]
