import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from supervisor.agents.causes import diagnose
from supervisor.agents.events import Cause, Said, Usage
from supervisor.agents.reading import Reading, events_of, verdict
from supervisor.agents.registry import KINDS
from supervisor.agents.transcript import describe
from supervisor.foundation.vocabulary import BUILT_IN_KINDS
from tests.agents.helpers import STREAM_NAMES, read, recorded, usage_of

CLAUDE, CODEX, PI = KINDS["claude"], KINDS["codex"], KINDS["pi"]

OUTCOMES = {  # cause of failure, requests paid for
    "claude-401": (Cause.LOGIN, 0),
    "claude-429": (Cause.RATE_LIMIT, 0),
    "claude-429-recovered": (None, 1),
    "claude-background": (None, 3),
    "claude-budget": (Cause.BUDGET, 2),
    "claude-denied": (None, 2),
    "claude-resume": (None, 2),
    "claude-sigint": (Cause.OTHER, 2),
    "claude-success": (None, 2),
    "claude-usage-limit": (Cause.USAGE_LIMIT, 0),
    "codex-401": (Cause.LOGIN, 0),
    "codex-429": (Cause.RATE_LIMIT, 0),
    "codex-429-recovered": (None, 1),
    "codex-resume": (None, 4),
    "codex-success": (None, 2),
    "codex-usage-limit": (Cause.USAGE_LIMIT, 0),
    "opencode-401": (Cause.LOGIN, 0),
    "opencode-429": (Cause.RATE_LIMIT, 0),
    "opencode-resume": (None, 2),
    "opencode-success": (None, 2),
    "pi-401": (Cause.LOGIN, 0),
    "pi-429": (Cause.RATE_LIMIT, 0),
    "pi-resume": (None, 2),
    "pi-success": (None, 2),
}


def stored(reading):
    return Reading.from_json(json.loads(json.dumps(reading.to_json(), ensure_ascii=False, allow_nan=False).encode()))


def claude_message(**message):
    return {"type": "assistant", "message": message}


def pi_message(**message):
    return {"type": "message_end", "message": {"role": "assistant", **message}}


def test_every_kind_that_a_card_can_name_can_be_run():
    assert set(KINDS) == set(BUILT_IN_KINDS)


@pytest.mark.parametrize("name", STREAM_NAMES)
@pytest.mark.parametrize("exit_code", [0, 143, None])
def test_the_stream_decides_the_outcome_whatever_the_exit_code(name, exit_code):
    kind, lines = recorded(name)
    cause, requests = OUTCOMES[name]
    reading = read(kind, lines)

    failure = verdict(kind, reading, exit_code, "")
    assert (failure and failure.cause) == cause
    assert reading.failure == failure
    assert reading.usage == usage_of(requests, kind)
    assert reading.conversation
    assert (reading.retrying, reading.open_tools) == (None, ())


@pytest.mark.parametrize("name", STREAM_NAMES)
def test_reading_goes_on_from_any_line_after_a_restart(name):
    kind, lines = recorded(name)
    fresh = Reading(before=Usage(1, 2, 3, 0.5))
    for split in range(len(lines) + 1):
        assert read(kind, lines[split:], stored(read(kind, lines[:split], fresh))) == read(kind, lines, fresh)


def test_only_the_last_line_of_a_run_makes_it_a_success(kind):
    _, lines = recorded(f"{kind.name}-success")
    for cut in range(len(lines)):
        assert verdict(kind, read(kind, lines[:cut]), 0, "").cause == Cause.OTHER
    assert read(kind, lines).final_text == "All done."


def test_a_tool_is_open_from_its_call_to_its_result(kind):
    _, lines = recorded(f"{kind.name}-success")
    open_counts = [len(read(kind, lines[:cut]).open_tools) for cut in range(len(lines))]
    assert sum(open_counts) == 1


def test_a_run_ended_while_it_retries_fails_for_that_cause(kind):
    _, lines = recorded(f"{kind.name}-429")
    reading = read(kind, lines[: len(lines) // 2])
    assert reading.failure is None
    assert reading.retrying.cause == verdict(kind, reading, -15, "").cause == Cause.RATE_LIMIT


@pytest.mark.parametrize("name", ["claude-429-recovered", "codex-429-recovered"])
def test_progress_clears_a_retry_notice(name):
    kind, lines = recorded(name)
    assert read(kind, lines[:-2]).retrying
    assert read(kind, lines[:-1]).retrying is None


def test_a_new_turn_takes_back_an_earlier_result():
    _, lines = recorded("claude-background")
    assert read(CLAUDE, lines[:-3]).finished
    assert not read(CLAUDE, lines[:-2]).finished


def test_a_usage_limit_says_when_it_lifts():
    assert read(*recorded("claude-usage-limit")).failure.resets_at == 1798173963


def test_paid_overage_is_no_usage_limit():
    notice = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "isUsingOverage": True}}
    assert read(CLAUDE, [notice]) == Reading()


def test_denied_tools_are_named():
    assert read(*recorded("claude-denied")).denied == ("Bash",)


def test_a_warning_from_codex_does_not_fail_a_run():
    _, lines = recorded("codex-success")
    warning = {"type": "error", "message": "Model metadata not found."}
    assert read(CODEX, [*lines[:2], warning]).failure is None
    assert read(CODEX, [*lines[:2], warning, *lines[2:]]).finished


@pytest.mark.parametrize("reason", ["length", "toolUse", "aborted"])
def test_pi_has_not_finished_unless_the_model_chose_to_stop(reason):
    reading = read(PI, [pi_message(stopReason=reason), {"type": "agent_settled"}])
    assert reading.failure.cause == Cause.OTHER


def test_a_silent_exit_is_explained_by_the_end_of_stderr():
    failure = verdict(PI, Reading(), 127, "noise\n" * 5000 + "env: node: No such file or directory\n")
    assert failure.message.startswith("pi exited with code 127")
    assert failure.message.endswith("No such file or directory")
    assert len(failure.message) < 200


def test_a_resumed_codex_thread_is_charged_only_for_this_run():
    first = read(*recorded("codex-success"))
    assert read(*recorded("codex-resume"), Reading(before=first.usage)).usage == usage_of(2, CODEX)


def test_claude_has_tokens_before_its_result_and_counts_each_message_once():
    usage = {"input_tokens": 400_000, "cache_creation_input_tokens": 600_000}
    lines = [claude_message(id=id, model="claude-sonnet-4-6", usage=usage) for id in "abab"]
    assert read(CLAUDE, lines).unpriced == {"claude-sonnet-4-6": Usage(2_000_000)}


def test_late_output_tokens_go_to_their_own_request_and_model():
    opening = {"input_tokens": 10, "output_tokens": 1}
    closing = {"type": "message_delta", "usage": {"input_tokens": 10, "output_tokens": 50}}
    lines = [
        {"type": "stream_event", "event": {"type": "message_start", "message": {"id": "a", "model": "big"}}},
        claude_message(id="a", model="big", usage=opening),
        claude_message(id="b", model="small", usage=opening),
        {"type": "stream_event", "event": closing, "api_message_id": "a"},
        claude_message(id="a", model="big", usage=opening),
    ]
    assert stored(read(CLAUDE, lines)).unpriced == {"big": Usage(10, 0, 50), "small": Usage(10, 0, 1)}


def test_a_result_without_a_breakdown_still_has_a_cost():
    result = {"type": "result", "is_error": False, "usage": {"output_tokens": 7}, "total_cost_usd": 0.25}
    assert read(CLAUDE, [result]).usage == Usage(0, 0, 7, 0.25)


def test_an_unknown_price_is_never_zero():
    assert read(CLAUDE, [claude_message(model="local", usage={"input_tokens": 5})]).usage == Usage(5)
    assert read(PI, [pi_message(usage={"input": 5, "cost": {"total": 0}})]).usage == Usage(5)


def test_usage_never_goes_below_zero():
    assert Usage(1, 2, 3, 0.1) + Usage(cost_usd=0.2) - Usage(5, 1, 3, 0.3) == Usage(0, 1, 0, None)


@pytest.mark.parametrize("figure", ["12", -1, float("nan"), float("inf"), 10**400, True, None, [1]], ids=type)
def test_a_garbled_figure_counts_as_absent(figure):
    usage = {"input": figure, "output": 3, "cost": {"total": figure}}
    assert read(PI, [pi_message(usage=usage)]).usage == Usage(output_tokens=3)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ('OpenAI API error (429): {"code":"insufficient_quota"}', Cause.CREDIT),
        ('OpenAI API error (429): {"code":"usage_limit_reached"}', Cause.USAGE_LIMIT),
        ("529 Overloaded", Cause.PROVIDER),
        ("Selected model is at capacity. Please try a different model.", Cause.PROVIDER),
        ("Connection error.", Cause.PROVIDER),
        ("Missing environment variable: `OPENAI_API_KEY`.", Cause.LOGIN),
        ("400 The network tool takes at most 500 lines", Cause.OTHER),
        ("", Cause.OTHER),
    ],
)
def test_causes_are_told_from_the_providers_words(message, cause):
    assert diagnose(message).cause == cause


@pytest.mark.parametrize(
    "line",
    [b"", b"plain", b"[1]", b"null", b'{"type":', b"\xff\xfe\x00", b"[" * 200_000, b"9" * 9000, b'{"type":{}}'],
    ids=lambda line: repr(line[:10]),
)
def test_a_line_that_is_no_event_changes_nothing(kind, line):
    assert events_of(kind, line) == []


def test_broken_text_is_kept_as_far_as_it_goes():
    line = b'{"type":"item.completed","item":{"type":"agent_message","text":"a\xff b\\ud800 c\xe2\x80\xa8d"}}'
    assert events_of(CODEX, line) == [Said("a\ufffd b? c\u2028d")]


def test_the_state_stays_small_whatever_the_stream_holds():
    huge = "first " + "x" * 2_000_000 + " last"
    calls = [claude_message(id=f"m{n}", content=[{"type": "tool_use", "id": f"t{n}"}]) for n in range(1000)]
    reading = read(CLAUDE, [*calls, claude_message(content=[{"text": huge}])])
    assert reading.final_text.startswith("first")
    assert reading.final_text.endswith("last")
    for each in (reading, read(CLAUDE, [{"type": "result", "is_error": True, "result": huge}], reading)):
        assert len(json.dumps(each.to_json())) < 10_000


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text"]), inner),
    max_leaves=3,
)


def spoiled(value, junk):
    """Each copy of the value in which one part is replaced."""
    yield junk
    if isinstance(value, dict):
        yield from ({**value, key: part} for key in value for part in spoiled(value[key], junk))
    elif isinstance(value, list):
        yield from ([part] for item in value for part in spoiled(item, junk))


@pytest.mark.parametrize("name", ["claude-denied", "claude-usage-limit", "codex-success", "codex-401", "pi-success"])
@given(junk=JUNK)
def test_any_field_may_hold_anything(name, junk):
    kind, lines = recorded(name)
    for line in lines:
        for record in spoiled(json.loads(line), junk):
            reading = read(kind, [record])
            assert stored(reading) == reading
            for event in events_of(kind, json.dumps(record).encode()):
                (describe(event) or "").encode()
