"""Each sheet and array is delivered, declared as not data, or fails its file."""

import pytest

import filedge
from tests.authoring.test_inference import author
from tests.readers.test_excel import workbook

TABLE = [["id", "amount"], ["A", 1.5], ["B", 2.5]]
COLUMNS = {"id": "string", "amount": "decimal"}


@pytest.mark.parametrize("rows", [TABLE, [["C", 3.5]], [["name"], ["Acme"], ["Beta"]], [[4711]]])
def test_a_sheet_that_no_item_reads_fails_the_file_until_it_is_declared(space, rows):
    content, options = workbook(North=TABLE, South=rows), {"format": "excel", "item": {"sheet": "North"}}
    assert 'no item reads its sheet "South"' in space.define(COLUMNS, **options).refusal(content)
    space.define(COLUMNS, **options, source={"not_data": "s*"})
    assert 'left out as not data: "South"' in space.filedge("run", space.land("b.xlsx", content), expect=0).output


def test_authoring_declares_a_cover(space):
    cover = [["Statement"], ["Account:", 4711], ["Period:", "March"]]
    author(space, workbook(Cover=cover, Data=TABLE, Empty=[]), "t.xlsx")
    assert (filedge.load().definition.source.not_data, len(space.rows())) == (("Cover",), 2)


def test_authoring_does_not_give_up_a_continuation_sheet(space):
    content = workbook(First=TABLE, Second=[["C", 3.5], ["D", 4.5], ["E", 5.5], ["F", 6.5]])
    assert 'no item reads its sheet "Second"' in author(space, content, "t.xlsx", expect=1)


@pytest.mark.parametrize(
    ("content", "path"),
    [
        ('{"booked": [{"id": "a"}], "pending": [{"id": "b"}]}', "pending"),
        ('{"booked": [{"id": "a"}], "more": {"rows": [["b", 1]]}}', "more.rows"),
        ('{"booked": [{"id": "a", "fees": [{"n": 1}]}]}', "booked.fees"),
    ],
)
def test_an_array_of_records_that_no_item_reads_fails_the_file_until_it_is_declared(space, content, path):
    options = {"format": "json", "item": {"path": "booked"}}
    assert f'no item reads the records in "{path}"' in space.define({"id": "string"}, **options).refusal(content)
    assert space.define({"id": "string"}, **options, source={"not_data": path}).load(content, "b.json") == [["a"]]


def test_an_array_that_only_a_late_record_has_is_seen(space):
    content = '{"id": "a"}\n' * 300 + '{"id": "b", "tags": [], "lines": [{"n": 1}]}\n'
    said = space.define({"id": "string"}, format="ndjson").refusal(content)
    assert 'in.csv:301: no item reads the records in "lines"' in said
