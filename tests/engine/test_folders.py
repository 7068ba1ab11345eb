"""Patterns that go into subfolders, and files that are known by their paths."""

import pytest

TREE = ["a.csv", "b.txt", "2031/c.csv", "2031/03/d.CSV", "2031/03/e.csv.part", "old/f.csv", ".hidden/g.csv"]


def names(report):
    return sorted(each["name"] for each in report["committed"])


def plant(space, paths):
    for number, path in enumerate(paths):
        space.land(path, f"k\n{number}\n")
    return space


@pytest.mark.parametrize(
    ("pattern", "loaded"),
    [
        ("*.csv", ["a.csv"]),
        ("./*.csv", ["a.csv"]),
        ("*/*.csv", ["2031/c.csv", "old/f.csv"]),
        ("**/*.csv", ["2031/03/d.CSV", "2031/c.csv", "a.csv", "old/f.csv"]),
        ("2031/**", ["2031/03/d.CSV", "2031/c.csv"]),
        ("**/03/*", ["2031/03/d.CSV"]),
        (["OLD/*.csv", "*.txt"], ["b.txt", "old/f.csv"]),
    ],
)
def test_a_pattern_with_a_slash_goes_into_subfolders(space, pattern, loaded):
    plant(space.define({"k": "integer"}, source={"pattern": pattern}), TREE)
    assert (names(space.run()), names(space.run())) == (loaded, [])


def test_subfolders_that_no_pattern_goes_into_are_named(space):
    said = plant(space.define({"k": "integer"}), TREE).filedge("run", expect=0).output
    assert "2 subfolders that no pattern goes into: 2031/, old/. To load subfolders too" in said


def test_links_give_no_file_a_second_name_and_lead_in_no_circle(space):
    plant(space.define({"k": "integer"}, source={"pattern": "**/*.csv"}), ["2031/c.csv"])
    for name, target in (("latest", "2031"), ("0", "2031"), ("2031/up", "..")):
        (space.root / "landing" / name).symlink_to(target)
    assert space.run()["files"] == {"committed": 1, "failed": 0, "skipped": 0}
    assert space.json("status")["latest"][0]["name"] == "2031/c.csv"


def test_what_the_pipeline_writes_under_its_watched_directory_is_not_loaded_again(space):
    plant(
        space.define({"k": "integer"}, to={"csv": {"dir": "./landing/out"}}, source={"pattern": "**/*.csv"}), ["a.csv"]
    )
    assert (names(space.run()), space.run()["files"]["committed"]) == (["a.csv"], 0)


def test_a_file_has_one_name_however_it_is_reached(space):
    columns = {"k": "integer", "partner": {"from": "file_name", "regex": "^(.+)/"}}
    path = space.define(columns, source={"pattern": "*/*.csv"}).land("acme/tx.csv", "k\n1\n")
    assert "acme" in space.filedge("preview", path, expect=0).output
    assert (names(space.run(path)), names(space.run()), space.rows()) == (["acme/tx.csv"], [], [["1", "acme"]])


def test_a_file_from_elsewhere_does_not_lose_the_date_of_its_folders(space):
    path = space.define({"k": "integer"}, source={"pattern": "**/*.csv"}).land("2031/03/01/tx.csv", "k\n1\n", "other")
    assert "--dir" in space.filedge("run", path, expect=2).output
    assert space.run("--dir", "other")["committed"][0]["period"] == "2031-03-01"
