"""Under default settings, whatever comes and whatever is killed, the tables equal the deliveries in their order."""

import gzip
import hashlib
import itertools
import shutil
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tests.space import fresh_space

WHY = ("--reason", "r")
points = st.none() | st.integers(1, 14)
# So few that the same bytes come again and again.
snapshots = st.dictionaries(st.sampled_from("ABC"), st.integers(1, 2), min_size=1).map(lambda d: sorted(d.items()))


def text(rows, end="\n"):
    return "".join(f"{k},{v}{end}" for k, v in [("k", "v"), *rows])


@dataclass(eq=False)
class Delivery:
    name: str
    day: int | None
    parts: list  # each a place in the order and rows. A file that grew after others came has several
    hash: str = ""
    id: str = ""

    @property
    def numbered_id(self):
        """A bare hash is refused once it stands for several."""
        return self.id if "-" in self.id else f"{self.id}-1"

    @property
    def rows(self):
        return [row for _, rows in self.parts for row in rows]


class Feed(RuleBasedStateMachine):
    """What the modes have in common. `live` are the deliveries that count."""

    def begin(self, mode, dated, postgres):
        self.stack, self.mode, self.dated, self.numbers = ExitStack(), mode, dated, itertools.count(1)
        self.space = self.stack.enter_context(fresh_space())
        self.live, self.failed, self.undone, self.nulls, self.shown = [], [], [], ["none"], {}
        self.kinds = ("sqlite", "parquet" if mode == "append" else "duckdb")
        self.days, self.versions = list(range(13, 29)), itertools.count(2)
        if postgres:
            self.space.audit_in_postgres()
        self.define()

    def teardown(self):
        with suppress(AttributeError):
            self.stack.close()

    def define(self):
        options = {"mode": self.mode} | ({"keys": ["k"]} if self.mode == "merge" else {})
        columns = {"k": "string", "v": {"type": "integer", "null_values": list(self.nulls)}}
        self.space.define(columns, to=dict.fromkeys(self.kinds, options))

    def pick(self, data, among):
        return among[data.draw(st.integers(0, len(among) - 1))]

    def new(self, data, rows, name=None):
        day, number = self.pick(data, self.days) if self.dated else None, next(self.numbers)
        if day:
            self.days.remove(day)
        return Delivery(f"p_2031-03-{day}.csv" if day else name or f"f{number}.csv", day, [(day or number, rows)])

    def send(self, name, content, point):
        """Returns its hash."""
        content = content.encode() if isinstance(content, str) else content
        self.space.land(name, content)
        self.shown[name] = content
        self.space.finishes(point, "run", expect=None)
        return hashlib.sha256(content).hexdigest()

    def deliver(self, delivery, point, instead_of=None):
        delivery.hash = self.send(delivery.name, text(delivery.rows), point)
        self.live = [*(each for each in self.live if each is not instead_of), delivery]
        self.check(delivery)

    def expected(self):
        if self.mode == "append":
            return [row for each in self.live for row in each.rows]
        if self.mode == "replace":
            return max(self.live, key=lambda each: each.parts[-1][0]).rows if self.live else []
        return dict(
            row for _, rows in sorted(part for each in self.live for part in each.parts) for row in rows
        ).items()

    def check(self, *delivered, held=0):
        """`delivered` are new, and get their ids."""
        self.space.run(expect=int(bool(self.failed or held)))
        expected = sorted(f"{k},{None if v in self.nulls else v}" for k, v in self.expected())
        for kind in self.kinds:
            assert sorted(f"{k},{v}" for k, v in self.space.rows(kind)) == expected, kind
        assert self.space.json("status")["files"]["failed"] == len(self.failed) + held
        assert self.space.json("verify")["ok"]
        for each in delivered:
            others = {other.id for other in self.live if other not in delivered}
            [each.id] = {id for id, state in self.states(each).items() if state == "committed"} - others

    def states(self, delivery):
        found = self.space.json("lineage", delivery.name)["lineage"]
        return {each["delivery"]: each["state"] for each in found if each["file_hash"] == delivery.hash}

    def has_room(self):
        return not self.dated or self.days

    # Failures

    @precondition(has_room)
    @rule(data=st.data(), point=points)
    def fail(self, data, point):
        number = next(self.numbers)
        self.failed.append(bad := self.new(data, [(f"K{number}" if self.mode == "append" else "A", f"x{number}")]))
        bad.hash = self.send(bad.name, text(bad.rows), point)
        self.check()

    @precondition(lambda self: self.failed)
    @rule(data=st.data(), point=points)
    def mend_the_pipeline(self, data, point):
        self.failed.remove(mended := self.pick(data, self.failed))
        self.nulls.append(mended.rows[0][1])
        self.define()
        self.space.finishes(point, "run", expect=None)
        self.live.append(mended)
        self.check(mended)

    @precondition(lambda self: self.failed and self.dated)
    @rule(data=st.data(), point=points, renamed=st.booleans())
    def mend_the_file(self, data, point, renamed):
        self.failed.remove(bad := self.pick(data, self.failed))
        self.deliver(self.version_of(bad, [(bad.rows[0][0], 3)], renamed), point)

    # Files that come again

    def version_of(self, old, rows, renamed):
        name = f"p_2031-03-{old.day}_v{next(self.versions)}.csv" if renamed else old.name
        return Delivery(name, old.day, [(old.day, rows)])

    def latest(self):
        """The deliveries whose paths still show them."""
        last = {each.name: each for each in self.live}
        return [each for each in last.values() if self.shown[each.name] == text(each.rows).encode()]

    def grown(self, old, rows):
        return Delivery(old.name, old.day, [*old.parts, (old.day or next(self.numbers), rows)])

    @precondition(latest)
    @rule(data=st.data(), point=points)
    def grow(self, data, point):
        old = self.pick(data, self.latest())
        self.deliver(self.grown(old, [(f"K{next(self.numbers)}", 1)]), point, instead_of=old)

    @precondition(lambda self: self.has_room())
    @rule(data=st.data(), point=points)
    def stall(self, data, point):
        number = next(self.numbers)
        whole = self.new(data, [(f"K{number}", 1), (f"A{number}" if self.mode == "append" else "A", 123)])
        self.send(whole.name, text(whole.rows)[:-2], None)
        self.deliver(whole, point)

    @rule(removed=st.booleans())
    def touch_or_remove_what_has_landed(self, removed):
        shutil.rmtree(self.space.root / "landing")
        (self.space.root / "landing").mkdir()
        for name, content in () if removed else self.shown.items():
            self.space.land(name, content)
        self.check()

    # Corrections

    @precondition(lambda self: self.live)
    @rule(data=st.data(), point=points)
    def undo(self, data, point):
        old = self.pick(data, self.live)
        self.space.finishes(point, "undo", old.numbered_id, *WHY, "--yes")
        self.space.filedge("run")
        if self.states(old)[old.id] == "undone":
            self.live.remove(old)
            self.undone.append(old)
        else:
            assert point
        self.check()

    @precondition(lambda self: self.live or self.undone)
    @rule(data=st.data(), point=points)
    def reload(self, data, point):
        old = self.pick(data, self.live + self.undone)
        self.space.finishes(point, "reload", old.numbered_id, *WHY)
        self.space.filedge("run")
        if self.states(old)[old.id] != "committed":
            assert point
        elif old in self.undone:
            self.undone.remove(old)
            self.live.append(old)
        self.check()


class Appended(Feed):
    @initialize(dated=st.booleans(), postgres=st.booleans())
    def start(self, dated, postgres):
        self.begin("append", dated, postgres)

    def fresh_rows(self, count=3):
        return [(f"K{next(self.numbers)}", 1) for _ in range(count)]

    @precondition(Feed.has_room)
    @rule(data=st.data(), point=points, overwrites=st.booleans())
    def arrive(self, data, point, overwrites):
        self.deliver(self.new(data, self.fresh_rows(), "tx.csv" if overwrites else None), point)

    @precondition(lambda self: self.live)
    @rule(data=st.data(), point=points, packed=st.booleans())
    def copy(self, data, point, packed):
        old, number = self.pick(data, self.live), next(self.numbers)
        if packed:
            self.send(f"{old.name}.gz", gzip.compress(text(old.rows).encode(), mtime=number), point)
        else:
            self.send(old.name.replace(".csv", f" ({number}).csv"), text(reversed(old.rows), "\r\n"), point)
        self.check()

    def answer(self, new, old, answer, point):
        new.hash = self.send(new.name, text(new.rows), point)
        self.check(held=1)
        command = ("resolve", new.name, "--as", answer, *WHY)
        if not self.space.finishes(point, *command, expect=None):
            self.space.filedge("run")
            if any(each["state"] == "held" for each in self.space.json("status")["unresolved"]):
                self.space.filedge(*command)
        if answer == "correction":
            self.live.remove(old)
        self.live += [] if answer == "duplicate" else [new]
        self.check(*self.live[-1:] if answer != "duplicate" else ())

    def only_versions(self):
        return [each for each in self.live if each.day and sum(e.day == each.day for e in self.live + self.undone) == 1]

    @precondition(only_versions)
    @rule(data=st.data(), point=points, renamed=st.booleans(), answer=st.sampled_from(["correction", "duplicate"]))
    def correct_a_day(self, data, point, renamed, answer):
        old = self.pick(data, self.only_versions())
        rows = [*old.rows[1:], *self.fresh_rows(1)]
        self.answer(self.version_of(old, rows, renamed), old, answer, point)

    @precondition(only_versions)
    @rule(data=st.data(), point=points)
    def add_to_a_day(self, data, point):
        old = self.pick(data, self.only_versions())
        self.answer(self.version_of(old, self.fresh_rows(), renamed=True), old, "addition", point)

    @precondition(lambda self: self.live and self.has_room())
    @rule(data=st.data(), point=points, answer=st.sampled_from(["correction", "duplicate"]))
    def move_a_window(self, data, point, answer):
        old = self.pick(data, self.live)
        self.answer(self.new(data, [*old.rows[-2:], *self.fresh_rows()]), old, answer, point)


class Ordered(Feed):
    @initialize(mode=st.sampled_from(["replace", "merge"]), dated=st.booleans(), postgres=st.booleans())
    def start(self, mode, dated, postgres):
        self.begin(mode, dated, postgres)
        self.known = set()

    def deliver(self, delivery, point, instead_of=None):
        super().deliver(delivery, point, instead_of)
        self.known.add(text(delivery.rows))

    @precondition(Feed.has_room)
    @rule(data=st.data(), rows=snapshots, point=points, name=st.sampled_from(["a.csv", "b.csv"]))
    def arrive(self, data, rows, point, name):
        new, content = self.new(data, rows, name), text(rows)
        before = self.shown.get(new.name)
        if before == content.encode() or (not (self.dated or before) and content in self.known):
            self.send(new.name, content, point)  # no arrival, or a copy
            self.check()
        elif not (before and content.encode().startswith(before)):  # that is growth
            self.deliver(new, point)

    @precondition(lambda self: self.dated and self.live)
    @rule(data=st.data(), rows=snapshots, point=points, renamed=st.booleans())
    def send_a_later_version(self, data, rows, point, renamed):
        old = self.pick(data, self.live)
        new = self.version_of(old, rows, renamed)
        if rows == old.rows:
            self.send(new.name, text(rows), point)
            self.check()
        else:
            self.deliver(new, point, instead_of=old)


pytestmark = pytest.mark.long
TestAppended, TestOrdered = Appended.TestCase, Ordered.TestCase
TestAppended.settings = TestOrdered.settings = settings(
    max_examples=max(12, settings().max_examples // 30), stateful_step_count=12
)
