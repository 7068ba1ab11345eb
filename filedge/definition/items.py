"""Items and their columns: what a file yields."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from filedge.definition.model import AnyCase, Model, Name, Names, Regex, Text, Texts
from filedge.definition.yaml.document import Flaw, Key
from filedge.errors import quoted, suggestion

MAX_COLUMNS = 1_900  # SQLite holds 2,000 a table, and steps and provenance add theirs
PROVENANCE = ("_source_file_hash", "_source_row", "_ingested_at")

Type = Literal["string", "integer", "decimal", "float", "boolean", "date", "datetime", "timestamp", "json"]
NUMBERS = ("integer", "decimal", "float")
TIMES = ("date", "datetime", "timestamp")

# The types that each option means something for.
OPTION_TYPES: Mapping[str, tuple[str, ...]] = {
    "scale": ("decimal",),
    "precision": ("decimal",),
    "implied_decimals": ("decimal",),
    "decimal_mark": NUMBERS,
    "positive": NUMBERS,
    "format": TIMES,
    "two_digit_years": TIMES,
    "timezone": ("timestamp",),
    "true_values": ("boolean",),
    "false_values": ("boolean",),
}


def _time_format(text: str) -> str:
    used = [code for code in re.findall(r"%(.?)", text) if code != "%"]
    if unknown := [code for code in used if not code or code not in "YymdbBHIMSfpzaA"]:
        raise ValueError(f"cannot use %{unknown[0]}. Use %Y %y %m %b %B %d %a %A %H %I %M %S %f %p and %z")
    if not all(sum(code in codes for code in used) == 1 for codes in ("Yy", "mbB", "d")) or len(used) > len(set(used)):
        raise ValueError('must give the year, month and day once each, as "%d/%m/%Y" does')
    if ("I" in used) != ("p" in used) or {"H", "I"} <= set(used):
        raise ValueError("must give the hour as %H, or as %I with %p")
    return text


def _zone(name: str) -> str:
    import zoneinfo

    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, zoneinfo.available_timezones()) or " Use a name such as Europe/Berlin."
        raise ValueError(f"cannot be {quoted(name)}.{hint}".removesuffix(".")) from None
    return name


class Cell(Model):
    """Where a value stands in a record."""

    source: Text | None = None
    """Its name in the file's header, or its path in a JSON record (`price.value`). Default: the column's name."""
    position: Annotated[int, Field(ge=1, le=MAX_COLUMNS)] | None = None
    """Its place in the row, from 1, for a file with no header. Default: the column's place in `columns`."""
    start: Annotated[int, Field(ge=1, le=1 << 20)] | None = None
    """Its first character in a fixed-width line, from 1."""
    width: Annotated[int, Field(ge=1, le=1 << 20)] | None = None
    """Its length in a fixed-width line."""


class Column(Cell):
    type: Annotated[Type, AnyCase] = "string"
    """What its values are."""
    required: bool = False
    """Refuse nulls."""
    optional: bool = False
    """Accept a file that lacks this column, and fill it with nulls."""
    scale: Annotated[int, Field(ge=0, le=38)] = 2
    """Digits after the decimal mark. A value with more is invalid, never rounded."""
    precision: Annotated[int, Field(ge=1, le=38)] = 18
    """Digits in all."""
    implied_decimals: bool = False
    """The file writes no decimal mark: the last `scale` digits are the fraction."""
    decimal_mark: Literal[".", ","] | None = None
    """The decimal mark that files are expected to use."""
    positive: Annotated[Literal["credits", "debits"], AnyCase] | None = None
    """Which of `CR` and `DR` is positive. Default: credits, but a file with `CR` beside unmarked amounts only fails."""
    format: Annotated[Text, AfterValidator(_time_format)] | None = None
    """The date spelling that files are expected to use, such as `%d/%m/%Y`. Default: ISO 8601."""
    two_digit_years: Annotated[Literal["past", "future"], AnyCase] | None = None
    """`past` puts no date after today, and `future` means 1969 to 2068. Default: 40 to 68 are invalid."""
    timezone: Annotated[Name, AfterValidator(_zone)] | None = None
    """The zone of values that have no offset, or a name with several meanings (CST), such as `America/Chicago`."""
    true_values: Texts = ()
    """More words for true."""
    false_values: Texts = ()
    """More words for false."""
    null_values: Texts = ()
    """Words that mean null. An empty cell always does."""
    origin: Annotated[Literal["record", "parent", "file_name"], AnyCase] = Field("record", alias="from")
    """Where the value comes from: the record, the JSON object that holds the item's array, or the file's name."""
    regex: Regex | None = None
    """With `from: file_name`, the part of the name to take: the first group, or else the whole match."""

    @property
    def described(self) -> str:
        return f"decimal({self.precision}, {self.scale})" if self.type == "decimal" else self.type

    def flaws(self) -> Iterator[Flaw]:
        for option, types in OPTION_TYPES.items():
            if option in self.model_fields_set and self.type not in types:
                yield Flaw((option,), f"{option} is for {' or '.join(types)} columns; this is {self.type}.", True)
        if self.scale > self.precision and self.type == "decimal":
            yield Flaw(("scale",), f"scale {self.scale} is more than precision {self.precision}.")
        if self.required and self.optional:
            yield Flaw(("optional",), "a required column cannot be optional", advice="Remove one of the two.")
        if self.regex is not None and self.origin != "file_name":
            yield Flaw(
                ("regex",), "regex goes with `from: file_name`", True, advice="To rewrite a cell, use a clean step."
            )
        if both := {word.casefold() for word in self.true_values} & {word.casefold() for word in self.false_values}:
            yield Flaw(("false_values",), f"{quoted(min(both))} cannot be both true and false.")


class Match(Cell):
    equals: Annotated[Texts, Field(min_length=1)]
    """The value, or values, that this cell has in the records meant."""


def _cell(value: Any) -> Any:
    if type(value) is int:
        return {"position": value}
    return {"source": value} if isinstance(value, str) else value


def _sums(value: Any) -> Any:
    names = (value,) if isinstance(value, str) else value
    return dict.fromkeys(map(str, names)) if isinstance(names, list | tuple) else value


CellAddress = Annotated[Cell, BeforeValidator(_cell)]


class Totals(Model):
    """A footer or trailer whose figures must equal the rows'."""

    label: Text | None = None
    """How the row starts: its first filled cell, or a fixed-width line's first characters. `""` is the last row."""
    match: Match | None = None
    """Or the cell that marks the row."""
    count: CellAddress | None = None
    """The cell that holds the number of rows: a name, a position, or `{start, width}`."""
    sums: Annotated[dict[str, CellAddress | None], BeforeValidator(_sums)] = Field(default_factory=dict)
    """The columns whose sums it holds: a list if each stands in its own column, else a mapping to their cells."""


class Subtotals(Model):
    """Rows that are no data, and that must each be the sum of the rows next to them."""

    without: Name | None = None
    """The column that they lack: it is empty, or has text in place of its type. Rows labelled `Total` count too."""
    labels: Names = ()
    """Or a cell that marks them, such as `Subtotal *`. `*` stands for any text."""
    sums: Annotated[Names, Field(min_length=1)]
    """The columns whose sums they hold."""


class Balances(Model):
    """Rows that are no data, and that must differ from each other by the rows between them."""

    labels: Names = ()
    """A cell that marks each of them, such as `Opening balance`. `*` stands for any text. A file must have them all."""
    columns: Names = ()
    """Or the columns that only they fill."""
    plus: Names = ()
    """The columns that add to the balance. With neither this nor `minus`, a file has each balance once."""
    minus: Names = ()
    """The columns that take from it."""
    newest_first: bool = False
    """The file runs from new to old, so each balance follows from the one below it."""


def _column(value: Any) -> Any:
    if value is None:
        return {}
    return {"type": value} if isinstance(value, str) else value


Columns = Mapping[str, Column]
DeclaredColumn = Annotated[Column, BeforeValidator(_column)]


class Item(Model):
    """One record type of a file."""

    dest_table: Name | None = None
    """The table that it is delivered to. Default: the item's name."""
    sheet: Name | None = None
    """The Excel sheet that holds it. Default: the one sheet that has its columns."""
    path: Name | None = None
    """The array, inside each JSON record, whose objects are its rows (`order.lines`)."""
    match: Match | None = None
    """The cell that marks its records, in a file with several record types."""
    totals: Totals | None = None
    """Control totals that the file must meet before anything commits."""
    subtotals: Subtotals | None = None
    """Totals among the rows."""
    balances: Balances | None = None
    """Opening, closing and daily balances."""
    not_data: Names = ()
    """Rows to leave out with no check, by a cell that each has, such as `VAT *`."""
    headings: Name | None = None
    """The column in which groups of rows have their headings. A row with only text there is set aside."""
    columns: Annotated[dict[Name, DeclaredColumn], Field(min_length=1, max_length=MAX_COLUMNS)]
    """Its columns, by their names at the destination."""

    def flaws(self) -> Iterator[Flaw]:
        taken: dict[str, str] = {}
        for name, column in self.columns.items():
            yield from (flaw.under("columns", name) for flaw in column.flaws())
            if clash := name_clash(name, taken):
                yield Flaw(("columns", name), clash.cause, at_name=True, advice=clash.advice)
            taken[name.casefold()] = name
            if column.origin == "parent" and self.path is None:
                yield Flaw(("columns", name, "from"), "`from: parent` needs the item's `path`.")
        if all(column.origin == "file_name" for column in self.columns.values()):
            yield Flaw(("columns",), "at least one column must come from the file's records.")
        if self.dest_table and self.dest_table.lower().startswith(("_filedge", "sqlite_")):
            yield Flaw(("dest_table",), "table names that start with _filedge or sqlite_ are reserved.")
        yield from self._summary_flaws()

    @property
    def summable(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.type in ("integer", "decimal")]

    @property
    def has_summary_rows(self) -> bool:
        return bool(self.subtotals or self.balances or self.headings or self.not_data)

    @property
    def controlled(self) -> set[str]:
        """The columns whose sums its totals, subtotals or balances are held against."""
        moving = (*self.balances.plus, *self.balances.minus) if self.balances else ()
        return {*getattr(self.totals, "sums", ()), *getattr(self.subtotals, "sums", ()), *moving}

    def _summary_flaws(self) -> Iterator[Flaw]:
        for name in self.totals.sums if self.totals else ():
            yield from self._unless_summable(name, ("totals", "sums", name))
        if self.totals and (self.totals.label is None) == (self.totals.match is None):
            yield Flaw(("totals",), "totals needs either `label` or `match`, to find its row.")
        if self.balances and bool(self.balances.labels) == bool(self.balances.columns):
            yield Flaw(("balances",), "balances needs either `labels` or `columns`, to find its rows.")
        for key in (("subtotals", "sums"), ("balances", "plus"), ("balances", "minus")):
            for name in getattr(getattr(self, key[0]), key[1], ()):
                yield from self._unless_summable(name, key)
        named: list[tuple[Key, str | None]] = [(("headings",), self.headings)]
        named += [(("subtotals", "without"), self.subtotals.without)] if self.subtotals else []
        named += [(("balances", "columns"), name) for name in self.balances.columns] if self.balances else []
        for place, column in named:
            if column and (column not in self.columns or self.columns[column].origin != "record"):
                yield Flaw(place, f"the file has no column {quoted(column)}", advice=suggestion(column, self.columns))

    def _unless_summable(self, name: str, key: Key) -> Iterator[Flaw]:
        if name not in self.summable:
            cause = f"{quoted(name)} is not an integer or decimal column"
            yield Flaw(key, cause, at_name=True, advice=suggestion(name, self.summable))


def name_clash(name: str, taken: Mapping[str, str]) -> Flaw | None:
    """Why a new column cannot have `name`. `taken` has the other names, by their folded case."""
    advice = "Choose another name."
    if name.casefold() in PROVENANCE:
        return Flaw((), f"{quoted(name)} is a column that Filedge adds", advice=advice)
    if other := taken.get(name.casefold()):
        return Flaw((), f"there is already a column {quoted(other)}, and databases ignore letter case", advice=advice)
    return None


ADDRESS = tuple(Cell.model_fields)  # the options that say where a value stands in a file


def address_of(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key in ADDRESS} or {"source": name}
