"""Telling a git that the machine stopped from a git that answered "no". Pure.

Git has no exit code for these faults, so its words count too. They are English wherever we set ``LC_ALL=C``.
"""

import re

_USAGE_ERROR = 129
_SHELL_SIGNALS = range(_USAGE_ERROR + 1, 160)

# A child that crashed, as with signal 11, would crash again. These signals come from outside.
_CHILD_KILLED = re.compile(
    r"^error: (.* died of signal (1|9|15|24|25)|external filter .* failed (137|143))$"
    # Git starts some children through a shell, and this is what dash and bash say.
    r"|^Killed$|^.*: (line \d+: +)?\d+ Killed\b"
    # Git does not say how the far end of a fetch ended. If that end has given no reason, it was killed.
    r"|\A(fatal: (Could not read from remote|the remote end hung up|early EOF)|fetch-pack: unexpected disconnect)",
    re.MULTILINE,
)
_NO_ROOM = re.compile(
    r"^(fatal|error): .*(No space left on device|Dis[kc] quota exceeded|Out of diskspace|File too large"
    r"|Input/output error|I/O error|Out of memory|Cannot allocate memory|Too many open files"
    r"|Resource temporarily unavailable|[Uu]nable to write (new.)?(index|file)|couldn't write)",
    re.MULTILINE,
)
_LOCKED = re.compile(
    r"^(fatal|error): .*((\.lock'|packed-refs\.new|lock config file .*): File exists"
    r"|cannot lock references|is locked$)",
    re.MULTILINE,
)


def was_killed(exit_code: int, complaint: str) -> bool:
    """Whether git or a child of git's was killed. Git may exit 0 after it has lost a child, such as a filter."""
    return exit_code < 0 or exit_code in _SHELL_SIGNALS or bool(_CHILD_KILLED.search(complaint))


def cause_of_cut_off(exit_code: int, complaint: str) -> str | None:
    """Complete the sentence "git …" with what stopped it. Return None if git has given its own answer."""
    if was_killed(exit_code, complaint):
        return "was killed"
    if exit_code and _LOCKED.search(complaint):
        return "met another git's lock"
    if exit_code and _NO_ROOM.search(complaint):
        return "could not read or write, as when the disk or the memory is full"
    return None
