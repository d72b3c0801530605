from datetime import datetime

import pytest

from supervisor.foundation.errors import UsageError
from supervisor.foundation.hours import Hours
from supervisor.operations.report.period import default_start, parse_start


def at(text):
    return datetime.fromisoformat(text).timestamp()


NOW = at("2026-03-10T08:00")


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("12h", "2026-03-09T20:00"),
        (" 90 min ", "2026-03-10T06:30"),
        ("22:00", "2026-03-09T22:00"),
        ("7:30", "2026-03-10T07:30"),
        ("Yesterday", "2026-03-09T00:00"),
        ("today", "2026-03-10T00:00"),
        ("2026-03-01", "2026-03-01T00:00"),
        ("2026-03-01 22:15", "2026-03-01T22:15"),
        ("2026-03-01T22:15+05:00", "2026-03-01T17:15Z"),
        ("1900-01-01", "1970-01-01T00:00Z"),
    ],
)
def test_a_start_is_read_as_people_write_it(text, start):
    assert parse_start(text, NOW) == at(start)


@pytest.mark.parametrize("text", ["", "22", "25:00", "-3h", "0h", "12 weeks", "2026-02-30", "0001-01-01", "9" * 400])
def test_any_other_start_is_refused_with_examples(text):
    with pytest.raises(UsageError, match=r"--since cannot read .* \(12h, 3d\)"):
        parse_start(text, NOW)


def test_a_start_in_the_future_is_refused():
    with pytest.raises(UsageError, match="in the future"):
        parse_start("2026-03-11", NOW)


@pytest.mark.parametrize(
    ("window", "clock", "start"),
    [(None, "06:00", "12:00"), (None, "23:00", "12:00"), ("22-6", "08:00", "12:00"), ("9-17", "08:00", "09:00")],
)
def test_the_default_period_covers_the_last_stretch_of_work(window, clock, start):
    assert default_start(window and Hours.parse(window), at(f"2026-03-10T{clock}")) == at(f"2026-03-09T{start}")
