"""A partner's feed of ids and amounts, delivered to SQLite."""

COLUMNS = {"id": "string", "amount": {"type": "decimal", "scale": 2}}
LENIENT = {"id": "string", "amount": {"type": "decimal", "scale": 2, "null_values": ["n/a"]}}
MODES = {"append": {}, "replace": {"mode": "replace"}, "merge": {"mode": "merge", "keys": ["id"]}}
DEDUPE = {"dedupe.t": {"by": ["id"]}}
WHY = ("--reason", "test")


def define(space, mode="append", columns=COLUMNS, steps=None, **source):
    return space.define(columns, steps, to={"sqlite": MODES[mode]}, source=source)


def text(rows):
    """`rows` are like "A=1 B=2", or a range of ids."""
    pairs = rows.split() if isinstance(rows, str) else (f"{n}={n}" for n in rows)
    return "id,amount\n" + "".join(f"{each.replace('=', ',')}\n" for each in pairs)


def send(space, name, rows, expect=0):
    """What the run says."""
    space.land(name, text(rows))
    return space.filedge("run", expect=expect).output


def table(space):
    assert space.json("verify")["ok"]
    return " ".join(sorted(f"{id}={amount}".removesuffix(".00") for id, amount, *_ in space.rows("sqlite")))


def count(space):
    return len(table(space).split())


def resolve(space, name, answer):
    space.filedge("resolve", name, "--as", answer, *WHY, expect=0)
    space.run()
