"""Telling titles, footers and totals rows from data. Whatever is in doubt stays data, and is then checked as such."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile, zip_longest

from msgspec import Struct

from filedge import libraries
from filedge.readers.tabular.labels import BALANCE_LABEL, TOTALS_LABEL
from filedge.readers.tabular.notices import count_in, is_notice
from filedge.rows.convert.date_formats import formats_for
from filedge.rows.convert.numbers import CURRENCY, SIDE

_CURRENCY, PACKED_DATE = libraries.pattern(CURRENCY), libraries.pattern(r"(?:19|20)\d\d[01]\d[0-3]\d")
# Such as (EUR), [kg], in €, % or DD.MM.YYYY.
_UNIT = libraries.pattern(
    rf"[(\[]?(?:in )?(?:{CURRENCY}|%|kg|pcs|Stk\.?|(?i:[dtjmya]{{2,4}}(?:[./-][dtjmya]{{2,4}}){{2}}))[)\]]?"
)
NUMBER = libraries.pattern(
    rf"[\s(+−-]*(?:[^\w\s]|[A-Z]{{3}} |{CURRENCY})?[\s(+−-]*[0-9][0-9.,'’\s]*"
    rf"(?:[^\w\s]|[A-Z]{{3}}|{CURRENCY})?[\s)-]*(?:{SIDE})?"
)
_RULE = libraries.pattern(r"[-=*_+|: ]{6,}")
_STOCK_PHRASE = libraries.pattern(
    r"\s*(?:# |#$|//\s|[*=_-]{3,}|\x1a|end[- ]of[- ](?:the )?(?:file|report|data|statement|export|list)|(?:eof|end)\W*$"
    r"|(?:report |file )?(?:generated|exported|printed|created|produced|downloaded|erstellt)"
    r"(?: (?:on|by|at|am|from)\b|:| \d)"
    r"|page \d+(?: of \d+)?$|(?:source|notes?|disclaimer):|\(?\d+ (?:rows?|records?|lines?)\b|copyright |©)",
    re.IGNORECASE,
)


class Record(Struct, frozen=True, dict=True):
    line: int
    cells: Sequence[str]
    text: str = ""  # as it stands in the file, where the file is text
    finished: bool = True  # false for a last line with no line end, which may be a truncated row
    merged: Sequence[range] = ()  # in a workbook, the cells that are merged across
    upper_line: int | None = None  # of a header of two rows, where it starts

    @cached_property
    def filled(self) -> Sequence[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def is_a_rule(self) -> bool:
        """A line of dashes, as printed lists have."""
        return bool(_RULE.fullmatch("".join(self.filled))) and len(max(self.filled, key=len)) > 3


def kind_of(cell: str) -> str:
    """`date`, `number`, `text`, or nothing for an empty cell."""
    shape = re.sub("[0-9]", "9", cell[:80])
    if "9" not in shape:
        return "text" if shape.strip() else ""
    if formats_for(shape) and not shape.strip().isdigit():
        return "date"
    return "number" if NUMBER.fullmatch(cell) or re.fullmatch(r"\W*9[\W9eE]*", shape) else "text"


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, which a column's name hardly ever is."""
    return kind_of(cell) in ("date", "number")


def looks_like_totals(filled: Sequence[str]) -> bool:
    """A label such as TOTAL, and nothing but figures beside it."""
    if not filled or not re.match(TOTALS_LABEL, filled[0]):
        return False
    rest = [cell for cell in filled[1:] if not re.fullmatch(r"[A-Z]{3}|[-—]|\d+ \w+", cell)]
    return all(NUMBER.fullmatch(cell) for cell in rest) and any(char.isdigit() for cell in filled for char in cell)


def _is_balance(filled: Sequence[str]) -> bool:
    """Its label, and nothing but figures and currencies beside it. With a date it is an entry like any other."""
    if len(filled[0]) > 80 or not BALANCE_LABEL.match(filled[0]):
        return False
    figures = (_CURRENCY.fullmatch(cell) or kind_of(cell) == "number" for cell in filled[1:])
    return all(figures) and not any(map(PACKED_DATE.fullmatch, filled))


def may_lead(record: Record) -> bool:
    filled = record.filled
    return (
        not filled
        or record.is_a_rule
        or _is_balance(filled)
        or all(cell == "-" or _UNIT.fullmatch(cell) for cell in filled)
    )


def leading(first: Sequence[Record]) -> Sequence[Record]:
    """Of the filled records under a header, those that come before its rows: units, and an opening balance."""
    count = next((at for at, record in enumerate(first[:3]) if not may_lead(record)), min(len(first), 3))
    row = first[count].cells if count < len(first) else ()

    def stands_out(record: Record) -> bool:
        pairs = list(zip_longest(map(str.strip, record.cells), row, fillvalue=""))
        if _is_balance(record.filled):  # it has a gap, or its label stands in place of a date or a number
            return any(not own or (BALANCE_LABEL.match(own) and is_value(cell)) for own, cell in pairs)
        return record.is_a_rule or any(_UNIT.fullmatch(own) and is_value(cell) for own, cell in pairs)

    return list(takewhile(stands_out, first[:count]))


def is_title_or_footer(record: Record, width: int, apart: bool, *, balances: bool = True) -> bool:
    """Whether a line at the edge of a table `width` cells wide cannot be a row. `apart`: a gap parts it from those."""
    filled, misfit = record.filled, len(record.cells) != width
    if _is_balance(filled):
        return balances and (misfit or len(filled) < width)
    if width > 1 and len(filled) > 1 and record.is_a_rule:
        return True
    if _STOCK_PHRASE.match(filled[0]):
        return (misfit or len(filled) == 1 or (len(filled) == 2 and width > 3)) and (apart or width > 1)
    if width == 1 or len(filled) > min(2, width - 1):
        return False
    if len(filled) == 1 and (is_notice(filled[0]) or (misfit and record.finished and count_in(filled[0]) is not None)):
        return True
    label = filled[0].endswith((":", "：")) or ": " in filled[0] or "：" in filled[0]
    sentence = len(filled) == 1 and words_in(filled[0]) >= 3
    if misfit:
        is_prose = (apart and (record.finished or label or sentence)) or (record.finished and (label or sentence))
    else:
        is_prose = apart and (label or sentence)
    return is_prose and bool(re.match(r"[\W_]*[^\W\d_]", filled[0])) and not has_another_separator(record, width)


def words_in(text: str) -> int:
    """Chinese, Japanese and Thai have no spaces, and two of their characters count as a word."""
    return len(text.split()) + len(re.findall("[\u0e00-\u0e7f\u3040-\u9fff]{2}", text))


def has_another_separator(record: Record, width: int) -> bool:
    text = record.text.strip(",;|\t ") or " ".join(record.filled)
    for separator in (r",(?!\d\d?\b)", ";", r"\t", r"\|", r"\s{2,}"):
        cells = re.split(separator, text)
        is_tight = not any(cell.startswith(" ") for cell in cells)
        is_like_a_row = any(map(is_value, cells)) or (is_tight and len(cells) == width)
        if len(cells) > len(record.filled) and len(cells) >= width - 1 and is_like_a_row and not is_sentence(text):
            return True
    return ":" not in text and bool(re.search(r"\s-?\d+[.,]\d\d$", text)) and len(text.split()) >= width


def is_sentence(text: str) -> bool:
    return words_in(text) >= (5 if text.endswith((".", "!", "。")) else 10) and bool(re.match(r"\W*[^\W\d_]", text))
