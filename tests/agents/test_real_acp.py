"""The real gemini, qwen and copilot on the mock model, and opencode as an agent that we do not know."""

import pytest

from tests.support.mock_model import MockModel
from tests.support.mock_model.script import tool_names
from tests.support.real_agents import install_real_agent
from tests.support.repositories import git
from tests.support.stub_agent import REVIEW_OPENING
from tests.support.waiting import eventually

PATIENCE = 300


@pytest.fixture
def mock():
    with MockModel() as mock:
        mock.rewrite = lambda text: "SAY: VERDICT: APPROVE" if REVIEW_OPENING in text else text
        yield mock


def install(meerkat, home, mock, kind, name=None):
    variables = install_real_agent(kind, home, mock.url)
    lines = {**variables, "MEERKAT_TASKPANEL_AGENT_ENV": ",".join(variables)}
    meerkat.root.mkdir(exist_ok=True)
    (meerkat.root / f".env.{name or kind}").write_text("".join(f"{key}={value}\n" for key, value in lines.items()))


@pytest.mark.parametrize(
    ("worker", "reviewer", "twist"),
    [("gemini", "qwen", "confined"), ("qwen", "copilot", "killed"), ("copilot", "gemini", "confined")],
)
def test_each_works_is_sent_back_resumes_and_reviews(meerkat, home, repo, mock, worker, reviewer, twist, request):
    if twist == "confined":
        request.getfixturevalue("confined")
    for kind in (worker, reviewer):
        install(meerkat, home, mock, kind)
    wait = f"; until test -f {home}/go; do sleep 0.1; done" if twist == "killed" else ""
    card = meerkat.add(
        repo, "Count", "--kind", worker, "--body", f"RUN: echo one > file{wait}\nSAY: The walrus counts."
    )
    meerkat.start()
    if twist == "killed":
        eventually(lambda: list(repo.rglob("file")), PATIENCE)
        meerkat.kill()
        (home / "go").touch()
        eventually(lambda: mock.answers >= 2, PATIENCE)
        meerkat.start()
    eventually(lambda: meerkat.show(card)["review"] == "approved" or meerkat.status_of(card) == "blocked", PATIENCE)
    meerkat("edit", card, "--accept", "off")
    meerkat.kill()

    meerkat("reject", card, "--why", "More.\nRUN: echo two >> file\nSAY: Two.")
    meerkat.run_until_idle()

    runs = meerkat.show(card)["runs"]
    assert [(run["kind"], run["outcome"]) for run in runs] == [
        (each, "succeeded") for each in (worker, reviewer, worker)
    ]
    assert (git(repo, "show", "main:file").split(), runs[0]["conversation"]) == (
        ["one", "two"],
        runs[2]["conversation"],
    )
    assert "The walrus counts." in str(mock.requests[-1]["body"])
    assert ([run["tokens"] for run in runs], mock.answers) == ([2500, 1250, 2500], 5)
    assert [(run.input_tokens, run.cached_tokens) for run in meerkat.runs(card)] == [(2000, 400)] * 2
    assert "agent" not in tool_names(mock.requests[-1]["body"])
    assert "> execute: echo two >> file" in meerkat("logs", card).stdout


@pytest.mark.parametrize(("kind", "failure"), [("gemini", "limit"), ("qwen", "401"), ("copilot", "401")])
def test_a_limit_or_a_refused_login_holds_the_agent_and_uses_no_attempt(meerkat, home, repo, mock, kind, failure):
    install(meerkat, home, mock, kind)
    meerkat.configure(RETRY_BACKOFF=60)
    card = meerkat.add(repo, "Try", "--body", f"FAIL: {failure}")

    meerkat.run_until_idle()

    [hold] = meerkat.json("status")["holds"]
    assert ("usage limit" if failure == "limit" else "login failed") in hold["reason"]
    assert (hold["scope"], meerkat.job(card).attempts) == (f"kind:{kind}", 0)


def test_opencode_needs_no_code_of_its_own(meerkat, home, repo, mock):
    install(meerkat, home, mock, "opencode", "other")
    meerkat("config", "set", "AGENT_COMMAND", "opencode acp", "--kind", "other")
    meerkat("config", "set", "AGENT_PROTOCOL", "acp", "--kind", "other")
    card = meerkat.add(repo, "Do it", "--kind", "other", "--accept", "off", "--body", "RUN: touch file\nSAY: Done.")

    meerkat.run_until_idle()

    [run] = meerkat.runs(card)
    assert (meerkat.status_of(card), (repo / "file").exists()) == ("done", True)
    assert (run.tokens, run.cost_usd) == (1250, pytest.approx(2 * 0.00381))  # its tokens are the last request's alone
