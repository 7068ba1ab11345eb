import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filedge.definition.yaml.document import parse_document
from filedge.definition.yaml.editing import edited, same
from filedge.definition.yaml.writing import written

TEXT = """\
# The orders of our largest partner.
version:   1
metadata: { owner: payments , tags: [ regulated,  "eu" ] }   # c-metadata

source:
    format: 'csv'   # c-format
    pattern: ~

items:
  orders:   # c-orders
    columns:
      # c-above-id
      id: {source: Order ID, required: True}
      amount: &money
        type: decimal   # c-type
        scale: 2
      fee: *money
      net: {<<: *money, scale: 3}
      memo:
steps:
  validate.orders:
    requires:
    - clean.orders   # c-requires
    - other.orders
    checks:
      positive: >
        amount > 0
        and fee > 0
  clean.orders: {}
pipelines:
  - id: a   # c-id
    folder: x
  - {id: b}
# c-end"""


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, tuple | list) else value


def edit(text, change):
    document = parse_document(text, "x.yaml")
    data = plain(document.data)
    change(data)
    result = edited(document, data)
    assert same(parse_document(result, "x.yaml").data, data)
    return result


def columns(data):
    return data["items"]["orders"]["columns"]


def test_removing_an_anchor_writes_out_its_aliases():
    text = edit(TEXT, lambda data: columns(data).pop("amount"))
    assert "fee: {type: decimal, scale: 2}\n      net: {type: decimal, scale: 3}" in text


def test_no_edit_changes_no_byte():
    assert edit(TEXT, lambda data: None) == TEXT


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        (lambda data: data["source"].update(format="json"), "'csv'", "json"),
        (lambda data: data["source"].pop("pattern"), "    pattern: ~\n", ""),
        (lambda data: data["source"].update(header=False), "pattern: ~\n", "pattern: ~\n    header: false\n"),
        (lambda data: data["metadata"]["tags"].append("no"), '"eu" ]', '"eu", "no" ]'),
        (lambda data: columns(data)["id"].pop("source"), "source: Order ID, ", ""),
        (lambda data: columns(data).update(memo={"type": "json"}), "memo:", "memo: {type: json}"),
        (
            lambda data: columns(data)["fee"].update(scale=4),
            "*money\n      net",
            "{type: decimal, scale: 4}\n      net",
        ),
        (
            lambda data: data["steps"]["clean.orders"].update(trim=False),
            "clean.orders: {}",
            "clean.orders:\n    trim: false",
        ),
        (
            lambda data: data["pipelines"].append({"id": "c", "folder": "z"}),
            "{id: b}\n",
            "{id: b}\n  - id: c\n    folder: z\n",
        ),
    ],
)
def test_one_edit_changes_only_its_text(change, old, new, ending):
    assert edit(TEXT.replace("\n", ending), change) == TEXT.replace(old, new).replace("\n", ending)


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-9, 9)
    | st.text(max_size=6)
    | st.sampled_from(["007", "no", "a: b", "- x", "1.50"])
)
KEYS = st.sampled_from(["new", "x y", "type", "1", "#", "*"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3), max_leaves=5
)


def containers(value, key=()):
    if isinstance(value, dict | list):
        yield key, value
        for name, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from containers(each, (*key, name))


@given(st.data(), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\ufeff"]))
def test_random_edits_give_the_intended_values_and_leave_other_sections_alone(data, ending, bom):
    text, touched = bom + TEXT.replace("\n", ending), set()

    def change(values):
        for _ in range(data.draw(st.integers(1, 3))):
            key, holder = data.draw(st.sampled_from(list(containers(values))[1:]))
            touched.add(key[0])
            action = data.draw(st.sampled_from(["set", "add", "remove", "rename"])) if holder else "add"
            at = (
                data.draw(st.sampled_from(list(holder if isinstance(holder, dict) else range(len(holder)))))
                if holder
                else 0
            )
            value = copy.deepcopy(data.draw(VALUES))
            if action == "set":
                holder[at] = value
            elif action == "remove":
                del holder[at]
            elif isinstance(holder, list):
                holder.insert(at, value)
            elif action == "add":
                holder[data.draw(KEYS)] = value
            else:
                pairs = [(f"{name}2" if name == at else name, each) for name, each in holder.items()]
                holder.clear()
                holder.update(pairs)

    result, section, others = edit(text, change), None, []
    for line in text.split(ending):
        section = (
            line.partition(":")[0] if line[:1].isalpha() else None if line.lstrip("\ufeff")[:1] == "#" else section
        )
        others += [line] if section not in touched else []
    remaining = iter(result.split(ending))
    assert all(line in remaining for line in others)


@given(st.dictionaries(KEYS, VALUES, min_size=1))
def test_what_is_written_reads_back(values):
    assert same(parse_document(written(values), "x.yaml").data, values)
