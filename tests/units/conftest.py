import pytest

from tests.support.managers import machine_with
from tests.units.helpers import UsersManager, make_service


@pytest.fixture
def machine(scheduler):
    with machine_with(scheduler) as machine:
        yield machine


@pytest.fixture
def manager(machine, scheduler):
    return UsersManager(machine, scheduler)


@pytest.fixture
def service(machine):
    return make_service(machine)
