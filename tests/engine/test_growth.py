"""A file that comes again with its earlier rows in other bytes doubles none of them."""

import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filedge.rows.batch import Batch
from filedge.rows.imprints import Imprint, add_imprints
from filedge.rows.libraries import np
from tests.space import LOCAL, pieces_of

COLUMNS = {"k": "integer", "v": "string"}


def text(keys, end="\n", separator=","):
    return "".join(f"{k}{separator}{v}{end}" for k, v in [("k", "v"), *((k, f"v{k}") for k in keys)])


def workbook(keys):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [("k", "v"), *((k, f"v{k}") for k in keys)]:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def parquet(keys):
    content = io.BytesIO()
    pq.write_table(pa.table({"k": list(keys), "v": [f"v{k}" for k in keys]}), content, row_group_size=7)
    return content.getvalue()


TOTALS = {"item": {"totals": {"label": "Total", "count": "v"}}}
KINDS = {
    "totals row": ("a.csv", TOTALS, lambda keys: f"{text(keys)}Total,{len(keys)}\n"),
    "saved in another way": ("a.csv", {}, lambda keys: text(keys, *(("\r\n", ";") if len(keys) % 2 else ()))),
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
        with pieces_of(256 if count == 60 else 1 << 20):
            space.run()
    assert space.keys(*LOCAL) == [*range(60), 900]
    assert space.json("verify")["ok"]


def test_other_rows_under_the_name_are_added(space):
    space.define(COLUMNS, format="excel")
    for keys in ([1, 2], [1, 3, 4], [5]):
        space.run(space.land("a.xlsx", workbook(keys)))
    assert space.keys("parquet") == [1, 1, 2, 3, 4, 5]


def test_a_stream_gets_only_the_new_rows(space):
    space.define(COLUMNS, format="excel", to=["nats", "parquet"])
    for count in (2, 4):
        space.run(space.land("a.xlsx", workbook(range(count))))
    assert space.keys("nats", "parquet") == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("versions", "doubt"),
    [
        (["Fees for Monday\nk,v\n1,a\n", "Fees for Tuesday\nk,v\n1,a\n"], "a title or footer"),
        (["k,v,day\n1,a,Monday\n", "k,v,day\n1,a,Tuesday\n"], "an undeclared column"),
        (["k,v\n1,a\n", "k,v\n\n1,a\n"], "other lines"),
    ],
)
def test_equal_rows_that_may_be_another_days_are_asked_about(space, versions, doubt):
    space.define(COLUMNS).run(space.land("a.csv", versions[0]))
    space.land("a.csv", versions[1])
    said = space.filedge("run", expect=1).output
    assert doubt in said and "set source.on_resend to supersede" in said
    assert space.keys("parquet") == [1]
    space.define(COLUMNS, source={"on_resend": "supersede"})
    assert (space.run()["files"]["committed"], space.keys("parquet")) == (1, [1])


@pytest.mark.parametrize("options", [{"to": {"sqlite": {"mode": "replace"}}}, {"steps": {"dedupe.t": {}}}])
def test_nothing_is_asked_where_no_row_would_be_doubled(space, options):
    space.define(COLUMNS, **{"to": ["sqlite"], **options})
    for day in ("Monday", "Tuesday"):
        space.run(space.land("a.csv", f"Balances on {day}\nk,v\n1,a\n"))
    assert space.keys("sqlite") == [1]


def imprint(cells, type, cut):
    own, whole = Imprint(), Batch({"c": pa.array(cells, type)}, np.zeros(len(cells), int), np.arange(len(cells)))
    for part in (slice(cut), slice(cut, None)):
        add_imprints(Batch({"c": whole.columns["c"][part]}, whole.files[part], whole.lines[part]), lambda _: own)
    return own.record


@settings(max_examples=60)
@given(st.data(), st.integers(0, 4))
def test_an_imprint_depends_on_the_cells_and_not_on_the_batches(data, cut):
    kinds = [(pa.string(), st.text("ab", min_size=1, max_size=2)), (pa.int64(), st.integers(0, 1))]
    type, values = data.draw(st.sampled_from([*kinds, (pa.bool_(), st.booleans())]))
    one, other = (data.draw(st.lists(st.none() | values, min_size=3, max_size=3)) for _ in range(2))
    assert imprint(one, type, cut) == imprint(one, type, 0)
    assert (imprint(one, type, cut) == imprint(other, type, cut)) == (one == other)
