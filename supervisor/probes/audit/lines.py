"""Faults that show in one env file's lines, whatever the values mean. No I/O."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterator

from supervisor.foundation.allowed_keys import (
    IDENTITY_KEYS,
    KIND_FILE_KEYS,
    MALFORMED,
    SHARED_KEYS,
    kind_key_warning,
    shared_entry_fault,
    suggestion,
)
from supervisor.foundation.envfile import Entry
from supervisor.foundation.vocabulary import PREFIX
from supervisor.probes.audit.files import EnvFile
from supervisor.probes.audit.findings import SHARED, Conflict, Recommendation, refusal, warning
from supervisor.probes.audit.secrecy import HIDDEN, shown_key

_SHIM_KEYS = ("TASKCTL_ACTOR_KIND", "TASKCTL_SESSION_ID", "TASKCTL_AGENT_PLATFORM")
_KNOWN_KEYS = sorted(SHARED_KEYS | KIND_FILE_KEYS)


def line_conflicts(file: EnvFile) -> list[Conflict]:
    """Those of single lines in their order, then repeated keys."""
    conflict, judge = (refusal, _shared_fault) if file.name == SHARED else (warning, _kind_fault)
    found = [conflict(file.name, file.path, MALFORMED, None, line) for line in file.text.malformed_lines]
    found += _about_entries(file, conflict, judge)
    return [*file.faults, *sorted(found, key=lambda each: each.line or 0), *_repeats(file, conflict)]


def near_misses(file: EnvFile) -> Iterator[Recommendation]:
    """A key whose prefix is misspelt looks like another program's, so nothing else complains about it."""
    for entry in file.text.entries:
        key = shown_key(entry)
        if key == HIDDEN or key.startswith((PREFIX, "TASKD_", "TASKCTL_")):
            continue
        bare = [PREFIX + key] if file.name == SHARED and PREFIX + key in KIND_FILE_KEYS else []
        for meant in bare or difflib.get_close_matches(key.upper(), _KNOWN_KEYS, n=1, cutoff=0.85):
            home = "the shared .env" if meant in SHARED_KEYS else "your kind's file"
            action = f"Did you mean {meant}, in {home}?"
            yield Recommendation(key, file.path, file.name, entry.line, action, f"{key} is not a setting.")


def _about_entries(
    file: EnvFile, conflict: Callable[..., Conflict], judge: Callable[[Entry], str | None]
) -> Iterator[Conflict]:
    for entry in file.text.entries:
        if fault := judge(entry):
            key = shown_key(entry)
            yield conflict(file.name, file.path, f"{key} {fault}", key, entry.line)


def _shared_fault(entry: Entry) -> str | None:
    fault = shared_entry_fault(entry)
    if entry.key.startswith(PREFIX) and kind_key_warning(entry.key):
        return f"{fault} {suggestion(entry.key, KIND_FILE_KEYS)}".rstrip()
    return fault


def _kind_fault(entry: Entry) -> str | None:
    key = entry.key
    if key in _SHIM_KEYS:
        return "has no effect here: each agent's taskctl supplies its own. Remove it."
    if key.startswith(("TASKD_", "TASKCTL_")) and key not in SHARED_KEYS.union(IDENTITY_KEYS):
        return f"has no effect here, nor in the shared .env. {suggestion(key, SHARED_KEYS) or 'Remove it.'}"
    return kind_key_warning(key)


def _repeats(file: EnvFile, conflict: Callable[..., Conflict]) -> Iterator[Conflict]:
    by_key = defaultdict(list)
    for entry in file.text.entries:
        by_key[entry.key].append(entry)
    for entries in by_key.values():
        if len(entries) > 1:
            key, lines = shown_key(entries[0]), ", ".join(str(entry.line) for entry in entries)
            effect = "" if file.name == SHARED else ", and only the last counts"
            why = f"{key} is set on lines {lines}{effect}. Keep one."
            yield conflict(file.name, file.path, why, key, entries[1].line)
