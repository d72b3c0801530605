"""A pass looks only at the head of a long queue, and still finds every card that can start."""

from supervisor.loop.scheduling.queue_head import EXPLAINED

MANY = 2 * EXPLAINED + 10


def test_a_card_behind_many_that_wait_for_reasons_of_their_own_starts(meerkat, folder):
    meerkat("project", "add", folder)
    first = meerkat.post("plain", status="blocked")
    for _ in range(MANY):
        later = meerkat.post("plain", meta={"run": "true"})
        meerkat.api("POST", f"/tasks/{first}/relations", {"type": "blocks", "target": later})
    free = meerkat.post("plain", meta={"run": "true"})

    meerkat.run_until_idle()

    assert meerkat.status_of(free) == "in_review"
    assert f"comes after {first}" in meerkat.show(later)["waiting"]


def test_a_script_behind_many_cards_that_lack_an_agent_starts_and_each_says_why(meerkat, folder):
    meerkat("project", "add", folder)
    for _ in range(MANY):
        meerkat.post("plain")
    script = meerkat.post("plain", meta={"run": "true"})

    meerkat.run_until_idle()

    waiting = [card["waiting"] for card in meerkat.json("status")["cards"] if card["status"] == "todo"]
    assert meerkat.status_of(script) == "in_review"
    assert ["No agent is installed" in reason for reason in waiting] == [True] * MANY
    assert "far back in the queue" in waiting[-1]
