"""A card's warning in words, the same in every view. Pure.

A warning is given as the JSON has it, since ``status`` prints what a running supervisor sent, and must start quickly.
"""

from collections.abc import Sequence

from supervisor.foundation.text import count, gist, one_line
from supervisor.foundation.vocabulary import Json


def warning_place(warning: Json) -> str:
    """The path and line that the warning is about, unless its text gives them already."""
    place = ":".join(str(part) for part in (warning["path"], warning["line"]) if part) if warning["path"] else ""
    return "" if place in warning["text"] else one_line(place, 1000)


def warning_label(warning: Json) -> str:
    return "Warning (holds)" if warning["holds"] else "Warning"


def describe_warning(warning: Json) -> str:
    """Such as "Warning (holds): tests/test_cart.py:12: A test is now skipped."."""
    return ": ".join(filter(None, [warning_label(warning), warning_place(warning), warning["text"]]))


def warning_gist(warning: Json) -> str:
    """One short line, for a list of cards."""
    return one_line(gist(describe_warning(warning)), 300)


def not_in_wait(warnings: Sequence[Json]) -> list[Json]:
    """The warnings that the card's wait does not give already."""
    return [each for each in warnings if not each.get("repeats_waiting")]


def tally_warnings(warnings: Sequence[Json]) -> str:
    """Such as "1 warning", "1 warning that holds" or "3 warnings, 2 hold"."""
    total, holding = count(len(warnings), "warning"), sum(each["holds"] for each in warnings)
    verb = "holds" if holding == 1 else "hold"
    if holding == len(warnings):
        return f"{total} that {verb}"
    return f"{total}, {holding} {verb}" if holding else total
