import pytest

from tests.support.stub_agent import install_stub


@pytest.fixture
def reviewer(home, stub):
    """With codex installed too, claude writes and codex reviews."""
    return install_stub(home, "codex")
