"""Names for tables and columns, and the pattern that matches tomorrow's file."""

import glob
import re
from collections.abc import Collection
from pathlib import PurePath

from filedge.definition.items import PROVENANCE
from filedge.readers.text import PACKED
from filedge.workspace.registry import slug

_SYMBOLS = {"%": " pct ", "#": " no ", "€": " eur ", "$": " usd ", "£": " gbp ", "&": " and ", "'": "", "’": ""}
# Words that DuckDB or PostgreSQL will not take as a name without quotes.
_RESERVED = re.compile(
    "all|analyse|analyze|and|anti|any|array|as|asc|asof|at|both|by|case|cast|check|collate|column|constraint|create"
    "|cross|default|deferrable|desc|describe|distinct|do|else|end|except|false|fetch|for|foreign|from|full|glob|"
    "grant|group|having|in|index|initially|inner|intersect|into|is|join|lambda|lateral|leading|left|like|limit|"
    "natural|not|null|offset|on|only|or|order|outer|pivot|placing|primary|qualify|references|returning|right|select"
    "|semi|show|similar|some|summarize|symmetric|table|then|to|trailing|true|union|unique|unpivot|user|using|values"
    "|variadic|when|where|window|with"
)
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_PART = rf"(?:\d+(?:st|nd|rd|th)?|(?<![a-z])(?:{_MONTH}|[qhw]\d\d?|fy\d+)(?![a-z]))"
_DATED = re.compile(rf"(?:(?<![a-z\d])|(?=\d{{4}})){_PART}(?:[-_. :T]?{_PART})*+(?:Z(?![a-z]))?|\(\d+\)", re.IGNORECASE)


def safe_name(text: str, taken: Collection[str] = (), fallback: str = "column") -> str:
    """A name that needs no quotes in SQL, and is none of `taken`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"(?<=[A-Z])\$", "", text)).translate(str.maketrans(_SYMBOLS))
    name = slug(text).replace("-", "_").encode()[:56].decode(errors="ignore").strip("_") or fallback
    name = (
        f"{fallback}_{name}"
        if name[0].isdigit() or name.startswith("sqlite_")
        else name + "_" * bool(_RESERVED.fullmatch(name))
    )
    used = {each.casefold() for each in (*taken, *PROVENANCE)}
    return next(
        each for n in range(1, len(used) + 2) if (each := name if n == 1 else f"{name.rstrip('_')}_{n}") not in used
    )


def _undated(file_name: str) -> tuple[list[str], str]:
    """The parts of a file's name that stay from day to day, and its extension."""
    path = PurePath(file_name)
    packing = path.suffix if path.suffix.lower() in PACKED else ""
    path = PurePath(path.stem) if packing else path
    extension = path.suffix if re.fullmatch(r"\.[A-Za-z]\w{0,7}", path.suffix) else ""
    stem = path.name.removesuffix(extension)

    def blanked(found: re.Match[str]) -> str:
        attached = stem[found.end() :][:1].isalpha()  # the digit of 3pl belongs to the name, as do those of mt940
        return found[0] if attached and re.fullmatch(r"\d{1,3}", found[0]) else "\0"

    return [part.strip("-_. ") for part in _DATED.sub(blanked, stem).split("\0")], extension or packing


def name_from_file(file_name: str) -> str:
    return " ".join(_undated(file_name)[0]).strip() or "data"


def pattern_from_file(file_name: str) -> str:
    parts, extension = _undated(file_name)
    return re.sub(r"(?<!\[)\*+", "*", "*".join(map(glob.escape, parts)) + "*") + extension
