"""Each breach of an SLA is reported once, from our board or from another."""

import json
import os
import time

import anyio
import httpx
import pytest
from structlog.testing import capture_logs

from loopstate.alerts import REMEMBERED_SECONDS, Alert
from loopstate.store import open_store
from supervisor.foundation.loader import Flags, load_config
from supervisor.foundation.transport.actor import Actor
from supervisor.foundation.transport.client import Address, BoardClient
from supervisor.loop.alerts.sla import SlaWatch, sla_interval
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.runtime import Runtime, Topic
from tests.support.meerkat import PREFIX


def config_with(**settings):
    return load_config(Flags(), {**os.environ, **{PREFIX + key: str(value) for key, value in settings.items()}})


@pytest.fixture
def runtime():
    config = config_with(NOTIFY="true", SLA_LEADER="ada")
    config.state.create()
    with open_store(config.state) as store:
        yield Runtime(config, store)


@pytest.fixture
def connection(runtime):
    return BoardConnection(runtime)


@pytest.fixture
def watch(runtime, connection):
    return SlaWatch(runtime, connection)


def connect(connection, answer):
    """``answer`` turns a request's query into breaches, or into the HTTP status of a failure."""

    def respond(request):
        if isinstance(found := answer(request.url.params), int):
            return httpx.Response(found, json={"ok": False, "error": {"code": "NO"}})
        return httpx.Response(200, json={"ok": True, "data": {"alerts": found}})

    http = httpx.AsyncClient(transport=httpx.MockTransport(respond))
    connection.on_open(BoardClient(http, Address("http://board.invalid"), Actor("claude", "loop")))


def breach(card):
    return {"dedup_key": f"{card}#heartbeat_stale#overdue@2030-01-05T02:00:00.000Z", "card_id": card}


def reported(runtime):
    return [alert.details for alert in runtime.store.alerts.unsent()]


@pytest.mark.anyio
async def test_a_breach_is_reported_unless_a_second_look_finds_it_gone(runtime, connection, watch):
    second_look = {"OPEN-1": [breach("OPEN-1")], "GONE-1": [], "DOWN-1": 503}

    def answer(query):
        assert query["leader"] == "ada"
        return second_look[query["card"]] if "card" in query else list(map(breach, [*second_look, "board"]))

    connect(connection, answer)
    await watch.run_once()
    await watch.run_once()
    assert reported(runtime) == list(map(breach, ["OPEN-1", "DOWN-1", "board"]))


@pytest.mark.anyio
async def test_a_breach_in_the_ledger_stays_quiet_for_as_long_as_it_is_open(runtime, connection, watch):
    with runtime.store.change():
        long_ago = time.time() - 2 * REMEMBERED_SECONDS
        runtime.store.alerts.add(Alert(breach("OLD-1")["dedup_key"], "sla", ""), long_ago, to_send=False)
    connect(connection, lambda _: [breach("NEW-1"), breach("OLD-1")])
    await watch.run_once()
    await watch.run_once()
    assert reported(runtime) == [breach("NEW-1")]


@pytest.mark.anyio
async def test_a_board_without_the_route_is_mentioned_once(runtime, connection, watch):
    connect(connection, lambda _: 404)
    with capture_logs() as logs:
        await watch.run_once()
        await watch.run_once()
    assert [entry["log_level"] for entry in logs] == ["info"]


@pytest.mark.anyio
async def test_the_first_sla_check_waits_for_the_board_and_its_failure_holds_nothing_up(runtime, connection, watch):
    with anyio.fail_after(30):
        async with anyio.create_task_group() as tasks:
            passes = runtime.changes.subscribe(Topic.PASS_WANTED)
            tasks.start_soon(watch.run)
            await anyio.wait_all_tasks_blocked()
            assert not runtime.activity.is_idle()
            connect(connection, lambda _: 500)
            await passes.wait()
            assert runtime.activity.is_idle()
            tasks.cancel_scope.cancel()


@pytest.mark.parametrize(("interval", "expected"), [(5, 5), (60, 300), (900, 900)])
def test_only_a_short_interval_checks_more_often_than_the_period(interval, expected):
    assert sla_interval(config_with(CONTINUE_INTERVAL=interval)) == expected


def test_notify_gets_the_boards_alert_once_across_restarts(meerkat, home):
    meerkat.configure(NOTIFY=f"cat >> {home}/alerts")
    meerkat.env["TASKD_SLA_BLOCKED_CLARIFICATION_LIMIT_MIN"] = "0"
    meerkat.run_until_idle()
    meerkat.api("PUT", "/projects/demo", {"name": "Demo"})
    card = meerkat.post("demo", status="blocked")
    meerkat.run_until_idle()
    (meerkat.root / ".env").write_text("TASKD_SLA_PERIOD_SECONDS=7\n")
    meerkat.run_until_idle()
    [alert] = [each for each in map(json.loads, (home / "alerts").read_text().splitlines()) if each["type"] == "sla"]
    assert (alert["card"], alert["alert_id"]) == (card, f"{card}#blocked_clarification#overdue")
    assert meerkat.api("GET", "/sla")["config"]["period_seconds"] == 7
