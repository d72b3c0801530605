"""``projects.json``: where each of the board's projects lives on this machine, and how it is checked."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from loopstate.files import rewrite_users_file
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.forge_address import url_fault
from supervisor.foundation.userfile import json_fault, read_users_file
from supervisor.foundation.vocabulary import FORGES, LANDINGS, SANDBOX_MODES, Json, strings

FORMAT_VERSION = 1
CHECK_RETRIES = 1
MAX_CHECK_RETRIES = 5
SHARED_LISTS = ("setup", "verify", "copy", "tests", "protect")  # what meerkat.toml can give too
_FORGE_KEYS = ("remote", "issues", "forge", "forge_url", "forge_token_file")


@dataclass(frozen=True)
class Project:
    name: str
    path: str | None = None
    base_ref: str | None = None
    merge_ref: str | None = None
    setup: tuple[str, ...] = ()
    verify: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    opens_pull_requests: bool = False
    fault: str | None = None  # a bad entry holds its own cards, and no other project's
    tests: tuple[str, ...] = ()  # patterns as in .gitignore. With none, tests are found by each ecosystem's conventions
    protect: tuple[str, ...] = ()  # patterns as in .gitignore, after those for CI configuration
    check_retries: int = CHECK_RETRIES
    sandbox: str | None = None  # in place of the setting SANDBOX
    allow_read: tuple[str, ...] = ()
    allow_write: tuple[str, ...] = ()
    allow_host: tuple[str, ...] = ()  # with none, the network is open
    land: str = "merge"
    remote: str | None = None  # the one whose branch is the truth, where that cannot be told
    issues: str | None = None  # the label of those that become cards
    forge: str | None = None
    forge_url: str | None = None
    forge_token_file: str | None = None
    own_keys: tuple[str, ...] = ()  # those of SHARED_LISTS that the entry has, if only as an empty list
    trusted: tuple[str, ...] = ()  # the commands and files of meerkat.toml that the user has seen
    # These are set once that file has been read.
    instructions: str = ""
    from_file: tuple[str, ...] = ()  # keys
    untrusted: tuple[str, ...] = ()

    @property
    def follows_remote(self) -> bool:
        """Whether its base and its merge branch are the remote's, and not the user's own."""
        return self.land in ("push", "forge")

    @property
    def uses_forge(self) -> bool:
        return self.land == "forge" or self.issues is not None

    def directory(self) -> Path:
        remedy = f"meerkat project set {shlex.quote(self.name)} --dir FOLDER"
        if self.fault:
            raise ConfigError(self.fault, code="PROJECT_MAP_UNREADABLE")
        if not self.path:
            raise ConfigError(
                f"Project {self.name} has no folder. Run: {remedy}", code="PROJECT_DIR_REQUIRED", remedy=remedy
            )
        path = Path(os.path.expanduser(self.path))
        for holds, code, fault in (
            (os.path.isabs, "PROJECT_DIR_NOT_ABSOLUTE", "is not an absolute path"),
            (os.path.exists, "PROJECT_DIR_MISSING", "is missing"),
            (os.path.isdir, "PROJECT_DIR_NOT_A_DIRECTORY", "is not a folder"),
        ):
            if not holds(path):
                raise ConfigError(
                    f"The folder of project {self.name}, {path}, {fault}. Run: {remedy}", code=code, remedy=remedy
                )
        return path

    def is_at(self, folder: Path) -> bool:
        try:
            return self.directory().samefile(folder)
        except (ConfigError, OSError):
            return False


def read_projects(file: Path) -> dict[str, Project]:
    projects: dict[str, Project] = {}
    for entry in _read_document(file)["projects"]:
        if isinstance(entry, dict) and isinstance(entry.get("project"), str):
            projects.setdefault(entry["project"], _project(file, entry))
    return projects


def save_project(file: Path, name: str, fields: Mapping[str, object] | None) -> None:
    """Merge ``fields`` into an entry, dropping those that are None. With no fields, remove it. Unknown keys stay."""
    document = _read_document(file)
    entries = [entry for entry in document["projects"] if isinstance(entry, dict) and entry.get("project") == name]
    if fields is None:
        document["projects"] = [entry for entry in document["projects"] if entry not in entries]
    else:
        if not entries:
            entries.append({"project": name})
            document["projects"].append(entries[0])
        for key, value in fields.items():
            entries[0][key] = value
            if value is None:
                del entries[0][key]
    text = json.dumps({"version": FORMAT_VERSION, **document}, indent=2, ensure_ascii=False)
    try:
        rewrite_users_file(file, text + "\n")
    except OSError as error:
        raise ConfigError(f"Cannot write {file}: {error.strerror}.", code="PROJECT_MAP_UNWRITABLE") from None


def pattern_fault(pattern: str) -> str | None:
    """Say what is wrong with a pattern of ``tests`` or ``protect``, if anything is.

    Git passes over a pattern that can match nothing. Here that would leave files unguarded without a word.
    """
    from pathspec import GitIgnoreSpec  # slow to import, and most projects have no pattern

    parts = pattern.removeprefix("!").split("/")
    if ".." in parts or parts[0] == "~":
        return f"{pattern!r} leaves the repository"
    if "." in parts:
        return f"{pattern!r} can match no file, since it has a . for a folder"
    try:
        is_usable = any(each.include is not None for each in GitIgnoreSpec.from_lines([pattern]).patterns)
    except (ValueError, re.error):
        is_usable = False
    return None if is_usable and pattern.isprintable() else f"{pattern!r} is not a pattern as in .gitignore"


def host_fault(host: str) -> str | None:
    found = re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*(?::(\d{1,5}))?", host, re.ASCII)
    if not found or (found[3] and not 0 < int(found[3]) < 2**16):
        return f"{host!r} is not a host, such as pypi.org, *.example.com or localhost:5432."
    return f"{host} needs a port, as in localhost:5432." if host in ("localhost", "127.0.0.1") else None


def _read_document(file: Path) -> Json:
    text = read_users_file(file) or ""
    try:
        document = json.loads(text) if text.strip() else {"projects": []}
    except json.JSONDecodeError as error:
        raise _unreadable(json_fault(file, error)) from None
    except RecursionError:
        document = None
    if not isinstance(document, dict) or not isinstance(document.get("projects"), list):
        raise _unreadable(f'{file} must look like {{"projects": [{{"project": "NAME", "local_path": "/FOLDER"}}]}}.')
    if isinstance(document.get("version"), int) and document["version"] > FORMAT_VERSION:
        raise _unreadable(f"{file} was written by a newer Meerkat (format {document['version']}). Upgrade Meerkat.")
    return document


def _unreadable(message: str) -> ConfigError:
    return ConfigError(message, code="PROJECT_MAP_UNREADABLE")


def _project(file: Path, entry: Json) -> Project:
    name = entry["project"]
    lists = (*SHARED_LISTS, "trusted", "allow_read", "allow_write", "allow_host")
    for key in ("local_path", "run_dir", "base_ref", "merge_ref", *_FORGE_KEYS, *lists):
        value, may_be_list = entry.get(key), key in lists
        items = value if may_be_list and isinstance(value, list) else [value]
        if value is not None and not all(isinstance(item, str) and "\0" not in item for item in items):
            expected = "a string or a list of strings" if may_be_list else "a string"
            return Project(name, fault=f'{file}: "{key}" of project {name} must be {expected}. Correct it there.')
    for key, choices in (("land", LANDINGS), ("sandbox", SANDBOX_MODES), ("forge", FORGES)):
        if entry.get(key) not in (None, *choices):
            return Project(name, fault=f'{file}: "{key}" of project {name} must be one of {", ".join(choices)}.')
    if entry.get("forge_url") and (fault := url_fault(entry["forge_url"])):
        return Project(name, fault=f'{file}: "forge_url" of project {name} {fault}. Correct it there.')
    for fault in filter(None, map(host_fault, strings(entry.get("allow_host")))):
        return Project(name, fault=f'{file}: in "allow_host" of project {name}, {fault} Correct it there.')
    change = f"meerkat project set {shlex.quote(name)}"
    for key in ("tests", "protect"):
        for fault in filter(None, map(pattern_fault, strings(entry.get(key)))):
            remedy = f"Correct it there, or run: {change} --{key} GLOB"
            return Project(name, fault=f'{file}: in "{key}" of project {name}, {fault}. {remedy}')
    retries = CHECK_RETRIES if entry.get("check_retries") is None else entry["check_retries"]
    if type(retries) is not int or not 0 <= retries <= MAX_CHECK_RETRIES:
        expected = f"a whole number from 0 to {MAX_CHECK_RETRIES}, without quotes"
        remedy = f"Correct it there, or run: {change} --check-retries N"
        return Project(name, fault=f'{file}: "check_retries" of project {name} must be {expected}. {remedy}')
    path = entry.get("run_dir") if entry.get("local_path") is None else entry["local_path"]
    forge: Json = {key: (entry.get(key) or "").strip() or None for key in _FORGE_KEYS}
    return Project(
        name,
        path=(path or "").strip() or None,
        base_ref=(entry.get("base_ref") or "").strip() or None,
        merge_ref=(entry.get("merge_ref") or "").strip() or None,
        setup=strings(entry.get("setup")),
        verify=strings(entry.get("verify")),
        copy=strings(entry.get("copy")),
        opens_pull_requests=entry.get("land") == "pull-request",
        tests=strings(entry.get("tests")),
        protect=strings(entry.get("protect")),
        check_retries=retries,
        sandbox=entry.get("sandbox"),
        allow_read=strings(entry.get("allow_read")),
        allow_write=strings(entry.get("allow_write")),
        allow_host=strings(entry.get("allow_host")),
        own_keys=tuple(key for key in SHARED_LISTS if entry.get(key) is not None),
        trusted=strings(entry.get("trusted")),
        land=entry.get("land") or "merge",
        **forge,
    )
