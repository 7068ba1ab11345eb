"""Random graphs on random rows, against a reference that takes one file and one row at a time."""

from unittest import mock

from hypothesis import assume, given, settings
from hypothesis import strategies as st

import filedge
from filedge.sources import hashed_file
from tests.space import chunks_of, fresh_space

ROW = st.tuples(st.sampled_from(["a", "b", " a", "c", ""]), st.sampled_from(["1", "01", "2", "3", "-1", "x", ""]))
FILES = st.lists(st.lists(ROW, max_size=12), min_size=1, max_size=5)
OPTIONS = {
    "validate": st.sampled_from(
        [
            {},
            {"recover_on_failure": True, "max_rejected": "100%"},
            {"recover_on_failure": True, "max_rejected": "100%", "checks": {"positive": "n > 0"}},
            {"recover_on_failure": True, "max_rejected": 1},
        ]
    ),
    "dedupe": st.sampled_from([{"by": ["k"]}, {"by": ["n"]}, {"by": ["k", "n"]}]),
    "rank": st.fixed_dictionaries(
        {"by": st.just("n"), "descending": st.booleans()}, optional={"limit": st.integers(1, 4)}
    ),
}


@st.composite
def graphs(draw):
    """Steps in an order in which they can run. Ranks are chained, and validates follow the clean, as the rules ask."""
    steps = {"clean.t": {}} if draw(st.booleans()) else {}
    for at, kind in enumerate(
        draw(st.permutations(["validate", *draw(st.lists(st.sampled_from(list(OPTIONS)), max_size=4))]))
    ):
        needs = {
            id
            for id in steps
            if draw(st.booleans()) or (kind, id.partition(".")[0]) in (("rank", "rank"), ("validate", "clean"))
        }
        steps[f"{kind}.s{at}"] = {"item": "t", "requires": sorted(needs), **draw(OPTIONS[kind])}
    return steps


def reference(steps, rows, dedupe_index):
    """The rows that one file delivers, and how many it rejects and drops. None if it fails."""
    earlier, removed, orders, keys, rejected = {}, {}, {}, {}, set()

    def value(row, column, seen):
        text = rows[row][column == "n"]
        text = text.strip() if "clean.t" in seen else text
        return (text or None) if column == "k" else None if text in ("", "x") else int(text)

    def join(seen):
        gone, dropped = set().union(*(removed[id] for id in seen)), set()
        for id in sorted(id for id in seen if id in keys and not any(id in earlier[other] for other in seen)):
            taken = set(dedupe_index.get(tuple(steps[id]["by"]), ()))
            for row, key in keys[id].items():
                if row not in gone | dropped and None not in key:
                    dropped |= {row} if key in taken else set()
                    taken.add(key)
        order = next((orders[id] for id in reversed(steps) if id in seen and id in orders), range(len(rows)))
        return [row for row in order if row not in gone | dropped], dropped

    for id, step in steps.items():
        seen = earlier[id] = set(step.get("requires", ())).union(*(earlier[each] for each in step.get("requires", ())))
        input, removed[id] = join(seen)
        numbers = {row: value(row, "n", seen) for row in input}
        if id.startswith("validate"):
            bad = {row for row in input if rows[row][1] == "x" or ("checks" in step and (numbers[row] or 1) < 0)}
            if len(bad) > {None: 0, 1: 1, "100%": len(rows)}[step.get("max_rejected")]:
                return None
            removed[id] |= bad
            rejected |= bad
        elif id.startswith("dedupe"):
            keys[id] = {row: tuple(value(row, column, seen) for column in step["by"]) for row in input}
        elif id.startswith("rank"):
            sign = -1 if step["descending"] else 1
            orders[id] = sorted(input, key=lambda row: (numbers[row] is None, sign * (numbers[row] or 0)))
            removed[id] |= set(orders[id][step.get("limit", len(rows)) :])
    delivered, _ = join(set(steps))
    for id in keys:
        dedupe_index.setdefault(tuple(steps[id]["by"]), set()).update(keys[id][row] for row in delivered)
    found = [(row + 2, value(row, "k", steps), value(row, "n", steps)) for row in delivered]
    return found, len(rejected), len(rows) - len(delivered) - len(rejected)


@settings(max_examples=max(200, settings().max_examples))
@given(graphs(), FILES, st.sampled_from([24, 80, 1 << 20]), st.booleans())
def test_the_engine_agrees_with_the_reference(steps, files, chunk, grouped):
    dedupe_index, expected = {}, {}
    with (
        fresh_space() as space,
        chunks_of(chunk),
        mock.patch.object(hashed_file, "SMALL_BYTES", 1 << 20 if grouped else 8),
    ):
        space.define({"file": "string", "k": "string", "n": "integer"}, steps)
        for at, rows in enumerate(files):
            space.land(f"{at}.csv", "file,k,n\n" + "".join(f"{at},{k},{n}\n" for k, n in rows) + "\n" * at)
            expected[f"{at}.csv"] = reference(steps, rows, dedupe_index)
        try:
            pipeline = filedge.load(workspace=space.root)
        except filedge.DefinitionError as error:
            assume("would be lost" not in str(error))
            raise
        report = filedge.run(pipeline)
        found = dict.fromkeys(failure.name for failure in report.failed)
        for load in report.committed:
            own = [row for row in space.records() if row["_source_file_hash"] == load.file_hash]
            found[load.name] = (
                [(row["_source_row"], row["k"], row["n"]) for row in own],
                load.rows.rejected,
                load.rows.dropped,
            )
            assert load.rows.read == len(files[int(load.name[0])]) == len(own) + load.rows.rejected + load.rows.dropped
        assert found == expected
        assert len(space.dead_letters()) == report.rows.rejected
