"""Arrivals, crashes, undo, reload and a lost Audit DB in any order, against a simple model."""

from contextlib import ExitStack, suppress

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tests.space import fresh_space

KINDS = ("sqlite", "parquet")
keys = st.lists(st.sampled_from("123456x"), max_size=4)
points = st.none() | st.integers(1, 15)


class Pipeline(RuleBasedStateMachine):
    """Each key of the files that count is delivered once, from one of the files that have it."""

    @initialize(postgres=st.booleans(), supersedes=st.booleans())
    def start(self, postgres, supersedes):
        self.stack, self.files, self.undone, self.supersedes = ExitStack(), {}, set(), supersedes
        self.space = space = self.stack.enter_context(fresh_space())
        steps = {"validate.t": {"recover_on_failure": True, "max_rejected": "100%"}, "dedupe.t": {"by": "k"}}
        source = {"on_resend": "supersede" if supersedes else "append"}
        (space.audit_in_postgres() if postgres else space).define(
            {"k": "integer", "file": "string"}, steps, to=KINDS, source=source
        )

    def teardown(self):
        with suppress(AttributeError):
            self.stack.close()

    def check(self):
        self.space.run()
        live = {name: rows for name, rows in self.files.items() if name not in self.undone}
        rows = sorted(self.space.rows())
        assert rows == sorted(self.space.rows("sqlite"))
        assert [k for k, _ in rows] == sorted({k for own in live.values() for k in own} - {"x"})
        assert all(k in live[name] for k, name in rows)
        counts = self.space.json("status")["rows"]
        assert (counts["read"], counts["delivered"]) == (sum(map(len, live.values())), len(rows))
        assert self.space.json("verify")["ok"]

    def land(self, name, rows):
        self.files[name] = rows
        self.space.land(f"{name}.csv", f"k,file,{name}\n" + "".join(f"{k},{name},\n" for k in rows))

    @rule(files=st.lists(keys, min_size=1, max_size=3), point=points)
    def arrive(self, files, point):
        for rows in files:
            self.land(f"f{len(self.files)}", rows)
        self.space.finishes(point, "run")
        self.check()

    def choose(self, data, among):
        return data.draw(st.sampled_from(sorted(among)))

    @precondition(lambda self: self.files.keys() - self.undone)
    @rule(data=st.data(), more=keys, point=points, afresh=st.booleans())
    def send_again(self, data, more, point, afresh):
        name = self.choose(data, self.files.keys() - self.undone)
        self.land(name, more if afresh and self.supersedes else self.files[name] + more)
        self.space.finishes(point, "run")
        self.check()

    @precondition(lambda self: self.files.keys() - self.undone)
    @rule(data=st.data(), point=points)
    def undo(self, data, point):
        name = self.choose(data, self.files.keys() - self.undone)
        if self.space.finishes(point, "undo", f"{name}.csv", "--reason", "r", "--yes") or self.state(name) == "undone":
            self.undone.add(name)
        self.check()

    @precondition(lambda self: self.files)
    @rule(data=st.data(), point=points)
    def reload(self, data, point):
        name = self.choose(data, self.files)
        done = self.space.finishes(point, "reload", f"{name}.csv", "--reason", "r")
        self.space.run()
        if done or self.state(name) == "committed":
            self.undone.discard(name)
        self.check()

    @precondition(lambda self: self.files)
    @rule()
    def lose_the_audit(self):
        self.space.lose_audit()
        self.space.finishes(None, "rebuild-audit", "--reason", "r")
        self.check()

    def state(self, name):
        states = {each["state"] for each in self.space.json("lineage", f"{name}.csv")["lineage"]}
        return "committed" if "committed" in states else "undone"


pytestmark = pytest.mark.long
TestPipeline = Pipeline.TestCase
TestPipeline.settings = settings(max_examples=max(12, settings().max_examples // 30), stateful_step_count=10)
