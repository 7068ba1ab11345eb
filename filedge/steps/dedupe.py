"""`dedupe`: give each row a key. The join that follows picks the rows to keep."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Literal

from filedge.definition.items import Columns
from filedge.definition.model import AnyCase, Names
from filedge.definition.options import Effect, unknown_columns
from filedge.definition.yaml.document import Flaw
from filedge.libraries import np, pa
from filedge.rows.arrays import present
from filedge.rows.batch import Rows
from filedge.rows.keys import Keys, digests_of, namespace_of
from filedge.steps.protocol import Step, Verdict


class Dedupe(Step):
    """Drops rows whose key was seen before. Earlier files count too, and keys compare by their typed values."""

    by: Names = ()
    """The columns of the key; a row with a null in one is nobody's duplicate. Default: the whole row, nulls too."""
    within: Annotated[Literal["all_files", "file"], AnyCase] = "all_files"
    """Whether the keys of earlier files count."""

    def effect(self, columns: Columns) -> Effect:
        whole_row = [name for name, column in columns.items() if column.origin != "file_name"]
        return Effect(
            groups=True, key=tuple(sorted(set(self.by or whole_row or columns))), remembers=self.within == "all_files"
        )

    def flaws(self, columns: Columns) -> Iterator[Flaw]:
        yield from unknown_columns(((("by", at), name) for at, name in enumerate(self.by)), columns)

    def run(self, rows: Rows) -> Verdict:
        names = self.effect(rows.columns).key
        parts = [rows.typed(name) for name in names]
        filled = [present(part.values) for part in parts]
        keyed = (np.logical_and if self.by else np.logical_or).reduce(filled)
        for part in parts:
            for invalid in part.invalid.values():
                keyed = keyed & ~invalid
        values = [part.values for part in parts]
        if self.within == "file":
            return Verdict(keys=Keys(None, digests_of([*values, pa.array(rows.files)]), keyed))
        return Verdict(keys=Keys(namespace_of(rows.item, names), digests_of(values), keyed))
