"""Listing settings, and writing one to the file that it belongs in."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import SecretStr

from loopstate.files import PRIVATE_FILE, rewrite_users_file
from supervisor.foundation import envfile
from supervisor.foundation.allowed_keys import KIND_FILE_KEYS, SHARED_KEYS, suggestion
from supervisor.foundation.config import Config, kind_file
from supervisor.foundation.errors import ConfigError, UsageError
from supervisor.foundation.hours import Hours
from supervisor.foundation.kind_names import is_kind_name, known_kinds, unknown_kind
from supervisor.foundation.layers import Layer, source_of
from supervisor.foundation.settings import BoardSettings, KindSettings, Layered, LoopSettings
from supervisor.foundation.sla import SLA_KEYS, read_sla_config
from supervisor.foundation.userfile import editing, read_users_file
from supervisor.foundation.vocabulary import PREFIX, Json


def list_settings(config: Config) -> Iterator[Json]:
    yield from _rows(config.loop, config.loop_layers, None)
    for name, kind in config.kinds.items():
        if name in config.kind_order or kind_file(config.root, name).exists():
            yield from _rows(kind.settings, kind.layers, name)
    yield from _rows(config.board, config.board_layers, None)
    for key in SLA_KEYS:
        if layer := source_of(config.board_layers, key):
            yield {"key": key, "kind": None, "value": int(layer.entries[key].value), "source": layer.place_of(key)}


def _rows(settings: Layered, layers: Sequence[Layer], kind: str | None) -> Iterator[Json]:
    for key, name in settings.keys().items():
        value, layer = getattr(settings, name), source_of(layers, key)
        shown = "<set>" if isinstance(value, SecretStr) else str(value) if isinstance(value, Path | Hours) else value
        yield {"key": key, "kind": kind, "value": shown, "source": layer.place_of(key) if layer else "default"}


def full_key(name: str) -> str:
    """Keys may be given in any case, and without their prefix."""
    name = name.strip().upper().replace("-", "_")
    known = KIND_FILE_KEYS | SHARED_KEYS
    for key in (name, PREFIX + name, f"TASKD_{name}", f"TASKCTL_{name}"):
        if key in known:
            return key
    raise UsageError(f"{name} is not a setting. {suggestion(name, known) or 'See them all with: meerkat config list'}")


def write_setting(
    root: Path, shared_file: Path, primary_kind: str, key: str, value: str | None, kind: str | None
) -> Path:
    """It reads no other setting, so it can mend a file that does not load. A ``value`` of None removes the key."""
    if kind not in (None, primary_kind) and key not in KindSettings.keys():  # noqa: SIM118 - not a dict
        raise UsageError(f"{key} is a setting of the whole supervisor, so it does not go with --kind.")
    if kind and kind not in (known := known_kinds(root)):
        is_new = key in (f"{PREFIX}AGENT_COMMAND", f"{PREFIX}AGENT_PROTOCOL")
        if not (is_kind_name(kind) and (is_new or kind_file(root, kind).exists())):
            raise unknown_kind(kind, known)
    if value is not None:
        check_setting(key, value, shared_file)
    own_file = kind_file(root, kind or primary_kind)
    file = shared_file if key in SHARED_KEYS else own_file
    try:
        with editing(root):
            _rewrite(file, key, value)
            # A copy in the other file would hide this one, or stop the loader.
            _rewrite(own_file if file == shared_file else shared_file, key, None)
    except OSError as error:
        raise ConfigError(f"Cannot write {file}: {error.strerror}. Check its folder and permissions.") from None
    return file


def _rewrite(file: Path, key: str, value: str | None) -> None:
    text = read_users_file(file) or ""
    if value is None and not any(entry.key == key for entry in envfile.parse(text).entries):
        return
    if key == "TASKD_TOKEN" and file.exists():
        file.chmod(PRIVATE_FILE)
    rewrite_users_file(file, envfile.with_value(text, key, value))


def check_setting(key: str, value: str, shared_file: Path) -> None:
    if not value.strip():
        raise UsageError(f"{key} cannot be blank. To remove it: meerkat config unset {key}")
    layers = [Layer.of_values("Nothing was changed", {key: value})]
    # The two bounds of an SLA row are judged together, and so are the two ways to give a token.
    shared = Layer.of_file("shared", shared_file, envfile.parse(read_users_file(shared_file) or ""))
    layers.append(shared.only(*(key.replace(*pair) for pair in (("_LIMIT_", "_FURTHER_"), ("_FURTHER_", "_LIMIT_")))))
    rival = {"TASKD_TOKEN": "TASKD_TOKEN_FILE", "TASKD_TOKEN_FILE": "TASKD_TOKEN"}.get(key)
    if rival in shared.entries:
        raise UsageError(f"{rival} is set, and only one of the two may be. First run: meerkat config unset {rival}")
    try:
        for model in (BoardSettings, LoopSettings, KindSettings):
            model.from_layers(layers)
        read_sla_config(layers)
    except ConfigError as error:
        raise UsageError(error.message) from None
