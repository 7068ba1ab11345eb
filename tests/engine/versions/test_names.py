import pytest
from hypothesis import given
from hypothesis import strategies as st

from filedge.engine.versions.names import Namesakes, Naming, naming


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("p_20310301.csv", "p_20310301.csv", Naming.LATER_VERSION),
        ("p_20310301.csv", "P-2031-03-01.CSV.gz", Naming.LATER_VERSION),
        ("p_20310301.csv", "p_20310301 (1).csv", Naming.LATER_VERSION),
        ("p_20310301.csv", "p_20310301_korrigiert.csv", Naming.LATER_VERSION),
        ("p_20310301_v9.csv", "p_20310301.v10.csv", Naming.LATER_VERSION),
        ("p_20310301_v1.9.csv", "p_20310301_v1.10.csv", Naming.LATER_VERSION),
        ("p_20310301_rev1.csv", "p_20310301 Version 2.csv", Naming.LATER_VERSION),
        ("p_v1_20310301.csv", "p_v2_20310301.csv", Naming.LATER_VERSION),
        ("p_20310301_v2.csv", "p_20310301_v1.csv", Naming.EARLIER_VERSION),
        ("p_20310301.csv", "Copy of p_20310301.csv", Naming.PERHAPS_A_VERSION),
        ("p_20310301_corrected.csv", "p_20310301.csv", Naming.PERHAPS_A_VERSION),
        ("p_20310301.csv", "p_20310301_part2.csv", Naming.UNRELATED),
        ("p_20310301_acme.csv", "p_20310301_beta.csv", Naming.UNRELATED),
        ("p_20310301_1.csv", "p_20310301_12.csv", Naming.UNRELATED),
        ("acme/p_20310301.csv", "beta/p_20310301.csv", Naming.UNRELATED),
    ],
)
def test_what_names_say(old, new, expected):
    assert naming(new, old) is expected


names = st.lists(st.sampled_from(["a", "b", "part", "2", "v2", "20310301"]), min_size=1, max_size=4).map(
    lambda words: f"{'_'.join(words)}.csv"
)


@given(st.lists(names, max_size=8), names)
def test_the_index_finds_exactly_the_related_names(others, name):
    index = Namesakes()
    for other in others:
        index.add(other)
    assert index.related_to(name) == {other for other in others if naming(name, other) is not Naming.UNRELATED}
