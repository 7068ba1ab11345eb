"""Totals, subtotals and balances are known by their shape and arithmetic, under any label."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import filedge
from tests.authoring.test_inference import author
from tests.space import chunks_of, fresh_space

COLUMNS = {"day": "date", "memo": "string", "amount": "decimal"}
HEADER, MARCH = "day,memo,amount\n", "2031-03-14,Rent,10.50\n2031-03-15,Tea,20.25\n"
APRIL = "2031-04-14,Rent,11.50\n2031-04-15,Jam,1.25\n"
MOVES = {"labels": ("Mwanzo", "Mwisho"), "plus": ("amount",)}
SUBTOTALS = {"subtotals": {"without": "day", "sums": ("amount",)}}
FILES = {
    "total": (f"{MARCH}{APRIL},Jumla kuu,43.50\n", {"totals": {"label": "", "sums": {"amount": None}}}),
    "total on top": (f",Jumla kuu,43.50\n{MARCH}{APRIL}", SUBTOTALS),
    "subtotals": (f"{MARCH},Jumla Machi,30.75\n{APRIL},Jumla Aprili,12.75\n,Jumla kuu,43.50\n", SUBTOTALS),
    "balances": (f",Mwanzo,100.00\n{MARCH}{APRIL},Mwisho,143.50\n", {"balances": MOVES}),
    "balances at the end": (f"{MARCH}{APRIL},Mwanzo,100.00\n,Mwisho,143.50\n", {"balances": MOVES}),
    "both": (f",Mwanzo,1.00\n{MARCH}{APRIL},Jumla,43.50\n,Mwisho,44.50\n", {"balances": MOVES, **SUBTOTALS}),
    "daily balances": (
        f",Salio 13.3.,1.00\n{MARCH},Salio 15.3.,31.75\n{APRIL},Salio 15.4.,44.50\n",
        {"balances": {"labels": ("Salio*",), "plus": ("amount",)}},
    ),
}


def declared():
    item = filedge.load().definition.items["t"]
    return item.model_dump(exclude_defaults=True, exclude={"columns"})


@pytest.mark.parametrize(("body", "options"), FILES.values(), ids=FILES)
def test_authoring_declares_them_and_a_file_that_has_lost_a_row_fails(space, body, options):
    author(space, HEADER + body)
    assert (len(space.rows()), declared()) == (4, options)
    cut = space.land("cut.csv", HEADER + body.replace("2031-04-15,Jam,1.25\n", ""), ".")
    assert "not match" in space.filedge("validate", cut, expect=1).output


@pytest.mark.parametrize("chunk", [48, 1 << 20])
@pytest.mark.parametrize(("body", "options"), FILES.values(), ids=FILES)
def test_undeclared_they_fail_the_file(space, body, options, chunk):
    with chunks_of(chunk):
        assert "lacks the day that the others have" in space.define(COLUMNS).refusal(HEADER + body)
        assert len(space.define(COLUMNS, item=options).load(HEADER + body, "b.csv")) == 4


def test_balances_above_and_below_the_table_are_a_control_total(space):
    text = f"Account,4711\nMwanzo:,100.00\n\n{HEADER}{MARCH}\nMwisho:,130.75\n"
    author(space, text)
    assert declared() == {"balances": MOVES}
    wrong = space.land("wrong.csv", text.replace("130.75", "131.75"), ".")
    assert 'line 2 has "100.00" and this one "131.75"' in space.filedge("validate", wrong, expect=1).output
    assert (
        'lacks a balance "Mwisho"' in space.filedge("validate", space.land("c.csv", text[:-15], "."), expect=1).output
    )


def test_debits_and_credits_in_columns_of_their_own(space):
    author(space, "day,memo,out,in\n,Mwanzo,,5.00\n2031-03-14,a b,1.50,\n2031-03-15,c d,,4.00\n,Mwisho,,7.50\n")
    assert declared() == {"balances": {"labels": ("Mwanzo", "Mwisho"), "plus": ("in_",), "minus": ("out",)}}


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}{MARCH}2031-03-16,Payout,30.75\n",
        f"{HEADER}{MARCH},Pending,4.00\n{APRIL}",
        f"{HEADER}{MARCH}2031-03-16,Total Energies,30.75\n",
        f"{HEADER}2031-03-13,Opening balance,100.00\n{MARCH}",
        "sku,name,qty\nP1,Brush,10\nP2,Floss,15\nP3,Total Care rinse,25\n",
        "id,memo,amount\nR1,Rent,1.00\nR2,Tea,1.00\nR3,,2.00\n",
        "day,memo,out,in\n2031-03-13,Balance transfer,,9.00\n2031-03-14,Tea,1.50,\n2031-03-15,Jam,2.00,\n",
        "day,shop,memo,amount\n2031-03-14,Acme,Rent,1.00\n2031-03-15,Beta,Tea,2.00\n,Gamma,Pending,3.00\n",
    ],
)
def test_rows_that_only_resemble_them_are_rows(space, text):
    author(space, text)
    assert (len(space.rows()), declared()) == (text.count("\n") - 1, {})


@pytest.mark.parametrize(("flag", "rows"), [("--not-data=salio*", 2), ("--no-detect-totals", 3)])
def test_a_last_row_that_nothing_explains_is_a_question(space, flag, rows):
    text = f"{HEADER}{MARCH},Salio la mwisho,900.00\n"
    assert "t.csv:4: this row lacks the day" in author(space, text, expect=1)
    author(space, text, "t.csv", flag)
    assert len(space.rows()) == rows


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (f"{HEADER}2031-03-13,Opening balance,1.00\n{MARCH}2031-03-31,Closing balance,31.75\n", 2),
        (f"{HEADER}{MARCH}2031-03-31,Total for March,30.75\n", 2),
        ("shop,amount\nA,10.00\nB,22.00\nGesamtergebnis,32.00\n", 2),
        ("campaign,state,cost\nBrand,On,5.50\nGeneric,Off,7.25\nTotal,--,12.75\n", 2),
        ("area,ware,sales\nN,Tea,1.00\nN,Jam,2.00\nN,Subtotal,3.00\nS,Tea,5.00\nS,Jam,6.00\nS,Subtotal,11.00\n", 4),
    ],
)
def test_a_full_row_is_one_of_them_if_its_label_and_its_figure_both_say_so(space, text, rows):
    author(space, text)
    assert len(space.rows()) == rows
    types = {name: each.type for name, each in filedge.load().definition.items["t"].columns.items()}
    assert "is the sum of those above" in space.define(types).filedge("validate", space.root / "t.csv", expect=1).output


@pytest.mark.parametrize(
    "footer",
    [
        ",Total debits,10.50\n,Total credits,20.25\n",
        ",Subtotal,30.75\n,VAT 20%,6.15\n,Total,36.90\n",
        ",Total,30.75\n,Average,15.38\n",
    ],
)
def test_other_figures_that_stand_with_a_total_are_left_out(space, footer):
    author(space, HEADER + MARCH + footer)
    assert len(space.rows()) == 2


def test_a_last_credit_is_no_part_of_the_totals_below_it(space):
    author(
        space,
        "day,memo,out,in\n2031-03-14,Rent,10.50,\n2031-03-15,Tea,2.25,\n2031-03-16,Refund,,5.00\n,Total,12.75,5.00\n",
    )
    assert (len(space.rows()), declared()["totals"]["sums"]) == (3, {"out": None, "in_": None})


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (f"{HEADER}2031-03-13,Balance transfer,1.25\n{MARCH},Jumla,32.00\n", 3),
        (f"{HEADER},Mwanzo,0\n{MARCH},Mwisho,30.75\n", 2),
        (
            "day,memo,out,in,left\n,Opening balance,,,9.00\n"
            "2031-03-14,Balance transfer,,1.00,10.00\n2031-03-15,Tea,2.25,,7.75\n"
            "2031-03-16,Jam,1.00,,6.75\n,Closing balance,,,6.75\n",
            3,
        ),
        (f"Opening balance:,1.00\nClosing balance:,31.75\n\n{HEADER},Opening balance,1.00\n{MARCH}", 2),
    ],
)
def test_rows_that_agree_as_balances_would_are_not_mixed_up_with_them(space, text, rows):
    author(space, text)
    assert len(space.rows()) == rows


def test_a_sample_whose_balances_disagree_is_refused(space):
    text = f"{HEADER},Opening balance,1.00\n{MARCH}2031-03-16,Fee,-1.00\n,Closing balance,99.00\n"
    assert "the balances do not match" in author(space, text, expect=1)


def test_a_balance_moves_in_one_direction_and_may_be_overdrawn(space):
    columns, body = {**COLUMNS, "out": "decimal"}, ",Mwanzo,5.00,\n2031-03-14,Rent,,9.00\n,Mwisho,,4.00\n"
    space.define(columns, item={"balances": {**MOVES, "minus": "out"}})
    assert len(space.load(f"day,memo,amount,out\n{body}")) == 1
    backwards = space.land("b.csv", f"{HEADER},Mwisho,31.75\n{MARCH},Mwanzo,1.00\n", ".")
    space.define(COLUMNS, item={"balances": MOVES}).filedge("validate", backwards, expect=1)
    space.define(COLUMNS, item={"balances": {**MOVES, "newest_first": True}}).filedge("validate", backwards, expect=0)


SMALL = st.sampled_from(["0", "1", "2", "3", "5", "10", "-5", "-10", "20.00", "30.00"])


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from(["Rent", "Tea"]), *[st.just("") | each for each in (st.just("Acme"), SMALL, SMALL)]),
        min_size=3,
        max_size=7,
    )
)
def test_authoring_takes_no_row_that_has_a_date_for_a_total_by_chance(rows):
    text = "day,memo,shop,out,in\n" + "".join(f"2031-03-1{at},{','.join(row)}\n" for at, row in enumerate(rows))
    with fresh_space() as space:
        sample = space.land("t.csv", text, ".")
        if not space.filedge("author", sample, "--yes").exit_code:
            assert space.json("validate", sample)["rows"]["delivered"] == len(rows)


def test_a_row_that_a_step_removes_is_not_in_doubt(space):
    steps = {"validate.t": {"recover_on_failure": True, "max_rejected": 1}}
    space.define({**COLUMNS, "day": {"type": "date", "required": True}}, steps)
    assert len(space.load(f"{HEADER}{MARCH},Pending,4.00\n")) == 2


def test_a_long_samples_total_is_checked_against_all_of_it(space):
    with chunks_of(1000):
        author(space, HEADER + MARCH * 400 + ",Jumla,12300.00\n")
    assert len(space.rows()) == 800


def test_each_of_many_files_is_judged_by_itself(space):
    space.define(COLUMNS, item=FILES["subtotals"][1], source={"on_resend": "append"})
    for name, total in {"a": "30.75", "b": "30.76", "c": "30.750"}.items():
        space.land(f"{name}.csv", f"{HEADER}{MARCH},Jumla,{total}\n")
    assert [each["name"] for each in space.run(expect=1)["failed"]] == ["b.csv"]


@settings(max_examples=25)
@given(st.lists(st.lists(st.integers(1, 10**6), min_size=2, max_size=5), min_size=1, max_size=5), st.integers(40, 300))
def test_any_groups_load_with_their_subtotals_and_are_in_doubt_without(groups, chunk):
    def lines(cents):
        yield from (f"2031-03-14,Item,{Decimal(each).scaleb(-2)}\n" for each in cents)
        yield f",Jumla,{Decimal(sum(cents)).scaleb(-2)}\n"

    text = HEADER + "".join(line for group in groups for line in lines(group))
    with fresh_space() as space, chunks_of(chunk):
        assert "looks like a totals row" in space.define(COLUMNS).refusal(text)
        assert len(space.define(COLUMNS, item=SUBTOTALS).load(text, "b.csv")) == sum(map(len, groups))
