"""opencode's recorded streams, and the pinned CLI against the mock model."""

import json

import pytest
from hypothesis import given

from supervisor.agents.events import Cause, Usage
from supervisor.agents.opencode import OPENCODE
from supervisor.agents.reading import events_of, verdict
from supervisor.agents.transcript import describe
from tests.agents.helpers import read, recorded, run, usage_of
from tests.agents.test_reading import JUNK, spoiled, stored
from tests.support.mock_model import MockModel
from tests.support.real_agents import install_real_agent

_, SUCCESS = recorded("opencode-success")


def reading_of(path):
    return f"CALL: read {json.dumps({'filePath': str(path)})}"


@pytest.fixture
def mock(home, meerkat, monkeypatch):
    with MockModel() as mock:
        variables = install_real_agent("opencode", home, mock.url)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        meerkat.env |= variables
        meerkat.configure(AGENT_ENV=",".join(variables))
        yield mock


def test_only_the_last_line_of_a_run_makes_it_a_success():
    for cut in range(len(SUCCESS)):
        assert verdict(OPENCODE, read(OPENCODE, SUCCESS[:cut]), 0, "").cause == Cause.OTHER


def test_a_transcript_shows_calls_output_and_words_and_no_steps():
    events = (event for line in SUCCESS for event in events_of(OPENCODE, line))
    assert list(filter(None, map(describe, events))) == ["> bash: echo hello", "    hello", "All done."]


def test_reasoning_counts_as_output_and_an_answer_that_is_cut_short_is_no_success():
    tokens = {"input": 1, "output": 2, "reasoning": 4, "cache": {"write": 8, "read": 16}}
    reading = read(OPENCODE, [{"type": "step_finish", "part": {"reason": "length", "tokens": tokens, "cost": 0}}])
    assert reading.usage == Usage(9, 16, 6, None)
    assert "length" in verdict(OPENCODE, reading, 0, "").message


def test_a_rate_limit_says_when_it_lifts():
    assert read(*recorded("opencode-429")).failure.resets_at == pytest.approx(1798170369.33 + 2, abs=0.01)


def test_a_full_context_is_a_failure_only_if_nothing_follows():
    overflow = {"type": "error", "error": {"name": "ContextOverflowError", "data": {"message": "Too long."}}}
    reading = read(OPENCODE, [overflow])
    assert (reading.failure, verdict(OPENCODE, reading, 1, "").message) == (None, "Too long.")
    assert read(OPENCODE, SUCCESS, reading).finished


def test_the_end_of_a_compaction_is_not_the_end_of_the_run():
    go_on = {"type": "text", "part": {"text": "Continue if you have next steps.", "synthetic": True}}
    assert not read(OPENCODE, [*SUCCESS, go_on]).finished


@given(junk=JUNK)
def test_any_field_may_hold_anything(junk):
    for line in [*SUCCESS[:3], *recorded("opencode-429")[1]]:
        for record in spoiled(json.loads(line), junk):
            reading = read(OPENCODE, [record])
            assert stored(reading) == reading


def test_it_works_in_its_folder_reads_outside_it_and_reports_every_request(mock, repo, folder, monkeypatch):
    (folder / "notes").write_text("from outside")
    monkeypatch.setenv("PWD", str(folder))
    delegation = json.dumps({"description": "Help", "prompt": "SAY: Helped.", "subagent_type": "general"})

    first = run(OPENCODE, f"RUN: touch here\n{reading_of(folder / 'notes')}\nCALL: task {delegation}", repo)
    second = run(OPENCODE, "SAY: Back.", repo, conversation=first.reading.conversation)

    assert (first.failure, second.failure, second.reading.final_text) == (None, None, "Back.")
    assert (repo / "here").exists()
    assert "from outside" in json.dumps(mock.requests[-1])
    assert first.reading.usage + second.reading.usage == usage_of(mock.answers, OPENCODE)


def test_the_users_arguments_override_our_model_and_permissions(mock, repo, folder):
    extra_args = ["--no-auto", "-m", "anthropic/claude-haiku-4-5"]
    outcome = run(OPENCODE, reading_of(folder / "notes"), repo, model="ours", extra_args=extra_args)
    assert outcome.failure.cause == Cause.DENIED
    assert mock.requests[-1]["body"]["model"] == "claude-haiku-4-5"


@pytest.mark.parametrize("conversation", ["ses_gone", "--help"])
def test_an_unknown_conversation_is_refused_before_any_request(mock, conversation):
    failure = run(OPENCODE, "SAY: Hello.", conversation=conversation).failure
    assert (failure.cause, failure.message, mock.answers) == (Cause.UNKNOWN_CONVERSATION, "Error: Session not found", 0)


def test_an_unknown_model_is_not_blamed_on_the_provider(mock):
    failure = run(OPENCODE, "SAY: Hello.", model="--help").failure
    assert (failure.cause, "provider/model" in failure.message) == (Cause.OTHER, True)


def test_a_missing_key_is_a_login_failure(mock, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert run(OPENCODE, "SAY: Hello.").failure.cause == Cause.LOGIN


def test_an_empty_account_is_a_credit_failure(mock):
    assert run(OPENCODE, "FAIL: quota").failure.cause == Cause.CREDIT


def test_a_call_that_it_has_not_reported_yet_gets_the_tool_limit(mock, meerkat, repo):
    # The idle limit also bounds start-up, so it cannot be the shorter one here.
    meerkat.configure(IDLE_TIMEOUT="1h", TOOL_TIMEOUT=2, RETRY_BACKOFF="1h")
    card = meerkat.add(repo, "Build", "--body", "RUN: tail -f /dev/null")

    meerkat.run_until_idle()

    [ended] = meerkat.runs(card)
    assert (ended.kind, ended.outcome, "TOOL_TIMEOUT" in ended.cause) == ("opencode", "timed_out", True)
