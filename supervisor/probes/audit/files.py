"""Reading what is audited. A file that cannot be read becomes a finding."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from supervisor.foundation.config import Config
from supervisor.foundation.envfile import EnvText, parse
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.layers import Layer, Slot
from supervisor.foundation.transport.token import require_private
from supervisor.foundation.userfile import read_users_file
from supervisor.foundation.vocabulary import Json
from supervisor.probes.audit.findings import SHARED, Conflict, refusal
from supervisor.probes.reader import Reader


@dataclass(frozen=True)
class Subject:
    """An installation, as the entry point found it."""

    root: Path
    kind: str
    shared_file: Path
    shared_file_is_required: bool
    url_flag: str | None = field(repr=False)
    environ: Mapping[str, str] = field(repr=False)
    faults: tuple[Conflict, ...]  # met while finding it
    build: Callable[[Layer, Mapping[str, EnvText], Collection[Slot]], Config] = field(repr=False)


@dataclass(frozen=True)
class EnvFile:
    name: str
    path: Path
    present: bool
    text: EnvText = field(default=EnvText(), repr=False)
    faults: tuple[Conflict, ...] = ()

    @property
    def layer(self) -> Layer:
        return Layer.of_file(self.name, self.path, self.text)


def read_env_file(name: str, path: Path) -> EnvFile:
    try:
        text = read_users_file(path)
    except ConfigError as error:
        return EnvFile(name, path, os.path.lexists(path), faults=(refusal(name, path, error.message),))
    return EnvFile(name, path, text is not None, parse(text or ""))


def read_shared_file(path: Path, is_required: bool) -> EnvFile:
    file = read_env_file(SHARED, path)
    if is_required and not file.present:
        return replace(file, faults=(refusal(SHARED, path, "--env-file names no file. Check the path."),))
    if token := file.layer.entries.get("TASKD_TOKEN"):
        try:
            require_private(path)
        except ConfigError as error:
            return replace(file, faults=(refusal(SHARED, path, error.message, token.key, token.line),))
    return file


def read_object(path: Path) -> Json | None:
    """Empty if there is no such file, and None if it holds no JSON object that can be read."""
    if not os.path.exists(path):
        return {}
    reader = Reader()
    fields = reader.json(path)
    return None if reader.problems else fields
