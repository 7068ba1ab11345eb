"""What the commands that check a file, or a pipeline's environment, give."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from filedge.results.errors import ErrorReport
from filedge.results.files import LoadedFile


class RowFault(Struct, frozen=True):
    """One thing wrong with one row."""

    line: int
    item: str
    step: str
    column: str | None
    value: str | None
    reason: str


class Validation(LoadedFile, frozen=True, kw_only=True):
    valid: bool  # it has no fault at all
    loads: bool  # a run would deliver it, perhaps with dead letters
    errors: Sequence[ErrorReport]  # why a run would fail it
    file_faults: Sequence[str]  # the messages of those, if they are about the file as a whole
    faults: Sequence[RowFault]


class PreviewedItem(Struct, frozen=True):
    types: Mapping[str, str]  # by column
    rows: Any  # a pyarrow.Table of the first rows, with `_source_row`
    text: Sequence[Sequence[str | None]]  # the same rows, each value in its plain spelling


class Preview(Struct, frozen=True):
    file: LoadedFile
    items: Mapping[str, PreviewedItem]


class HealthCheck(Struct, frozen=True):
    name: str
    ok: bool
    detail: str
    exit_code: int


class Health(Struct, frozen=True):
    ok: bool
    checks: Sequence[HealthCheck]

    @property
    def exit_code(self) -> int:
        return max(check.exit_code for check in self.checks)
