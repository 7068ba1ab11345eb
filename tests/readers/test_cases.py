from pathlib import Path

import pytest
from ruamel.yaml import YAML

CASES = YAML(typ="safe").load(Path(__file__).with_name("cases.yaml"))


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_a_case_gives_its_answer(space, case):
    parts = case["text"] if isinstance(case["text"], list) else [case["text"]]
    text = "".join(part if isinstance(part, str) else part[0] * part[1] for part in parts)
    content = text.encode(case.get("encoding", "utf-8"))
    space.define(case["columns"], format=case.get("format", "csv"))
    if "refused" in case:
        said = space.refusal(content).lower()
        assert [word for word in case["refused"] if word.lower() not in said] == []
    else:
        rows = space.load(content)
        found = {
            "rows": rows,
            "count": len(rows),
            "last": rows[-1:] and rows[-1],
            "distinct": len(set(map(tuple, rows))),
        }
        assert {key: found[key] for key in found if key in case} == {key: case[key] for key in found if key in case}
