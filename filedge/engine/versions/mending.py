"""Which failed or held files an arrival takes the place of."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property, partial

from filedge.audit import failures
from filedge.audit.intake import arrivals
from filedge.audit.records import Arrival
from filedge.definition.model import is_uri
from filedge.engine.planned_file import PlannedFile
from filedge.engine.versions.compare import Comparer, key_hasher
from filedge.engine.versions.file_rows import FileRows, read_rows
from filedge.engine.versions.history import History
from filedge.engine.versions.incoming import Incoming
from filedge.engine.versions.names import Naming, adds_words, has_a_higher_version, naming
from filedge.engine.versions.policy import Action, Ruling
from filedge.errors import DataError
from filedge.libraries import Ints, np
from filedge.readers.protocol import SourceFile
from filedge.readers.text import TextFormat
from filedge.results.files import FailureState
from filedge.sources.entries import Changed
from filedge.sources.periods import Periods


def _line_hashes(planned: PlannedFile) -> Ints:
    """Of the lines of its text, with 0 for a blank one. It is empty if the file is no text."""
    parts = [np.zeros(0, np.int64)]
    with suppress(DataError), planned.file.opened() as stream:
        for block, _ in TextFormat(format="text").blocks(SourceFile(0, planned.name, planned.size, stream)):
            parts.append(np.fromiter((hash(line.strip()) for line in block.splitlines()), np.int64))
    return np.concatenate(parts)


class Mending:
    def __init__(self, history: History, periods: Periods, file: Incoming, ruling: Ruling) -> None:
        self.history, self.periods, self.file, self.arrival = history, periods, file, file.arrival
        self.ruling = ruling

    @cached_property
    def _rows(self) -> FileRows:
        return read_rows(self.history.definition, self.file.planned, self.history.cancel)

    def _has_most_lines_of(self, failed: Arrival) -> bool:
        """Its rows and its header count. Titles and footers do not, since every day's file has them."""
        if failed.deaths or not (old := self.history.originals.of_arrival(failed)):
            return False
        if old.file.size and self.file.planned.file.starts_with(old.size, old.hash):  # it was a stalled upload
            return True
        if (rows := read_rows(self.history.definition, old, self.history.cancel)).count:
            return 2 * (Comparer(self._rows, ()).with_(rows).shared + 1) > rows.count + 1
        new = _line_hashes(self.file.planned)
        aside = new[[line - 1 for line in self._rows.set_aside if line <= len(new)]]
        lines = np.setdiff1d(_line_hashes(old), np.append(aside, 0))
        return bool(2 * np.isin(lines, new).sum() > len(lines))

    def _stands_in_for(self, failed: Arrival) -> bool:
        """Of a later version. An empty one does not, nor does a `_refunds` that has none of the failed file's keys."""
        if self._rows.count and not (self.history.compares and adds_words(self.arrival.name, failed.name)):
            return True
        if failed.deaths or not (old := self.history.originals.of_arrival(failed)):
            return bool(self._rows.count)
        definition = self.history.definition
        by_key = partial(read_rows, definition, cancel=self.history.cancel, hasher=key_hasher(definition))
        keys = by_key(old)
        return not keys.count or bool(Comparer(by_key(self.file.planned), ()).with_(keys).shared)

    def _may_clear(self, failed: Arrival, state: FailureState) -> bool:
        """Whether what becomes of the arrival says anything of that file."""
        action, name = self.ruling.action, self.arrival.name
        if action in (Action.DUPLICATE, Action.PASS_OVER):
            is_another_days = any(each.is_other_period for each in self.ruling.files)
            return not is_another_days and (name == failed.name or has_a_higher_version(name, failed.name))
        # A held file may be an addition, so only a correction answers for it.
        return state is not FailureState.HELD or action is Action.SUPERSEDE

    def _is_sent_anew(self, failed: Arrival) -> bool:
        """Of one at its path: whether that was the start of an upload, or each file there stands for the last."""
        if failed.size == 0 or self.history.definition.source.on_resend == "supersede":
            return True
        return self.file.planned.file.starts_with(failed.size, failed.file_hash)

    def _mends(self, failed: Arrival, state: FailureState) -> bool:
        new, found = self.arrival, self.periods.of(failed.name, failed.at)
        period, own = found.text if found else None, None if self.periods.column else self.file.period_text
        is_at_its_path, relation = failed.name == new.name, naming(new.name, failed.name)
        if failed.file_hash == new.file_hash:  # it has come again, or has been renamed
            is_gone = not is_uri(failed.path) and not os.path.exists(failed.path)
            return is_at_its_path or (is_gone and period in (None, own))
        if state is FailureState.DISMISSED or period != own or relation is Naming.UNRELATED:
            return False
        if is_at_its_path and self._is_sent_anew(failed):
            return True
        if not self._may_clear(failed, state):
            return False
        if period:
            return relation is Naming.LATER_VERSION and self._stands_in_for(failed)
        # A held file may be a window that has moved on, whose first rows the next one lacks.
        return state is not FailureState.HELD and self._has_most_lines_of(failed)

    def mended(self, names: Collection[str]) -> Iterator[Arrival]:
        """`names` are those that may be its versions'."""
        audit, new = self.history.audit, self.arrival
        for failed in arrivals.failed_like(audit, names, new.file_hash):
            state = failures.state_of(audit, failed.file_hash, failed.name) or FailureState.FAILED
            with suppress(Changed):
                if failed.number < new.number and self._mends(failed, state):
                    yield failed
