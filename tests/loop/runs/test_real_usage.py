"""The ledger and the caps, held against what the mock model served to the real CLIs."""

import json
import os
import signal
from contextlib import suppress

import psutil
import pytest

from tests.support.mock_model import MockModel
from tests.support.real_agents import install_real_agent
from tests.support.waiting import eventually

# Quicker than any real model. With no delay at all, a CLI can get further answers before a signal reaches it.
ANSWER_SECONDS = 0.5
REQUEST_TOKENS = 1250
REQUEST_USD = {"claude": 0.00381, "codex": 0.01008, "pi": 0.00381}
MANY_REQUESTS = "RUN: true\n" * 20


@pytest.fixture
def mock():
    with MockModel() as mock:
        mock.delay = ANSWER_SECONDS
        yield mock


@pytest.fixture(params=REQUEST_USD)
def kind(request, meerkat, home, mock):
    variables = install_real_agent(request.param, home, mock.url)
    meerkat.env |= variables
    # A review's requests would be counted with those of the card.
    meerkat.configure(AGENT_ENV=",".join(variables), WORKFLOW="no")
    return request.param


def assert_ledger_is_what_was_served(runs, mock):
    counts = [sum(getattr(run, f"{part}_tokens") for run in runs) for part in ("input", "cached", "output")]
    assert counts == [each * mock.answers for each in (1000, 200, 50)]
    assert sum(run.cost_usd or 0 for run in runs) == pytest.approx(REQUEST_USD[runs[0].kind] * mock.answers)


def test_a_run_and_its_resume_each_count_their_own_requests(kind, meerkat, repo, mock):
    # The mock plays the newest script that it is sent, and here that is the check's output.
    check = "test -f fixed || { printf 'RUN: touch %s\\nSAY: Mended.\\n' fixed; exit 1; }"
    card = meerkat.add(repo, "Try", "--body", "RUN: touch a\nRUN: touch b\nSAY: Tried.", "--verify", check)

    meerkat.run_until_idle()

    runs = meerkat.runs(card)
    assert [run.tokens for run in runs] == [3 * REQUEST_TOKENS, 2 * REQUEST_TOKENS]
    assert_ledger_is_what_was_served(runs, mock)
    model = mock.requests[-1]["body"]["model"]
    assert {(run.model, run.is_estimate, run.is_notional) for run in runs} == {(model, kind == "codex", False)}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_a_run_ended_in_mid_tool_keeps_what_it_used(kind, meerkat, repo, mock, how):
    # A CLI that is killed before it has saved a tool call will make that call again.
    script = "RUN: true\nRUN: test -f begun || (touch begun; sleep 300)\nRUN: touch ended"
    card = meerkat.add(repo, "Long", "--body", script)
    meerkat.start()
    eventually((repo / f".worktrees/{card}/begun").exists)
    eventually(lambda: meerkat.runs(card)[0].tokens == 2 * REQUEST_TOKENS)
    started = json.loads(meerkat.state.run_folder(meerkat.runs(card)[0].id).started.read_text())

    if how == signal.SIGTERM:
        os.kill(started["keeper"], how)
    else:
        for process in psutil.Process(started["keeper"]).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    meerkat.reaches(card, "in_review")
    ended, resumed = runs = meerkat.runs(card)
    assert (ended.tokens, ended.is_estimate) == (2 * REQUEST_TOKENS, kind != "pi")
    assert ended.conversation == resumed.conversation
    assert_ledger_is_what_was_served(runs, mock)


@pytest.mark.parametrize("kind", ["codex"], indirect=True)
def test_codex_is_metered_in_its_own_home_at_the_users_price_on_a_subscription(kind, meerkat, home, repo, mock):
    mock.subscription = True
    meerkat.env["CODEX_HOME"] = str((home / ".codex").rename(home / "elsewhere"))
    card = meerkat.add(repo, "Try", "--body", "RUN: touch a")
    (meerkat.root / "prices.json").write_text('{"version": 1, "models": {"gpt": {"input": 1, "output": 16}}}')

    meerkat.run_until_idle()

    [run] = meerkat.runs(card)
    assert (run.cost_usd, run.is_estimate, run.is_notional) == (pytest.approx(2 * 0.002), True, True)


@pytest.mark.parametrize("unit", ["TOKENS", "USD"])
@pytest.mark.parametrize(("scope", "live_runs"), [("CARD", 1), ("DAILY", 2)])
def test_a_cap_is_overshot_by_at_most_one_request_for_each_live_run(kind, meerkat, repo, mock, unit, scope, live_runs):
    cap_in_requests = 4.4
    request = REQUEST_TOKENS if unit == "TOKENS" else REQUEST_USD[kind]
    meerkat.configure(**{f"{scope}_BUDGET_{unit}": f"{cap_in_requests * request:g}"})
    cards = [meerkat.add(repo, f"Spend {n}", "--body", MANY_REQUESTS) for n in range(live_runs)]

    meerkat.start()

    def runs():
        return [run for card in cards for run in meerkat.runs(card)]

    eventually(lambda: len(runs()) >= live_runs and all(run.ended_at for run in runs()))
    assert [run.outcome for run in runs()] == ["stopped"] * live_runs
    assert 0 <= mock.answers - cap_in_requests <= live_runs
    # An answer that arrives together with the signal may go unreported.
    assert 0 <= mock.answers - sum(run.tokens for run in runs()) / REQUEST_TOKENS <= live_runs
