import json

import pytest

RECOVERING = {"validate.t": {"recover_on_failure": True, "max_rejected": "100%"}}


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("ndjson", '{"k":"a","n":1.50}\n{"k":"b","n":2}\n'),
        ("ndjson", '\ufeff{"K":"a","N":1.5}\r\n\r\n{"n":"2.00","k":"b"}'),
        ("ndjson", '[{"k":"a","n":1.50},{"k":"b","n":2}]'),
        ("json", '[\n  {"k": "a",\n   "n": 15e-1},\n  {"k": "b", "n": 0.2E1}\n]\n'),
        ("json", '{"k":"a","n":1.50}\n{"k":"b","n":2}\n'),
    ],
)
def test_layout_and_letter_case_make_no_difference(space, format, text):
    assert space.define({"k": "string", "n": "decimal"}, format=format).load(text) == [["a", "1.50"], ["b", "2.00"]]


def test_a_number_is_not_read_in_the_spelling_declared_for_text(space):
    space.define({"n": {"type": "decimal", "scale": 3, "decimal_mark": ","}}, format="ndjson")
    assert space.load('{"n":1.234}\n{"n":"1.234"}\n{"n":"1,5"}\n') == [["1.234"], ["1234.000"], ["1.500"]]


def test_text_and_json_columns_keep_every_digit(space):
    space.define({"id": "string", "extra": "json"}, format="ndjson")
    rows = space.load('{"id":12345678901234567890.10,"extra":{"a":[1.10,"é",null]}}\n{"id":7,"extra":"x"}\n')
    assert rows == [["12345678901234567890.10", '{"a":[1.10,"é",null]}'], ["7", '"x"']]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"n":1,"n":2}', 'the key "n" is there twice'),
        ('{"n":', "not valid JSON"),
        ("null", "not a JSON object"),
        ('{"n":1}{"n":2}', "not valid JSON"),
        ('{"n":NaN}', '"NaN" is not a whole number'),
        ('{"n":9223372036854775808}', "too large"),
        ('{"n":"\\ud800"}', "surrogate"),
        ('{"n":[1]}', "is not a whole number"),
    ],
)
def test_a_bad_record_is_rejected_alone(space, line, cause):
    space.define({"n": "integer"}, RECOVERING, format="ndjson")
    assert space.load('{"n":1}\n' * 60 + f'{line}\n{{"n":3}}\n') == [["1"]] * 60 + [["3"]]
    [dead_letter] = space.dead_letters()
    assert dead_letter["line"] == 61
    assert cause in dead_letter["reason"]


@pytest.mark.parametrize(
    "text", ['[{"n":1},{"n":2}', '[{"n":1},{"n":"2]', '{"n":1}{"n":', '[{"n":1}] [{"n":2}]', "n\n1\n"]
)
def test_a_document_that_is_not_whole_fails(space, text):
    assert "in.csv" in space.define({"n": "integer"}, RECOVERING, format="json").refusal(text)


def test_a_nested_array_is_a_child_item_with_its_parents_key(space):
    lines = {
        "order": {"source": "id", "from": "parent"},
        "sku": "string",
        "cents": {"source": "price.value", "type": "integer"},
    }
    space.define(
        items={"orders": {"columns": {"id": "string"}}, "lines": {"path": "lines", "columns": lines}}, format="ndjson"
    )
    records = [
        {"id": "A", "lines": [{"sku": "x", "price": {"value": 5}}, {"sku": "y"}]},
        {"id": "B", "lines": []},
        {"id": "C", "lines": [{"sku": "z"}]},
    ]
    report = space.run(space.land("a", "\n".join(map(json.dumps, records))))
    assert space.rows(item="orders") == [["A"], ["B"], ["C"]]
    assert space.rows(item="lines") == [["A", "x", "5"], ["A", "y", None], ["C", "z", None]]
    assert (space.lines("lines"), report["committed"][0]["new_columns"]) == ([1, 1, 3], [])


def test_a_wrapped_array_is_numbered_by_its_elements(space):
    space.define({"n": "integer"}, format="json", item={"path": "result.rows"})
    assert 'it has no "result.rows"' in space.refusal('{"rows":[]}')
    assert space.load('{"ok":true,"result":{"rows":[{"n":5},{"n":6}]}}') == [["5"], ["6"]]
    assert space.lines() == [1, 2]


def test_a_discriminator_and_a_trailer(space):
    totals = {"match": {"source": "type", "equals": "end"}, "count": "rows", "sums": {"n": "total"}}
    space.define(
        {"n": "decimal"}, format="ndjson", item={"match": {"source": "type", "equals": "pay"}, "totals": totals}
    )
    text = '{"type":"pay","n":0.1}\n{"type":"pay","n":0.2}\n{"type":"end","rows":2,"total":0.3}\n'
    assert "the rows add up to 0.30" in space.refusal(text.replace("0.3", "0.31"))
    assert space.load(text) == [["0.10"], ["0.20"]]


def test_a_late_new_key_is_reported(space):
    space.define({"n": "integer"}, format="ndjson")
    report = space.run(space.land("a", '{"n":1}\n' * 200 + '{"n":1,"fee":{"x":1}}\n'))
    assert report["committed"][0]["new_columns"] == ["fee"]


def test_a_renamed_key_does_not_become_a_column_of_nulls(space):
    space.define({"k": "string", "amount": "decimal"}, format="ndjson")
    assert 'no record has "amount", and some have the undeclared "amt"' in space.refusal('{"k":"a","amt":1}\n')


def test_a_renamed_array_fails_the_file_and_another_array_does_not(space):
    items = {"t": {"columns": {"id": "string"}}, "lines": {"path": "lines", "columns": {"sku": "string"}}}
    space.define(items=items, format="ndjson", source={"not_data": "payments"})
    said = space.refusal('{"id":"A","lines":[{"sku":"x"}]}\n{"id":"B","order":{"items":[{"SKU":"y"}]}}\n', "a.ndjson")
    assert 'a.ndjson:2: this record has no "lines", and its undeclared "order.items" has the same keys' in said
    assert space.load('{"id":"A","payments":[{"amount":1}]}\n', "a.ndjson") == [["A"]]
