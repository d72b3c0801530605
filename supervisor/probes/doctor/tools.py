"""Which programs a shell command is sure to look for on PATH. Pure. Where it is in doubt, it names none."""

import re
import shlex
from collections.abc import Iterator

_BUILT_IN = (
    *("cd", "echo", "printf", "test", "true", "false", "set", "unset", "umask", "ulimit", "pwd"),
    *("export", "command", "type", "hash", "trap", "read", "wait", "local", "shift", "exit"),
)
# After one of these, PATH may be another, or what follows may never run.
_OPAQUE = re.compile(
    r"PATH=|\|\||<<|\$\(|`|\(\)|"
    r"(?:^|(?<=[;&|(\n]))\s*(?:if|for|while|until|case|eval|source|alias|function|exit|\.)\s"
)
_WRAPPERS = ("exec", "time", "!", "{")


def programs_in(command: str) -> list[str]:
    plain = _OPAQUE.split(command, maxsplit=1)[0]
    lines = plain.replace("\\\n", " ").splitlines()
    found: list[str] = []
    try:
        for line in lines:
            found += _first_words(line)
    except ValueError:  # a quotation that goes on in the next line
        return list(dict.fromkeys(found))
    if command.removeprefix(plain).startswith(("||", "()")):
        found = found[:-1]  # it may be missing, or is the name of a function
    return list(dict.fromkeys(found))


def _first_words(line: str) -> Iterator[str]:
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    is_first = True
    for word in words:
        if word in ("&&", ";", "|", "&", "("):
            is_first = True
        elif is_first and word not in _WRAPPERS and not re.match(r"\w+=", word):
            is_first = False
            if re.fullmatch(r"[A-Za-z][\w.+-]*", word) and word not in _BUILT_IN:
                yield word
