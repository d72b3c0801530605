"""Giving a manifest the test settings of another version of it, and leaving the rest, such as dependencies. Pure.

Each function returns its text unchanged if the settings are the same, and raises ``ValueError`` if it cannot read one.
"""

import configparser
import io
import json
import tomllib
from collections.abc import Collection, Iterable, MutableMapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

TOML_MANIFESTS = ("pyproject.toml", "Cargo.toml")
INI_MANIFESTS = ("setup.cfg", "tox.ini")


def toml_with_settings_of(text: str, other: str, keys: Iterable[str]) -> str:
    import tomlkit  # here, because the views import this package and must start quickly

    document = tomllib.loads(text)
    has_changed = _copy_settings(document, tomllib.loads(other), [key.split(".") for key in keys])
    return tomlkit.dumps(document) if has_changed else text


def package_with_settings_of(text: str, other: str, keys: Iterable[str], scripts: Collection[str]) -> str:
    """``scripts`` are patterns. A script that only ``text`` has stays, since it cannot have been weakened."""
    document = json.loads(text.removeprefix("\ufeff") or "{}")
    theirs = json.loads(other.removeprefix("\ufeff") or "{}")
    names = [name for name in scripts_of(other) if any(fnmatchcase(name, pattern) for pattern in scripts)]
    paths = [[key] for key in keys] + [["scripts", when + name] for name in names for when in ("pre", "", "post")]
    return json.dumps(document, indent=2) + "\n" if _copy_settings(document, theirs, paths) else text


def scripts_of(package: str) -> dict[str, str]:
    try:
        return {name: str(command) for name, command in json.loads(package.removeprefix("\ufeff"))["scripts"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}


def ini_with_settings_of(text: str, other: str, keys: Collection[str]) -> str:
    ours, theirs = _sections(text), _sections(other)
    paths = [[name] for name in ours | theirs if any(fnmatchcase(name, key) for key in keys)]
    if not _copy_settings(ours, theirs, paths):
        return text
    parser, written = _ini_parser(), io.StringIO()
    parser.read_dict(ours)
    parser.write(written)
    return written.getvalue()


def _ini_parser() -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False, default_section="\0")
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    return parser


def _sections(text: str) -> dict[str, dict[str, str]]:
    parser = _ini_parser()
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error.message) from None
    return {name: dict(parser[name]) for name in parser.sections()}


def _copy_settings(document: Any, theirs: Any, paths: Iterable[Sequence[str]]) -> bool:
    """Return whether anything differed."""
    differing = [path for path in paths if _at(document, path) != _at(theirs, path)]
    for *tables, key in differing:
        table = document
        for name in tables:
            table = table.setdefault(name, {}) if isinstance(table, MutableMapping) else None
        if not isinstance(table, MutableMapping):
            raise ValueError(f"{'.'.join(tables)} is not a table")
        table[key] = _at(theirs, [*tables, key])
        if table[key] is None:
            del table[key]
    return bool(differing)


def _at(document: Any, path: Sequence[str]) -> Any:
    for name in path:
        document = document.get(name) if isinstance(document, MutableMapping) else None
    return document
