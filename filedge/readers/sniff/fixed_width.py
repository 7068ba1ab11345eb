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

LOOKED_AT = 2_000  # lines
_RULE = re.compile(r"[\s=+|_-]+")


def looks_fixed(head: str) -> bool:
    lines = [line for line in head.splitlines()[:200] if line.strip()]
    delimited = sum(bool(re.search(r'[;\t|]|\D,\S|,"', line)) for line in lines)
    gapped = sum("  " in line.strip() for line in lines)
    length, alike = Counter(map(len, lines)).most_common(1)[0] if lines else (0, 0)
    return delimited * 2 < len(lines) and (
        gapped * 2 >= len(lines) or (length >= 16 and alike >= max(2, len(lines) - 2))
    )


def _blocks(lines: Sequence[str], since: int = 0) -> list[tuple[int, int]]:
    """The stretches in which some line has text."""
    used = bytearray(b" " * max(map(len, lines)))
    for line in set(lines):
        for word in re.finditer(r"\S+", line):
            used[word.start() : word.end()] = b"x" * len(word[0])
    return [found.span() for found in re.compile(b"x+").finditer(used, since)]


def _columns(lines: Sequence[str], header: str | None, since: int = 0) -> dict[str, Any]:
    blocks: list[tuple[int, int]] = []
    for start, end in _blocks([*lines, *([header] if header else [])], since):
        cells = [line[start:end] for line in lines]
        # One space is a gap between words, unless a name or a number stands after it.
        is_word = not header[start:end].strip() if header else not any(re.search(r"\d", cell) for cell in cells)
        is_time = all(re.match(r"\d\d:\d\d", cell) for cell in cells) and not (header and header[start:end].strip())
        after_number = (
            blocks and not header and all(line[blocks[-1][1] - 1 : blocks[-1][1]].isdigit() for line in lines)
        )
        if (
            blocks
            and start - blocks[-1][1] == 1
            and (is_time or (is_word and not after_number) or not any(map(str.strip, cells)))
        ):
            blocks[-1] = (blocks[-1][0], end)
        else:
            blocks.append((start, end))
    # A gap belongs to the cell that can grow into it: numbers grow to the left, text to the right.
    cuts = [since]
    for (_, end), (start, stop) in pairwise(blocks):
        cells = [line[start:stop] for line in lines if line[start:stop].strip()]
        grows_left = all(len(cell) == stop - start and cell[-1] != " " for cell in cells) and (
            any(cell[0] == " " for cell in cells) or all(re.fullmatch(r"-?[\d,']*[.,]\d+", cell) for cell in cells)
        )
        cuts.append((end + start + 1) // 2 if grows_left else start)
    cuts.append(max(len(line) for line in (*lines, header or "")))
    columns: dict[str, Any] = {}
    for number, (start, end) in enumerate(pairwise(cuts), 1):
        name = " ".join(header[start:end].split()) if header else ""
        label = name if name and name not in columns else f"column {number}"
        columns[label] = ({"source": name} if name else {}) | {"start": start + 1, "width": max(1, end - start)}
    return columns


def sniff_lines(top: Sequence[str]) -> SniffedStructure:
    numbered = [(at, line) for at, line in enumerate(top) if line.strip() and not _RULE.fullmatch(line)]
    numbered = numbered[: LOOKED_AT - 20] + numbered[LOOKED_AT - 20 :][-20:]
    if not numbered:
        raise DataError("the file is empty")
    lines = [line for _, line in numbered]
    note = "Cells were found by the gaps between them. Check each start and width against the partner's layout."
    codes = dict.fromkeys(line[0] for line in lines)
    if len(lines) > 2 and len(codes) > 1 and codes.keys() <= RECORD_NAMES.keys() and "D" in codes:
        items = {
            RECORD_NAMES[code]: {
                "match": {"start": 1, "width": 1, "equals": code},
                "columns": _columns([line for line in lines if line[0] == code], None, since=1),
            }
            for code in codes
        }
        return SniffedStructure(items, {}, [f"The first character marks {len(items)} record types.", note])

    def gaps(line: str) -> int:
        return len(re.findall(r"\S\s{2,}\S", line))

    typical = sorted(map(gaps, lines))[len(lines) // 2]
    is_row = [bool(re.search(r"\d", line)) and (gaps(line) > 0 or not typical) for line in lines]
    first = is_row.index(True) if any(is_row) else 1
    last = len(lines) - is_row[::-1].index(True) if any(is_row) else len(lines)
    body = [line for line in lines[first:last] if not looks_like_totals(re.split(r"\s{2,}", line.strip()))] or lines
    header = lines[first - 1] if 0 < first < len(lines) and len(lines[first - 1].split()) > 1 else None
    header = (
        header
        if header and not re.search(r"\d\d", header) and len(_blocks([*body, header])) >= len(_blocks(body)) - 1
        else None
    )
    source = {"skip_lines": numbered[first][0]} if first and not header and first < len(lines) else {}
    return SniffedStructure({"": {"columns": _columns(body, header)}}, source, [note])
