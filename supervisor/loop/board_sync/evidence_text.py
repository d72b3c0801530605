"""What is said of a job's work beside its checks, in the board's report, the reviewer's prompt and the views. Pure."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

from loopstate.lifecycle.record import AUTO_COMMITTED, CardWarning, NewTests, Work
from supervisor.evidence.new_tests import SENTENCES
from supervisor.foundation.text import count, one_line
from supervisor.foundation.warning_text import describe_warning

LISTED_WARNINGS = 12
LISTED_FILES = 10


def by_weight(warnings: Iterable[CardWarning | None]) -> list[CardWarning]:
    """Each warning once, those that hold first. That we committed for the agent is stored as one, but is a remark."""
    real = dict.fromkeys(each for each in warnings if each and each.code != AUTO_COMMITTED.code)
    return sorted(real, key=lambda each: not each.holds)


def warning_lines(work: Work) -> list[str]:
    """A bounded list, since a board limits the length of a report and a prompt is paid for."""
    warnings = by_weight(work.warnings)
    lines = [one_line(describe_warning(asdict(each)), 600) for each in warnings[:LISTED_WARNINGS]]
    rest = len(warnings) - len(lines)
    return [*lines, f"And {count(rest, 'more warning')}."] if rest else lines


def remarks_on(work: Work) -> list[str]:
    """What is worth knowing, and is no warning."""
    has_swept = work.swept or AUTO_COMMITTED in work.warnings
    return [*new_tests_remark(work.new_tests), *([_describe_swept(work.swept)] if has_swept else [])]


def new_tests_remark(new_tests: NewTests | None) -> list[str]:
    return [SENTENCES[new_tests]] if new_tests else []


def _describe_swept(paths: Sequence[str]) -> str:
    """The record keeps only the first files, so the rest cannot be counted."""
    names = ", ".join(one_line(path, 100) for path in paths[:LISTED_FILES]) + " and more" * (len(paths) > LISTED_FILES)
    return f"{AUTO_COMMITTED.text.removesuffix('.')}: {names}." if paths else AUTO_COMMITTED.text
