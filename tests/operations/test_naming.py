import re

from hypothesis import given
from hypothesis import strategies as st

from supervisor.operations.naming import unused_prefix, unused_project_id


@given(st.text(max_size=80), st.integers(1, 50))
def test_any_name_gets_valid_and_unused_names_however_often_it_comes(name, times):
    prefixes, ids = [], []
    for _ in range(times):
        prefixes.append(unused_prefix(name, prefixes))
        ids.append(unused_project_id(name, ids))

    assert len(set(prefixes)) == len(set(ids)) == times
    assert all(re.fullmatch(r"[A-Z0-9]{1,4}", prefix) for prefix in prefixes)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9-]*", each) for each in ids)


def test_names_stay_recognisable():
    assert (unused_project_id("Café Shop", []), unused_prefix("Café Shop", [])) == ("cafe-shop", "CAFE")
    assert (unused_project_id("商店", []), unused_prefix("shop", ["SHOP"])) == ("project", "SHO2")
