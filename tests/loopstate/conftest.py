import pytest

from loopstate.paths import StateDir


@pytest.fixture
def state(tmp_path):
    state = StateDir(tmp_path / "loop")
    state.create()
    return state
