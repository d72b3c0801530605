"""Reading files that anyone may have written, in bounded time and memory."""

import json
import os
import re
import reprlib
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from supervisor.foundation.text import decode, one_line
from supervisor.stack.bounded_yaml import load_yaml

MB = 1024 * 1024

_COMMENT_OR_LAST_COMMA = re.compile(r'("(?>(?:[^"\\\n]++|\\.)*)"?)|//[^\n]*|/\*.*?(?:\*/|\Z)|,(?=\s*+[}\]])', re.S)
_LONG_DOTTED_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){100}""")

T = TypeVar("T")
Table = dict[str, Any]


@dataclass
class Reader:
    """Reads the documents of one repository, and keeps a warning for each that it cannot."""

    top: Path  # no link may lead out of it
    start: Path  # warnings name files from here
    warnings: list[str] = field(default_factory=list)

    def load(self, path: Path, parse: Callable[[str], T], limit: int = 2 * MB) -> T | None:
        try:
            if not Path(os.path.realpath(path)).is_relative_to(self.top):
                raise ValueError("it is a link that leaves the repository")
            if not path.is_file():
                raise ValueError("it is not a regular file")
            if path.stat().st_size > limit:
                raise ValueError(f"it is larger than {limit // MB} MB")
            text = decode(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n")
            if "\n<<<<<<< " in f"\n{text}":
                raise ValueError("it has an unresolved merge conflict")
            return parse(text)
        except RecursionError:
            self.warn(path, "it is nested too deeply")
        except (OSError, ValueError) as error:
            self.warn(path, getattr(error, "strerror", None) or str(error))
        return None

    def warn(self, path: Path, reason: str) -> None:
        warning = f"{one_line(os.path.relpath(path, self.start))} was skipped: {one_line(reason)}."
        if warning not in self.warnings:
            self.warnings.append(warning)


def yaml_table(text: str) -> Table:
    return table(load_yaml(text) or None)


def json_table(text: str) -> Table:
    """Comments and trailing commas are accepted, as bun accepts them."""
    try:
        return table(json.loads(text))
    except json.JSONDecodeError as error:
        for _ in range(2):  # a comma shows as the last only once the comment after it has gone
            text = _COMMENT_OR_LAST_COMMA.sub(lambda match: match[1] or "", text)
        try:
            return table(json.loads(text))
        except json.JSONDecodeError:
            raise ValueError(f"it is not valid JSON at line {error.lineno}") from error


def toml_table(text: str) -> Table:
    if _LONG_DOTTED_KEY.search(text):  # tomllib's memory grows with the square of a key's parts
        raise ValueError("it is nested too deeply")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"it is not valid TOML: {error}") from error


def table(value: Any, *keys: str) -> Table:
    """The mapping under `keys`: empty if there is none, ValueError if something else is there."""
    if value is None or value == "" or value == []:
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"it has {reprlib.repr(value)} where a mapping belongs")
    return table(value.get(keys[0]), *keys[1:]) if keys else value


def strings(value: Any) -> list[str]:
    if not isinstance(value or [], list):
        raise ValueError(f"it has {reprlib.repr(value)} where a list belongs")
    return [item for item in value or [] if isinstance(item, str)]
