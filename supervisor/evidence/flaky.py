"""A command that has both failed and passed on one commit."""

from loopstate.lifecycle.record import CardWarning
from supervisor.foundation.text import one_line

FLAKY = "flaky"


def flaky(command: str, commit: str, where: str) -> CardWarning:
    """``where`` says which commit that is, such as "at landing"."""
    text = f"`{one_line(command, 120)}` is flaky: {where} it failed, and then passed, at one commit ({commit[:10]})."
    return CardWarning(FLAKY, text, commit=commit)
