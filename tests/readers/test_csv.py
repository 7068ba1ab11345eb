import gzip
import io
import zipfile

import pyarrow as pa
import pytest

COLUMNS = {"ref": "string", "amount": "decimal", "memo": "string"}
ROWS = [["A1", "1.50", "x"], ["B2", "2.25", None]]
CLEAN = "ref,amount,memo\nA1,1.50,x\nB2,2.25,\n"
OTHER_TABLE = "day,what,in,out\n" + "2031-03-05,fee,0,1.00\n" * 3 + "\n"
RECOVERING = {"validate.t": {"recover_on_failure": True, "max_rejected": "100%"}}


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("memo\n", "memo,\n"),
        CLEAN.rstrip("\n"),
        "sep=:\n" + CLEAN.replace(",", ":"),
        'Statement, "March\n\nAccount,123\n' + CLEAN,
        "Statement,,\n,,\n" + CLEAN + ",,\n , ,\n",
        CLEAN + "End of report\n",
        CLEAN + "\nClosing balance,12.00\nGenerated on 5 March by the bank\n",
        CLEAN + "\x1a",
        CLEAN + "Closing balance,1139.50,\n",
        CLEAN + "(2 rows)\n",
        "MEMO, Amount ,R_e_f\nx,1.50,A1\n,2.25,B2\n",
        '"ref","amount","memo"\n"A1","1.50","x"\n"B2","2.25",""\n',
        "ref,amount,memo\nA1,1.50,x\nref,amount,memo\nB2,2.25,\n",
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
        pa.compress(CLEAN.encode(), "zstd", asbytes=True),
        zipped(**{"a.csv": CLEAN, "__MACOSX/._a.csv": "x"}),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(space, content):
    assert space.define(COLUMNS).load(content) == ROWS


def test_rows_know_their_lines_and_the_audit_counts_what_was_set_aside(space):
    space.define(COLUMNS)
    report = space.run(space.land("a.csv", 'Title\n\nref,amount,memo\nA,1,"two\nlines"\n\nB,2,\nEnd of report\n'))
    assert space.lines() == [4, 7]
    assert (report["committed"][0]["lines_set_aside"], report["committed"][0]["set_aside_at"]) == (2, "1,8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + 'C3,1,"x"y\n', "in.csv:4: a quoted cell has text after its closing quote"),
        (CLEAN + 'C3,1,"open\nD4,1,"x"\n', 'in.csv:4: "open" starts with a quote that is never closed'),
        (CLEAN + "C3,1,234.50,\n", "in.csv:4: this row has 4 cells where 3 are expected"),
        (CLEAN + "Acme Trading Company", "in.csv:4: this row has 1 cell"),
        (CLEAN + "C3\n", "in.csv:4: this row has 1 cell"),
        (CLEAN + "Subtotal,3.75,\nC3,1,y\nD4,1,y\n", "in.csv:4: this looks like a totals row"),
        (CLEAN + "Acme Total,3.75,\nC3,1,y\nD4,1,y\n", "in.csv:4: this looks like a totals row"),
        (OTHER_TABLE + CLEAN, "in.csv:2: another table stands above the one on line 6"),
        (CLEAN + ",3.75,\n", "in.csv:4: this row lacks the ref that the others have, and looks like a totals row"),
        (CLEAN + ",9.99,\n", "in.csv:4: this row lacks the ref that the others have, and looks like a balance"),
        ("A0,9.00,w\n" + CLEAN, "in.csv:1: this looks like a row, but stands above the header"),
        ("ref,amuont,memo\n", 'the header lacks "amount" (it has "amuont")'),
        (gzip.compress(CLEAN.encode())[:-9], "it cannot be unpacked"),
        (pa.compress(CLEAN.encode() * 50, "zstd", asbytes=True)[:-5], "it cannot be unpacked"),
        (zipped(a=CLEAN, b=CLEAN), "this zip holds 2 files"),
        (bytes(range(256)) * 9, "in.csv"),
        (" \n\n", "the file is empty"),
    ],
)
def test_what_cannot_be_trusted_is_refused_with_its_cause(space, content, message):
    assert message in space.define(COLUMNS).refusal(content)


@pytest.mark.parametrize("row", ["Total Energies,3.70,", "TOTAL,40.00,diesel", "Note pads,,", ",9.99,y", "#1001,,"])
def test_rows_that_only_resemble_a_footer_are_data(space, row):
    assert len(space.define(COLUMNS).load(f"{CLEAN}{row}\n")) == 3


def test_ids_that_happen_to_add_up_are_no_totals(space):
    assert len(space.define({"id": "integer", "v": "string"}).load("id,v\n1,a\n2,b\n3,\n")) == 3


def test_lines_at_the_top_can_be_given_up(space):
    assert space.define(COLUMNS, source={"skip_lines": 5}).load(OTHER_TABLE + CLEAN) == ROWS
    assert space.lines() == [7, 8]


def test_totals_detection_can_be_switched_off(space):
    assert len(space.define(COLUMNS, source={"detect_totals": False}).load(CLEAN + "Total,3.75,\n")) == 3


def test_a_malformed_row_is_a_dead_letter_where_the_pipeline_recovers(space):
    assert space.define(COLUMNS, RECOVERING).load(CLEAN + "C3,1,2,3\nD4,4,z\n") == [*ROWS, ["D4", "4.00", "z"]]
    [dead_letter] = space.dead_letters()
    assert (dead_letter["line"], dead_letter["step"], dead_letter["original"]) == (4, "validate.t", "C3,1,2,3")


@pytest.mark.parametrize(("policy", "code", "named"), [("warn", 0, True), ("fail", 1, True), ("ignore", 0, False)])
def test_an_undeclared_column_is_left_out(space, policy, code, named):
    space.define({"ref": "string"}, source={"on_new_columns": policy})
    said = space.filedge("run", space.land("a.csv", "ref,Fee\nA,1\n"), expect=code).output
    assert ('"Fee"' in said, space.rows()) == (named, [] if code else [["A"]])


def test_an_optional_column_may_be_missing(space):
    assert space.define({"k": "string", "n": {"type": "integer", "optional": True}}).load("k\na\n") == [["a", None]]


def test_a_repeated_name_is_settled_by_position(space):
    space.define({"gross": {"source": "sum", "position": 2}, "net": {"source": "sum", "position": 3}})
    assert space.load("k,sum,sum\n1,100,92\n") == [["100", "92"]]


def test_a_file_with_no_header_is_read_by_position(space):
    space.define({"amount": {"type": "decimal", "position": 2}, "ref": {"position": 1}}, source={"header": False})
    assert space.load("Statement for March\nA1;1,50\nB2;2,25\n") == [["1.50", "A1"], ["2.25", "B2"]]


def test_record_types_become_items(space):
    totals = {"match": {"position": 1, "equals": "T"}, "count": 2, "sums": {"amount": 3}}
    items = {
        "head": {"match": {"position": 1, "equals": "H"}, "columns": {"day": {"position": 2, "type": "date"}}},
        "pay": {
            "match": {"position": 1, "equals": "D"},
            "totals": totals,
            "columns": {"ref": {"position": 2}, "memo": {"position": 3}, "amount": {"position": 4, "type": "decimal"}},
        },
    }
    space.define(items=items, source={"header": False})
    assert "bad.csv:3: no item's match fits" in space.refusal("H,2031-03-05\nD,A,x,1.50\nX,1\nT,1,1.50\n", "bad.csv")
    space.run(space.land("bad.csv", "H,2031-03-05\nD,A,x,1.50\nD,B,y,2.25\nT,2,3.75\n"))
    assert space.rows(item="head") == [["2031-03-05"]]
    assert space.rows(item="pay") == [["A", "x", "1.50"], ["B", "y", "2.25"]]


def test_a_column_can_come_from_the_file_name(space):
    day = {"from": "file_name", "regex": r"_(\d{8})", "type": "date", "format": "%Y%m%d"}
    space.define({"k": "string", "day": day, "file": {"from": "file_name"}})
    for name in ("s_20310305.csv", "s_20310306.csv", "undated.csv"):
        space.land(name, f"k\n{name[-5]}\n")
    assert "undated.csv: its name does not match" in space.run(expect=1)["unresolved"][0]["reason"]
    assert space.rows() == [["5", "2031-03-05", "s_20310305.csv"], ["6", "2031-03-06", "s_20310306.csv"]]
