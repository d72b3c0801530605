import pytest

from supervisor.agents.registry import KINDS


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]
