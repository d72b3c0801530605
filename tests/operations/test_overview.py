import os
import shutil
import subprocess
import tempfile
from dataclasses import replace

from supervisor.cli.hosting.status_socket import ask_status
from supervisor.foundation.card import Card
from supervisor.foundation.digest import Digest
from tests.support.meerkat import COMMAND, PREFIX
from tests.support.waiting import eventually


def test_what_needs_the_user_is_first_and_reviews_are_not_listed():
    statuses = {"1": "done", "2": "done", "3": "todo", "4": "todo", "5": "blocked", "6": "new to us"}
    cards = [Card(name, name, status=status) for name, status in statuses.items()]

    digest = Digest.of([*cards, Card("7", priority="urgent"), Card("8", type="review")], limit=1)

    assert [card.id for card in digest.cards] == ["5", "7", "2", "6"]
    assert list(digest.counts.items()) == [("blocked", 1), ("todo", 3), ("done", 2), ("new to us", 1)]
    assert [card.id for card in digest.reviews] == ["8"]


def test_a_digest_has_all_of_a_card_but_its_long_texts(meerkat, folder):
    card = meerkat.add(folder, "All", "--run", "true", "--priority", "high", "--body", "Long", "--criterion", "Long")
    meerkat.run_until_idle()
    meerkat("reject", card, "--why", "Again")
    meerkat.run_until_idle()
    meerkat.post("plain", kind="epic", assignee="Ada", assignee_kind="human")

    outlines, whole = (map(Card.from_wire, meerkat.api("GET", path)["tasks"]) for path in ("/digest", "/tasks"))

    assert {each.id: each for each in outlines} == {
        each.id: replace(each, description="", criteria=()) for each in whole
    }


def test_a_script_is_shown_before_it_runs(meerkat, folder):
    assert "make tidy" in meerkat("show", meerkat.add(folder, "Tidy", "--run", "make tidy")).stdout


def test_status_shows_the_first_of_a_long_queue_and_its_json_has_them_all(meerkat, folder):
    meerkat.add(folder)
    for _ in range(60):
        meerkat.post("plain")
    urgent, blocked = meerkat.post("plain", priority="urgent"), meerkat.post("plain", status="blocked")

    text, seen = meerkat("status").stdout, meerkat.json("status")

    assert [line.split()[0] for line in text.splitlines() if line.startswith("PLAI-")][:2] == [blocked, urgent]
    assert "12 more" in text
    assert (seen["counts"], len(seen["cards"])) == ({"blocked": 1, "todo": 62}, 63)


def test_the_supervisor_answers_status_as_the_command_would(meerkat, folder):
    meerkat.env[f"{PREFIX}STATE_DIR"] = state = tempfile.mkdtemp()  # short enough for a socket
    try:
        meerkat("pause")
        meerkat.add(folder, "Run", "--run", "true")
        with subprocess.Popen([*COMMAND, "run"], env={**os.environ, **meerkat.env}) as supervisor:
            try:
                environ = {**os.environ, **meerkat.env, f"{PREFIX}DAILY_BUDGET_USD": "7"}
                eventually(lambda: "paused" in str((ask_status(environ) or {}).get("cards")))

                assert ask_status(environ) == meerkat.json("status", "--state-dir", state, env=environ)
                assert ask_status(environ)["spend"]["caps"][0]["limit"] == 7
                assert "HOURS" in meerkat("status", env={f"{PREFIX}HOURS": "never"}, expect=1).stderr
            finally:
                supervisor.terminate()
    finally:
        shutil.rmtree(state)
