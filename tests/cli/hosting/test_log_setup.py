import click
import pytest

from supervisor.cli.hosting.log_setup import terminal_line
from supervisor.cli.output.style import draw
from supervisor.foundation.vocabulary import Status


def coloured(level, message, **fields):
    return draw([terminal_line(level, message, fields)], colour=True)


@pytest.mark.parametrize(
    ("status", "colour"),
    [("in_review", "magenta"), ("awaiting", "yellow"), (str(Status.BLOCKED), "red"), ("done", "green")],
)
def test_a_message_takes_the_colour_of_its_status_whatever_its_words(status, colour):
    assert coloured("warning", "any words", card="SHOP-0001", status=status).endswith(click.style("any words", colour))


def test_without_a_status_a_message_takes_the_colour_of_its_level():
    assert coloured("info", "done").endswith("done")
    assert coloured("warning", "blocked").endswith(click.style("blocked", "yellow"))


def test_a_status_that_is_not_a_cards_is_shown_as_a_detail():
    assert click.unstyle(coloured("error", "refused", status="503")).endswith("refused (status 503)")
