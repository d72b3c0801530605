import pytest

from loopstate.holds import AGENT_TROUBLE, PAUSED, Hold
from loopstate.spending import Spend
from supervisor.foundation.card import Card
from supervisor.foundation.hours import Hours, budget_day
from supervisor.foundation.settings import LoopSettings
from supervisor.probes.doctor.backlog import Queued
from supervisor.probes.doctor.outlook import judge_budget, judge_holds, judge_warnings
from supervisor.probes.doctor.secrecy import scrub
from supervisor.probes.doctor.tools import programs_in
from supervisor.probes.doctor.unit import judge_unit
from tests.support.jobs import loop_settings
from units.detached import UNWATCHED

NOW = 1_800_000_000
SETTINGS = LoopSettings.from_layers(())
CARD = Queued(Card("1", project="shop"), "claude")


@pytest.mark.parametrize(
    ("cards", "spent", "level", "mend"),
    [
        (10, 0, "ok", None),
        (30, 0, "warn", "meerkat config set DAILY_BUDGET_USD 61"),
        (1, 49, "fail", "meerkat config set DAILY_BUDGET_USD 52"),
    ],
)
def test_the_queue_is_priced_by_past_runs(cards, spent, level, mend):
    [finding] = judge_budget(SETTINGS, [CARD] * cards, Spend(usd=spent), Spend(1000, 2), NOW)

    assert (finding.level, finding.mend) == (level, mend)


def test_a_window_that_has_yet_to_open_has_its_whole_budget():
    settings = SETTINGS.model_copy(update={"hours": Hours.parse("22:00-06:00")})
    noon = budget_day(None, NOW)[0]

    assert [one.level for one in judge_budget(settings, [CARD], Spend(usd=50), Spend(1000, 2), noon)] == ["ok"]


@pytest.mark.parametrize(
    ("hold", "level"),
    [
        (Hold("project:shop", PAUSED, "Paused."), "fail"),
        (Hold("project:other", PAUSED, "Paused."), "warn"),
        (Hold("kind:claude", AGENT_TROUBLE, "A usage limit.", NOW + 60), "warn"),
        (Hold("kind:claude", AGENT_TROUBLE, "Log in.", NOW + 60, remedy="meerkat resume --kind claude"), "fail"),
    ],
)
def test_a_hold_fails_if_it_covers_a_card_and_needs_the_user(hold, level):
    assert [finding.level for finding in judge_holds([hold], [CARD], NOW)] == [level]


def test_an_old_unit_and_linger_come_with_their_commands():
    status = dict.fromkeys(("installed", "loaded", "healthy", "out_of_date"), True) | {"scheduler": "systemd", "pid": 7}
    status |= {"warnings": ["Linger is off."], "remedies": {"Linger is off.": "sudo loginctl enable-linger me"}}

    mends = [finding.mend for finding in judge_unit(status, is_running=True)]

    assert mends == [None, "meerkat service install", "sudo loginctl enable-linger me"]


def test_a_service_without_a_manager_is_one_warning():
    status = dict.fromkeys(("installed", "loaded", "healthy"), True) | {"scheduler": "none", "out_of_date": False}

    findings = judge_unit(status | {"warnings": [UNWATCHED]}, is_running=True)

    assert [finding.mend for finding in findings] == ["meerkat service install --scheduler auto"]


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        ("CI=1 npm ci && npm test 2>&1 | tee log", ["npm", "tee"]),
        ("python3 -m venv .venv && .venv/bin/pip install -e .", ["python3"]),
        ("uv sync && . .venv/bin/activate && pytest", ["uv"]),
        ("cd . && make", ["make"]),
        ('PATH="$PWD/bin:$PATH" pytest', []),
        ("gmake || make", []),
        ("sh -c 'one\ntwo'", ["sh"]),
    ],
)
def test_only_programs_that_are_surely_needed_are_named(command, programs):
    assert programs_in(command) == programs


@pytest.mark.parametrize(
    "text", ["https://me:hush@host/x", "https://hush@host", "at me:hush@host:80", "http://h/?k=hush", "sk-hush-12345"]
)
def test_a_secret_is_known_by_its_place(text):
    assert "hush" not in scrub(text, ())


@pytest.mark.parametrize(("value", "levels"), [(None, ["warn"]), ("yes", []), ("no", [])])
def test_holding_on_warnings_is_advised_until_the_user_has_decided(value, levels):
    settings = loop_settings(HOLD_ON_WARNINGS=value) if value else SETTINGS

    assert [finding.level for finding in judge_warnings(settings)] == levels
