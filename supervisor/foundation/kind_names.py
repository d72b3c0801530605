"""The names of agents. A file ``.env.NAME`` that sets AGENT_COMMAND makes one known."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from supervisor.foundation import envfile
from supervisor.foundation.errors import MeerkatError, UsageError
from supervisor.foundation.userfile import read_users_file
from supervisor.foundation.vocabulary import BUILT_IN_KINDS, PREFIX, PROTOCOLS, SCRIPT_KIND

_COPIES = ("bak", "backup", "old", "orig", "save", "tmp", "example", "sample", "template", "dist", "local")
RESERVED = (SCRIPT_KIND, *PROTOCOLS, "human", "automation", *_COPIES)


def is_kind_name(name: str) -> bool:
    return re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name) is not None and name not in RESERVED


def known_kinds(root: Path) -> list[str]:
    known = list(BUILT_IN_KINDS)
    with suppress(OSError):
        for file in sorted(root.glob(".env.*")):
            name = file.name.removeprefix(".env.")
            with suppress(MeerkatError):  # it may be anyone's file
                entries = envfile.parse(read_users_file(file) or "").entries if name not in known else ()
                if is_kind_name(name) and any(each.key == f"{PREFIX}AGENT_COMMAND" and each.value for each in entries):
                    known.append(name)
    return known


def unknown_kind(name: str, known: Collection[str]) -> UsageError:
    own = f"Or add your own: meerkat config set AGENT_COMMAND COMMAND --kind {name}"
    if not is_kind_name(name):
        own = "That name is reserved." if name in RESERVED else "A name has up to 32 letters, digits, - and _."
    return UsageError(f"kind is {name!r}. Choose one of {', '.join(known)}. {own}")
