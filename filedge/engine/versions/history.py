"""Gathering what `classify` goes by: the loaded files that an arrival may have to do with, and how it compares."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import cast

from msgspec.structs import replace

from filedge.audit import loads
from filedge.audit.intake import arrivals, fingerprints
from filedge.audit.records import Load, Outcome, StoredLoad
from filedge.cancellation import CancelToken
from filedge.definition.pipeline import Definition
from filedge.engine.graph.batches import from_name
from filedge.engine.graph.join import BatchState
from filedge.engine.versions import compare
from filedge.engine.versions.classify import Comparison, Earlier, Facts
from filedge.engine.versions.compare import Comparer, Differences
from filedge.engine.versions.file_rows import FileRows, Hasher, hashes_of, read_rows, typing_id
from filedge.engine.versions.incoming import Incoming
from filedge.engine.versions.names import Naming, has_a_higher_version, naming
from filedge.engine.versions.originals import Originals
from filedge.engine.versions.policy import compares_rows
from filedge.engine.versions.screen import RECENT
from filedge.errors import DataError
from filedge.libraries import Ints, np
from filedge.results.files import LoadState
from filedge.sources.entries import Changed

MOST_ROWS = 2_000_000  # of the earlier files at a path, past which only their first and last rows are looked for
MOST_TWINS = 50
MOST_REFRESHED_BYTES = 256 << 20  # in one run


def _name_values(definition: Definition, name: str) -> object:
    columns = (each for item in definition.items.values() for each in item.columns.items())
    with suppress(DataError):
        return [from_name(name, *each) for each in columns if each[1].origin == "file_name"]
    return name


def _hashes_in(columns: Mapping[str, Sequence[str]], state: BatchState) -> Ints:
    return hashes_of(state, columns.get(state.item))


class History:
    def __init__(self, originals: Originals, cancel: CancelToken | None) -> None:
        self.originals, self.audit, self.cancel = originals, originals.audit, cancel
        self.definition = originals.pipeline.definition
        self.appended, self.compares = compare.appended_items(self.definition), compares_rows(self.definition)

    @cached_property
    def typing(self) -> str:
        return typing_id(self.definition)

    def rows_of(self, load: Load, hasher: Hasher = hashes_of, definition: Definition | None = None) -> FileRows | None:
        """None if its original is gone, or can no longer be read."""
        with suppress(Changed):
            if planned := self.originals.of_load(load):
                rows = read_rows(definition or self.definition, planned, self.cancel, hasher)
                return rows if rows.count == load.counts.read or not rows.errors else None
        return None

    def refresh_fingerprints(self) -> None:
        """Of the recent files that were loaded before Filedge kept any, or under other columns."""
        outdated, room = [], MOST_REFRESHED_BYTES
        for each in fingerprints.recent(self.audit, RECENT) if self.compares else ():
            if each.typing != self.typing and room > 0:
                outdated.append(each)
                room -= each.size
        if outdated:
            with self.audit.transaction():  # first, so that a file which kills the process is not tried for ever
                fingerprints.keep(self.audit, self.typing, {each.delivery: each.fingerprint for each in outdated})
            files = loads.by_id(self.audit, (each.delivery for each in outdated))
            found = {id: rows.fingerprint for id, each in files.items() if (rows := self.rows_of(each.load))}
            with self.audit.transaction():
                fingerprints.keep(self.audit, self.typing, found)

    # Which files

    def _at_path(self, file: Incoming) -> list[StoredLoad]:
        """Those of its own folder come first, since files of one name in two watched directories each grow."""
        needs_all = (self.compares and self.appended) or self.definition.source.on_resend == "supersede"
        found = loads.at_path(self.audit, file.arrival.name, RECENT if needs_all else 8)
        # If the last file there was a duplicate, the one that it repeats stands for it.
        last = arrivals.previous_at_its_path(self.audit, file.arrival)
        repeated = loads.by_id(self.audit, [last.delivery or ""]) if last and last.outcome is Outcome.DUPLICATE else {}
        own = sorted(found, key=lambda each: each.load.facts.path != file.arrival.path)
        return [*(e for e in repeated.values() if e.is_delivered and e.load.name != file.arrival.name), *own]

    def _has_the_rows_of(self, file: Incoming, load: Load) -> bool:
        """As it has if that file has only been saved again."""
        old = self.rows_of(load)
        return bool(old and Comparer(read_rows(self.definition, file.planned, self.cancel), ()).with_(old).is_same)

    def _versions(self, file: Incoming, names: Collection[str]) -> Iterator[tuple[StoredLoad, Naming]]:
        name, found = file.arrival.name, loads.in_period(self.audit, file.period_text, names)
        gone = [each for each in found if each.state is LoadState.SUPERSEDED]
        # Its own path has had a version before, so the others are no newer for having longer names.
        own = [each.load for each in gone if each.load.name == name]
        is_renamed = not any(each.is_delivered and each.load.name == name for each in found)
        is_overwritten = bool(own) and not (is_renamed and self._has_the_rows_of(file, own[0]))
        # A _v3 that was a duplicate of the first version makes that one later than a _v2.
        repeats = arrivals.duplicates_of(self.audit, (each.load.id for each in found))
        later = {each.delivery for each in repeats if has_a_higher_version(each.name, name)}
        for each in found:
            relation = Naming.EARLIER_VERSION if each.load.id in later else naming(name, each.load.name)
            yield each, Naming.LATER_VERSION if is_overwritten else relation
        for each in loads.at_places(self.audit, {each.load.sequence for each in gone}):
            if each.load.name not in names and each.load.period == file.period_text:  # as _v2 is to _corrected
                yield each, Naming.LATER_VERSION if is_overwritten else Naming.PERHAPS_A_VERSION

    def _earlier(
        self, file: Incoming, found: Sequence[StoredLoad], namings: dict[str, Naming], latest: str | None
    ) -> list[Earlier]:
        arrival, period, values = file.arrival, file.period_text, _name_values(self.definition, file.arrival.name)
        return [
            Earlier(
                stored,
                at_its_path=load.name == arrival.name or load.id == latest,
                has_its_name=load.name == arrival.name,
                naming=namings.get(load.id, Naming.UNRELATED),
                is_other_period=bool(period and load.period) and period != load.period,
                came_later=load.arrival > arrival.number,
                same_bytes=load.file_hash == arrival.file_hash and _name_values(self.definition, load.name) == values,
            )
            for stored in {each.load.id: each for each in found}.values()
            for load in [stored.load]
        ]

    # How they compare

    def _by_bytes(self, file: Incoming, earlier: list[Earlier]) -> None:
        """With the latest files at its path, for as long as it starts with them."""
        new = file.planned.file
        for at, each in enumerate(earlier):
            load = each.load
            if not each.at_its_path or not (each.stored.is_delivered or at == 0):
                break
            if new.starts_with(load.size, load.file_hash):
                earlier[at] = replace(each, is_extended=True, is_torn=not new.ends_line_at(load.size))
            elif at == 0 and 0 < new.size < load.size and not new.ends_line_at(new.size):
                with suppress(Changed):
                    if (old := self.originals.of_load(load)) and old.file.starts_with(new.size, new.hash):
                        earlier[at] = replace(each, is_cut=not old.file.ends_line_at(new.size))
            if not earlier[at].is_extended or (at and load.size <= earlier[at - 1].load.size):
                break

    def _in_its_columns(self, file: Incoming, new: FileRows, stored: StoredLoad, old: FileRows | None) -> Comparison:
        """A column that the earlier file left empty, or did not have, would make every row another."""
        definition, hasher = self.definition, cast(Hasher, hashes_of)
        if old:
            if all(set(names).issubset(old.filled.get(item, names)) for item, names in new.filled.items()):
                return Comparison()
            hasher = partial(_hashes_in, old.filled)
        elif stored.load.facts.rows_id != definition.rows_id:
            then = self.originals.pipeline.as_of(self.audit, stored.definition_id)
            definition = then.definition if then else definition
            old = self.rows_of(stored.load, definition=definition)
        if not old:
            return Comparison()
        found = Comparer(read_rows(definition, file.planned, self.cancel, hasher), self.appended).with_(old)
        return Comparison(overlaps=found.overlaps, shared=found.shared)

    def _without_original(self, file: Incoming, load: Load, sampled: dict[str, FileRows]) -> Comparison:
        if load.id in (file.suspects or ()) and fingerprints.of(self.audit, load.id):
            return Comparison(overlaps=bool(self.appended))
        if not (items := load.facts.samples.keys() & self.appended):
            return Comparison()
        if (key := repr(compare.sampled_columns(load))) not in sampled:
            sampled[key] = read_rows(self.definition, file.planned, self.cancel, compare.sample_hasher(load))
        hashes = sampled[key].hashes
        largest = max(load.items, key=lambda item: (item in items, load.items[item].read))
        return Comparison(
            bool(np.isin(np.array(load.facts.samples[largest], np.uint64), hashes.get(largest, ())).any())
        )

    def _by_rows(self, file: Incoming, new: FileRows, earlier: list[Earlier], suspects: Collection[str]) -> None:
        name, comparer, sampled = file.arrival.name, Comparer(new, self.appended), dict[str, FileRows]()
        cached = fingerprints.rows_at(self.audit, name, self.typing)
        read, used, room, is_found = {file.arrival.file_hash: new}, set[str](), MOST_ROWS, False
        for at, each in enumerate(earlier):
            load, is_latest = each.load, each.at_its_path and at == 0
            is_in_reach = room > 0 and bool(self.appended) and (each.at_its_path or load.id in suspects)
            is_likely = each.naming is not Naming.UNRELATED or (load.id in suspects and not is_found)
            if not each.has_rows or not (is_latest or (each.stored.is_delivered and (is_in_reach or is_likely))):
                continue
            content = cached.get(load.file_hash) if each.has_its_name else None
            old = FileRows.unpacked(content) if content else self.rows_of(load)
            found = comparer.with_(old) if old else self._without_original(file, load, sampled)
            if is_latest and self.appended and not (found.shared or found.overlaps):
                found = self._in_its_columns(file, new, each.stored, old)
            earlier[at], room = replace(each, rows=found), room - load.counts.read
            is_found |= found.overlaps or found.is_same
            if old and each.has_its_name and each.naming is Naming.UNRELATED:
                used.add(load.file_hash)
                read |= {} if content else {load.file_hash: old}
        if any(each.has_its_name and each.naming is Naming.UNRELATED for each in earlier):  # the path is overwritten
            kept = {hash: rows.packed() for hash, rows in read.items() if 0 < rows.count <= 2 * MOST_ROWS}
            with self.audit.transaction():
                fingerprints.keep_rows(self.audit, name, self.typing, kept, cached.keys() - used)

    def facts(self, file: Incoming, names: Collection[str]) -> tuple[Facts, FileRows | None]:
        """With the arrival's rows, if they had to be read. `names` are those that may be its versions'."""
        versions = list(self._versions(file, names)) if file.period else []
        namings = {each.load.id: relation for each, relation in versions}
        suspects = [*(file.suspects or ()), *filter(None, [file.arrival.delivery])]  # that of a former duplicate
        others = [*suspects, *arrivals.deliveries_of(self.audit, file.arrival.file_hash, MOST_TWINS)]
        by_id = loads.by_id(self.audit, others)
        found = [
            *(at_path := self._at_path(file)),
            *(each for each, _ in versions),
            *(by_id[id] for id in others if id in by_id),
        ]
        earlier = self._earlier(file, found, namings, at_path[0].load.id if at_path else None)
        self._by_bytes(file, earlier)
        twin = next((each for each in earlier if each.same_bytes and each.stored.is_delivered), None)
        live = [each for each in earlier if each.stored.is_delivered and each.has_rows]
        has_only_grown = live and all(each.is_extended and not each.is_other_period for each in live)
        is_told_by_bytes = twin or (has_only_grown and not file.suspects)
        rows, has_no_rows = None, bool(twin and not twin.has_rows)
        if self.compares and not is_told_by_bytes and any(each.state is not LoadState.SUPERSEDED for each in found):
            rows = read_rows(self.definition, file.planned, self.cancel)
            has_no_rows = not rows.count
            if rows.count and not rows.errors:
                self._by_rows(file, rows, earlier, set(suspects))
        is_first = not arrivals.previous_at_its_path(self.audit, file.arrival)
        return Facts(earlier, file.period is not None, is_first, self.compares, has_no_rows), rows

    def has_all_keys(self, file: Incoming, load: Load) -> bool:
        """Of that file, as far as is known."""
        if not (old := self.rows_of(load, by_key := compare.key_hasher(self.definition))):
            return False
        new = read_rows(self.definition, file.planned, self.cancel, by_key).hashes
        return all(np.isin(keys, new.get(item, ())).all() for item, keys in old.hashes.items())

    def differences(self, file: Incoming, load: Load) -> Differences | None:
        """None if the other's original is gone."""
        by_key = compare.key_hasher(self.definition)
        if (old := self.rows_of(load)) and (old_keys := self.rows_of(load, by_key)):
            new, new_keys = (read_rows(self.definition, file.planned, self.cancel, e) for e in (hashes_of, by_key))
            return compare.differences(new, old, new_keys, old_keys)
        return None
