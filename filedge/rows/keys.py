"""Keys for deduplication: 128-bit digests of typed values, and sets of them."""

from __future__ import annotations

import json
from collections.abc import Sequence

from msgspec import Struct

from filedge.errors import environment_errors
from filedge.libraries import Array, Ints, Mask, np, pa, pc
from filedge.rows.arrays import as_text
from filedge.rows.sql import evaluate

MOST_IN_MEMORY = 2 << 20  # keys in one run


class Keys(Struct, frozen=True):
    """A key for each row. `namespace` names what the keys are made of; only keys of one space are compared."""

    namespace: str | None  # None for keys that are not remembered
    digests: Ints  # two unsigned 64-bit halves a row
    keyed: Mask  # false for a row that is nobody's duplicate


def namespace_of(item: str, key: Sequence[str]) -> str:
    """Named for what the keys are made of, so that renaming a step forgets nothing."""
    return json.dumps([item, *key])


def digests_of(parts: Sequence[Array]) -> Ints:
    """The MD5 of each row's values. Audit DBs store these, so the recipe is part of their format.

    Each value is written plainly, as `<length in bytes>:<text>` or `-` for null, and the parts are run together.
    """
    encoded = []
    for part in parts:
        text = as_text(pc.add(part, 0.0) if pa.types.is_floating(part.type) else part)  # -0.0 is 0.0
        if pa.types.is_decimal(part.type) and part.type.scale:
            text = pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".")  # so that widening a scale forgets nothing
        encoded.append(pc.binary_join_element_wise(pc.binary_length(text).cast(pa.string()), text, ":").fill_null("-"))
    joined = encoded[0] if len(encoded) == 1 else pc.binary_join_element_wise(*encoded, "")
    if not len(joined):
        return np.zeros((0, 2), "<u8")
    (numbers,) = evaluate(["md5_number(key)"], {"key": joined}, len(joined))
    return np.frombuffer(numbers.buffers()[1], "<u8", 2 * len(joined), 16 * numbers.offset).reshape(-1, 2)


def first_rows(digests: Ints) -> Ints:
    """For each digest, the index of the first one equal to it."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(digests))]
    groups = pa.Array.from_buffers(pa.binary(16), len(digests), buffers).dictionary_encode().indices.to_numpy()
    # Groups are numbered as they first appear.
    firsts: Ints = np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))
    return np.asarray(firsts[groups])


class _Run:
    """Digests in order, with their owners."""

    def __init__(self, records: Ints) -> None:
        """Its rows are the digests' first halves, their second halves, and the owners."""
        self._records, self.size = records, records.shape[1]

    def records(self) -> Ints:
        return self._records

    def candidates(self, wanted: Ints) -> tuple[Ints, Ints]:
        """The indices of the sorted first halves that may be here, and where in the run to look from."""
        at = np.searchsorted(self._records[0], wanted)
        rows = np.flatnonzero(self._records[0].take(at, mode="clip") == wanted)
        return rows, at[rows]


class _SpilledRun(_Run):
    """In a temporary file. Memory holds 32 bits of each digest, which rule out nearly all that are not here."""

    def __init__(self, records: Ints) -> None:
        import tempfile

        self.size, self.starts = records.shape[1], (records[0] >> np.uint64(32)).astype(np.uint32)
        with environment_errors("the temporary folder"):
            self.file = tempfile.TemporaryFile()  # noqa: SIM115 - it goes with the run
            self.file.write(np.ascontiguousarray(records).data)
            self.file.flush()

    def records(self) -> Ints:
        # Mapped anew for each lookup, so that the pages which it touched do not stay with the process.
        return np.asarray(np.memmap(self.file, "<u8", "r", shape=(3, self.size)))

    def candidates(self, wanted: Ints) -> tuple[Ints, Ints]:
        at = np.searchsorted(self.starts, starts := (wanted >> np.uint64(32)).astype(np.uint32))
        rows = np.flatnonzero(self.starts.take(at, mode="clip") == starts)
        return rows, at[rows]


class KeySet:
    """Digests, each with an owner, as sorted runs that merge as they grow, and then go to disk."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []

    def add(self, digests: Ints, load_ids: Ints) -> None:
        if not len(digests):
            return
        order = np.argsort(digests[:, 0])
        records = np.stack([digests[:, 0][order], digests[:, 1][order], load_ids[order].astype("<u8")])
        while self._runs and self._runs[-1].size <= records.shape[1] < MOST_IN_MEMORY:
            records = np.concatenate([self._runs.pop().records(), records], axis=1)
            records = records.take(np.argsort(records[0], kind="stable"), axis=1)  # merges two sorted runs in one pass
        if records.shape[1] < MOST_IN_MEMORY:
            self._runs.append(_Run(records))
        else:
            self._runs.insert(0, _SpilledRun(records))

    def load_ids(self, digests: Ints) -> Ints:
        """Each digest's owner, or -1."""
        found = np.full(len(digests), -1)
        if not self._runs:
            return found
        order = np.argsort(digests[:, 0])
        wanted = digests[:, 0][order]
        for run in self._runs:
            rows, at = run.candidates(wanted)
            high, low, load_ids = run.records() if len(rows) else (wanted, wanted, wanted)
            while len(rows):  # more than once only where digests start alike
                same = (high[at] == wanted[rows]) & (low[at] == digests[order[rows], 1])
                found[order[rows[same]]] = load_ids[at[same]]
                more = ~same & (at + 1 < run.size) & (high.take(at + 1, mode="clip") <= wanted[rows])
                rows, at = rows[more], at[more] + 1
        return found
