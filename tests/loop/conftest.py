import pytest

from tests.support.stub_agent import install_stub


@pytest.fixture
def reviewer(meerkat, home, stub):
    """Reviews are on, with claude to write and codex to review."""
    meerkat.configure(WORKFLOW="yes")
    return install_stub(home, "codex")
