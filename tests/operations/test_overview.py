from supervisor.foundation.card import Card
from supervisor.foundation.digest import Digest


def test_what_needs_the_user_is_first_and_reviews_are_not_listed():
    statuses = {"1": "done", "2": "done", "3": "todo", "4": "todo", "5": "blocked", "6": "new to us"}
    cards = [Card(name, name, status=status) for name, status in statuses.items()]

    digest = Digest.of([*cards, Card("7", priority="urgent"), Card("8", role="review")], limit=1)

    assert [card.id for card in digest.cards] == ["5", "7", "2", "6"]
    assert list(digest.counts.items()) == [("blocked", 1), ("todo", 3), ("done", 2), ("new to us", 1)]
    assert [card.id for card in digest.reviews] == ["8"]


def test_status_shows_the_first_of_a_long_queue_and_its_json_has_them_all(meerkat, folder):
    meerkat.add(folder)
    for _ in range(60):
        meerkat.post("plain")
    urgent, blocked = meerkat.post("plain", priority="urgent"), meerkat.post("plain", status="blocked")

    text, seen = meerkat("status").stdout, meerkat.json("status")

    assert [line.split()[0] for line in text.splitlines() if line.startswith("PLAI-")][:2] == [blocked, urgent]
    assert "12 more" in text
    assert (seen["counts"], len(seen["cards"])) == ({"blocked": 1, "todo": 62}, 63)
