"""Each kind of silence has a limit of its own."""

import pytest

from tests.support.processes import is_running
from tests.support.waiting import eventually

EDIT = "RUN: echo work > work.txt"


def on_every_start(*steps):
    return "\n".join(f"{start}> {step}" for start in range(1, 7) for step in steps)


def test_an_agent_that_never_exits_after_its_result_is_ended_and_its_card_is_checked(meerkat, repo, stub):
    meerkat.configure(RESULT_GRACE=0.2)
    body = f"{EDIT} && git add -A && git commit -qm Work\nLINGER"
    card = meerkat.add(repo, "Linger", "--body", body, "--verify", "test -f work.txt")

    meerkat.run_until_idle()

    [run] = meerkat.runs(card)
    assert (meerkat.status_of(card), run.outcome, run.exit_code) == ("in_review", "succeeded", -15)
    assert not is_running(stub.calls()[0]["pid"])


def test_a_fatal_error_followed_by_silence_is_recorded_with_no_limit_waited_out(meerkat, repo, stub):
    meerkat.configure(RESULT_GRACE="1h", RETRY_BACKOFF="1h")
    card = meerkat.add(repo, "Fail", "--body", "FAIL: 400\nLINGER")

    meerkat.run_until_idle()

    [run] = meerkat.runs(card)
    assert (run.outcome, "The request is not valid" in run.cause) == ("failed", True)
    assert "Next try" in meerkat.show(card)["waiting"]


def test_a_quiet_tool_call_is_left_alone_past_the_idle_limit_until_the_tool_limit(meerkat, repo, stub):
    meerkat.configure(IDLE_TIMEOUT=2, TOOL_TIMEOUT=5, RETRY_BACKOFF="1h")
    card = meerkat.add(repo, "Build", "--body", "RUN: tail -f /dev/null")

    meerkat.run_until_idle()

    [run] = meerkat.runs(card)
    assert (run.outcome, "TOOL_TIMEOUT" in run.cause) == ("timed_out", True)


@pytest.mark.parametrize("limit", ["IDLE_TIMEOUT", "SESSION_TURN_TIMEOUT"])
def test_an_agent_that_keeps_hanging_is_blocked_with_the_cause_and_its_last_output(meerkat, repo, stub, limit):
    meerkat.configure(**{limit: 2})
    card = meerkat.add(repo, "Think", "--body", on_every_start("SAY: Let me think.", "AWAIT: /never"))

    meerkat.run_until_idle()

    assert (meerkat.status_of(card), [run.outcome for run in meerkat.runs(card)]) == ("blocked", ["timed_out"] * 3)
    assert all(words in meerkat.show(card)["waiting"] for words in (limit, "Let me think."))


def test_an_agent_that_never_starts_has_a_limit_of_its_own(meerkat, repo):
    meerkat.configure(STARTUP_TIMEOUT=0.3, AGENT_COMMAND="sh -c 'exec tail -f /dev/null'")
    card = meerkat.add(repo, "Mute")

    meerkat.run_until_idle()

    assert (meerkat.status_of(card), "STARTUP_TIMEOUT" in meerkat.show(card)["waiting"]) == ("blocked", True)


def test_an_outage_at_the_provider_uses_no_attempt_but_is_bounded_too(meerkat, repo, stub):
    meerkat.configure(RETRY_BACKOFF=0.002)
    passing = meerkat.add(repo, "Passes", "--body", "\n".join(f"{n}> FAIL: 500" for n in range(1, 5)) + f"\n5> {EDIT}")
    lasting = meerkat.add(repo, "Lasts", "--body", on_every_start("FAIL: 500"))

    meerkat.run_until_idle()

    assert (meerkat.status_of(passing), len(meerkat.runs(passing))) == ("in_review", 5)
    assert (meerkat.status_of(lasting), len(meerkat.runs(lasting))) == ("blocked", 6)
    *_, fifth, sixth = meerkat.runs(lasting)
    assert sixth.started_at - fifth.ended_at >= 0.002 * 4**4


def test_every_process_of_a_run_ends_with_it(meerkat, folder, stub):
    detach = "(setsid env -i sh -c 'trap \"\" TERM; echo $$ > stray; exec tail -f /dev/null' &)"
    card = meerkat.add(folder, "Serve", "--body", f"RUN: {detach}; until [ -s stray ]; do sleep 0.02; done")
    meerkat.start()

    meerkat.reaches(card, "in_review")

    assert not is_running(int(eventually((folder / "stray").read_text)))
