"""Git's settings as a confined run gets them: with no credentials, and nothing that points outside. Pure."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from supervisor.foundation.secrecy import without_logins

_LEFT_OUT = re.compile(
    r"(credential|include|includeif|sendemail|imap)\..*|.*(token|password|secret|extraheader|cookiefile|sslkey|sslcert)"
    r"|core\.(worktree|bare|fsmonitor|sparsecheckout\w*|splitindex|askpass)|extensions\.(refstorage|worktreeconfig)"
    r"|(commit|tag|push)\.gpgsign|tag\.forcesignannotated|lfs\.storage"
)


class Setting(NamedTuple):
    key: str
    value: str
    is_local: bool = True  # the repository's, and not the user's or the system's


def parse(listing: str) -> list[Setting]:
    """Read the output of ``git config --list --show-scope -z``."""
    fields, settings = listing.split("\0"), []
    for scope, entry in zip(fields[::2], fields[1::2], strict=False):
        key, has_value, value = entry.partition("\n")
        if scope != "command":
            settings.append(Setting(key, value if has_value else "true", scope not in ("system", "global")))
    return settings


def fit_for_a_run(settings: Iterable[Setting]) -> list[Setting]:
    kept = (each for each in settings if not _LEFT_OUT.fullmatch(each.key) and without_logins(each.key) == each.key)
    return [each._replace(value=without_logins(each.value)) if each.value.startswith("http") else each for each in kept]


def signs_commits(settings: Iterable[Setting]) -> bool:
    return {each.key: each.value for each in settings}.get("commit.gpgsign", "").lower() in ("true", "yes", "on", "1")


def of_format(*, is_sha256: bool) -> list[Setting]:
    """All that a git folder of our making needs."""
    hash_name = "sha256" if is_sha256 else "sha1"
    return [Setting("core.repositoryformatversion", "1"), Setting("extensions.objectformat", hash_name)]


def as_file(settings: Iterable[Setting]) -> bytes:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = []
    for key, value, _ in settings:
        section, _, name = key.rpartition(".")
        section, has_part, part = section.partition(".")
        lines.append(f"[{section}{' ' + quoted(part) if has_part else ''}]\n\t{name} = {quoted(value)}\n")
    return "".join(lines).encode(errors="surrogateescape")
