"""Random tables, written in random dialects and spellings, come back as they were."""

import csv
import datetime as dt
import io
import json
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from filedge.readers.tabular.quoting import Scan
from tests.space import chunks_of, fresh_space, text_of

TEXT = st.text('ab ,;|\t"\n\ré€\\{[', min_size=1, max_size=8).filter(str.strip)
AMOUNT = st.integers(-(10**9), 10**9).map(lambda cents: Decimal(cents).scaleb(-2))
ROW = st.tuples(
    TEXT, st.none() | AMOUNT, st.none() | st.dates(dt.date(1970, 1, 1), dt.date(2068, 12, 31)), st.none() | TEXT
)
COLUMNS = {
    "name": "string",
    "amount": "decimal",
    "day": {"type": "date", "two_digit_years": "future"},
    "memo": "string",
}
# These values allow one reading only.
SETTLING = ("z", Decimal("1234.56"), dt.date(2031, 12, 25), "z")
FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y%m%d", "%d-%m-%Y 00:00"]


def spelled(amount, mark, group, negative, currency):
    text = f"{abs(amount):,}".replace(",", "_").replace(".", mark).replace("_", group.replace("?", ",."[mark == ","]))
    return currency.format(text) if amount >= 0 else negative.format(currency.format(text))


@given(
    rows=st.lists(ROW, max_size=25),
    at=st.integers(0, 25),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    number=st.tuples(
        *map(st.sampled_from, (".,", ["", "?", "'", "\u00a0"], ["-{}", "({})", "{}-"], ["{}", "${}", "{} €"]))
    ),
    format=st.sampled_from(FORMATS),
    title=st.sampled_from(["", "Report", 'A 12" title']),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    chunk=st.integers(130, 600),
)
def test_csv(rows, at, separator, ending, quoting, number, format, title, encoding, chunk):
    rows.insert(at, SETTLING)
    written = [
        list(COLUMNS),
        *((n, None if a is None else spelled(a, *number), d and d.strftime(format), m) for n, a, d, m in rows),
    ]
    text, lines = title + ending * bool(title), []
    for row in written:
        lines.append(len(text.splitlines()) + 1)
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=separator, lineterminator="\r\n", quoting=quoting).writerow(row)
        text += buffer.getvalue()[:-2] + ending
    with fresh_space() as space, chunks_of(chunk):
        space.define(COLUMNS, source={"detect_totals": False})  # random rows may look like totals
        assert space.load(text.encode(encoding)) == [list(map(text_of, row)) for row in rows]
        assert space.lines() == lines[1:]


@given(
    rows=st.lists(ROW, min_size=1, max_size=25),
    layout=st.sampled_from(["lines", "array", "indented"]),
    quoted=st.sets(st.integers(0, 25)),
    chunk=st.integers(20, 600),
)
def test_json(rows, layout, quoted, chunk):
    def record(at, name, amount, day, memo):
        text = json.dumps(
            {"name": name, "amount": "@", "at": {"day": text_of(day)}, "memo": memo},
            indent=2 if layout == "indented" else None,
        )
        return text.replace('"@"', "null" if amount is None else f'"{amount}"' if at in quoted else str(amount))

    records = [record(at, *row) for at, row in enumerate(rows)]
    text = "\n".join(records) if layout == "lines" else "[\n" + ",\n".join(records) + "\n]\n"
    with fresh_space() as space, chunks_of(chunk):
        space.define(
            {**COLUMNS, "day": {"type": "date", "source": "at.day"}}, format="ndjson" if layout == "lines" else "json"
        )
        assert space.load(text) == [list(map(text_of, row)) for row in rows]
        assert space.lines() == list(range(1, len(rows) + 1))


def reference_scan(text):
    """The ends of the records, whether a quote is left open, and whether text follows a closing quote."""
    state, ends, stray = "start", [], False
    for at, char in enumerate(text):
        if state == "quoted":
            state = "closed" if char == '"' else state
        elif char == '"' and state in ("start", "closed"):
            state = "quoted"
        elif char in ",\r\n":
            state = "start"
            ends += [at + 1] if char != "," and text[at : at + 2] != "\r\n" else []
        else:
            stray, state = stray or state == "closed", "plain"
    return ends, state == "quoted", stray


@given(st.text('a,"\n\r', min_size=1, max_size=30))
def test_the_splitter_agrees_with_a_state_machine(text):
    scan, (ends, unclosed, stray) = Scan(text.encode(), ","), reference_scan(text)
    assert scan.bounds.tolist() == sorted({0, *ends, len(text)})
    assert (scan.unclosed is not None, bool(len(scan.strays))) == (unclosed, stray)


@given(
    st.lists(
        st.sampled_from(["k", "v", ",", ",", ";", '"', "\n", "\n", "\r", "1", " ", "Total", "\0", "é", "\ufeff"]),
        max_size=30,
    ),
    st.integers(8, 40),
)
def test_any_text_is_loaded_or_refused_and_always_accounted_for(parts, chunk):
    steps = {"validate.t": {"recover_on_failure": True, "max_rejected": "100%"}}
    with fresh_space() as space, chunks_of(chunk):
        result = space.define({"k": "string", "v": "integer"}, steps).filedge(
            "run", space.land("a", "k,v\n" + "".join(parts)), "--json"
        )
        rows = json.loads(result.stdout)["rows"]
        assert result.exit_code in (0, 1)
        assert (rows["delivered"], rows["rejected"]) == (len(space.rows()), len(space.dead_letters()))
