"""The pinned CLIs, started with our arguments, against the mock model."""

import json
import shlex
import subprocess
import sys
import uuid

import pytest

from supervisor.agents.events import Cause
from tests.agents.helpers import cost_of, finish, read, run, start, usage_of
from tests.support.mock_model import MockModel
from tests.support.real_agents import install_real_agent
from tests.support.waiting import eventually

USE_LOOPBACK = "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"


def only(*names):
    return pytest.mark.parametrize("kind", names, indirect=True)


def git(cwd, *args):
    return subprocess.run(["git", *args], cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.fixture(autouse=True)
def mock(kind, home, monkeypatch):
    with MockModel() as mock:
        for name, value in install_real_agent(kind.name, home, mock.url).items():
            monkeypatch.setenv(name, value)
        yield mock


@pytest.fixture
def repository(tmp_path):
    repository = tmp_path / "my project"
    git(tmp_path, "init", repository)
    git(repository, "config", "user.name", "Test")
    git(repository, "config", "user.email", "test@example.com")
    git(repository, "commit", "--allow-empty", "-m", "Start")
    git(repository, "worktree", "add", ".worktrees/card")
    return repository


def test_an_agent_tests_and_commits_in_a_worktree_and_again_on_resume(kind, mock, home, repository):
    worktree = repository / ".worktrees/card"
    launch = {"cwd": worktree, "git_dirs": [repository / ".git", repository / ".git/worktrees/card"]}
    check = home / "bin/check-on-our-path"
    check.write_text(f"#!/bin/sh\nexec {shlex.join([sys.executable, '-c', USE_LOOPBACK])}\n")
    check.chmod(0o755)

    def work(name):
        return f"RUN: {check.name} && echo x > {name} && git add {name} && git commit -m {name}\nSAY: Made {name}."

    first = run(kind, work("one"), **launch)
    assert first.failure is None
    assert first.reading.usage == usage_of(mock.answers, kind)

    second = run(kind, work("two"), conversation=first.reading.conversation, before=first.reading.usage, **launch)
    assert second.failure is None
    assert (second.reading.conversation, second.reading.final_text) == (first.reading.conversation, "Made two.")
    assert first.reading.usage + second.reading.usage == usage_of(mock.answers, kind)
    assert "Made one." in json.dumps(mock.requests[-1])
    assert git(worktree, "log", "--format=%s").split() == ["two", "one", "Start"]


def test_a_run_that_we_stop_resumes_and_no_request_is_counted_twice(kind, mock, tmp_path):
    process = start(kind, "RUN: true\nRUN: touch started; sleep 100")
    eventually((tmp_path / "started").exists)
    process.terminate()
    stopped = finish(kind, process)
    assert stopped.failure

    resumed = run(kind, "SAY: Back.", conversation=stopped.reading.conversation, before=stopped.reading.usage)

    assert resumed.failure is None
    assert 1000 <= (stopped.reading.usage + resumed.reading.usage).input_tokens <= 1000 * mock.answers


@pytest.mark.parametrize("conversation", [str(uuid.UUID(int=7)), "--help"])
def test_an_unknown_conversation_is_refused_before_any_request(kind, mock, conversation):
    assert run(kind, "SAY: Hello.", conversation=conversation).failure.cause == Cause.UNKNOWN_CONVERSATION
    assert mock.answers == 0


@only("pi")
def test_a_conversation_that_pi_keeps_for_another_folder_is_unknown(kind, repository):
    conversation = run(kind, "SAY: Hello.").reading.conversation
    assert run(kind, "SAY: Again.", repository, conversation=conversation).failure.cause == Cause.UNKNOWN_CONVERSATION


def test_a_missing_key_is_a_login_failure(kind, monkeypatch):
    for name in kind.provider_keys:
        monkeypatch.delenv(name, raising=False)
    assert run(kind, "SAY: Hello.").failure.cause == Cause.LOGIN


def test_an_empty_account_is_a_credit_failure(kind):
    assert run(kind, "FAIL: quota").failure.cause == Cause.CREDIT


def test_a_model_name_is_never_read_as_a_flag(kind, mock):
    outcome = run(kind, "SAY: Hello.", model="--help")
    assert '"--help" not found' in outcome.failure.message if outcome.failure else mock.answers == 1


def test_the_users_model_argument_replaces_ours(kind, mock):
    model = "gpt-5.5" if kind.name == "codex" else "claude-haiku-4-5"
    assert run(kind, "SAY: Hello.", model="ours", extra_args=["--model", model]).failure is None
    assert mock.requests[-1]["body"]["model"] == model


@pytest.mark.parametrize(
    ("kind", "extra_args"),
    [
        ("claude", ["--permission-mode", "dontAsk", "--allowedTools", "Read"]),
        ("codex", ["-s", "read-only", "--skip-git-repo-check"]),
        ("pi", ["--tools", "read"]),
    ],
    indirect=["kind"],
)
def test_the_users_arguments_override_our_permissions(kind, extra_args, tmp_path):
    assert run(kind, "RUN: touch written", extra_args=extra_args).failure is None
    assert not (tmp_path / "written").exists()


@only("claude")
def test_claudes_file_tools_write_in_the_worktree_and_not_in_the_users_checkout(kind, repository):
    inside, outside = repository / ".worktrees/card/file", repository / "file"
    calls = [f"CALL: Write {json.dumps({'file_path': str(path), 'content': 'x'})}" for path in (inside, outside)]
    assert run(kind, "\n".join(calls), inside.parent).reading.denied == ("Write",)
    assert (inside.exists(), outside.exists()) == (True, False)


@only("claude")
@pytest.mark.parametrize("model", ["haiku", "sonnet", "opus", "fable"])
def test_our_estimate_is_what_claude_then_reports(kind, model):
    outcome = run(kind, "SAY: Hello.", model=model)
    estimate = cost_of(read(kind, outcome.stdout.splitlines()[:-1]))
    assert estimate == pytest.approx(outcome.reading.usage.cost_usd)


@only("claude")
@pytest.mark.parametrize(("budget", "requests"), [(0.005, 2), (1e-9, 1)])
def test_claude_holds_itself_to_a_budget(kind, mock, budget, requests):
    outcome = run(kind, "RUN: true\n" * 5, budget_usd=budget)
    assert (outcome.failure.cause, mock.answers) == (Cause.BUDGET, requests)
    assert outcome.reading.usage == usage_of(requests, kind)


@only("claude")
@pytest.mark.parametrize("variable", ["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"])
def test_claude_is_on_a_subscription_only_with_a_subscriptions_token(kind, mock, monkeypatch, variable):
    mock.subscription = True
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv(variable, "dummy")
    assert run(kind, "SAY: Hello.").reading.on_subscription == (variable == "CLAUDE_CODE_OAUTH_TOKEN")
