"""A daily window in local time, and the budget's day. Both follow the wall clock through daylight saving."""

import re
import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta

NOON = 12 * 60
_EXPECTED = "a window of two different times, such as 22:00-06:00"


@dataclass(frozen=True)
class Hours:
    opens: int  # minutes after midnight
    closes: int

    @classmethod
    def parse(cls, text: str) -> "Hours":
        match = re.fullmatch(r"([0-9]{1,2})(?::([0-5][0-9]))?\s*[-–]\s*([0-9]{1,2})(?::([0-5][0-9]))?", text)
        if not match:
            raise ValueError(_EXPECTED)
        opens, closes = (60 * int(match[hour]) + int(match[hour + 1] or 0) for hour in (1, 3))
        if opens >= 1440 or closes > 1440 or opens == closes:
            raise ValueError(_EXPECTED)
        return cls(opens, closes)

    def __str__(self) -> str:
        return "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (self.opens, self.closes))

    def is_open(self, now: float) -> bool:
        day = _last_day_with(self.opens, now)
        return now < _moment(day + timedelta(days=self.closes < self.opens), self.closes)


def budget_day(hours: Hours | None, now: float) -> tuple[float, float]:
    """Its start and end. It starts when the window opens, else at noon, so that one night is one budget."""
    minute = hours.opens if hours else NOON
    day = _last_day_with(minute, now)
    return _moment(day, minute), _moment(day + timedelta(days=1), minute)


def clock_time(moment: float, now: float) -> str:
    """With its day, unless that is today."""
    is_today = date.fromtimestamp(moment) == date.fromtimestamp(now)
    return time.strftime("%H:%M" if is_today else "%a %H:%M", time.localtime(moment))


def _last_day_with(minute: int, now: float) -> date:
    today = date.fromtimestamp(now)
    return today if _moment(today, minute) <= now else today - timedelta(days=1)


def _moment(day: date, minute: int) -> float:
    """Of a time that comes twice, the first. One that is skipped comes an hour later."""
    return (datetime(day.year, day.month, day.day) + timedelta(minutes=minute)).timestamp()
