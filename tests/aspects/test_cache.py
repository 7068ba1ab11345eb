import os
import shutil

import pytest

from tests.space import chunks_of

SCRIPT = "import pyarrow.compute as pc\ndef transform(table):\n    print(file=open('calls', 'a'))\n"
SCRIPT += "    return table.append_column('twice', pc.multiply(table['k'], 2)).slice(1)\n"


def define(space, script=SCRIPT, more=None, **cache):
    (space.root / "double.py").write_text(script)
    steps = {"python.t": {"file": "double.py", "adds": {"twice": "integer"}}, "dedupe.t": {"requires": "python.t"}}
    return space.define({"k": "integer"}, steps, aspects={"cache.all": cache, **(more or {})})


def calls(space):
    return (space.root / "calls").stat().st_size


def reload(space, *names, expect=0):
    return space.filedge("reload", *(names or ["--all-files"]), "--reason", "test", expect=expect)


@pytest.fixture
def cached(space):
    define(space).land("a.csv", "k\n0\n1\n2\n")
    space.land("b.csv", "k\n9\n2\n3\n")
    space.run()
    assert calls(space) == 2
    return space


@pytest.mark.parametrize(("policy", "more"), [("prefer", 0), ("REQUIRE", 0), ("refresh", 1), ("bypass", 1)])
def test_the_policies(cached, policy, more):
    reload(define(cached, policy=policy), "b.csv")
    assert (calls(cached), sorted(cached.rows())) == (2 + more, [["1", "2"], ["2", "4"], ["3", "6"]])


def test_require_fails_the_file_that_has_no_entry(cached):
    define(cached, policy="require").land("c.csv", "k\n5\n6\n")
    assert "cache.all has no entry" in cached.filedge("run", expect=1).output


def test_the_scripts_text_is_part_of_the_key(cached):
    reload(define(cached, SCRIPT.replace(", 2)", ", 3)")))
    assert sorted(cached.rows()) == [["1", "3"], ["2", "6"], ["3", "9"]]


def test_a_hit_and_a_miss_share_a_batch_and_dedupe_is_never_served(cached):
    cached.land("c.csv", "k\n7\n8\n")
    cached.land("d.csv", "k\r\n0\r\n1\r\n2\r\n")
    cached.write_config(cached.config.read_text().replace("format: csv", "format: csv\n  on_resend: append"))
    assert cached.run()["rows"] == {"read": 5, "delivered": 1, "rejected": 0, "dropped": 4}
    assert calls(cached) == 3


def test_invalidation_clears_a_step_before_a_replay_only(cached):
    define(cached, more={"cache_invalidation.t": {"scope": "steps", "target_steps": "python.t"}})
    cached.run(cached.land("c.csv", "k\r\n0\r\n1\r\n2\r\n"))
    assert calls(cached) == 2
    reload(cached, "a.csv")
    assert calls(cached) == 3


def test_an_entry_that_is_damaged_is_a_miss(cached, tmp_path):
    for path in (path for path in (tmp_path / "cache").rglob("*") if path.is_file()):
        path.write_bytes(path.read_bytes()[:-9] + b"\1" * 9)
    reload(cached)
    assert (calls(cached), len(cached.rows())) == (4, 3)


def test_the_same_text_is_not_served_under_another_spelling(space):
    space.define({"day": "date"}, source={"on_resend": "append"}, aspects={"cache.all": {}})
    with chunks_of(12):
        for name, last in (("a.csv", "13/02/2031"), ("b.csv", "02/13/2031")):
            space.run(space.land(name, "day\n" + "01/02/2031\n" * 3 + last))
    assert [row[0][5:] for row in space.rows()] == [*["02-01"] * 3, "02-13", *["01-02"] * 3, "02-13"]


def test_the_cache_keeps_to_its_size(space, tmp_path):
    space.define({"s": "string"}, aspects={"cache.all": {"max_megabytes": 1}})
    for at in range(6):
        space.run(space.land(f"{at}.csv", "s\n" + "".join(f"{os.urandom(50).hex()}\n" for _ in range(4000))))
    sizes = [path.stat().st_size for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert (len(sizes), sum(sizes) <= 10**6) == (2, True)


@pytest.mark.parametrize(("recovers", "code"), [(False, 3), (True, 0)])
def test_a_cache_that_cannot_be_written(cached, tmp_path, recovers, code):
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    define(cached, recover_on_failure=recovers).run(cached.land("c.csv", "k\n5\n6\n"), expect=code)
    assert len(cached.rows()) == 3 + recovers
