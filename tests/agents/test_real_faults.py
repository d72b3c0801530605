"""Ways in which a real CLI looks well and is not, or looks broken and is well."""

import shlex

import pytest

from tests.support.mock_model import MockModel
from tests.support.mock_model.script import tool_names
from tests.support.real_agents import install_real_agent
from tests.support.repositories import git


@pytest.fixture
def mock():
    with MockModel() as mock:
        yield mock


def install(meerkat, home, mock, kind):
    meerkat.env |= (variables := install_real_agent(kind, home, mock.url))
    meerkat.configure(AGENT_ENV=",".join(variables), WORKFLOW="no")


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_a_conversation_that_overflows_is_replaced_and_the_news_is_kept(meerkat, home, repo, mock, kind):
    install(meerkat, home, mock, kind)
    card = meerkat.add(repo, "Count", "--body", "RUN: echo one > file")
    meerkat.run_until_idle()
    mock.rewrite = lambda text: "FAIL: overflow" if "This is Meerkat again" in text else text.rpartition("More.")[2]

    meerkat("reject", card, "--why", "More.\nRUN: echo two >> file")
    meerkat.run_until_idle()

    first, resumed, fresh = meerkat.runs(card)
    assert first.conversation == resumed.conversation != fresh.conversation
    assert (git(repo, "show", f"lane/{card}:file").split(), meerkat.job(card).attempts) == (["one", "two"], 0)
    assert "spawn_agent" not in tool_names(mock.requests[-1]["body"])


def test_one_refused_request_and_a_slow_answer_pause_nothing(meerkat, home, repo, mock):
    install(meerkat, home, mock, "claude")
    mock.delay = 4
    card = meerkat.add(repo, "Try", "--body", "FAIL: 401 times=1\nRUN: touch file")

    meerkat.run_until_idle()

    assert ([run.outcome for run in meerkat.runs(card)], meerkat.json("status")["holds"]) == (["succeeded"], [])


def test_codex_is_held_where_its_own_sandbox_cannot_start(meerkat, home, repo, mock, confined):
    meerkat.configure(SANDBOX="off")
    install(meerkat, home, mock, "codex")
    without_namespaces = ["bwrap", "--unshare-user", "--disable-userns", "--dev-bind", "/", "/", "codex"]
    meerkat("config", "set", "AGENT_COMMAND", shlex.join(without_namespaces), "--kind", "codex")
    meerkat.configure(RETRY_BACKOFF=60)
    card = meerkat.add(repo, "Try", "--body", "RUN: touch file")
    assert "Its own sandbox cannot start" in meerkat("doctor", "--live", expect=1).stdout

    meerkat.run_until_idle()

    [hold] = meerkat.json("status")["holds"]
    assert ("own sandbox cannot start (bwrap:" in hold["reason"], meerkat.job(card).attempts) == (True, 0)
