"""Which keys each env file may hold. The shared file's list is closed, since taskctl fails on any other."""

import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path

from supervisor.foundation.envfile import Entry, EnvText
from supervisor.foundation.settings import BoardSettings, KindSettings, LoopSettings
from supervisor.foundation.sla import SLA_KEYS
from supervisor.foundation.vocabulary import PREFIX

_REAL_BOARD_KEYS = ("DB", "ALLOW_LIST_ENABLED", "ALLOW_CIDRS", "LABEL_GC", "LABEL_TTL_DAYS")
SHARED_KEYS = frozenset((*BoardSettings.keys(), *SLA_KEYS, *(f"TASKD_{name}" for name in _REAL_BOARD_KEYS)))
IDENTITY_KEYS = ("TASKCTL_AGENT", "TASKCTL_HUMAN")
KIND_FILE_KEYS = frozenset((*LoopSettings.keys(), *KindSettings.keys(), *IDENTITY_KEYS))

# TaskPanel's installer writes these, so a file that has them is not mistaken.
_TASKPANEL_KEYS = frozenset(
    PREFIX + name
    for name in (
        *("AGENTS", "ALLOW_ALL_TOOLS", "ALLOW_ALL_TOOLS_REASON", "HUMAN_NAME", "PROJECT_IDLE_MS", "PROJECTS_JSON"),
        *("RECOVER_WEDGED", "REPO", "RESIDENT", "REVIEW_AGING_MINUTES", "REVIEWER"),
        *("SESSION_MAX_AGE", "SESSION_POLL_MS", "SESSION_POOL_MAX"),
        *("SUBAGENT_BACKGROUND", "WORKFLOW_MAX_ACTIONS"),
    )
)
_OUR_PREFIXES = ("TASKD_", "TASKCTL_", PREFIX)
MALFORMED = "this line is not KEY=VALUE or a # comment, ended by LF or CRLF. Correct it."


def shared_file_faults(file: Path, text: EnvText) -> Iterator[str]:
    """Each of these stops us, as it stops taskctl."""
    yield from _malformed(file, text)
    first_lines: dict[str, int] = {}
    for entry in text.entries:
        key, place = entry.key, f"{file}:{entry.line}"
        if first_lines.setdefault(key, entry.line) != entry.line:
            yield f"{place}: {key} is already set on line {first_lines[key]}. Keep one of the two."
        elif fault := shared_entry_fault(entry):
            yield f"{place}: {key} {fault}"


def shared_entry_fault(entry: Entry) -> str | None:
    key = entry.key
    if key.startswith(PREFIX):
        return "is not allowed in the shared file. Move it to .env.claude, or your kind's file."
    if key.startswith(_OUR_PREFIXES) and key not in SHARED_KEYS:
        return f"is not a key of the shared file. {suggestion(key, SHARED_KEYS) or 'Remove it.'}"
    if key in SHARED_KEYS and not entry.value.strip() and key != "TASKD_ALLOW_CIDRS":
        return "is empty. Give it a value, or remove the line."
    return None


def kind_file_warnings(file: Path, text: EnvText) -> Iterator[str]:
    """Lines that have no effect, although their author meant them to."""
    yield from _malformed(file, text)
    for entry in text.entries:
        if warning := kind_key_warning(entry.key):
            yield f"{file}:{entry.line}: {entry.key} {warning}"


def kind_key_warning(key: str) -> str | None:
    if key in SHARED_KEYS - KIND_FILE_KEYS:
        return "has no effect here. Move it to the shared .env."
    if PREFIX + key in KIND_FILE_KEYS:
        return f"has no effect without its prefix. Write {PREFIX}{key}."
    if key.startswith(PREFIX) and key not in KIND_FILE_KEYS | _TASKPANEL_KEYS:
        return f"is not a setting, and is ignored. {suggestion(key, KIND_FILE_KEYS)}".rstrip()
    return None


def suggestion(key: str, known: Iterable[str]) -> str:
    by_stem = {_stem(name): name for name in known}
    close = difflib.get_close_matches(_stem(key), by_stem, n=1, cutoff=0.75)
    return f"Did you mean {by_stem[close[0]]}?" if close else ""


def _stem(key: str) -> str:
    """A long shared prefix would make all keys look alike."""
    return next((key.removeprefix(prefix) for prefix in _OUR_PREFIXES if key.startswith(prefix)), key)


def _malformed(file: Path, text: EnvText) -> Iterator[str]:
    # Never the line's text, which may be a secret.
    for line in text.malformed_lines:
        yield f"{file}:{line}: {MALFORMED}"
