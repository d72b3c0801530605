"""Reading a machine that may be broken: what cannot be read counts as absent, and is noted."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.foundation import envfile
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.layers import is_secret
from supervisor.foundation.userfile import read_users_file
from supervisor.foundation.vocabulary import Json


@dataclass
class Reader:
    problems: list[str] = field(default_factory=list)
    secrets: set[str] = field(default_factory=set, repr=False)  # those met in env files

    def note(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    def text(self, file: Path) -> str | None:
        if os.path.exists(file) and not os.path.isfile(file):  # a terminal would wait for input
            self.note(f"{file} is not a file. Move it out of the way.")
            return None
        try:
            return read_users_file(file)
        except ConfigError as error:
            self.note(error.message)
            return None

    def json(self, file: Path) -> Json:
        if (text := self.text(file)) is None:
            return {}
        try:
            if isinstance(value := json.loads(text), dict):
                return value
        except (ValueError, RecursionError):
            pass
        self.note(f"{file} does not hold a JSON object. Repair it, or restore it from a backup.")
        return {}

    def settings(self, file: Path | None) -> dict[str, str]:
        """The last of a repeated key wins, and a blank value is unset."""
        parsed = envfile.parse((self.text(file) if file else None) or "")
        if parsed.malformed_lines:
            self.note(f"{file}:{parsed.malformed_lines[0]} is not KEY=VALUE. Correct the line, or start it with #.")
        self.secrets.update(entry.value.strip() for entry in parsed.entries if is_secret(entry.key))
        latest = {entry.key: entry.value.strip() for entry in parsed.entries}
        return {key: value for key, value in latest.items() if value}

    def children(self, folder: Path) -> list[Path]:
        try:
            return sorted(child for child in folder.iterdir() if not child.name.startswith("."))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self.note(f"Cannot list {folder}: {error.strerror}. Check that it is a folder that you may read.")
            return []
