"""The sizes past which a file is refused. docs/guarantees.md lists them."""

from filedge.errors import DataError

CHUNK_BYTES = 4 << 20
EXCERPT_LINES = 600
MAX_RECORD_BYTES = 16 << 20
MAX_CELLS = 16_384
MAX_TITLE_LINES = 1_000
MAX_JSON_DEPTH = 64
# These three are what fits in 2 GB of memory. A JSON value takes up to 280 bytes, and a cell 150.
MAX_DOCUMENT_BYTES = 64 << 20
MAX_JSON_VALUES = 5_000_000
MAX_WORKBOOK_CELLS = 10_000_000
MAX_RATIO = 250
RATIO_APPLIES_PAST = 64 << 20


def too_long(line: int) -> DataError:
    return DataError(f"this record is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB", line)


def check_cells(count: int, line: int | None) -> None:
    if count > MAX_CELLS:
        raise DataError(f"{count:,} columns are more than the limit of {MAX_CELLS:,}", line)


def check_ratio(unpacked: int, packed: int) -> None:
    if unpacked > max(RATIO_APPLIES_PAST, MAX_RATIO * packed):
        raise DataError(
            f"it unpacks to more than the limit of {MAX_RATIO} times its size", advice="If you trust it, unpack it."
        )
