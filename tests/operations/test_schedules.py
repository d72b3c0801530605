"""Cards that recur."""

import time
from datetime import UTC, datetime
from glob import glob
from itertools import islice

import pytest

from supervisor.foundation.errors import UsageError
from supervisor.foundation.recurrence import times_after
from tests.support.waiting import eventually, missing

BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"  # in 2027, summer time is from 28 March to 31 October


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", BERLIN)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("in_berlin")
@pytest.mark.parametrize(
    ("every", "last", "now", "expected"),
    [
        ("30 2 * * *", "03-27 01:30", "03-27 01:30", ["03-28 01:30", "03-29 00:30"]),  # there is no 02:30 that day
        ("30 2 * * *", "10-30 00:30", "10-30 00:30", ["10-31 00:30", "11-01 01:30"]),  # there are two
        ("30 2 * * *", "10-31 00:30", "10-31 01:10", ["11-01 01:30", "11-02 01:30"]),
        ("1d", "03-27 08:00", "03-27 08:00", ["03-28 07:00", "03-29 07:00"]),
        ("1d", "10-31 00:30", "10-31 01:10", ["11-01 01:30", "11-02 01:30"]),
        ("24h", "03-27 08:00", "03-27 08:00", ["03-28 08:00", "03-29 08:00"]),
        ("7D", "01-01 08:00", "02-01 12:00", ["02-05 08:00", "02-12 08:00"]),
        ("@weekly", "01-01 08:00", "01-01 08:00", ["01-02 23:00", "01-09 23:00"]),
    ],
)
def test_the_next_times_in_utc(every, last, now, expected):
    moments = (datetime.fromisoformat(f"2027-{each}Z").timestamp() for each in (last, now))

    found = islice(times_after(every, *moments), 2)

    assert [f"{datetime.fromtimestamp(each, UTC):%m-%d %H:%M}" for each in found] == expected


def test_a_cron_expression_that_never_comes_due_says_so():
    with pytest.raises(UsageError, match=r"\(no day fits it\)"):
        next(times_after("0 0 */31 * 1#2", 1e9, 1e9))


@pytest.mark.parametrize("every", ["", "0d", "5", "weekly", "1M", "61 * * * *", "0 0 30 2 *", "* * * * * *"])
def test_a_bad_schedule_queues_nothing(meerkat, repo, every):
    assert "is no schedule" in meerkat("add", "x", "--every", every, cwd=repo, expect=2).stderr
    assert not (meerkat.root / "projects.json").exists()


def test_it_fires_once_across_a_restart_a_night_asleep_and_summer_time(meerkat, repo, tmp_path):
    library = glob("/usr/lib/*/faketime/libfaketime.so.1") or missing("libfaketime is not installed")
    offset = tmp_path / "offset"

    def set_clock(moment):
        ahead = datetime.fromisoformat(f"2037-{moment}Z").timestamp() - time.time()
        offset.with_suffix(".new").write_text(f"{ahead:+.0f}")
        offset.with_suffix(".new").replace(offset)

    def comes_to(moment, **counts):
        eventually(lambda: meerkat.json("schedule", "list")["schedules"][0]["next"][0].startswith(f"2037-{moment}"))
        eventually(lambda: meerkat.json("status")["counts"] == counts)

    set_clock("03-27 12:00")  # summer time begins on the 29th
    faked = {"FAKETIME_TIMESTAMP_FILE": str(offset), "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    meerkat.env |= {"LD_PRELOAD": library[0], "FAKETIME_FORCE_MONOTONIC_FIX": "0", "TZ": BERLIN, **faked}
    script = f"test ! -e {tmp_path}/news || touch changed"
    added = meerkat("add", "Nightly", "--run", script, "--every", "30 2 * * *", cwd=repo)
    assert all(time in added.stderr for time in ("28 Mar 2037 02:30", "29 Mar 2037 03:30", "30 Mar 2037 02:30"))
    meerkat.start()
    comes_to("03-28T01:30", done=1)

    set_clock("03-29 06:00")  # asleep, through two of its times
    comes_to("03-30T00:30", done=2)
    meerkat.kill()
    meerkat.run_until_idle()
    comes_to("03-30T00:30", done=2)

    (tmp_path / "news").touch()
    for now, due in (("03-30 06:00", "03-31T00:30"), ("03-31 06:00", "04-01T00:30")):  # the second time, one is open
        set_clock(now)
        meerkat.run_until_idle()
        comes_to(due, done=2, in_review=1)
    meerkat("cancel", "SHOP-0003")
    meerkat("schedule", "remove", "shop-0001")
    set_clock("04-05 06:00")
    meerkat.run_until_idle()
    assert (meerkat.json("status")["counts"], meerkat.json("schedule", "list")["schedules"]) == (
        {"done": 2, "canceled": 1},
        [],
    )


@pytest.mark.parametrize(
    ("says", "status", "turns"), [("NOTHING TO CHANGE", "done", 1), ("I could not.", "blocked", 3)]
)
def test_only_an_agent_that_finds_nothing_closes_its_card_with_no_review(meerkat, repo, stub, says, status, turns):
    card = meerkat.add(repo, "Look", "--body", f"SAY: {says}", "--every", "7d", "--verify", "false")

    meerkat.run_until_idle()

    assert (meerkat.status_of(card), len(stub.calls()), stub.reviews()) == (status, turns, [])
