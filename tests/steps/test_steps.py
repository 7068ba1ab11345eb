import pytest

RECOVER = {"recover_on_failure": True, "max_rejected": "100%"}


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ({}, " \u00a0e\u0301 x\t", "é x"),
        ({}, "  ", None),
        ({"trim": False, "normalise": "none"}, " e\u0301", " e\u0301"),
        ({"normalise": "NFKC"}, "ﬁ２", "fi2"),
        ({"columns": {"v": {"trim": False}}}, " a ", " a "),
        ({"columns": {"v": {"case": "upper", "collapse_spaces": True}}}, "é \u00a0\t b", "É B"),
        ({"columns": {"v": {"case": "title"}}}, "van DER", "Van Der"),
        ({"columns": {"v": {"case": "lower", "replace": {"uk": "GB"}}}}, "UK", "GB"),
        ({"columns": {"v": {"replace": {"uk": "GB"}}}}, "ukulele", "ukulele"),
        ({"columns": {"v": {"replace": {"?": None}, "default": "007"}}}, "?", "007"),
        ({"columns": {"v": {"regex": {r"^(\d+) DR$": r"-\1"}}}}, "12 DR", "-12"),
    ],
)
def test_clean(space, options, text, expected):
    assert space.define({"k": "string", "v": "string"}, {"clean.t": options}).load(f"k,v\nk,{text}\n") == [
        ["k", expected]
    ]


def test_clean_can_drop_a_column(space):
    space.define({"k": "string", "v": "integer"}, {"clean.t": {"columns": {"v": {"drop": True}}}})
    assert space.load("k,v\na,x\n") == [["a"]]


def test_without_clean_a_string_is_kept_exactly(space):
    assert space.define({"k": "string", "v": "string"}).load("k,v\n a ,NULL\n") == [[" a ", "NULL"]]


def test_null_values_are_per_column_or_for_all(space):
    space.define({"a": {"null_values": ["NA"]}, "b": "string", "n": "integer"}, source={"null_values": "-"})
    assert space.load("a,b,n\nNA,NA, - \n") == [[None, "NA", None]]


def test_checks_see_typed_values_and_let_nulls_pass(space):
    checks = {"positive": "amount > 0 -- refunds come apart", "numeric": '"the ref"::INTEGER < 10'}
    space.define({"the ref": "string", "amount": "decimal"}, {"validate.t": {"checks": checks, **RECOVER}})
    assert space.load("the ref,amount\n1,0.01\n2,-5\n3,\nx,1\n4,bad\n") == [["1", "0.01"], ["3", None]]
    assert [letter["reason"].partition(" (")[0] for letter in space.dead_letters()] == [
        'amount: "-5.00" fails the check positive',
        'the ref: "x" fails the check numeric',
        'amount: "bad" is not a decimal',
    ]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("amuont > 0", 'uses "amuont", which is no column here. Did you mean "amount"?'),
        ("amount >", "is not valid SQL"),
        ("amount + 1", "must be true or false"),
        ("true; DROP TABLE x", "must be a single SQL expression"),
        ("true) FROM item; SELECT (true", "is not valid SQL"),
        ("(SELECT count(*) FROM read_text('pipeline-registry.yaml')) > 0", "no window or subquery"),
        ("amount > avg(amount) OVER ()", "no window or subquery"),
        ("sum(amount) > 0", "must depend on its own row alone"),
        ("random() > 0.5", "must depend on its own row alone"),
        ("getenv('HOME') = ''", "is not valid SQL"),
    ],
)
@pytest.mark.parametrize("command", ["plan", "run"])
def test_a_check_that_cannot_work_is_refused_before_any_row_is_read(space, check, message, command):
    space.define({"amount": "decimal"}, {"validate.t": {"checks": {"c": check}}})
    said = space.filedge(command, expect=2).output
    assert "pipeline.yaml:13:17: c " in said
    assert message in said


def test_dedupe_beside_validate_lets_the_next_valid_row_survive(space):
    space.define({"k": "integer", "n": "integer"}, {"validate.t": RECOVER, "dedupe.t": {"by": "k"}})
    space.land("a.csv", "k,n\n1,bad\n01,2\n1,3\n1,bad\n,4\n,4\n2,bad\n")
    assert space.run()["rows"] == {"read": 7, "delivered": 3, "rejected": 3, "dropped": 1}
    space.land("b.csv", "k,n\n1,5\n2,6\n")
    space.run()
    assert space.rows() == [["1", "2"], [None, "4"], [None, "4"], ["2", "6"]]
    assert space.audit("SELECT step, reason, lines FROM drops") == [
        ("dedupe.t", "repeats an earlier row", "4"),
        ("dedupe.t", "repeats a row of an earlier file", "2"),
    ]


def test_dedupe_by_the_whole_row_keeps_values_apart(space):
    space.define({"a": "string", "b": "string"}, {"dedupe.t": {}})
    assert space.load("a,b\nab,c\na,bc\na,\na,\n,a\na,-\n") == [
        ["ab", "c"],
        ["a", "bc"],
        ["a", None],
        [None, "a"],
        ["a", "-"],
    ]


def test_keys_outlast_a_renamed_step_and_many_pages(space):
    space.define({"k": "integer"}, {"dedupe.t": {}}).load("k\n" + "".join(f"{at}\n" for at in range(5000)))
    space.define({"k": "integer"}, {"dedupe.keys": {"item": "t"}}).land("b.csv", "k\n17\n4999\n5000\n")
    assert space.run()["rows"] == {"read": 3, "delivered": 1, "rejected": 0, "dropped": 2}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"by": "n"}, "cadb"),
        ({"by": "n", "descending": True}, "adcb"),
        ({"by": ["n", "k"], "descending": True, "limit": 2}, "da"),
        ({"by": "abs(n - 10)"}, "adcb"),
    ],
)
def test_rank_is_stable_with_nulls_last(space, options, expected):
    space.define({"k": "string", "n": "decimal"}, {"rank.t": options})
    assert "".join(row[0] for row in space.load("k,n\na,10\nb,\nc,9\nd,10.0\n")) == expected


def test_rank_writes_its_score_and_place_for_each_file(space):
    rank = {"by": "n * 2", "descending": True, "score_column": "score", "score_type": "decimal", "rank_column": "place"}
    space.define({"n": "decimal"}, {"rank.t": rank})
    space.land("a.csv", "n\n0.10\n0.35\n")
    space.land("b.csv", "n\n5\n")
    space.run()
    assert space.rows() == [["0.35", "0.70", "1"], ["0.10", "0.20", "2"], ["5.00", "10.00", "1"]]


def test_a_score_that_cannot_be_worked_out_rejects_its_row(space):
    assert space.define({"k": "string"}, {"rank.t": {"by": "k::INTEGER", **RECOVER}}).load("k\n2\nx\n1\n") == [
        ["1"],
        ["2"],
    ]
    assert [(letter["line"], letter["step"]) for letter in space.dead_letters()] == [(3, "rank.t")]
