"""Date spellings, as strftime formats: which of them a shape could be, and where its fields stand."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct

from filedge import libraries
from filedge.rows.convert.shapes import byte_span
from filedge.rows.convert.zone_names import NAMES

ISO = "ISO 8601"

# English, German, French, Spanish, Italian, Dutch and Portuguese, without accents.
_MONTHS = (
    "january januar janner janvier enero gennaio januari janeiro",
    "february februar fevrier febrero febbraio februari fevereiro",
    "march marz maerz mrz mars marzo maart mrt marco",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)

_WORD = r"[^\W\d_]"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}"
_OFFSET = rf"(?P<z>Z|UTC|GMT|(?-i:{'|'.join(NAMES)})|(?:UTC|GMT)?(?P<sign>[-+])(?P<zh>99)(?::?(?P<zm>99))?)"
_FRACTION = r"(?P<f>9{1,6})(?P<beyond>9{0,6})"
_ISO = (
    r"(?P<Y>9999)-(?P<m>99)-(?P<d>99)"
    rf"(?:[T ](?P<H>99?):(?P<M>99)(?::(?P<S>99)(?:[.,]{_FRACTION})?)? ?{_OFFSET}?)?"
)
_DATE = libraries.pattern(
    rf"\s*(?P<weekday>{_WEEKDAY},? )?"
    r"(?:(?P<marked>9999 ?[年년] ?99? ?[月월] ?99? ?[日일]|9999\. ?99?\. ?99?\.)|"
    rf"(?P<compact>9{{8}})|(?P<a>9{{4}}|99?|{_WORD}{{3,}}\.?)(?:st|nd|rd|th)?(?P<s>[-/. ]|\. |)"
    rf"(?P<b>99?|{_WORD}{{3,}}\.?)(?:st|nd|rd|th)?(?P<t>[-/. ]|[.,] |)(?P<c>9{{4}}|99?))"
    rf"(?:(?P<gap>T|,? +|)(?P<time>99?:99(?::99(?:[.,]9+)?)?|(?<=[9T])999999)"
    rf"(?P<half> ?[ap]m)?(?P<zone> ?{_OFFSET})?)?\s*",
    re.IGNORECASE,
)
# What Java and C print has the time in the middle of the date.
_WHOLE_FORMATS = (ISO, "%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S %Y")


class Layout(Struct, frozen=True):
    """Where the fields of one shape stand, in bytes, and what its words say."""

    spans: Mapping[str, tuple[int, int]]
    month: int  # 0 unless it is written as a name
    half: int  # 0 on a 24-hour clock, 1 for AM, 2 for PM
    sign: int  # of the offset; 0 where there is none
    zone: str  # the offset as it is written, such as CEST


@lru_cache(maxsize=1 << 10)
def month_number(word: str) -> int:
    """The month that a name or abbreviation stands for, or 0."""
    start = unicodedata.normalize("NFKD", word.casefold()).encode("ascii", "ignore").decode().rstrip(".")
    months = [month for month, names in enumerate(_MONTHS, 1) if any(name.startswith(start) for name in names.split())]
    return months[0] if len(months) == 1 and len(start) >= 3 else 0


@lru_cache(maxsize=1 << 8)
def _pattern(format: str) -> re.Pattern[str]:
    def field(found: re.Match[str]) -> str:
        code = found[1]
        if code is None:
            return r"\s+" if found[0].isspace() else re.escape(re.sub("[0-9]", "9", found[0]))
        # A leading zero may be left out only where a separator shows the field's ends.
        packed = re.search(r"%[YymdHIMS]$", format[: found.start()]) or re.match(r"%[YymdHIMS]", format[found.end() :])
        if code in "mdHI":
            ordinal = "(?:st|nd|rd|th)?" if code == "d" else ""
            return f"(?P<{'H' if code == 'I' else code}>{'99' if packed else '99?'}){ordinal}"
        return {
            "Y": "(?P<Y>9999)",
            "y": "(?P<y>99)",
            "M": "(?P<M>99)",
            "S": "(?P<S>99)" + ("" if "%f" in format else f"(?:[.,]{_FRACTION})?"),
            "f": _FRACTION,
            "p": "(?P<p>[ap]m)",
            "z": _OFFSET,
            "%": "%",
        }.get(code, _WEEKDAY if code in "aA" else rf"(?P<b>{_WORD}{{3,}})\.?")

    body = _ISO if format == ISO else re.sub(r"%(.)|\s+|.", field, format)
    return re.compile(rf"\s*{body}\s*", re.IGNORECASE)


@lru_cache(maxsize=1 << 14)
def layout_of(shape: str, format: str) -> Layout | None:
    if not (found := _pattern(format).fullmatch(shape)):
        return None
    words = {name: text for name, text in found.groupdict().items() if text}
    month = month_number(words["b"]) if "b" in words else 0
    if "b" in words and not month:
        return None
    half = "ap".index(words["p"][0].lower()) + 1 if "p" in words else 0
    sign = -1 if words.get("sign") == "-" else int("z" in words)
    return Layout({name: byte_span(shape, found.span(name)) for name in words}, month, half, sign, words.get("z", ""))


@lru_cache(maxsize=1 << 14)
def formats_for(shape: str) -> tuple[str, ...]:
    """Every format that values of this shape could be in. A two-digit year stands last."""
    if whole := next((format for format in _WHOLE_FORMATS if layout_of(shape, format)), None):
        return (whole,)
    if not (found := _DATE.fullmatch(shape)):
        return ()
    before = re.sub(r"^\w+", "%a", found["weekday"] or "")
    after = ""
    if found["time"]:
        fields = ["%I" if found["half"] else "%H", "%M", "%S"]
        clock = ":".join(fields[: found["time"].count(":") + 1]) if ":" in found["time"] else "".join(fields)
        after = re.sub(" +", " ", found["gap"]) + clock
        after += "".join(" " * found[name].startswith(" ") + code for name, code in _ENDINGS if found[name])
    formats = (before + date + after for date in _date_formats(found))
    return tuple(format for format in formats if layout_of(shape, format))


_ENDINGS = (("half", "%p"), ("zone", "%z"))


def _date_formats(found: re.Match[str]) -> list[str]:
    if found["compact"]:
        return ["%Y%m%d", "%d%m%Y", "%m%d%Y"]
    if found["marked"]:
        return [re.sub("9+", "{}", found["marked"]).format("%Y", "%m", "%d")]
    first, second, last = found["a"], found["b"], found["c"]
    year = "%Y" if len(last) == 4 else "%y"
    if first[0] != "9":
        orders = [("%b", "%d", year)]
    elif second[0] != "9":
        orders = [("%Y", "%b", "%d") if len(first) == 4 else ("%d", "%b", year)]
    elif not found["s"] or found["s"] != found["t"]:
        orders = []
    else:
        orders = [("%Y", "%m", "%d")] if len(first) == 4 else [("%d", "%m", year), ("%m", "%d", year)]
    return [f"{a}{found['s']}{b}{found['t']}{c}" for a, b, c in orders]


def date_order(format: str) -> str:
    """`dmy`, `mdy` or `ymd`."""
    codes = re.findall(r"%([YymbBd])", "%Y%m%d" if format == ISO else format)
    return "".join(codes).lower().replace("b", "m")
