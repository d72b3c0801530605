from loopstate.job import Lane, Phase
from loopstate.ledger import Outcome, Run
from supervisor.operations.night import Night
from supervisor.web import charts


def night_with(spending=()):
    failed = Run("1", "a", "shop", Lane.WORKER, Phase.WORK, "claude", "", 0, ended_at=900, outcome=Outcome.FAILED)
    live = Run("2", "b", "shop", Lane.REVIEWER, Phase.WORK, "codex", "", 1800)
    return Night(0, 3600, {"SHOP-0001": [failed, live]}, list(spending), [(900, 360)], is_cut=False)


def test_runs_and_sleeps_lie_where_they_happened():
    timeline = charts.timeline(night_with(), now=3600)

    bars = [(bar.left, bar.width, bar.tone) for bar in (*timeline.rows["SHOP-0001"], *timeline.sleeps)]
    assert bars == [(0, 25, "bad"), (50, 50, "review"), (25, 10, "warn")]
    assert [left for left, _ in timeline.ticks] == [0, 25, 50, 75, 100]


def test_spend_is_a_running_total_and_unpriced_is_never_free():
    priced = charts.spend_chart(night_with([(840, 10, 1.0), (1740, 10, 3.0)]))

    assert priced.total == "$4.00"
    assert {"25.00,75.00", "50.00,0.00"} <= set(priced.points.split())
    assert charts.spend_chart(night_with([(0, 1500, 0)])).total == "1,500 tokens, unpriced"
    assert charts.spend_chart(night_with()) is None
