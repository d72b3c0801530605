import shlex

import click
import pytest

from loopstate.lifecycle.waits import EndsBy, Wait, WaitCode
from supervisor.cli.main import meerkat as top_command


@pytest.mark.parametrize("code", WaitCode)
def test_every_wait_ends_by_itself_or_names_a_command_that_exists(code):
    wait = Wait.of(code, "It waits.")
    remedy = wait.remedy_for("SHOP-0001")

    assert (wait.ends_by == EndsBy.USER) == (remedy is not None)
    if remedy:
        program, *words = shlex.split(remedy)
        command = top_command
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        command.make_context(program, words)  # raises a usage error for a missing or unknown argument


def test_a_waits_own_remedy_comes_before_that_of_its_code():
    assert Wait.of(WaitCode.NO_AGENT, "None.", remedy="npm install x").remedy_for("A-1") == "npm install x"


@pytest.mark.parametrize(
    ("wait", "ends_by"),
    [(Wait("Old.", is_passing=True), "event"), (Wait("Old.", until=5), "time"), (Wait("Old."), "user")],
)
def test_a_wait_from_before_there_were_codes_still_says_what_ends_it(wait, ends_by):
    assert (wait.ends_by, wait.remedy_for("A-1")) == (ends_by, "meerkat show A-1" if ends_by == "user" else None)
