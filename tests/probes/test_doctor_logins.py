"""The login probes, against the real CLIs on the mock model."""

import json
import os

import pytest

from supervisor.foundation.loader import Flags, load_config
from supervisor.probes.doctor.agents import examine_agent
from supervisor.probes.doctor.exchange import Request
from supervisor.probes.doctor.findings import Level, would_run
from tests.support.mock_model import MockModel
from tests.support.real_agents import install_real_agent
from tests.support.repositories import write_files

pytestmark = pytest.mark.anyio
KINDS = ["claude", "codex", "pi", "opencode"]
EXPIRED = {
    "accessToken": "dummy",
    "refreshToken": "dummy",
    "expiresAt": 1000,
    "scopes": ["user:inference"],
    "subscriptionType": "max",
}
EXPIRED_OAUTH = {"type": "oauth", "access": "dummy", "refresh": "dummy", "expires": 1000}


@pytest.fixture
def mock():
    with MockModel() as mock:
        yield mock


async def examine(kind, home, mock, *, with_key=True, live=False):
    variables = install_real_agent(kind, home, mock.url)
    passed = {name: value for name, value in variables.items() if with_key or not name.endswith("API_KEY")}
    config = load_config(Flags(), {**os.environ, **passed, "MEERKAT_TASKPANEL_AGENT_ENV": ",".join(passed)})
    return await examine_agent(config, kind, Request(live, list(variables)))


@pytest.mark.parametrize("kind", KINDS)
async def test_the_key_that_would_pay_is_named_without_a_request(kind, home, mock):
    findings = await examine(kind, home, mock)

    assert {finding.level for finding in findings} == {Level.OK}
    assert "_API_KEY" in findings[-1].message
    assert mock.requests == []


@pytest.mark.parametrize("kind", ["claude", "codex", "pi"])
async def test_a_key_that_runs_do_not_get_fails(kind, home, mock):
    findings = await examine(kind, home, mock, with_key=False)

    assert not would_run(findings)
    assert "meerkat config set AGENT_ENV" in findings[-1].mend
    assert mock.requests == []


@pytest.mark.parametrize(
    ("kind", "name", "login", "payer"),
    [
        ("claude", ".claude/.credentials.json", {"claudeAiOauth": EXPIRED}, "the max subscription"),
        ("pi", ".pi/agent/auth.json", {"anthropic": EXPIRED_OAUTH}, "the stored anthropic login"),
        ("opencode", ".local/share/opencode/auth.json", {"anthropic": EXPIRED_OAUTH}, "the stored anthropic login"),
    ],
)
async def test_an_expired_login_is_named_and_not_refreshed(kind, name, login, payer, home, mock):
    write_files(home, {name: json.dumps(login)})

    findings = await examine(kind, home, mock, with_key=False)

    assert payer in findings[-1].message
    assert (mock.requests, (home / name).read_text()) == ([], json.dumps(login))


async def test_a_key_that_is_passed_pays_in_place_of_the_subscription(home, mock):
    write_files(home, {".claude/.credentials.json": json.dumps({"claudeAiOauth": EXPIRED})})

    findings = await examine("claude", home, mock)

    assert (findings[-1].message, mock.requests) == ("It would pay with the key in ANTHROPIC_API_KEY.", [])


@pytest.mark.parametrize("kind", KINDS)
async def test_live_makes_one_request(kind, home, mock):
    findings = await examine(kind, home, mock, live=True)

    assert (findings[-1].message, mock.answers) == ("A real request was answered.", 1)


async def test_live_finds_a_key_that_the_provider_refuses(home):
    with MockModel("401") as mock:
        findings = await examine("claude", home, mock, live=True)

    assert (findings[-1].level, findings[-1].mend) == (Level.FAIL, "claude auth login")
