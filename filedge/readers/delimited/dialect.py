"""Dialects of delimited text: which one a file has, and the same text as standard CSV, line for line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterator
from functools import cached_property
from itertools import chain

from msgspec import Struct

from filedge import libraries
from filedge.errors import DataError
from filedge.libraries import np
from filedge.readers import limits
from filedge.readers.delimited.options import SEPARATORS, Delimited
from filedge.readers.sniff.table import separator_of
from filedge.readers.tabular.quoting import Scan, has_only_whole_quotes

Blocks = Iterator[tuple[bytes, bool]]

QUOTES = {"double": b'"', "single": b"'", "none": b""}
STAND_IN = "\x1f"  # for a separator of several bytes
LOOKED_AT = 1 << 20  # bytes
_ESCAPE = libraries.pattern(rb"""\\["',;|\t]""")
_NO_ESCAPE = libraries.pattern(rb"\\[A-MO-Za-mo-qsu-z]")  # as a path has
_OPENING_APOSTROPHE = libraries.pattern(rb"'(?<![^,;|\t\r\n ]')(?<!\w ')")
_TAB_BY_A_QUOTE = libraries.pattern(rb'\t(?:(?<="\t)[,;|\r\n]|(?<=[,;|]\t)")')
_PADS_AND_ESCAPES = libraries.pattern(rb'=(?=")|(?<=[,;|])[ \t]+(?=")|(?<=")[ \t]+(?=[,;|])|\\"(?![,;|\t\r\n])')
_LONG_SEPARATOR = libraries.pattern(r"[|~^#@*$%&+=!:;,<>¦§]{2,8}|[¦§，；]")


class Dialect(Struct, frozen=True, dict=True):
    """Any dialect allows spaces and tabs round a quoted cell, and the ="007" that keeps a spreadsheet from a number."""

    separator: str
    quote: str = "double"
    backslash_escapes: bool = False

    @cached_property
    def standard_separator(self) -> str:
        return self.separator if len(self.separator.encode()) == 1 else STAND_IN

    @property
    def options(self) -> dict[str, str | bool]:
        """Its quoting, as pipeline.yaml declares it."""
        quote: dict[str, str | bool] = {} if self.quote == "double" else {"quote": self.quote}
        return quote | ({"backslash_escapes": True} if self.backslash_escapes else {})

    @cached_property
    def _special_cells(self) -> re.Pattern[bytes]:
        """Those that standard CSV spells otherwise."""
        end, quote = re.escape(self.standard_separator.encode()), QUOTES[self.quote]
        pad = rb"[ \t]*+" if self.separator not in " \t" else rb" *+" * (self.separator == "\t")
        plain, forms = rb"[^%b\r\n]" % end, []
        if quote:
            inside = rb"[^%b\\]++|%b%b|\\.?" if self.backslash_escapes else rb"[^%b]++|%b%b"
            opened = rb"%b=?%b(?P<inside>(?:%b)*+)" % (pad, quote, inside % (quote, quote, quote))
            forms.append(rb"%b(?:%b%b(?!%b)|(?P<open>\Z))" % (opened, quote, pad, plain))
        if self.backslash_escapes:
            forms.append(rb'(?!")(?:[^%b\r\n\\]*+\\.)++%b*+' % (end, plain))
        if quote != b'"':
            forms.append(rb'[^%b\r\n"]*+"%b*+' % (end, plain))
        return re.compile(rb"(?<!%b)(?:%b)" % (plain, b"|".join(forms)), re.DOTALL)

    def as_standard(self, data: bytes, last: bool) -> tuple[bytes, bytes]:
        """Whole lines as standard CSV, and the rest from a quoted cell that goes on past them."""
        own, standard, quote = self.separator.encode(), self.standard_separator.encode(), QUOTES[self.quote]
        escape = re.compile(rb"""\\([\\"'\r\n%b])|%b""" % (re.escape(standard), quote * 2 or b"(?!)"))
        rest = b""

        def rewritten(cell: re.Match[bytes]) -> bytes:
            nonlocal rest
            if cell.lastgroup == "open":
                rest = b"" if last else cell[0].replace(standard, own)
                return b'"' + cell["inside"].replace(b'"', b'""') if last else b""
            text = cell["inside"] if cell.lastgroup else cell[0]
            if self.backslash_escapes and b"\\" in text:
                text = escape.sub(lambda found: found[1] or quote, text)
            elif cell.lastgroup:
                text = text.replace(quote * 2, quote)
            return b'"%b"' % text.replace(standard, own).replace(b'"', b'""')

        return self._special_cells.sub(rewritten, data.replace(own, standard)), rest

    def standard_blocks(self, blocks: Blocks, *, declared: bool) -> Blocks:
        rest = b""
        for block, last in blocks:
            data = rest + block
            if self.separator != self.standard_separator and STAND_IN.encode() in block:
                raise DataError("it has the control character U+001F beside a separator of several characters")
            if self.quote == "none" and not declared and _quoted_cell(self).search(data):
                raise DataError("some of its quotes are text, and some enclose cells", advice="Set source.quote.")
            end = len(data) if last else max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            text, rest = self.as_standard(data[:end], last)
            rest += data[end:]
            if len(rest) > limits.MAX_RECORD_BYTES:
                raise DataError(f"a record is longer than the limit of {limits.MAX_RECORD_BYTES >> 20} MiB")
            yield text, last


def standard_blocks(
    blocks: Blocks, options: Delimited, plain_headers: Container[bytes] = ()
) -> tuple[Dialect | None, Blocks]:
    """A file's dialect, unless that is standard CSV, and its text as standard CSV.

    `plain_headers` has first lines that are known to have a separator of one byte.
    """
    head, last = next(blocks)
    whole = last and len(head) <= LOOKED_AT
    top = head if whole else head[: head.rfind(b"\n", 0, LOOKED_AT) + 1]
    long = None if top[: top.find(b"\n") + 1] in plain_headers else _long_separator(top, options.separator)
    dialect = _dialect_of(top, whole, long, options)
    blocks = chain([(head, last)], blocks)
    return dialect, dialect.standard_blocks(blocks, declared=dialect.quote == options.quote) if dialect else blocks


def _dialect_of(top: bytes, whole: bool, long: str | None, options: Delimited) -> Dialect | None:
    """The expected one if it finds no fault, and else the one that gives the most well-formed records."""
    is_declared = options.backslash_escapes or options.quote in ("single", "none")
    if not (long or is_declared or _may_have_a_dialect(top)):
        return None
    separator = long or options.separator or ""
    if not separator or separator.encode() not in top:
        separator = separator_of(_PADS_AND_ESCAPES.sub(b"", top).decode(errors="replace"), SEPARATORS)
    best, best_text, most = None, top, -1
    for dialect in _candidates(top, whole, separator, options):
        text, rest = dialect.as_standard(top, whole)
        count, has_faults = _well_formed(Scan(text, dialect.standard_separator))
        if count > most:
            best, best_text, most = dialect, text + rest, count
            if not has_faults:
                break
    return None if best == Dialect(separator) and best_text == top and not long else best


def _candidates(top: bytes, whole: bool, separator: str, options: Delimited) -> Iterator[Dialect]:
    """The likeliest first."""
    padded, quotes = Dialect(separator), list[str]((options.quote or "double", "double"))
    if options.quote == "single" and not _quoted_cell(Dialect(separator, "single")).search(top):
        quotes.reverse()
    if not options.quote and not _quoted_cell(padded).search(top):
        wrapped = len(_quoted_cell(Dialect(separator, "single")).findall(top))
        are_usual = wrapped > 1 and wrapped * 2 >= top.count(b"\n")
        as_it_is = Scan(top.replace(separator.encode(), padded.standard_separator.encode()), padded.standard_separator)
        quotes = ["single"] * are_usual + quotes + ["single"] * bool(wrapped)
        quotes += ["none"] * _has_quotes_as_text(as_it_is, whole)
    for quote in dict.fromkeys(quotes):
        # An apostrophe that closes no cell is text, so one after a backslash would never show as a fault.
        expected = options.backslash_escapes or (quote == "single" and not options.quote and b"\\'" in top)
        yield Dialect(separator, quote, expected)
        if b"\\" in top and (expected or b'\\"' in top or not _NO_ESCAPE.search(top.replace(b"\\\\", b""))):
            yield Dialect(separator, quote, not expected)


def _may_have_a_dialect(top: bytes) -> bool:
    """It is cheap, and false for nearly every file that is standard."""
    if (b"\\" in top and _ESCAPE.search(top)) or (b"'" in top and _OPENING_APOSTROPHE.search(top)):
        return True
    return b'"' in top and bool((b"\t" in top and _TAB_BY_A_QUOTE.search(top)) or not has_only_whole_quotes(top))


def _long_separator(top: bytes, declared: str | None) -> str | None:
    """One that most of the first lines have equally often, and that is the only separator on the first of them."""
    if declared and declared.encode() in top:
        return declared if len(declared.encode()) > 1 else None
    lines = [line for line in top[:4096].decode(errors="ignore").splitlines()[:30] if line.strip()]
    for at, line in enumerate(lines[:10]):
        if len(runs := set[str](_LONG_SEPARATOR.findall(line))) == 1 and not re.search(",,|;;|\t", line):
            [run] = runs
            names = line.split(run)
            alike = sum(each.count(run) == len(names) - 1 for each in lines[at:])
            # In a row of values, ",$" and ";+" are a separator and a sign.
            is_whole = run == run[::-1] or not re.search(r"\d|[,;]", line)
            if is_whole and all(names[:-1]) and not re.search("[,;|]", "".join(names)) and alike * 2 > len(lines) - at:
                return run if alike > 1 or len(lines) == 1 else None
    return None


def _quoted_cell(dialect: Dialect) -> re.Pattern[bytes]:
    end, quote = re.escape(dialect.separator.encode()), QUOTES[dialect.quote] or b'"'
    return re.compile(rb"(?:^|%b)[ \t]*=?%b(?:[^%b\\]|%b%b|\\.?)*+%b[ \t]*(?=%b|\r|$)" % (end, *[quote] * 5, end), re.M)


def _has_quotes_as_text(scan: Scan, whole: bool) -> bool:
    """Of a file with no quoted cell. Between commas, an unclosed quote or "x"y is more likely to be a fault."""
    if scan.unclosed is None and not len(scan.strays):
        return False
    if scan.separator not in b",;":
        return scan.data.endswith((b"\n", b"\r")) or not whole or len(scan.strays) > 0
    cells = re.findall(rb'(?<![^%c\r\n])"[^%c\r\n]*' % (scan.separator, scan.separator), scan.data)
    return all(re.match(rb'"[^"]*"\W', cell) for cell in cells)


def _well_formed(scan: Scan) -> tuple[int, bool]:
    """How many records have sound quotes and the usual width, and whether any has bad quotes or is wider."""
    widths, sound = scan.widths(), np.ones(len(scan.bounds) - 1, bool)
    faults = scan.strays if scan.unclosed is None else np.append(scan.strays, scan.unclosed)
    sound[np.searchsorted(scan.bounds, faults, "right") - 1] = False
    [(usual, count)] = Counter(widths[sound & (widths > 1)].tolist()).most_common(1) or [(1, 0)]
    return count, bool(len(faults) or (widths > usual).any())
