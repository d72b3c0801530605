"""What the user is told when the supervisor does not come up."""

import os

import pytest

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.loader import Flags, load_config
from supervisor.install.health import QUOTED, Launch


def test_a_quote_that_begins_inside_a_secret_shows_none_of_it():
    token = "td_" + "5e" * 32
    launch = Launch(load_config(Flags(), {**os.environ, "TASKD_TOKEN": token}))
    launch.log.parent.mkdir(parents=True)
    launch.log.write_text(token + "x" * (QUOTED - len(token) + 4))

    with pytest.raises(MeerkatError, match="The supervisor said") as raised, launch:
        raise OSError("It did not start.")

    assert "5e5e" not in raised.value.message
