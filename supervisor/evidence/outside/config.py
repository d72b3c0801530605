"""Changes to one of git's configuration files. Pure."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from supervisor.evidence.outside.finding import Finding, SavedFile
from supervisor.workspace.git import listed

CODE = "git_config_changed"
Settings = Mapping[str, Sequence[str]]

# Git and its tools write these in the course of everyday work.
_EVERYDAY = re.compile(r"(branch|gui|lfs)\.|remote\..*\.gh-resolved$")
# Any command or header may hold a credential, so a value is shown only if it is known to be harmless.
_HARMLESS_KEY = re.compile(r"(user|author|committer)\.(name|email)|core\.(hookspath|worktree|autocrlf|excludesfile)")
_HARMLESS_VALUE = re.compile(r"true|false|yes|no|on|off|\d{0,3}")
_REMOTE_KEY = re.compile(r"remote\..*\.(url|pushurl|fetch)")
_SET_BY_REMOTE_ADD = re.compile(r"(remote\..*\.)(url|fetch|tagopt)")
_PLAIN_ADDRESS = re.compile(r"(git@)?[^@?#\s]*")


def without_new_remotes(after: Settings, earlier_keys: Iterable[str]) -> Settings:
    """Leave out what ``git remote add`` writes. ``earlier_keys`` are those of every file, since git joins them."""
    known = {f"{key.rpartition('.')[0]}." for key in earlier_keys}
    return {
        key: values
        for key, values in after.items()
        if not ((found := _SET_BY_REMOTE_ADD.fullmatch(key)) and found[1] not in known and f"{found[1]}url" in after)
    }


def changed(path: str, file: SavedFile | None, before: Settings, after: Settings | None, copy: Path) -> list[Finding]:
    """Name the keys that differ. ``file`` is what ``path`` held before, and ``after`` is None if git cannot read it."""
    now = after or {}
    keys = [key for key in {**before, **now} if before.get(key) != now.get(key) and not _EVERYDAY.match(key)]
    if after is not None and not keys:
        return []
    changes = [_describe(key, now.get(key, ())) for key in keys]
    detail = "git can no longer read it" if after is None else listed(changes)
    what, files = f"Git's configuration in {path} changed during a run: {detail}.", {}
    if after and all(_name(key) == key and _may_show(key, before.get(key, ())) for key in keys):
        commands = [command for key in keys for command in _setting(path, key, before.get(key, ()))]
    elif file:
        commands, files = [["cp", str(copy), path]], {str(copy): SavedFile(file.text)}
    else:
        commands = [["rm", path]]
    way_back = " && ".join(map(shlex.join, commands))
    return [Finding(CODE, what, way_back, path=path, occasion=file.written_at if file else 0, files=files)]


def _describe(key: str, new: Sequence[str]) -> str:
    if not new:
        return f"{_name(key)} was removed"
    return f"{_name(key)} is now {' and '.join(new)}" if _may_show(key, new) else f"{_name(key)} has a new value"


def _name(key: str) -> str:
    """A key may hold an address, as in ``url.https://user:password@host.insteadof``."""
    return key if _PLAIN_ADDRESS.fullmatch(key) else f"{key.partition('.')[0]}.*.{key.rpartition('.')[2]}"


def _may_show(key: str, values: Sequence[str]) -> bool:
    if key.startswith("credential."):
        return not values
    allowed = _PLAIN_ADDRESS if _REMOTE_KEY.fullmatch(key) else _HARMLESS_VALUE
    return all(each.isprintable() and (_HARMLESS_KEY.fullmatch(key) or allowed.fullmatch(each)) for each in values)


def _setting(path: str, key: str, values: Sequence[str]) -> list[list[str]]:
    start = ["git", "config", "--file", path]
    sets = [[*start, "--add" if number else "--replace-all", key, value] for number, value in enumerate(values)]
    return sets or [[*start, "--unset-all", key]]
