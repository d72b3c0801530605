import time
from datetime import datetime

import pytest

from supervisor.agents.resets import reset_time


def moment(text):
    return datetime.fromisoformat(text).timestamp()


NOW = moment("2026-10-31T22:00:30-04:00")  # the clocks go back in the night


@pytest.fixture(autouse=True)
def in_new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("purchase more credits or try again at 11:40 PM.", "2026-10-31T23:40-04:00"),
        ("try again at 4:40\u202fAM.", "2026-11-01T04:40-05:00"),
        ("try again at 12:05 AM.", "2026-11-01T00:05-04:00"),
        ("try again at 10:00 PM.", "2026-10-31T22:00-04:00"),
        ("try again at 21:00", "2026-11-01T21:00-05:00"),
        ("Try again at Nov 3rd, 2026 4:40 AM.", "2026-11-03T04:40-05:00"),
        ("try again at Oct 30, 2026 04:40:15 PM.", "2026-10-30T16:40:15-04:00"),
        ("You've hit your 5-hour limit · resets 4:46am (UTC)", "2026-11-01T04:46Z"),
        ("resets at 04:46 UTC", "2026-11-01T04:46Z"),
        ("Your limit will reset at 5pm (Asia/Tokyo).", "2026-11-01T17:00+09:00"),
        ("resets Jan 2 at 5pm", "2027-01-02T17:00-05:00"),
        ("try again in 2 hours", "2026-11-01T00:00:30-04:00"),
        ("try again in 1 day, 2 hours and 3 minutes.", "2026-11-02T00:03:30-04:00"),
        ("Try again in ~42 min.", "2026-10-31T22:42:30-04:00"),
        ("Please try again in 1m30s.", "2026-10-31T22:02-04:00"),
    ],
)
def test_a_stated_time_is_understood(words, expected):
    assert reset_time(words, NOW) == moment(expected)


@pytest.mark.parametrize(
    "when",
    [
        *("later", "at 4", "at 25:00", "at 13:00 PM", "at 4:61 AM", "at 4:400", "at Feb 30th, 2027 4:40 AM"),
        *("at Jan 1, 0000 4:40 AM", "at 5pm (Mars/Base)", "at 5pm (/etc)", "at 5pm (Europe)", "at 5pm XYT"),
        *("in -2 hours", "in 99999999999999 days", "in 2 months"),
    ],
)
def test_a_garbled_time_counts_as_absent(when):
    assert reset_time(f"try again {when}.", NOW) is None
