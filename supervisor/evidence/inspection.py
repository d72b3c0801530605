"""Running every inspector on a card's work. Pure.

A new kind of warning is one file, and one entry in ``INSPECTORS``. If it needs to see lines or contents, it also gives
``reading.py`` a function that picks them out.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.added_skips import added_skips
from supervisor.evidence.dropped_commits import dropped_commits
from supervisor.evidence.escaping_links import escaping_links
from supervisor.evidence.ignored_files import ignored_files
from supervisor.evidence.large_files import large_files
from supervisor.evidence.own_secrets import own_secrets
from supervisor.evidence.project_file import project_file
from supervisor.evidence.protected_paths import protected_paths
from supervisor.evidence.removed_tests import removed_tests
from supervisor.evidence.secrets import secrets
from supervisor.evidence.submission import Submission
from supervisor.evidence.unchanged_rework import unchanged_rework
from supervisor.evidence.unresolved_conflict import unresolved_conflict
from supervisor.evidence.untried_merge import untried_merge
from supervisor.foundation.secrecy import redact
from supervisor.foundation.text import count, one_line
from supervisor.workspace.git import readable

MOST_OF_A_KIND = 10
LONGEST_TEXT = 2000

INSPECTORS: tuple[Callable[[Submission], Iterable[CardWarning]], ...] = (
    *(own_secrets, secrets, unresolved_conflict, unchanged_rework, dropped_commits, project_file, protected_paths),
    *(removed_tests, added_skips, large_files, escaping_links, ignored_files, untried_merge),
)


def inspect(submission: Submission) -> list[CardWarning]:
    return [each for inspector in INSPECTORS for each in presentable(inspector(submission), submission.rules.secrets)]


def presentable(of_one_kind: Iterable[CardWarning], secret_values: Mapping[str, str]) -> list[CardWarning]:
    """Shorten the list, and make the paths and names in it safe to store and to show."""

    def safe(text: str) -> str:
        return one_line(redact(readable(text), secret_values), LONGEST_TEXT)

    warnings = sorted(of_one_kind, key=lambda warning: not warning.holds)
    shown = [
        replace(each, text=safe(each.text), path=each.path and safe(each.path)) for each in warnings[:MOST_OF_A_KIND]
    ]
    if rest := warnings[MOST_OF_A_KIND:]:
        text = f"The warning `{rest[0].code}` applies to {count(len(rest), 'more file')}."
        shown.append(CardWarning(rest[0].code, text, rest[0].holds))
    return shown


def inspection_failed(cause: str) -> CardWarning:
    """Not knowing is never a clean result."""
    return CardWarning(
        "inspection_failed", f"The work could not be fully inspected. {one_line(cause, 500)}", holds=True
    )
