"""What the bridges print, and what a user is told about caps."""

import json
from functools import reduce

import pytest

from supervisor.agents.bridges.records import usage_in
from supervisor.agents.events import Cause, Charged, Usage
from supervisor.agents.kind import Metering
from supervisor.agents.reading import Reading, advance, events_of, verdict
from supervisor.agents.registry import FORMATS
from supervisor.loop.limits.caveats import cap_caveat
from tests.support.jobs import loop_settings


def read(kind, *records):
    events = (event for record in records for event in events_of(FORMATS[kind], json.dumps(record).encode()))
    return reduce(advance, events, Reading())


def error(code, message, details=None, method="session/prompt"):
    return {"type": "error", "method": method, "code": code, "message": message, "data": {"details": details}}


def result(text, stop="end_turn", **more):
    return {"type": "result", "stop": stop, "text": text, "last_chunk": text, **more}


@pytest.mark.parametrize(
    ("kind", "record", "cause"),
    [
        ("acp", result("Error: none is left."), None),
        ("acp", result(""), Cause.OTHER),
        ("acp", result("Half", "max_tokens"), Cause.OTHER),
        ("acp", result("Done.", "cancelled"), Cause.OTHER),
        ("acp", error(-32000, "Authentication required", method="session/new"), Cause.LOGIN),
        ("acp", error(-32603, "Internal error", "Invalid session", "session/load"), Cause.UNKNOWN_CONVERSATION),
        ("gemini", error(400, "API key not valid. Please pass a valid API key."), Cause.LOGIN),
        ("gemini", error(429, "Suggested retry after 50s."), Cause.RATE_LIMIT),
        ("gemini", error(429, "You exceeded your current quota. Please retry in 50s."), Cause.USAGE_LIMIT),
        ("qwen", error(-32603, "Internal error", "401 Incorrect API key provided."), Cause.LOGIN),
        ("qwen", error(-32603, "Internal error", "400 Your input exceeds the context window"), Cause.OVERFLOW),
        ("qwen", error(429, "Rate limit exceeded. Try again later."), Cause.USAGE_LIMIT),
        ("copilot", result("Error: 429 The usage limit has been reached"), Cause.USAGE_LIMIT),
        ("copilot", result("Info: Operation cancelled by user"), Cause.OTHER),
    ],
)
def test_how_a_turn_ends(kind, record, cause):
    failure = verdict(FORMATS[kind], read(kind, record), 0, "")

    assert (failure and failure.cause) == cause


@pytest.mark.parametrize(
    ("given", "thought", "total", "output"),
    [(1200, 0, 1250, 50), (1000, 0, 1250, 50), (1200, 30, 1280, 80), (1200, 30, 1250, 50)],
)
def test_no_token_is_counted_twice(given, thought, total, output):
    figures = {"inputTokens": given, "cachedReadTokens": 200, "outputTokens": 50, "thoughtTokens": thought}

    assert usage_in(figures | {"totalTokens": total}) == Usage(1000, 200, output)


def test_geminis_rough_figures_count_until_its_reply_replaces_them():
    rough = {"type": "update", "update": {"sessionUpdate": "usage_update", "used": 1250}, "model": "m"}
    usage = {"inputTokens": 2400, "cachedReadTokens": 400, "outputTokens": 100, "totalTokens": 2500}

    assert read("gemini", rough, rough).unpriced == {"m": Usage(2500)}
    assert read("gemini", rough, rough, result("Done.", usage=usage, model="m")).unpriced == {
        "m": Usage(2000, 400, 100)
    }


@pytest.mark.parametrize(("sums", "own"), [([1.2, 1.5], 0.5), ([0.5, 1.0, 1.5], 1.5)])
def test_a_resumed_run_counts_its_own_dollars_whether_or_not_the_sum_begins_anew(sums, own):
    assert reduce(advance, map(Charged, sums), Reading(before=Usage(cost_usd=1))).usage.cost_usd == own


def test_copilots_notices_do_not_hide_a_verdict():
    notice = "Info: Request failed due to a transient API error. Retrying..."

    assert read("copilot", result(f"{notice}VERDICT: APPROVE", last_chunk="APPROVE")).final_text == "VERDICT: APPROVE"


@pytest.mark.parametrize("metering", Metering)
def test_a_cap_that_may_not_hold_is_never_passed_over_in_silence(metering):
    no_caps = loop_settings(CARD_BUDGET_USD="off", DAILY_BUDGET_USD="off")
    told = [bool(cap_caveat("x", metering, loop_settings(), is_priced=is_priced)) for is_priced in (True, False)]

    assert told == {Metering.EXACT: [False, False], Metering.IF_PRICED: [False, True]}.get(metering, [True, True])
    assert cap_caveat("x", metering, no_caps, is_priced=False) is None
