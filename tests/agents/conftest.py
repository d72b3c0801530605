import pytest

from supervisor.agents.registry import KINDS


@pytest.fixture(params=["claude", "codex", "pi"])  # opencode announces neither calls nor retries, and has its own tests
def kind(request):
    return KINDS[request.param]
