import json
import time
from dataclasses import replace

import pytest

from loopstate.job import Lane, Phase
from loopstate.ledger import Run
from loopstate.runfolder import RunFolder
from supervisor.agents.events import Usage
from supervisor.agents.reading import Reading
from supervisor.foundation.loader import Flags, load_config
from supervisor.loop.runs.usage import read_on

THREAD = "01a2abec-8651-7af3-8917-5abd93ba741f"
OPENED = {"type": "thread.started", "thread_id": THREAD}


def total(requests):
    return {"input_tokens": 1200 * requests, "cached_input_tokens": 200 * requests, "output_tokens": 50 * requests}


def recorded_total(requests):
    return {"type": "token_usage_record", "payload": {"model": "gpt-6-sol", "thread_token_usage": total(requests)}}


def append(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(each if isinstance(each, str) else json.dumps(each) + "\n" for each in records)


@pytest.fixture
def config(home):
    return load_config(Flags(), {"HOME": str(home)})


@pytest.fixture
def output(tmp_path):
    append(tmp_path / "run/output.0", OPENED)
    return tmp_path / "run/output.0"


@pytest.fixture
def session(tmp_path):
    return tmp_path / f"sessions/2026/12/25/rollout-2026-12-25T06-38-54-{THREAD}.jsonl"


@pytest.fixture
def resumed(tmp_path):
    """A run of codex, in a thread that has had one request."""
    reading = Reading(before=Usage(1000, 200, 50), sessions_folder=str(tmp_path / "sessions"))
    run = Run("run", "job", "shop", Lane.WORKER, Phase.WORK, "codex", "codex", started_at=0)
    return replace(run, reading=json.dumps(reading.to_json()))


@pytest.fixture
def read(config, output):
    return lambda run: read_on(config, run, RunFolder(output.parent), False)[0]


def test_a_session_file_is_read_as_it_grows_and_counts_once_with_the_stream(read, resumed, session, output):
    append(session, recorded_total(1), "not json\n", "x" * 3_000_000 + "\n")
    run = read(resumed)
    assert run.tokens == 0
    line = json.dumps(recorded_total(2)) + "\n"
    append(session, line[:40])
    assert read(run) == run
    append(session, line[40:])
    run = read(run)
    assert run.tokens == 1250
    append(output, {"type": "turn.completed", "usage": total(3)})
    run = read(run)
    assert run.tokens == 2500
    append(session, recorded_total(3))
    run = read(run)
    assert (run.tokens, run.cost_usd, run.is_estimate) == (2500, pytest.approx(0.00508), True)


def test_without_a_session_file_the_tokens_are_exact_and_unpriced(read, resumed, output):
    append(output, {"type": "turn.completed", "usage": total(3)})
    run = read(resumed)
    assert (run.tokens, run.cost_usd, run.model, run.is_estimate, run.is_notional) == (2500, None, None, False, False)


@pytest.mark.parametrize(("prices", "cost"), [("{broken", 0.00254), ('{"models": {"sol": null}}', None)])
def test_a_bad_price_file_is_passed_over_and_null_unprices(read, resumed, session, config, prices, cost):
    append(config.prices_file, prices)
    append(session, recorded_total(2))
    assert read(resumed).cost_usd == cost


def test_a_reset_time_counts_from_the_end_of_the_run_and_not_from_our_reading(config, resumed, output):
    ended_at = time.mktime((2020, 1, 1, 2, 0, 0, 0, 0, -1))
    append(output, {"type": "turn.failed", "error": {"message": "You hit your usage limit. Try again at 4:00 AM."}})
    append(output.with_name("exit.json"), {"code": 1, "stopped_for": None, "ended_at": ended_at})
    _, reading = read_on(config, resumed, RunFolder(output.parent), True)
    assert reading.failure.resets_at == ended_at + 7200
