import json
import os
import signal
from contextlib import suppress

import psutil
import pytest

from tests.support.mock_model import MockModel
from tests.support.processes import is_running
from tests.support.real_agents import install_real_agent
from tests.support.repositories import git, make_repository
from tests.support.waiting import eventually


@pytest.fixture
def mock():
    with MockModel() as mock:
        yield mock


@pytest.fixture(params=["claude", "codex", "pi", "opencode"])
def kind(request, meerkat, home, mock):
    variables = install_real_agent(request.param, home, mock.url)
    meerkat.env |= variables
    # The mock would play the card's script to a reviewer too.
    meerkat.configure(AGENT_ENV=",".join(variables), WORKFLOW="no")
    return request.param


def test_a_real_agent_takes_a_card_to_review(kind, meerkat, mock, tmp_path):
    repo = make_repository(tmp_path / "my shop")
    script = "RUN: echo hello > greeting.txt && git add -A && git commit -qm 'Greet'\nSAY: I added a greeting."
    card = meerkat.add(repo, "Add a greeting", "--body", script, "--verify", "grep hello greeting.txt")

    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert shown["status"] == "in_review"
    [run] = shown["runs"]
    assert (run["kind"], run["lane"], run["outcome"], run["exit_code"]) == (kind, "worker", "succeeded", 0)
    assert run["tokens"] == 2 * 1250
    assert run["cost_usd"] == pytest.approx(0.02016 if kind == "codex" else 0.00762)
    assert git(repo, "log", "--format=%s", f"main..{shown['branch']}") == "Greet"
    assert git(repo, "status", "--porcelain") == ""
    assert "I added a greeting." in meerkat("logs", card).stdout


def test_a_real_agent_hears_of_a_failed_check_in_the_same_conversation(kind, meerkat, repo):
    # The mock plays the newest script that it is sent, and here that is the check's output.
    check = "test -f fixed || { printf 'RUN: touch %s\\nSAY: Mended.\\n' fixed; exit 1; }"
    card = meerkat.add(repo, "Try", "--body", "RUN: touch first\nSAY: Tried.", "--verify", check)

    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert shown["status"] == "in_review"
    first, second = shown["runs"]
    assert first["conversation"] == second["conversation"]
    assert first["tokens"] == second["tokens"] == 2 * 1250
    assert git(repo, "diff", "--name-only", "main", shown["branch"]).split() == ["first", "fixed"]


def test_a_real_agent_resumes_after_a_kill_in_mid_tool(kind, meerkat, repo, mock):
    mock.delay = 0.5  # claude saves its conversation only after a while
    script = "RUN: true\nRUN: test -f begun || (touch begun; sleep 300)\nRUN: touch ended\nSAY: Finished after all."
    card = meerkat.add(repo, "Long", "--body", script)
    meerkat.start()
    eventually((repo / f".worktrees/{card}/begun").exists)
    started = json.loads(meerkat.state.run_folder(meerkat.runs(card)[0].id).started.read_text())
    agent = psutil.Process(started["pid"])
    tools = agent.children(recursive=True)

    os.kill(started["keeper"], signal.SIGKILL)
    with suppress(psutil.NoSuchProcess):
        agent.kill()

    meerkat.reaches(card, "in_review")
    lost, resumed = meerkat.runs(card)
    assert (lost.outcome, resumed.outcome, lost.conversation) == ("lost", "succeeded", resumed.conversation)
    assert git(repo, "diff", "--name-only", "main", f"lane/{card}").split() == ["begun", "ended"]
    assert not any(is_running(tool.pid) for tool in tools)
