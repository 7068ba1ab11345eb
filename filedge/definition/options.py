"""What every kind of source, step, aspect and exporter declares, and what the loader asks of it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from msgspec import Struct
from pydantic import AfterValidator, BeforeValidator, Field

from filedge.definition.deliveries import ArchiveOption, PeriodOption
from filedge.definition.items import Column, Columns, Item
from filedge.definition.metadata import Metadata
from filedge.definition.model import AnyCase, MayBeEmpty, Model, Name, Names, Text, Texts, wildcard
from filedge.definition.yaml.document import Flaw, Key
from filedge.errors import quoted, suggestion

_INTERVAL = re.compile(r"([1-9][0-9]{0,3}) ?(m|min|minute|h|hour|d|day|w|week|business day|weekday|month)s?")
_UNITS = {"m": "minute", "min": "minute", "h": "hour", "d": "day", "w": "week", "weekday": "business day"}


def _interval(text: str) -> str:
    """In one spelling, such as `2 business day`."""
    if not (found := _INTERVAL.fullmatch(" ".join(text.lower().split()))):
        raise ValueError("must be a number and a unit: minutes, hours, days, business days, weeks or months")
    return f"{found[1]} {_UNITS.get(found[2], found[2])}"


class SourceOptions(Model):
    format: Annotated[str, AnyCase]
    """The format of the files."""
    pattern: Names = ()
    """Which files to load, in any letter case. `**/*.csv` goes into subfolders. Default: the format's extensions."""
    on_new_columns: Annotated[Literal["warn", "fail", "ignore"], AnyCase] = "warn"
    """What to do when a file has a column that the pipeline does not declare."""
    not_data: Names = ()
    """The sheets, JSON arrays and last lines that are left out, in any letter case. `*` stands for any text."""
    null_values: Texts = ()
    """Words that mean null in every column."""
    on_resend: Annotated[Literal["ask", "append", "supersede"], AnyCase] = "ask"
    """Whether a file that may repeat or correct an earlier one is held for you, is added, or takes its place."""
    period: PeriodOption = None
    """What a file is for: `{regex: ...}`, `{column: ...}`, `arrival` or `none`. Default: a date in its path."""
    archive: ArchiveOption = True
    """Where originals are kept, and for how long: `{dir: ..., keep: 7 years}`. `false` keeps none."""
    expect_every: Annotated[Text, AfterValidator(_interval)] | None = None
    """How often a file is due, such as `6h`, `1d` or `1 business day`. `status` flags a partner who is late."""

    def is_not_data(self, part: str) -> bool:
        return any(re.match(wildcard(each), part) for each in self.not_data)

    def flaws(self, item: Item) -> Iterator[Flaw]:
        """What this format cannot do for `item`. Keys are relative to the item."""
        yield from ()


class Effect(Struct, frozen=True):
    """What a step does to its item's shape. It is known before a row is read."""

    writes: frozenset[str] = frozenset()
    adds: Columns = {}
    drops: frozenset[str] = frozenset()
    orders: bool = False
    asserts: bool = False  # into the entity store
    picks: bool = False  # it keeps one row of each key by itself
    groups: bool = False  # it gives rows keys, and the next join keeps one row of each
    compares: bool = False  # what it makes of a row depends on its file's other rows
    key: tuple[str, ...] = ()  # the columns that it groups by
    remembers: bool = False  # what it does to a file depends on the files before

    def applied_to(self, columns: Columns) -> Columns:
        return {name: column for name, column in columns.items() if name not in self.drops} | {**self.adds}


def _limit(value: Any) -> str:
    text = str(value).replace(" ", "")
    if not re.fullmatch(r"[0-9]{1,18}|(100|[0-9]{1,2}(\.[0-9]+)?)%", text):
        raise ValueError("must be a count, such as 10, or a percentage, such as 5%")
    return text


class Context(Struct, frozen=True):
    """How a step reaches other files. Both functions take a path from the workspace's root, and raise UsageError."""

    root: Path
    read: Callable[[str], str]
    load: Callable[[str], Any]  # gives a Definition, which is itself made of these options


class Retry(Model):
    attempts: Annotated[int, Field(ge=1, le=100)] = 1
    """How often to try, the first time included."""
    backoff: Annotated[float, Field(ge=0, le=600)] = 0.5
    """The seconds to wait after the first try. Each further wait is twice as long, up to 600."""


class Fallible(Model):
    """What steps and aspects share."""

    retry: Annotated[Retry, MayBeEmpty] = Retry.model_construct()
    """How to try again after a transient error, such as `{attempts: 3, backoff: 0.5}`."""

    def resolved(self, context: Context) -> Self:
        """With the files that it refers to read in."""
        return self


class StepOptions(Fallible):
    # A step that `prepares_text` comes before every step that `sets_types`.
    prepares_text: ClassVar[bool] = False
    sets_types: ClassVar[bool] = False
    # Whether it runs the user's own code, which only some commands may do.
    runs_script: ClassVar[bool] = False
    # Whether it must see all of a file's rows in one call. One that orders always does.
    whole_file: ClassVar[bool] = False

    item: Name | None = None
    """The item that it works on. Default: the name in its id."""
    requires: Names = ()
    """The steps whose work it sees."""
    recover_on_failure: bool = False
    """Send the rows that fail here to the dead letters, and deliver the rest."""
    max_rejected: Annotated[str, BeforeValidator(_limit)] = "5%"
    """With `recover_on_failure`, the count or percentage of a file's rows past which the file fails all the same."""
    metadata: Annotated[Metadata, MayBeEmpty] | None = None
    """Owner, domain, tags and annotations."""

    def inner(self) -> Iterator["StepOptions"]:
        """The steps that it runs as part of itself, at any depth."""
        yield from ()

    @property
    def has_script(self) -> bool:
        return any(each.runs_script for each in (self, *self.inner()))

    def effect(self, columns: Columns) -> Effect:
        """The columns that it writes, adds or drops, and whether it orders. A verdict that does more stops the run."""
        return Effect()

    def flaws(self, columns: Columns) -> Iterator[Flaw]:
        """What is wrong with these options, given the columns that the step sees."""
        yield from ()

    def binding_flaws(self, columns: Columns) -> Iterator[Flaw]:
        """The same, for checks that need a heavy library. They are put off until there is work to do."""
        yield from ()

    def tolerates(self, rejected: int, read: int) -> bool:
        if not self.recover_on_failure:
            return rejected == 0
        if self.max_rejected.endswith("%"):
            return rejected * 100 <= Decimal(self.max_rejected[:-1]) * read
        return rejected <= int(self.max_rejected)


def unknown_columns(named: Iterable[tuple[Key, str]], columns: Mapping[str, Column]) -> Iterator[Flaw]:
    for key, name in named:
        if name not in columns:
            yield Flaw(key, f"there is no column {quoted(name)} here", advice=suggestion(name, columns), at_name=True)


class AspectOptions(Fallible):
    # One that `wraps` stands around the call, and has no position.
    wraps: ClassVar[bool] = False

    scope: Annotated[Literal["global", "steps"], AnyCase] = "global"
    """Whether it observes every step, or only `target_steps`."""
    target_steps: Names = ()
    """With `scope: steps`, the steps that it observes."""
    position: Annotated[Literal["before_step", "after_step"], AnyCase] = "after_step"
    """Whether it sees a step's input or its output."""
    order: int = 0
    """Aspects at one position run by this number, then as declared."""
    enabled: bool = True
    """Switch it off without removing it."""
    recover_on_failure: bool = False
    """Send an observation that fails to the dead letters, and let the rows go on."""

    def flaws(self) -> Iterator[Flaw]:
        yield from ()

    def location(self, root: Path) -> str | None:
        """The folder that it writes to, if any."""
        return None


class ExporterOptions(Model):
    # Whether one destination has room for several items.
    holds_many: ClassVar[bool] = True

    item: Name | None = None
    """The item that it delivers. Default: the name in its id."""
    mode: Annotated[Literal["append"], AnyCase] = "append"
    """How a file's rows join those that are there."""

    @property
    def retracts(self) -> bool:
        """Whether a file's rows can be taken out again."""
        raise NotImplementedError

    @property
    def replaces(self) -> bool:
        """Whether it holds the latest file alone."""
        return str(self.mode) == "replace"

    @property
    def merges(self) -> bool:
        return str(self.mode) == "merge"

    def flaws(self, table: str, columns: Columns) -> Iterator[Flaw]:
        yield from ()

    def binding_flaws(self, columns: Columns) -> Iterator[Flaw]:
        yield from ()

    def location(self, root: Path) -> str:
        """Where it delivers. Exporters of one kind and location commit as one destination."""
        raise NotImplementedError


class Authoring(Model):
    """What authoring reads back. It is no part of the definition's identity."""

    sample: Name | None = None
    """The file that the pipeline was inferred from."""
    accepted: Annotated[dict[str, Literal["low", "ambiguous"]], MayBeEmpty] = Field(default_factory=dict)
    """Columns, as `item.column`, whose confidence tier was below high and that a person accepted or settled."""
    unique: Annotated[dict[str, Name], MayBeEmpty] = Field(default_factory=dict)
    """By item, a column that was unique in the sample. It is a proposal for `dedupe`, and does nothing by itself."""


class Kinds(Struct, frozen=True):
    """The options model of every kind, by the name that pipeline.yaml uses."""

    sources: Mapping[str, type[SourceOptions]]
    steps: Mapping[str, type[StepOptions]]
    aspects: Mapping[str, type[AspectOptions]]
    exporters: Mapping[str, type[ExporterOptions]]
