"""Time that passes only inside a daily window of the local wall clock."""

from bisect import bisect_left, bisect_right
from datetime import date, datetime, time, timedelta

from supervisor.foundation.hours import Hours


class WorkingTime:
    """Lists each day's window once, from ``earliest`` on, so that measuring thousands of cards is a look-up each."""

    def __init__(self, hours: Hours, earliest: float) -> None:
        self._hours = hours
        # The window of the day before may reach past midnight.
        self._midnight = datetime.combine(date.fromtimestamp(earliest), time()) - timedelta(days=1)
        self._opens: list[float] = []
        self._worked = [0.0]  # seconds, before each window and after the last
        self._add_day()

    def minutes(self, start: float, end: float) -> float:
        # Rounded, or the error of subtracting timestamps would leave a card just short of its limit.
        return max(0.0, round(self._seconds_until(end) - self._seconds_until(start), 3) / 60)

    def after(self, start: float, minutes: float) -> float:
        """The first moment at which that many working minutes have passed."""
        goal = self._seconds_until(start) + 60 * minutes
        while self._worked[-1] < goal:
            self._add_day()
        day = max(0, bisect_left(self._worked, goal) - 1)
        return max(start, self._opens[day] + goal - self._worked[day])

    def _seconds_until(self, moment: float) -> float:
        while self._opens[-1] <= moment:
            self._add_day()
        day = max(0, bisect_right(self._opens, moment) - 1)
        return min(self._worked[day] + max(0.0, moment - self._opens[day]), self._worked[day + 1])

    def _add_day(self) -> None:
        first, last = self._hours.opens, self._hours.closes
        opens = (self._midnight + timedelta(minutes=first)).timestamp()
        closes = (self._midnight + timedelta(days=last < first, minutes=last)).timestamp()
        self._opens.append(opens)
        self._worked.append(self._worked[-1] + max(0.0, closes - opens))  # daylight saving may skip a short window
        self._midnight += timedelta(days=1)
