import hashlib
from decimal import Decimal

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from filedge.rows.keys import KeySet, digests_of


def test_the_stored_recipe_of_a_key_does_not_change():
    parts = [pa.array(["é"]), pa.array([Decimal("100.50")]), pa.array([None], pa.int64())]
    assert digests_of(parts).tobytes() == hashlib.md5("2:é5:100.5-".encode()).digest()


DIGESTS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), unique=True, max_size=30)


@given(DIGESTS, DIGESTS, st.integers(1, 7))
def test_a_set_tells_apart_digests_whose_first_halves_collide(held, asked, step):
    keys, digests = KeySet(), np.array(held, "<u8").reshape(-1, 2)
    for at in range(0, len(held), step):
        keys.add(digests[at : at + step], np.arange(len(held))[at : at + step])
    found = keys.load_ids(np.array(asked, "<u8").reshape(-1, 2))
    assert found.tolist() == [held.index(each) if each in held else -1 for each in asked]
