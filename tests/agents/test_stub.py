"""The stub must read as the real CLIs do, or the tests that rely on it prove nothing."""

import signal
from pathlib import Path

import pytest

from supervisor.agents.events import Cause
from supervisor.agents.reading import events_of
from tests.agents.helpers import cost_of, finish, read, recorded, run, start, usage_of
from tests.support.stub_agent import REVIEW_OPENING, install_stub
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def stub(home, kind):
    return install_stub(home, kind.name)


def test_the_stub_gives_the_events_of_a_recorded_run(kind, stub):
    outcome = run(kind, "RUN: echo hello\nSAY: All done.")

    def shape(lines):
        return [type(event) for line in lines for event in events_of(kind, line)]

    _, real = recorded(f"{kind.name}-success")
    assert shape(outcome.stdout.splitlines()) == shape(real)
    assert outcome.reading.usage == read(kind, real).usage
    assert (outcome.failure, outcome.reading.final_text) == (None, "All done.")
    [call] = stub.calls()
    assert (call["conversation"], call["cwd"]) == (outcome.reading.conversation, str(Path.cwd()))


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("400", Cause.OTHER),
        ("401", Cause.LOGIN),
        ("429", Cause.RATE_LIMIT),
        ("500", Cause.PROVIDER),
        ("limit", Cause.USAGE_LIMIT),
        ("quota", Cause.CREDIT),
    ],
)
def test_a_failure_has_its_cause_even_with_exit_code_0(kind, how, cause):
    outcome = run(kind, f"FAIL: {how}\nEXIT: 0")
    assert (outcome.failure.cause, outcome.exit_code) == (cause, 0)


def test_a_retry_notice_has_its_cause(kind):
    assert run(kind, "RETRY: 401\nDIE").reading.retrying.cause == Cause.LOGIN


def test_each_start_of_a_conversation_plays_its_own_lines(kind):
    first = run(kind, "DIE\n2> SAY: second")
    assert "without a result" in first.failure.message
    resume = {"conversation": first.reading.conversation}

    second = run(kind, "Go on.", **resume).reading
    third = run(kind, "Go on.", before=second.usage, **resume).reading

    assert (second.final_text, third.final_text) == ("second", "Done.")
    assert third.conversation == first.reading.conversation
    assert third.usage == usage_of(1, kind)


def test_a_reviewer_with_no_lines_of_its_own_approves_at_every_start_and_is_counted_apart(kind, stub):
    first = run(kind, "SAY: I am the author.", opening=REVIEW_OPENING).reading
    second = run(kind, "Go on.", conversation=first.conversation, before=first.usage).reading

    assert first.final_text == second.final_text == "VERDICT: APPROVE"
    assert (len(stub.calls()), len(stub.reviews())) == (0, 2)


def test_an_unknown_conversation_is_refused(kind):
    assert run(kind, "", conversation="gone").failure.cause == Cause.UNKNOWN_CONVERSATION


def test_noise_and_huge_events_do_not_spoil_a_run(kind):
    outcome = run(kind, "RAW: not json\nBIG: 2000000")
    assert outcome.failure is None
    assert max(map(len, outcome.stdout.splitlines())) == 2_000_000


def test_spending_shows_before_the_result_where_the_cli_reports_it(kind):
    cost = cost_of(run(kind, "SPEND: 0.25\nSPEND: 0.25\nDIE").reading)
    assert cost == (None if kind.name == "codex" else pytest.approx(0.5, abs=1e-4))


def test_a_stubborn_stub_outlives_sigterm_and_its_own_result(kind, stub):
    with start(kind, "IGNORE_TERM\nAWAIT: go\nLINGER") as process:
        try:
            eventually(stub.calls)
            process.terminate()
            Path("go").touch()
            lines = []
            eventually(lambda: lines.append(process.stdout.readline()) or read(kind, lines).finished)
        finally:
            process.kill()
        assert finish(kind, process).exit_code == -signal.SIGKILL
