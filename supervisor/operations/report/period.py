"""When a report's period starts. Pure; times of day are local."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from supervisor.foundation.errors import UsageError
from supervisor.foundation.hours import Hours, budget_day
from supervisor.foundation.text import one_line
from supervisor.foundation.values import seconds

_DAYS_AGO = {"today": 0, "yesterday": 1}


def default_start(hours: Hours | None, now: float) -> float:
    """Noon yesterday, so that last night is covered all day. HOURS that opened before that are covered whole."""
    return min(_on_day(now, 1, time(12)), budget_day(hours, now)[0])


def parse_start(text: str, now: float) -> float:
    start = _read(text.strip(), now)
    if start is None:
        raise UsageError(
            f"--since cannot read {one_line(text, 40)!r}. Give a duration (12h, 3d), a time of day (22:00), "
            "today, yesterday, or an ISO date or time (2026-03-01, 2026-03-01T22:00)."
        )
    if start > now:
        raise UsageError(f"--since {text.strip()} is in the future. Give a time that has passed.")
    return max(start, 0)


def _read(text: str, now: float) -> float | None:
    if text.lower() in _DAYS_AGO:
        return _on_day(now, _DAYS_AGO[text.lower()], time())
    with suppress(ValueError, OverflowError):
        if match := re.fullmatch(r"([0-9]{1,2}):([0-9]{2})", text):
            clock = time(int(match[1]), int(match[2]))
            return today if (today := _on_day(now, 0, clock)) <= now else _on_day(now, 1, clock)
        # A duration needs its unit here: a bare 22 is more likely an hour than 22 seconds.
        if re.fullmatch(r"[0-9.]+\s*[A-Za-z]+", text):
            return now - seconds(text)
        return datetime.fromisoformat(text).timestamp()
    return None


def _on_day(now: float, days_ago: int, clock: time) -> float:
    return datetime.combine(date.fromtimestamp(now) - timedelta(days=days_ago), clock).timestamp()
