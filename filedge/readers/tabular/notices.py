"""Last lines that say something of the file itself: an error, a cut, or a number of rows.

Words can only fail a file here. A line in a language that they lack is still held against the rows by its numbers.
"""

import re
from collections.abc import Iterable

from filedge import libraries
from filedge.readers.tabular.labels import is_like_a_balance
from filedge.rows.convert.date_formats import month_number
from filedge.rows.convert.numbers import CURRENCY

SOME_ROWS = "says that the file has only some of the rows"
MOST_WORDS = 20  # a longer line is a disclaimer
_ERROR = (
    "error|exception|fatal|fehler|erreur|errore|erro|fout|błąd|chyba|hiba|virhe|fel|feil|fejl|hata|eroare|greška"
    "|ошибка|помилка|грешка|σφάλμα|kesalahan|lỗi|שגיאה|خطأ"
)
_CUT = (
    r"truncat|abort|incomplet|interr[uo][pmt]|timed? ?out|cut (?:off|short)|failed|limit (?:\w+ ){0,4}(?:exceed|reach)"
    r"|only the first|more (?:rows|records|results|lines)|partial (?:export|results?|data|file)"
    r"|connection (?:lost|reset)|been omitted|limited to \d|^continued|^fortsetzung"
    r"|^\W*(?:<b>)?warning(?:</b>)?:.* line \d"
    r"|s[oó]lo (?:l[oa]s|i|le) prim|seule?s les premi|apenas [oa]s primeir|alleen de eerste|tylko pierwsz|только перв"
    r"|abgebrochen|abbruch|unvollständig|gekürzt|fehlgeschlagen|nur die ersten|tronqu|échec|échoué|troncat|truncad"
    r"|afgebroken|onvolledig|mislukt|przerwan|niekomplet|přeruš|neúpln|megszak|keskey|avbr[uyo]|afbrudt|kesildi|întrerup"
    r"|прерван|обрезан|неполн|перерван|διακ[οό]π|tidak lengkap|terjadi kesalahan"
)
_NOTICE = libraries.pattern(
    rf"(?i)^\W*(?:{_ERROR})\b|(?:{_ERROR})\b(?: \w+)? ?[:!]|\b(?:{_ERROR}) \d{{3}}"
    rf"|\ban? (?:\w+ )?error (?:has )?occurred|\b(?:{_CUT})"
    r"|^.{0,30}(?:错误|錯誤|失败|失敗|中断|中斷|中止|截断|不完整|仅显示|エラー|오류|중단|실패|ข้อผิดพลาด).{0,30}$"
    r"|\bORA-\d{5}|SQLSTATE|^Traceback|^<(?:!doctype|html)|^\W?(?:\.\.\.|…)\W?$"
)
_COUNTS = libraries.pattern(
    r"(?i)\b(?:rows?|records?|lines?|count|transactions|entries|items|zeilen|datensätze|anzahl|buchungen|lignes"
    r"|enregistrements|filas|registros|linhas|righe|regels|aantal|wierszy|liczba|počet|rader|antal|riviä|строк\w*"
    r"|записей|количество)\b|[件条笔筆行건]"
)
_MONEY = libraries.pattern(rf"\d[.,]\d\d(?![\d.,])|(?:{CURRENCY}) ?-?\d|\d ?(?:{CURRENCY})(?![a-z])")
_SUMS = libraries.pattern("(?i)total|sum|betrag|итого|合計|合计|합계")
_PAGE = libraries.pattern(r"[^\d:]{1,10}?([1-9]\d?)(?: [^\W\d]{1,3} |[页頁]? ?[/,，] ?共?)([1-9]\d{0,2})[页頁]?\W*")
_PART = libraries.pattern(r"(?<![\d.,/:])(\d+) [^\W\d]{1,3} (\d[\d,.]*\d)(?![\d/:])")
_NAMED_DAY = libraries.pattern(r"(?:\d\d?\w{0,2}\.? )?(?:de )?([^\W\d_]{3,})\.?(?: \d\d?\b)?")
# It is no part of a date, a time, an amount or a code.
_WHOLE_NUMBER = libraries.pattern(
    r"(?<![A-Za-z\d/.,+#-])(?<!\d:)(?:[1-9]\d{0,2}(?:[,.]\d{3})+|[1-9]\d{0,8}|0)(?![A-Za-z\d%年月日년월일]|[/.,:-]\d)"
)


def _numbers(text: str) -> list[int]:
    text = _NAMED_DAY.sub(lambda found: "day" if month_number(found[1]) else found[0], text)
    numbers = [int(re.sub(r"\D", "", each)) for each in _WHOLE_NUMBER.findall(text)]
    return numbers if _COUNTS.search(text) and len(numbers) == 1 else [n for n in numbers if not 1990 <= n < 2100]


def is_notice(text: str) -> bool:
    page = _PAGE.fullmatch(text)
    return int(page[1]) < int(page[2]) if page else len(text.split()) <= MOST_WORDS and bool(_NOTICE.search(text))


def count_in(text: str) -> int | None:
    """The number of a short line such as `Rows: 12` or `12 Zeilen`."""
    if len(text) > 60 or len(text.split()) > 6 or len(numbers := _numbers(text)) != 1:
        return None
    if _MONEY.search(text) or ((_SUMS.search(text) or is_like_a_balance(text)) and not _COUNTS.search(text)):
        return None
    is_at_an_end = re.match(r"\W*\d[\d.,]*\s*[^\W\d]\D*$|\D*[^\W\d]\D*[\d.,]+\W*$", text)
    return numbers[0] if is_at_an_end or _COUNTS.search(text) else None


def counts_rows(text: str) -> bool:
    return count_in(text) is not None and bool(_COUNTS.search(text))


def complaint(text: str, rows: int, others: Iterable[str]) -> str | None:
    """What a last line says is wrong with a file of so many rows. `others` has all of its last lines."""
    if is_notice(text):
        return "says that the file may be incomplete"
    # Under an unknown label, a smaller number is no sign of lost rows. Nor is a count of the debits alone.
    if (count := count_in(text)) is not None and count != rows:
        counts = [each for each in map(count_in, others) if each is not None]
        if count > rows or (_COUNTS.search(text) and rows not in (*counts, sum(counts))):
            return f"counts {count:,} rows, and the file has {rows:,}"
    if len(text.split()) <= MOST_WORDS and len(numbers := _numbers(text)) > 1 and rows in numbers:
        return SOME_ROWS if max(numbers) > rows and len(numbers) < 4 else None
    return None


def is_a_part(title: str, rows: int) -> bool:
    """Whether a title says, as in `Showing 50 of 5000 rows`, that the file's rows are not all."""
    found = _PART.search(title) if _COUNTS.search(title) else None
    return found is not None and int(found[1]) == rows < int(re.sub(r"\D", "", found[2]))
