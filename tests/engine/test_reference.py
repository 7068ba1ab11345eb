"""Random graphs on random rows, against a reference that takes one file and one row at a time."""

from unittest import mock

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import filedge
from filedge.sources import entries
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


class Reference:
    """One file's way through the steps. Rows are known by their indices."""

    def __init__(self, steps, rows, dedupe_index):
        self.steps, self.rows, self.dedupe_index = steps, rows, dedupe_index
        self.ancestors, self.removed, self.orders, self.keys = {}, {}, {}, {}  # each by step
        self.rejected = set()

    def value(self, row, column, seen):
        text = self.rows[row][column == "n"]
        text = text.strip() if "clean.t" in seen else text
        if column == "k":
            return text or None
        return None if text in ("", "x") else int(text)

    def join(self, seen):
        """The rows that are left after the steps `seen`, in order, and those that are dropped here as duplicates."""
        gone, dropped = set().union(*(self.removed[id] for id in seen)), set()
        last = seen.difference(*(self.ancestors[id] for id in seen))
        for id in sorted(last & self.keys.keys()):
            dropped |= self.duplicates(id, gone | dropped)
        orders = [self.orders[id] for id in self.steps if id in seen and id in self.orders]
        order = orders[-1] if orders else range(len(self.rows))
        return [row for row in order if row not in gone | dropped], dropped

    def duplicates(self, id, gone):
        taken, found = set(self.dedupe_index.get(tuple(self.steps[id]["by"]), ())), set()
        for row, key in self.keys[id].items():
            if row not in gone and None not in key:
                if key in taken:
                    found.add(row)
                taken.add(key)
        return found

    def run(self, id, step):
        """Whether the file gets through the step."""
        requires = step.get("requires", ())
        seen = self.ancestors[id] = set(requires).union(*(self.ancestors[each] for each in requires))
        input, self.removed[id] = self.join(seen)
        numbers = {row: self.value(row, "n", seen) for row in input}
        if id.startswith("validate"):
            bad = {row for row in input if self.rows[row][1] == "x" or ("checks" in step and (numbers[row] or 1) < 0)}
            self.removed[id] |= bad
            self.rejected |= bad
            return len(bad) <= {None: 0, 1: 1, "100%": len(self.rows)}[step.get("max_rejected")]
        if id.startswith("dedupe"):
            self.keys[id] = {row: tuple(self.value(row, column, seen) for column in step["by"]) for row in input}
        elif id.startswith("rank"):
            sign = -1 if step["descending"] else 1
            self.orders[id] = sorted(input, key=lambda row: (numbers[row] is None, sign * (numbers[row] or 0)))
            self.removed[id] |= set(self.orders[id][step.get("limit", len(self.rows)) :])
        return True


def reference(steps, rows, dedupe_index):
    """The rows that one file delivers, and how many it rejects and drops. None if it fails."""
    file = Reference(steps, rows, dedupe_index)
    if not all(file.run(id, step) for id, step in steps.items()):
        return None
    delivered, _ = file.join(set(steps))
    for id, keys in file.keys.items():
        dedupe_index.setdefault(tuple(steps[id]["by"]), set()).update(keys[row] for row in delivered)
    found = [(row + 2, file.value(row, "k", steps), file.value(row, "n", steps)) for row in delivered]
    return found, len(file.rejected), len(rows) - len(delivered) - len(file.rejected)


@pytest.mark.long
@settings(max_examples=max(200, settings().max_examples))
@given(graphs(), FILES, st.sampled_from([24, 80, 1 << 20]), st.booleans())
def test_the_engine_agrees_with_the_reference(steps, files, chunk, grouped):
    dedupe_index, expected = {}, {}
    with (
        fresh_space() as space,
        chunks_of(chunk),
        mock.patch.object(entries, "SMALL_BYTES", 1 << 20 if grouped else 8),
    ):
        space.define({"file": "string", "k": "string", "n": "integer"}, steps, source={"detect_totals": False})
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
