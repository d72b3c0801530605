"""`meerkat take`, on a pseudo-terminal."""

import json
import re
import signal
from contextlib import suppress

import click
import pytest

from tests.support.meerkat import COMMAND
from tests.support.mock_model import MockModel
from tests.support.real_agents import install_real_agent
from tests.support.repositories import git
from tests.support.terminal import on_terminal
from tests.support.waiting import eventually

TRUSTING = {"CLAUDE_CODE_SANDBOXED": "1"}  # or it asks, and forgets an answer that comes at once


def taken(meerkat, card, *options):
    return on_terminal([*COMMAND, "take", card, *options], meerkat.env | {"SHELL": "/bin/sh"})


def squeezed(terminal):
    """A full-screen program moves the cursor where others print a space."""
    return re.sub(r"\s", "", click.unstyle(terminal.output()))


@pytest.mark.parametrize("sandbox", ["off", "on"])
@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_the_real_agent_opens_in_the_same_conversation(meerkat, home, repo, kind, sandbox, request):
    if sandbox == "on":
        request.getfixturevalue("confined")
    with MockModel() as mock:
        meerkat.env |= (variables := install_real_agent(kind, home, mock.url) | TRUSTING)
        meerkat.configure(AGENT_ENV=",".join(variables), WORKFLOW="no")
        met = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}}
        (home / ".claude.json").write_text(json.dumps(met))
        body = "RUN: touch begun\nFAIL: hang"
        card = meerkat.add(repo, "The walrus", "--body", body, "--verify", "test -f begun")
        meerkat.start()
        eventually(lambda: len([each for each in mock.requests if each["body"]]) == 2)

        with taken(meerkat, card) as terminal:
            eventually(lambda: re.search("MEERKAT_PORTS|Trustthis", squeezed(terminal)))
            if "Trustthis" in squeezed(terminal):  # the folder is new to it
                press(terminal, "\r", lambda: "MEERKAT_PORTS" in squeezed(terminal))
            press(terminal, "\x1b[200~SAY: Heard.\x1b[201~", lambda: "Heard." in squeezed(terminal))  # as a paste
            press(terminal, "\r", lambda: any(re.search("The walrus.*SAY: Heard", str(each)) for each in mock.requests))
            assert (meerkat.show(card)["wait"]["code"], len(meerkat.runs(card))) == ("taken", 1)
            terminal.process.send_signal(signal.SIGHUP)
            terminal.exit_code()

        meerkat.reaches(card, "in_review")
        assert (len(meerkat.runs(card)), meerkat.show(card)["checked"]) == (1, True)


def press(terminal, keys, has_effect):
    """A program that is still drawing itself drops keys."""
    for _ in range(8):
        terminal.type(keys)
        with suppress(AssertionError):
            return eventually(has_effect, timeout=5)
    return eventually(has_effect)


@pytest.mark.parametrize("sandbox", ["off", "on"])
def test_a_shell_mends_a_blocked_card_and_then_a_delivered_one(meerkat, repo, stub, sandbox, request):
    meerkat("project", "add", repo, *(request.getfixturevalue("confined") if sandbox == "on" else ()))
    card = meerkat.add(repo, "Do it", "--body", "RUN: touch tried", "--verify", "test -f one")
    assert "needs a terminal" in meerkat("take", card, expect=2).stderr
    meerkat.run_until_idle()
    assert meerkat.status_of(card) == "blocked"

    for name, command in (("one", "touch one && git add one && git commit -qm Mine"), ("two", "touch two")):
        with taken(meerkat, card, "--shell") as terminal:
            terminal.shows("is yours")
            with taken(meerkat, card, "--shell") as second:
                assert (second.exit_code(), "already taken" in second.output()) == (1, True)
            terminal.type(f"{command}; echo in-$((1 + 1))-${{MEERKAT_SANDBOX:-0}}; exit\r")
            assert (terminal.exit_code(), f"in-2-{int(sandbox == 'on')}" in terminal.output()) == (0, True)
        meerkat.run_until_idle()
        assert (meerkat.show(card)["review"], git(repo, "show", f"lane/{card}:{name}")) == ("approved", "")

    assert (len(stub.calls()), len(stub.reviews())) == (3, 2)
    assert "Mine" in git(repo, "log", "--format=%s", f"lane/{card}")


def test_the_clean_up_spares_the_runs_and_the_sandbox_of_a_taken_card(meerkat, repo, stub, confined):
    meerkat("project", "add", repo, *confined)
    card = meerkat.add(repo, "Do it", "--body", "RUN: touch one")
    meerkat.run_until_idle()
    meerkat.configure(RETENTION=0.01)

    with taken(meerkat, card, "--shell") as terminal:
        terminal.shows("is yours")
        terminal.type("echo kept-$((1 + 1)) >~/notes && echo written-$((1 + 1))\r")
        terminal.shows("written-2")
        meerkat.run_until_idle()
        terminal.type("cat ~/notes; exit\r")
        assert (terminal.exit_code(), "kept-2" in terminal.output()) == (0, True)

    prompts = meerkat.json("show", card, "--prompt")["prompts"]
    assert [each["lane"] for each in prompts if meerkat.state.run_folder(each["run"]).path.exists()] == ["worker"]


def test_a_card_of_another_machine_or_one_that_has_not_begun_says_so(meerkat, repo):
    fresh = meerkat.add(repo)
    theirs = meerkat.post("shop", meta={"meerkat_claim": "elsewhere:1"})

    for card, says in ((fresh, "has begun yet"), (theirs, "on another machine")):
        with taken(meerkat, card) as terminal:
            assert (terminal.exit_code(), says in terminal.output()) == (1, True)
