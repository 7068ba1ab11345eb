"""Keys for deduplication: 128-bit digests of typed values, and sets of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from filedge.rows.arrays import as_text
from filedge.rows.libraries import Array, Ints, Mask, np, pa, pc
from filedge.rows.sql import evaluate


@dataclass(frozen=True)
class Keys:
    """A key for each row. `space` names what the keys are made of; only keys of one space are compared."""

    space: str
    digests: Ints  # two unsigned 64-bit halves a row
    keyed: Mask  # false for a row that is nobody's duplicate


def digests_of(parts: Sequence[Array]) -> Ints:
    """The MD5 of each row's values. Audit DBs store these, so the recipe is part of their format.

    Each value is written plainly, as `<length in bytes>:<text>` or `-` for null, and the parts are run together.
    """
    pieces = []
    for part in parts:
        text = as_text(pc.add(part, 0.0) if pa.types.is_floating(part.type) else part)  # -0.0 is 0.0
        if pa.types.is_decimal(part.type) and part.type.scale:
            text = pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".")  # so that widening a scale forgets nothing
        pieces.append(pc.binary_join_element_wise(pc.binary_length(text).cast(pa.string()), text, ":").fill_null("-"))
    joined = pieces[0] if len(pieces) == 1 else pc.binary_join_element_wise(*pieces, "")
    if not len(joined):
        return np.zeros((0, 2), "<u8")
    (numbers,) = evaluate(["md5_number(key)"], {"key": joined}, len(joined))
    return np.frombuffer(numbers.buffers()[1], "<u8", 2 * len(joined), 16 * numbers.offset).reshape(-1, 2)


def first_rows(digests: Ints) -> Ints:
    """For each digest, the place of the first one equal to it."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(digests))]
    groups = pa.Array.from_buffers(pa.binary(16), len(digests), buffers).dictionary_encode().indices.to_numpy()
    # Groups are numbered as they first appear.
    firsts: Ints = np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))
    return np.asarray(firsts[groups])


class KeySet:
    """Digests, each with an owner, as a few sorted runs that merge as they grow."""

    def __init__(self) -> None:
        self._runs: list[tuple[Ints, Ints, Ints]] = []

    def add(self, digests: Ints, owners: Ints) -> None:
        if not len(digests):
            return
        order = np.argsort(digests[:, 0])
        run = (digests[:, 0][order], digests[:, 1][order], owners[order])
        while self._runs and len(self._runs[-1][0]) <= len(run[0]):
            high, low, held = (np.concatenate(pair) for pair in zip(self._runs.pop(), run, strict=True))
            order = np.argsort(high, kind="stable")  # merges two sorted runs in one pass
            run = (high[order], low[order], held[order])
        self._runs.append(run)

    def owners(self, digests: Ints) -> Ints:
        """Each digest's owner, or -1."""
        found = np.full(len(digests), -1)
        if not self._runs:
            return found
        order = np.argsort(digests[:, 0])
        wanted = digests[:, 0][order]
        for high, low, owners in self._runs:
            at = np.searchsorted(high, wanted)
            rows = np.flatnonzero(high.take(at, mode="clip") == wanted)
            at = at[rows]
            while len(rows):  # more than once only where first halves collide
                same = low[at] == digests[order[rows], 1]
                found[order[rows[same]]] = owners[at[same]]
                more = ~same & (at + 1 < len(high)) & (high.take(at + 1, mode="clip") == wanted[rows])
                rows, at = rows[more], at[more] + 1
        return found
