"""When a limit lifts, from the words in which a CLI says so."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
# CLIs leave out the seconds and clocks differ, so a time that has only just gone by does not mean tomorrow.
JUST_PASSED = 300

_LEAD = r"\b(?:try\sagain|retry|resets?)\s+"
_SPAN = r"(\d{1,6}(?:\.\d+)?)\s*(days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s)(?![a-z])"
AFTER = re.compile(rf"{_LEAD}(?:in|after)\s+(?:about\s+|~)?((?:{_SPAN}[\s,]*(?:and\s+)?)+)", re.IGNORECASE)
AT = re.compile(
    rf"""{_LEAD}(?:(?:at|on)\s+)?
    (?:(?P<month>{"|".join(MONTHS)})[a-z]*\.?\s+(?P<day>\d\d?)(?:st|nd|rd|th)?,?\s+(?:(?P<year>\d{{4}}),?\s+)?(?:at\s+)?)?
    (?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?(?!:?\d)\s*(?P<half>[ap]m\b)?
    \s*(?:\((?P<zone>[\w/+-]{{1,60}})\)|(?P<abbreviation>(?-i:UTC|[A-Z]{{2,3}}T)\b(?:[+-]\d+)?))?""",
    re.IGNORECASE | re.VERBOSE,
)


def reset_time(words: str, said_at: float) -> float | None:
    if found := AFTER.search(words):
        spans = re.findall(_SPAN, found[1].lower())
        return said_at + sum(float(count) * UNIT_SECONDS[unit[0]] for count, unit in spans)
    found = AT.search(words)
    if not found or not (found["minute"] or found["half"]):
        return None
    try:
        return _moment(found, said_at)
    except (ValueError, KeyError, OverflowError, OSError):  # no such time, date or zone
        return None


def _moment(found: re.Match[str], said_at: float) -> float | None:
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    zone = _zone(found["zone"] or found["abbreviation"])
    today = datetime.fromtimestamp(said_at, zone).replace(hour=hour, minute=minute, second=second, microsecond=0)
    if found["month"]:
        # A date may be in the past, so a year that is left out is the nearest and not the next.
        years = [int(found["year"])] if found["year"] else range(today.year - 1, today.year + 2)
        month, day = MONTHS.index(found["month"].lower()) + 1, int(found["day"])
        year = min(years, key=lambda year: abs((year - today.year) * 12 + month - today.month))
        return today.replace(year, month, day).timestamp()
    moments = ((today + timedelta(days)).replace(fold=fold).timestamp() for days in (-1, 0, 1) for fold in (0, 1))
    return next(moment for moment in moments if moment > said_at - JUST_PASSED)


def _zone(name: str | None) -> tzinfo | None:
    """None is local time. UTC needs no zone database."""
    return None if name is None else UTC if name.upper() in ("UTC", "GMT") else ZoneInfo(name)
