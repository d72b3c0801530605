"""Telling what a card adds for its new tests from what could weaken the old ones. Pure."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

_IMPORT = re.compile(r"(import|from) ")
_DEFINITION = re.compile(r"(?:(?:export|async|def|class|function|func|const|let|var) +)*(\w+) *[=(:]")
# These act on tests that never ask for them.
_STEERING = re.compile(r"\bpytest_|pytestmark|collect_ignore|autouse|\b(skip\w*|xfail|_?exit)\b|\.only\b|\Areturn\b")


def picks_new_tests(checks: Iterable[str], new: Iterable[str], old: Iterable[str]) -> bool:
    """Whether a check names one of the ``new`` test files or tests, or has a word that the ``old`` paths lack."""
    commands, names = " ".join(checks), list(new)
    if {PurePosixPath(name).stem for name in names}.intersection(re.findall(r"[\w-]+", commands)):
        return True
    return bool(_words([commands]) & _words(names) - _words(old))


def only_adds(old: str, new: str) -> bool:
    """Whether ``new`` keeps every top-level statement of ``old``, and adds none that overrides or steers them."""
    before, after = _statements(old), _statements(new)
    added = after - before
    may_comment_out = bool(old) and any(each.startswith(('"""', "'''", "/*")) for each in added)
    return not (
        before - after or may_comment_out or _names(before) & _names(added) or any(map(_STEERING.search, added))
    )


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in re.findall(r"[A-Za-z0-9]+", text)}


def _statements(text: str) -> Counter[str]:
    return Counter(each.strip() for each in re.split(r"\n(?=\S)", text) if each.strip() and not _IMPORT.match(each))


def _names(statements: Iterable[str]) -> set[str]:
    return {found[1] for each in statements if (found := _DEFINITION.match(each))}
