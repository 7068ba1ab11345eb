"""A file that comes again with earlier rows in other bytes doubles none of them."""

import gzip
import io
import json
import re

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.space import LOCAL, chunks_of, fresh_space

COLUMNS = {"k": "integer", "v": "string"}


def text(keys, end="\n", separator=","):
    return "".join(f"{k}{separator}{v}{end}" for k, v in [("k", "v"), *((k, f"v{k}") for k in keys)])


def workbook(keys=None, **sheets):
    book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, own in (sheets or {"Sheet": keys}).items():
        sheet = book.create_sheet(name)
        for row in [("k", "v"), *((k, f"v{k}") for k in own)]:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def packed(name, text):
    with gzip.GzipFile(name, "wb", fileobj=(content := io.BytesIO())) as file:
        file.write(text.encode())
    return content.getvalue()


def parquet(keys):
    content = io.BytesIO()
    pq.write_table(pa.table({"k": list(keys), "v": [f"v{k}" for k in keys]}), content, row_group_size=7)
    return content.getvalue()


TOTALS = {"item": {"totals": {"label": "Total", "count": "v"}}}
KINDS = {
    "totals row": ("a.csv", TOTALS, lambda keys: f"{text(keys)}Total,{len(keys)}\n"),
    "saved in another way": ("a.csv", {}, lambda keys: text(keys, *(("\r\n", ";") if len(keys) % 2 else ()))),
    "title and footer": ("a.csv", {}, lambda keys: f"Our orders\n{text(keys)}End of report\n"),
    "packed": ("a.csv.gz", {}, lambda keys: gzip.compress(text(keys).encode())),
    "workbook": ("a.xlsx", {"format": "excel"}, workbook),
    "parquet": ("a.parquet", {"format": "parquet"}, parquet),
    "array": ("a.json", {"format": "json"}, lambda keys: json.dumps([{"k": k, "v": f"v{k}"} for k in keys])),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_grown_file_takes_the_place_of_its_earlier_self(space, kind):
    name, options, content = KINDS[kind]
    space.define(COLUMNS, to=LOCAL, **options).land(f"0{name}", content([900]))  # so that the first shares its batch
    for count in (20, 31, 60):
        space.land(name, content(range(count)))
        with chunks_of(256 if count == 60 else 1 << 20):
            space.run()
    assert space.keys(*LOCAL) == [*range(60), 900]
    assert space.json("verify")["ok"]


@pytest.mark.parametrize("reloaded", [False, True])
def test_a_file_that_gains_a_column_as_it_grows_doubles_no_row(space, reloaded):
    space.define(COLUMNS).run(space.land("a.csv", text([1, 2])))
    space.define(COLUMNS | {"depot": {"optional": True}}).filedge("migrate", "--yes", expect=0)
    if reloaded:
        space.filedge("reload", "a.csv", "--reason", "the new column", expect=0)
    space.land("a.csv", "k,v,depot\n1,v1,x\n2,v2,y\n3,v3,z\n")
    assert "repeats rows" in space.filedge("run", expect=1).output
    space.define(COLUMNS | {"depot": {"optional": True}}, source={"on_resend": "supersede"}).run()
    assert space.rows() == [["1", "v1", "x"], ["2", "v2", "y"], ["3", "v3", "z"]]


@pytest.mark.parametrize("on_resend", ["ask", "supersede"])
def test_corrections_stay_as_a_workbook_grows(space, on_resend):
    steps = {"validate.t": {"recover_on_failure": True, "max_rejected": 1}}
    space.define(COLUMNS, steps, format="excel", source={"on_resend": on_resend})
    space.run(space.land("a.xlsx", workbook([1, "tbd"])))
    space.filedge("dead-letters", "export", "--out", sheet := space.root / "fixes.csv", expect=0)
    sheet.write_text(sheet.read_text().replace("tbd", "2"))
    space.filedge("dead-letters", "replay", sheet, "--reason", "confirmed", expect=0)
    space.run(space.land("a.xlsx", workbook([1, "tbd", 3])))
    assert space.keys("parquet") == [1, 2, 3]


def test_other_rows_under_the_name_are_added(space):
    space.define(COLUMNS, format="excel")
    for keys in ([1, 2], [3, 4, 6], [5]):
        space.run(space.land("a.xlsx", workbook(keys)))
    assert space.keys("parquet") == [1, 2, 3, 4, 5, 6]


OVERLAPS = {
    "a row corrected": [*range(100, 150), 7, *range(151, 200)],
    "the first row corrected": [7, *range(101, 200)],
    "a row taken out": [*range(100, 150), *range(151, 200)],
    "new rows on top": [7, *range(100, 200)],
    "rows from the middle": range(140, 150),
    "a window that moves on": range(199, 300),
    "a window, newest first": range(101),
    "a stalled upload": [100],
}


@pytest.mark.parametrize("kind", ["saved in another way", "workbook", "parquet", "array"])
@pytest.mark.parametrize("overlap", OVERLAPS)
def test_a_file_that_repeats_rows_is_asked_about(space, kind, overlap):
    name, options, content = KINDS[kind]
    space.define(COLUMNS, **options).land(name, content(range(100, 200)))
    with chunks_of(256):
        space.run()
    space.land(name, content(OVERLAPS[overlap]))
    assert "it repeats rows of" in space.filedge("run", expect=1).output
    assert space.keys("parquet") == [*range(100, 200)]


@pytest.mark.parametrize(
    ("answer", "keys"),
    [
        ({"source": {"on_resend": "append"}}, [1, 2, 2, 3]),
        ({"source": {"on_resend": "supersede"}}, [2, 3]),
        ({"steps": {"dedupe.t": {}}}, [1, 2, 3]),
    ],
)
def test_each_answer_to_the_question_settles_it(space, answer, keys):
    space.define(COLUMNS).run(space.land("a.csv", text([1, 2])))
    assert (
        "1 the same, 0 changed, 1 new, 1 gone"
        in space.filedge("run", space.land("a.csv", text([2, 3])), expect=1).output
    )
    space.define(COLUMNS, **answer).run()
    assert space.keys("parquet") == keys


def test_a_correction_of_an_earlier_days_file_takes_the_place_of_that_one_alone(space):
    space.define(COLUMNS).land("other.csv", text([9]))  # so that the first shares its batch
    for keys in ([1, 2], [3, 4], []):
        space.land("a.csv", text(keys))
        space.run()
    space.land("a.csv", text([5, 2]))
    said = space.filedge("run", expect=1).output
    space.filedge(*re.findall(r"(?m)^ +filedge (.*--as correction.*)", said)[0].split(), expect=0)
    assert space.keys("parquet") == [2, 3, 4, 5, 9]


def test_a_stalled_second_upload_doubles_nothing_and_settles_itself(space):
    space.define(COLUMNS).run(space.land("a.csv", whole := text(range(50))))
    assert "stalled" in space.filedge("run", space.land("a.csv", whole[:101]), expect=1).output
    assert space.keys("parquet") == [*range(50)]
    space.land("a.csv", whole)
    assert (space.run()["unresolved"], space.keys("parquet")) == ([], [*range(50)])


MERGE = {"to": {"sqlite": {"mode": "merge", "keys": ["k"]}}}
MODES = {
    "merge": MERGE,
    "replace": {"to": {"sqlite": {"mode": "replace"}}},
    "dedupe": {"to": ["sqlite"], "steps": {"dedupe.t": {}}},
    "supersede": {"to": ["sqlite"], "source": {"on_resend": "supersede"}},
}


def send(space, *versions):
    for content in versions:
        space.run(space.land("a.csv", content))


@pytest.mark.parametrize("mode", MODES)
def test_a_second_upload_that_is_cut_in_a_value_changes_nothing(space, mode):
    send(space.define(COLUMNS, **MODES[mode]), whole := text([1, 22, 3]))
    assert "middle of a line" in space.filedge("run", space.land("a.csv", "k,v\n1,v1\n22,v2"), expect=1).output
    assert space.rows("sqlite") == [["1", "v1"], ["22", "v22"], ["3", "v3"]]
    send(space, whole, whole.rstrip())
    assert len(space.rows("sqlite")) == 3


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("more", ["", "\n3,d"])
@pytest.mark.parametrize("cut", ["k,v\n1,a", "k,v\n1,aa\n", "k,v\n1,aa\n1,b\n2,c"])
def test_a_stalled_second_upload_leaves_no_trace_once_it_is_whole(space, mode, cut, more):
    whole = "k,v\n1,aa\n1,b\n2,cc"
    send(space.define(COLUMNS, **MODES[mode]), whole)
    space.run(space.land("a.csv", cut), expect=not cut.endswith("\n"))
    send(space, whole + more)
    rows = [["1", "aa"], ["1", "b"], ["2", "cc"], ["3", "d"]][mode == "merge" : 4 if more else 3]
    assert (sorted(space.rows("sqlite")), space.json("verify")["ok"]) == (rows, True)


def test_a_replaced_table_takes_an_earlier_file_that_a_stalled_upload_turns_out_to_be(space):
    send(space.define(COLUMNS, **MODES["replace"]), *map(text, ([1, 2], [1, 3], [1], [1, 2])))
    assert space.keys("sqlite") == [1, 2]


def test_a_first_upload_that_was_merged_with_a_cut_value_is_mended_by_the_whole(space):
    send(space.define(COLUMNS, **MERGE), "k,v\n1,v", text([1, 2]), text([1, 2, 3]))
    assert sorted(space.rows("sqlite")) == [["1", "v1"], ["2", "v2"], ["3", "v3"]]


def test_a_packed_file_is_not_taken_for_cut_by_its_last_bytes(space):
    space.define(COLUMNS, **MODES["replace"])
    first, second = (packed("a.csv", text(range(count))) for count in (54_000, 9))
    assert first.endswith(b"\n\0")
    for content in (first, second):
        space.run(space.land("a.csv.gz", content))
    assert space.keys("sqlite") == [*range(9)]


def test_a_value_in_another_column_makes_another_row(space):
    send(space.define({"debit": "integer", "credit": "integer"}), "debit,credit\n5,\n", "debit,credit\n,5\n")
    assert len(space.rows()) == 2


def test_a_workbook_that_grows_under_two_names_doubles_no_row(space):
    space.define(COLUMNS, format="excel")
    for name, keys, code in (("a", [1], 0), ("b", [1], 0), ("a", [1, 2], 0), ("b", [1, 2, 3], 1)):
        space.run(space.land(f"{name}.xlsx", workbook(keys)), expect=code)
    assert space.keys("parquet") == [1, 2]


@pytest.mark.parametrize("days", [([1, 2], [3, 4]), ([3, 4], [1, 2])])
def test_a_month_to_date_file_doubles_no_days_rows(space, days):
    send(space.define(COLUMNS), *map(text, days))
    assert "repeats rows" in space.filedge("run", space.land("a.csv", text([1, 2, 3, 4])), expect=1).output


@pytest.mark.parametrize("folder", ["landing", "."])
def test_a_file_that_starts_like_an_older_days_is_a_file_of_its_own(space, folder):
    send(space.define(COLUMNS, **MERGE), "k,v\n1,a\n", "k,v\n1,b\n")
    space.run(space.land("a.csv", "k,v\n1,a\n2,c\n", folder))
    assert sorted(space.rows("sqlite")) == [["1", "a"], ["2", "c"]]


@pytest.mark.parametrize("between", [[2], []])
def test_stock_levels_that_start_like_an_older_days_take_no_days_place(space, between):
    send(space.define(COLUMNS, source={"on_resend": "append"}), *map(text, ([1], between, [1, 3])))
    send(space, text([1, 3]), text([1, 3, 4]))
    assert space.keys("parquet") == [1, 1, *between, 3, 4]


@pytest.mark.parametrize("kind", ["saved in another way", "workbook"])
def test_namesakes_in_two_folders_each_grow(space, kind):
    name, options, content = KINDS[kind]
    space.define(COLUMNS, **options)
    for keys, folder in (([1], "."), ([5], "landing"), ([1, 2], "."), ([5, 6, 7], "landing")):
        space.run(space.land(name, content(keys), folder))
    assert space.keys("parquet") == [1, 2, 5, 6, 7]


@pytest.mark.parametrize("mode", MODES)
def test_a_file_that_has_grown_can_be_corrected(space, mode):
    send(space.define(COLUMNS, **MODES[mode]), *map(text, ([1], [1, 2], [1, 3])))
    assert space.keys("sqlite") == ([1, 2, 3] if mode in ("merge", "dedupe") else [1, 3])


def test_a_file_that_has_grown_can_be_undone_for_its_correction(space):
    send(space.define(COLUMNS), text([1]), text([1, 2]))
    space.filedge("undo", "a.csv", "--reason", "corrected", "--yes", expect=0)
    send(space, text([1, 3]))
    assert space.keys("parquet") == [1, 3]


@settings(max_examples=max(15, settings().max_examples // 10))
@given(st.lists(st.tuples(st.integers(0, 6), st.lists(st.integers(0, 12), max_size=3)), min_size=2, max_size=6))
def test_whatever_comes_under_one_name_no_row_is_doubled_or_lost(sendings):
    """Each file is an earlier one, or none, with more rows."""
    with fresh_space() as space:
        space.define(COLUMNS, to=["sqlite"])
        sent, delivered = [[]], set()
        for base, more in sendings:
            sent.append(keys := list(dict.fromkeys([*sent[base % len(sent)], *more])))
            if space.filedge("run", space.land("a.csv", text(keys)), "--json").stdout.count('"failed": []'):
                delivered.update(keys)
            else:
                assert delivered.intersection(keys)
            assert space.keys("sqlite") == sorted(delivered)


CHANGES = st.lists(st.tuples(st.sampled_from("123"), st.sampled_from("ab")), max_size=2)


@settings(max_examples=max(15, settings().max_examples // 10))
@given(
    st.sampled_from(["merge", "replace"]),
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 5), CHANGES), max_size=7),
)
def test_whatever_comes_under_one_name_the_file_that_was_loaded_last_wins(mode, sendings):
    """Each file is the start of an earlier one, with more rows."""
    with fresh_space() as space:
        space.define(COLUMNS, **MODES[mode])
        sent, table = [[("1", "a"), ("1", "b"), ("2", "a")]], {}
        for base, length, more in sendings:
            if rows := [*sent[~(base % len(sent))][:length], *more]:
                sent.append(rows)
                content = "".join(f"{k},{v}\n" for k, v in [("k", "v"), *rows])
                if space.run(space.land("a.csv", content))["files"]["committed"]:
                    table = (table if mode == "merge" else {}) | dict(rows)
                assert (dict(space.rows("sqlite")), space.json("verify")["ok"]) == (table, True)


def test_a_cover_sheet_that_stays_the_same_is_not_asked_about(space):
    space.define(items={name: {"sheet": name, "columns": COLUMNS} for name in "ab"}, format="excel")
    for keys in ([1], [2, 3], [], [4], [4, 5]):
        space.run(space.land("a.xlsx", workbook(a=[10], b=keys)))
    said = space.filedge("run", space.land("a.xlsx", workbook(a=[11], b=[4, 5])), expect=1).output
    assert "repeats rows" in said


def test_what_cannot_be_taken_back_is_not_advised(space):
    send(space.define(COLUMNS, to=["parquet", "nats"]), text([1, 2]))
    said = space.filedge("run", space.land("a.csv", text([1, 3])), expect=1).output
    assert ("dedupe" in said, "--as correction" in said, "supersede" in said) == (True, False, False)


@pytest.mark.parametrize("order", [1, -1])
def test_two_columns_with_one_source_name_are_both_compared(space, order):
    columns = dict([("order", {"source": "id", "from": "parent"}), ("line", {"source": "id"})][::order])
    space.define(columns, format="ndjson", item={"path": "lines"}, source={"on_resend": "append"})
    for parent, line in ("A1", "B1", "B2"):
        space.run(space.land("a.ndjson", json.dumps({"id": parent, "lines": [{"id": line}]}) + "\n"))
    assert len(space.rows()) == 3
    space.define(columns, format="ndjson", item={"path": "lines"})
    for parent, line in ("C2", "C3"):
        space.run(space.land("a.ndjson", json.dumps({"id": parent, "lines": [{"id": line}]}) + "\n"))
    assert len(space.rows()) == 5


def test_repeated_rows_are_seen_through_a_renamed_column(space):
    send(space.define(COLUMNS, to=["sqlite"]), text([1, 2]))
    space.define({"k": "integer", "a": {"source": "V"}}, to=["sqlite"]).alter("sqlite", "ALTER TABLE t RENAME v TO a")
    assert "repeats rows" in space.filedge("run", space.land("a.csv", text([1, 3])), expect=1).output


def test_repeated_rows_are_seen_through_a_new_column_and_a_new_type(space):
    space.define(COLUMNS, format="parquet").run(space.land("a.parquet", parquet([1, 2])))
    space.define(COLUMNS | {"depot": {"optional": True}}, format="parquet").filedge("migrate", "--yes", expect=0)
    table = pa.table({"k": pa.array([2, 3], pa.int16()), "v": ["v2", "v3"], "depot": ["x", "y"]})
    pq.write_table(table, content := io.BytesIO())
    assert "repeats rows" in space.filedge("run", space.land("a.parquet", content.getvalue()), expect=1).output


def test_a_stream_gets_only_the_new_rows(space):
    space.define(COLUMNS, format="excel", to=["nats", "parquet"])
    for count in (2, 4):
        space.run(space.land("a.xlsx", workbook(range(count))))
    assert space.keys("nats", "parquet") == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("versions", "doubt"),
    [
        (["Fees for Monday\nk,v\n1,a\n", "Fees for Tuesday\nk,v\n1,a\n2,b\n"], "another title"),
        (["k,v\n1,a\nGenerated on Monday\n", "k,v\n1,a\n2,b\nGenerated on Tuesday\n"], "another title, header, footer"),
        (["k,v,day\n1,a,Monday\n", "k,v,day\n1,a,Tuesday\n2,b,Tuesday\n"], "cannot be compared"),
        (["k,v\n1,a\n", "k,v,day\n1,a,Tuesday\n2,b,Tuesday\n"], "cannot be compared"),
        (["k,v\n1,a\n", "k,v\n\n1,a\n2,b\n"], "other lines"),
    ],
)
def test_first_rows_that_may_be_another_days_are_asked_about(space, versions, doubt):
    lenient = {"validate.t": {"recover_on_failure": True, "max_rejected": 1}}
    space.define(COLUMNS, lenient).run(space.land("a.csv", versions[0]))
    space.land("a.csv", versions[1])
    said = space.filedge("run", expect=1).output
    assert doubt in said and "set it to supersede" in said
    assert space.keys("parquet") == [1]
    space.define(COLUMNS, source={"on_resend": "supersede"})
    assert (space.run()["files"]["committed"], space.keys("parquet")) == (1, [1, 2])


@pytest.mark.parametrize("options", [{"to": {"sqlite": {"mode": "replace"}}}, {"steps": {"dedupe.t": {}}}])
def test_nothing_is_asked_where_no_row_would_be_doubled(space, options):
    space.define(COLUMNS, **{"to": ["sqlite"], **options})
    for day in ("Monday", "Tuesday"):
        space.run(space.land("a.csv", f"Balances on {day}\nk,v\n1,a\n"))
    assert space.keys("sqlite") == [1]


FIXED = {"columns": {"k": {"type": "integer", "start": 9, "width": 2}}, "format": "fixed_width"}
DATED = {
    "envelope": (
        "a.json",
        {"format": "json", "item": {"path": "rows"}},
        lambda day, keys: json.dumps({"day": day, "rows": [{"k": k, "v": "a"} for k in keys]}),
    ),
    "header": (
        "a.csv",
        {"columns": {"k": "integer", "v": {"position": 2}}},
        lambda day, keys: f"k,Day {day}" + text(keys)[3:],
    ),
    "packed name": ("a.csv.gz", {}, lambda day, keys: packed(f"day{day}.csv", text(keys))),
    "gap": ("a.txt", FIXED, lambda day, keys: "".join(f"2031031{day}0{k}\n" for k in keys)),
    "sheet name": ("a.xlsx", {"format": "excel"}, lambda day, keys: workbook(**{f"Day {day}": keys})),
    "other sheet": (
        "a.xlsx",
        {"format": "excel", "item": {"sheet": "A"}, "source": {"not_data": "B"}},
        lambda day, keys: workbook(A=keys, B=[day]),
    ),
}


@pytest.mark.parametrize("kind", DATED)
def test_a_date_outside_the_declared_cells_keeps_yesterdays_rows_from_being_replaced(space, kind):
    name, options, content = DATED[kind]
    space.define(**{"columns": COLUMNS, **options}).run(space.land(name, content(3, [1])))
    assert "another day's" in space.filedge("run", space.land(name, content(4, [1, 2])), expect=1).output
    space.filedge("resolve", name, "--as", "addition", "--reason", "it is", expect=0)
    assert len(space.rows()) == 3


def test_the_same_rows_under_another_title_are_a_duplicate_that_can_be_added_after_all(space):
    send(space.define(COLUMNS), "Fees for Monday\nk,v\n1,a\n")
    said = space.filedge("run", space.land("a.csv", "Fees for Tuesday\nk,v\n1,a\n"), expect=0).output
    assert space.keys("parquet") == [1]
    space.filedge(*re.findall(r"another day's: filedge (.*)", said)[0].split(), expect=0)
    assert space.keys("parquet") == [1, 1]


def test_a_merge_gets_the_values_that_fill_an_empty_column(space):
    space.define(COLUMNS, to={"sqlite": {"mode": "merge", "keys": ["k"]}})
    for content in ("k,v\n1,\n2,\n", "k,v\n1,yes\n2,no\n"):
        space.run(space.land("a.csv", content))
    assert space.rows("sqlite") == [["1", "yes"], ["2", "no"]]


def test_each_sheet_of_a_merged_workbook_grows_by_itself(space):
    items = {name: {"sheet": name, "columns": COLUMNS} for name in "ab"}
    exporters = {f"sqlite.{name}": space.exporter("sqlite", mode="merge", keys=["k"]) for name in items}
    space.define(items=items, format="excel", exporters=exporters)
    for keys in ([], [7], [7, 8]):
        space.run(space.land("a.xlsx", workbook(a=[1, 2, 3], b=keys)))
    assert [len(space.rows("sqlite", name)) for name in items] == [3, 2]
    assert space.json("verify")["ok"]


def test_a_workbook_that_starts_with_undone_rows_does_not_bring_them_back(space):
    space.define(COLUMNS, format="excel").run(space.land("a.xlsx", workbook([1])))
    space.filedge("undo", "a.xlsx", "--reason", "test data", "--yes", expect=0)
    assert "would come back" in space.filedge("run", space.land("a.xlsx", workbook([1, 2])), expect=1).output
    space.filedge("resolve", "a.xlsx", "--as", "addition", "--reason", "they are real", expect=0)
    space.run(space.land("a.xlsx", workbook([1, 2, 3])))
    assert space.keys("parquet") == [1, 2, 3]


def test_rows_that_one_item_repeats_are_asked_about_although_the_other_is_new(space):
    space.define(items={name: {"sheet": name, "columns": COLUMNS} for name in "ab"}, format="excel")
    space.run(space.land("a.xlsx", workbook(a=[10, 11], b=[2, 3])))
    assert "repeats rows" in space.filedge("run", space.land("a.xlsx", workbook(a=[9], b=[2, 3, 4])), expect=1).output
