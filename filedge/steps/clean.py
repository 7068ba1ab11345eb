"""`clean`: tidy text before it is typed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from filedge.definition.items import Columns
from filedge.definition.model import AnyCase, MayBeEmpty, Model, Name, Text
from filedge.definition.options import Effect, unknown_columns
from filedge.definition.yaml.document import Flaw
from filedge.libraries import Array, np, pa, pc
from filedge.rows.arrays import as_text, is_text, text_bytes, without
from filedge.rows.batch import Rows
from filedge.steps.protocol import Step, Verdict

Form = Annotated[Literal["nfc", "nfkc", "none"], AnyCase]


class Rule(Model):
    """What is done to one column, in the order given here."""

    normalise: Form | None = None
    """Overrides the step's `normalise`."""
    trim: bool | None = None
    """Overrides the step's `trim`."""
    collapse_spaces: bool = False
    """Turn each run of white space into one space."""
    case: Annotated[Literal["lower", "upper", "title"], AnyCase] | None = None
    """Change the letter case."""
    replace: dict[Text, Text | None] = Field(default_factory=dict)
    """Whole values, and what to put in their place."""
    regex: dict[Text, Text] = Field(default_factory=dict)
    r"""RE2 patterns, and what to put in place of each match. `\1` is the first group."""
    default: Text | None = None
    """The value of an empty cell."""
    drop: bool = False
    """Leave the column out of later steps and of the destinations."""


class Clean(Step):
    """Tidies text before it is typed.

    It trims every column and normalises its Unicode, then applies each column's rules. What is left empty is null.
    """

    prepares_text: ClassVar = True

    trim: bool = True
    """Remove white space from both ends."""
    normalise: Form = "nfc"
    """The Unicode normal form."""
    columns: Annotated[dict[Name, Annotated[Rule, MayBeEmpty]], MayBeEmpty] = Field(default_factory=dict)
    """Rules, by column."""

    def effect(self, columns: Columns) -> Effect:
        touched = columns if self.trim or self.normalise != "none" else self.columns
        return Effect(frozenset(touched), drops=frozenset(name for name, rule in self.columns.items() if rule.drop))

    def flaws(self, columns: Columns) -> Iterator[Flaw]:
        yield from unknown_columns(((("columns", name), name) for name in self.columns), columns)

    def binding_flaws(self, columns: Columns) -> Iterator[Flaw]:
        for name, rule in self.columns.items():
            for pattern, replacement in rule.regex.items():
                if r"\C" in pattern.replace(r"\\", ""):
                    yield Flaw(
                        ("columns", name, "regex", pattern),
                        "\\C would cut characters in two",
                        True,
                        advice="Use a dot.",
                    )
                try:
                    pc.replace_substring_regex(pa.array([""]), pattern, replacement)
                except pa.ArrowInvalid as error:
                    yield Flaw(("columns", name, "regex", pattern), f"{str(error).rstrip('.')}.", at_name=True)

    def run(self, rows: Rows) -> Verdict:
        written, no_rule = {}, Rule()
        for name in self.effect(rows.columns).writes:
            cells, rule = rows.cells(name), self.columns.get(name)
            # What the format has typed is left alone unless a rule is aimed at it, and so is the inside of JSON.
            if rule or (is_text(cells) and rows.columns[name].type != "json"):
                written[name] = self._cleaned(cells if is_text(cells) else as_text(cells), rule or no_rule)
        return Verdict(written=written)

    def _cleaned(self, text: Array, rule: Rule) -> Array:
        before = text
        form = rule.normalise or self.normalise
        # Text below U+0300, whose bytes are all below 0xCC, is in NFC already.
        if form != "none" and text_bytes(text)[0].max(initial=0) >= (0xCC if form == "nfc" else 0x80):
            text = pc.utf8_normalize(text, form.upper())
        if (self.trim if rule.trim is None else rule.trim) and _may_be_padded(text):
            text = pc.utf8_trim_whitespace(text)
        if rule.collapse_spaces:
            text = pc.replace_substring_regex(text, r"[\s\v\p{Z}\x{85}]+", " ")
        if rule.case:
            text = pc.call_function(f"utf8_{rule.case}", [text])
        if rule.replace:
            found = pc.index_in(text, pa.array(list(rule.replace), pa.string()))
            text = pc.if_else(found.is_valid(), pa.array(list(rule.replace.values()), pa.string()).take(found), text)
        for pattern, replacement in rule.regex.items():
            text = pc.replace_substring_regex(text, pattern, replacement)
        if text is not before:
            text = without(text, np.diff(text_bytes(text)[1]) == 0)
        return text.fill_null(rule.default) if rule.default and text.null_count else text


def _may_be_padded(text: Array) -> bool:
    """A look at each value's first and last byte, which costs a fraction of trimming."""
    data, offsets = text_bytes(text)
    # White space outside ASCII starts with one of these. Where there may be any, all such bytes count as low.
    if (top := data.max(initial=0)) >= 0xE1 or (top >= 0xC2 and (data == 0xC2).any()):
        data = data.view(np.int8)
    if data.min(initial=127) > 32:
        return False
    return bool(min(data.take(ends, mode="clip").min() for ends in (offsets[:-1], offsets[1:] - 1)) <= 32)
