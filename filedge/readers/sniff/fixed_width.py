"""Where the cells of a fixed-width sample stand, going by the positions that are blank on every line."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from filedge.errors import DataError
from filedge.readers.protocol import SniffedStructure
from filedge.readers.sniff.table import RECORD_NAMES
from filedge.readers.tabular.non_data_lines import looks_like_totals

Span = tuple[int, int]  # start and end
LOOKED_AT = 2_000  # lines
LAST_LINES = 20  # of those, so that a trailer is seen
_RULE = re.compile(r"[\s=+|_-]+")


def looks_fixed(head: str) -> bool:
    lines = [line for line in head.splitlines()[:200] if line.strip()]
    delimited = sum(bool(re.search(r'[;\t|]|\D,\S|,"', line)) for line in lines)
    gapped = sum("  " in line.strip() for line in lines)
    length, alike = Counter(map(len, lines)).most_common(1)[0] if lines else (0, 0)
    return delimited * 2 < len(lines) and (
        gapped * 2 >= len(lines) or (length >= 16 and alike >= max(2, len(lines) - 2))
    )


def _blocks(lines: Sequence[str], since: int = 0) -> list[Span]:
    """The stretches in which some line has text."""
    used = bytearray(b" " * max(map(len, lines)))
    for line in set(lines):
        for word in re.finditer(r"\S+", line):
            used[word.start() : word.end()] = b"x" * len(word[0])
    return [found.span() for found in re.compile(b"x+").finditer(used, since)]


def _continues(previous: Span, block: Span, lines: Sequence[str], header: str | None) -> bool:
    """Whether two blocks are one cell. One space is a gap between words, unless a name or a number stands after it."""
    (_, previous_end), (start, end) = previous, block
    if start - previous_end != 1:
        return False
    cells = [line[start:end] for line in lines]
    if not any(map(str.strip, cells)):
        return True  # the next word of a name in the header
    if header:
        return not header[start:end].strip()
    is_time = all(re.match(r"\d\d:\d\d", cell) for cell in cells)
    is_word = not any(re.search(r"\d", cell) for cell in cells)
    after_number = all(line[previous_end - 1 : previous_end].isdigit() for line in lines)
    return is_time or (is_word and not after_number)


def _cell_spans(lines: Sequence[str], header: str | None, since: int) -> list[Span]:
    spans: list[Span] = []
    for block in _blocks([*lines, header or ""], since):
        if spans and _continues(spans[-1], block, lines, header):
            spans[-1] = (spans[-1][0], block[1])
        else:
            spans.append(block)
    return spans


def _is_right_aligned(lines: Sequence[str], start: int, end: int) -> bool:
    cells = [line[start:end] for line in lines if line[start:end].strip()]
    if not all(len(cell) == end - start and cell[-1] != " " for cell in cells):
        return False
    return any(cell[0] == " " for cell in cells) or all(re.fullmatch(r"-?[\d,']*[.,]\d+", cell) for cell in cells)


def _boundaries(lines: Sequence[str], header: str | None, since: int) -> list[int]:
    """A gap belongs to the cell that can grow into it: numbers grow to the left, text to the right."""
    inner = [
        (previous_end + start + 1) // 2 if _is_right_aligned(lines, start, end) else start
        for (_, previous_end), (start, end) in pairwise(_cell_spans(lines, header, since))
    ]
    return [since, *inner, max(map(len, [*lines, header or ""]))]


def _columns(lines: Sequence[str], header: str | None, since: int = 0) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for number, (start, end) in enumerate(pairwise(_boundaries(lines, header, since)), 1):
        name = " ".join(header[start:end].split()) if header else ""
        label = name if name and name not in columns else f"column {number}"
        columns[label] = ({"source": name} if name else {}) | {"start": start + 1, "width": max(1, end - start)}
    return columns


def _record_types(lines: Sequence[str]) -> dict[str, Any]:
    """An item for each code, where every line starts with one such as H, D or T."""
    codes = dict.fromkeys(line[0] for line in lines)
    are_known = "D" in codes and codes.keys() <= RECORD_NAMES.keys()
    if not are_known or len(codes) < 2 or len(lines) < 3:
        return {}
    return {
        RECORD_NAMES[code]: {
            "match": {"start": 1, "width": 1, "equals": code},
            "columns": _columns([line for line in lines if line[0] == code], None, since=1),
        }
        for code in codes
    }


def _body_span(lines: Sequence[str]) -> Span:
    """From the first row to the last. A row has a digit, and gaps if most lines have them."""
    gaps = [len(re.findall(r"\S\s{2,}\S", line)) for line in lines]
    median = sorted(gaps)[len(lines) // 2]
    rows = [at for at, line in enumerate(lines) if re.search(r"\d", line) and (gaps[at] or not median)]
    return (rows[0], rows[-1] + 1) if rows else (1, len(lines))


def _is_header(line: str, body: Sequence[str]) -> bool:
    """A title would bridge the gaps between the cells. A long name may bridge one."""
    if len(line.split()) < 2 or re.search(r"\d\d", line):
        return False
    return len(_blocks([*body, line])) >= len(_blocks(body)) - 1


def sniff_lines(top: Sequence[str]) -> SniffedStructure:
    numbered = [(at, line) for at, line in enumerate(top) if line.strip() and not _RULE.fullmatch(line)]
    numbered = numbered[: LOOKED_AT - LAST_LINES] + numbered[LOOKED_AT - LAST_LINES :][-LAST_LINES:]
    if not numbered:
        raise DataError("the file is empty")
    lines = [line for _, line in numbered]
    note = "Cells were found by the gaps between them. Check each start and width against the partner's layout."
    if items := _record_types(lines):
        return SniffedStructure(items, {}, [f"The first character marks {len(items)} record types.", note])
    first, end = _body_span(lines)
    body = [line for line in lines[first:end] if not looks_like_totals(re.split(r"\s{2,}", line.strip()))] or lines
    has_preamble = 0 < first < len(lines)
    header = lines[first - 1] if has_preamble and _is_header(lines[first - 1], body) else None
    source = {"skip_lines": numbered[first][0]} if has_preamble and not header else {}
    return SniffedStructure({"": {"columns": _columns(body, header)}}, source, [note])
