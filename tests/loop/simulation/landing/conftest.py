from contextlib import closing

import pytest

from tests.loop.simulation.landing.world import LandingBlueprint, LandingWorld


@pytest.fixture
def world(tmp_path):
    with closing(LandingWorld(LandingBlueprint(tmp_path))) as world:
        yield world
