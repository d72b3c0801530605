"""When a card that recurs is next due. Pure but for the time zone: days and cron expressions go by the local clock."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count

from supervisor.foundation.errors import UsageError

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SPAN = re.compile(r"([1-9][0-9]{0,3}) ?([mhdwHDW])")  # M might mean months
_NAMED = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def times_after(every: str, last: float, now: float) -> Iterator[float]:
    """The times that are still ahead, for a schedule that was last due at ``last``."""
    for moment in _times(every.strip(), last, now):
        if moment > now:  # the hour that the end of summer time repeats is passed over
            yield (now := moment)


def _times(every: str, last: float, now: float) -> Iterator[float]:
    if not (found := _SPAN.fullmatch(every)):
        return _cron(every, now)
    span = timedelta(**{_UNITS[found[2].lower()]: int(found[1])})
    steps = count(max(1, int((now - last) / span.total_seconds()) - 1))
    if found[2].lower() in "mh":
        return (last + step * span.total_seconds() for step in steps)
    return ((datetime.fromtimestamp(last) + step * span).timestamp() for step in steps)


def _cron(every: str, now: float) -> Iterator[float]:
    from cronsim import CronSim, CronSimError

    expression, fault = _NAMED.get(every.lower(), every), ""
    try:
        if len(expression.split()) == 5:
            next(CronSim(expression, start := datetime.fromtimestamp(now)))
            return (moment.timestamp() for moment in CronSim(expression, start))
    except (CronSimError, StopIteration) as error:
        fault = f" ({str(error) or 'no day fits it'})"
    raise UsageError(
        f"{every!r} is no schedule{fault}. Give a span such as 30m, 12h or 7d, or a cron expression: '0 3 * * 1'."
    )
