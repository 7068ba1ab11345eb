"""The words for totals and balances. They settle what a row's shape and its figures leave open."""

import re

from filedge import libraries
from filedge.rows.convert.numbers import CURRENCY

_TOTAL_WORDS = (
    "totals?|totale[ns]?|totaa?l|totaux|totalt|sum|summe|summa|suma|somme|soma|subtotaal|gesamt(?:summe|betrag)?"
    "|zwischensumme|endsumme|insgesamt|razem|ogółem|celkem|spolu|összesen|yhteensä|toplam|ukupno|skupaj|kokku|jumlah"
    "|итого|всего|разом|усього|всього|общо|σύνολο|合計|合计|总计|總計|小計|小计|합계|총계|소계|รวม|סה.כ|المجموع"
)
_PREFIXES = "grand|sub|sous|net|overall|report|batch|file|page"
LABEL_WORDS = f"{_TOTAL_WORDS}|{_PREFIXES}".split("|")
_QUALIFIERS = r"amounts?|sum|due|paid|net|gross|all|general|général|geral|records|rows|items|count|debits?|credits?"
# In the syntax that Python and RE2 share.
TOTALS_START = rf"(?i)^[\s*=-]*(?:(?:{_PREFIXES})[\s-]?)?(?:{_TOTAL_WORDS})"
TOTALS_LABEL = (
    rf"{TOTALS_START}(?:\s+(?:{_QUALIFIERS}|for .*|of .*|\(.*\)))?(?:[\s*=.]*|\s*:.*)$"
    r"|^.*\S (?:sub)?totals?:?$"  # as spreadsheets label their subtotals
)
LABEL_ENDS = ("al", "ls", "l:", "s:")
_BALANCE_WORDS = (
    r"(?:opening|closing|beginning|starting|ending|final|previous) balance|balance (?:[bc]/[fd]|brought|carried)"
    r"|(?:anfangs|end|start|schluss|begin|eind)(?:saldo|bestand)|(?:alter|neuer) (?:saldo|kontostand)|kontostand"
    r"|(?:ancien|nouveau) solde|solde (?:initial|final|précédent)|saldo (?:ini[cz]iale?|finale?|anterior)"
)
# It may say when, or in what currency. `Final balance for invoice 12` is a row.
_WHEN = r"(?: (?:as of|at|on|am|zum|per|au|al)(?: \w+)? \d[\w ,./-]*)"
BALANCE_LABEL = libraries.pattern(rf"(?i)(?:{_BALANCE_WORDS})(?: forward| down)?{_WHEN}?[\W\d]*(?:{CURRENCY})?\W*$")
_BALANCE_STEMS = (
    "balance|sald|solde|bestand|kontostand|egyenleg|zůstatek|zostatok|bakiye|остаток|залишок|υπόλοιπο|יתרה|الرصيد"
    "|残高|余额|餘額|잔액|ยอดคงเหลือ"
)
# These two are for RE2.
LOOSE_LABEL = (
    rf"(?i)(?:^|\PL)(?:sub|sous)?(?:{_TOTAL_WORDS})(?:$|\PL)|gesamt|итог|[合總总小累][計计]|รวม|{_BALANCE_STEMS}"
)
STRICT_LABEL = rf"{TOTALS_LABEL}|^(?:{_BALANCE_WORDS})(?: forward| down)?{_WHEN}?\PL*$"
_LIKE_A_BALANCE = libraries.pattern(_BALANCE_STEMS, re.IGNORECASE)


def is_like_a_balance(label: str) -> bool:
    return bool(_LIKE_A_BALANCE.search(label))
