"""Finds and reads the env files. Only entry points call this, so that embedding us never reads someone's ``.env``."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from loopstate.legacy.places import holds_node_state, legacy_directories
from loopstate.paths import StateDir
from supervisor.foundation import envfile
from supervisor.foundation.allowed_keys import IDENTITY_KEYS, kind_file_warnings, shared_file_faults
from supervisor.foundation.config import Config, KindConfig, kind_file
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.installation import Installation, read_installation
from supervisor.foundation.kind_names import known_kinds
from supervisor.foundation.layers import Layer, Slot, source_of, value_of
from supervisor.foundation.settings import BoardSettings, KindSettings, LoopSettings
from supervisor.foundation.sla import read_sla_config
from supervisor.foundation.transport.pointer import user_pointer_path
from supervisor.foundation.transport.token import TOKEN_SHAPE, require_private
from supervisor.foundation.userfile import read_users_file
from supervisor.foundation.values import kind_order
from supervisor.foundation.vocabulary import AGENT_KINDS, DEFAULT_ROOT_NAME, PREFIX

_PATH_KEYS = ("TASKD_TOKEN_FILE", "TASKD_DATA_DIR", "TASKD_RUNTIME_POINTER")
_PLACE_KEYS = ("TASKD_DATA_DIR", f"{PREFIX}STATE_DIR")


@dataclass(frozen=True)
class Flags:
    url: str | None = None
    token: str | None = field(default=None, repr=False)
    env_file: str | None = None
    state_dir: str | None = None
    actor_kind: str | None = None
    home: str | None = None


@dataclass(frozen=True)
class Places:
    """Where the env files are. It needs none of them, so a broken one can still be mended."""

    user_home: Path
    root: Path
    shared_file: Path
    primary_kind: str
    installation: Installation


def find_places(
    flags: Flags, environ: Mapping[str, str], read_record: Callable[[Path], Installation] = read_installation
) -> Places:
    user_home = Path(environ.get("HOME") or Path.home())
    default = user_home / DEFAULT_ROOT_NAME
    root = named_path(environ.get(f"{PREFIX}CONFIG_DIR")) or Path(read_record(default).config_root or default)
    recorded = read_record(root)
    named_file = named_path(flags.env_file) or named_path(environ.get(f"{PREFIX}ENV_FILE"))
    shared_file = named_file or Path(recorded.shared_file or root / ".env")
    return Places(user_home, root, shared_file, flags.actor_kind or recorded.primary_kind or AGENT_KINDS[0], recorded)


def load_config(flags: Flags, environ: Mapping[str, str], *, only_places: bool = False) -> Config:
    """Flag > environment > ``.env.<kind>`` > ``.env`` > default.

    With ``only_places`` every other key is passed over, so that a bad setting cannot keep anything from being stopped.
    """
    places = find_places(flags, environ)

    def read(file: Path) -> envfile.EnvText:
        text = envfile.parse(read_users_file(file) or "")
        kept = {entry.key: entry for entry in text.entries if entry.key in _PLACE_KEYS and entry.value}
        return envfile.EnvText(tuple(kept.values())) if only_places else text

    if flags.env_file and not places.shared_file.exists():
        raise ConfigError(f"--env-file names {places.shared_file}, which does not exist. Check the path.")
    shared = _shared_layer(places.shared_file, read(places.shared_file))
    texts = {kind: read(kind_file(places.root, kind)) for kind in known_kinds(places.root)}
    return build_config(places, flags, environ, shared, texts, only_places=only_places)


def build_config(
    places: Places,
    flags: Flags,
    environ: Mapping[str, str],
    shared: Layer,
    texts: Mapping[str, envfile.EnvText],
    without: Collection[Slot] = (),
    *,
    only_places: bool = False,
) -> Config:
    """Judge the values of files that are already read. ``without`` lets an audit get past one fault to the next."""
    files = {
        kind: Layer.of_file("per-kind", kind_file(places.root, kind), text).without(without)
        for kind, text in texts.items()
    }
    primary = files[places.primary_kind]
    given = {"TASKD_URL": flags.url, "TASKD_TOKEN": flags.token, f"{PREFIX}STATE_DIR": flags.state_dir}
    variables = Layer.of_values("environment", environ).without(without)
    command_line = Layer.of_values("command line", given).without(without)
    process = (command_line, variables.only(*_PLACE_KEYS) if only_places else variables)

    board_layers = (*process, primary.only(*IDENTITY_KEYS), shared.without(without))
    board = _board_settings(board_layers)
    loop_layers = (
        *process,
        primary,
        Layer.of_values("kept from TaskPanel", places.installation.settings).without(without),
    )
    loop = LoopSettings.from_layers(loop_layers)
    if order := value_of(loop_layers, f"{PREFIX}AGENT_KIND_ORDER"):  # which may name the user's own agents
        loop = loop.model_copy(update={"agent_kind_order": tuple(kind_order(order, files))})
    named_state = _anchored(loop.state_dir, loop_layers, f"{PREFIX}STATE_DIR")
    state = StateDir(named_state or places.root / "loop")
    return Config(
        root=places.root,
        user_home=places.user_home,
        installation=places.installation,
        home=named_path(flags.home) or places.user_home,
        state=state,
        unmigrated=_unmigrated(state, None if named_state else places.user_home),
        shared_file=places.shared_file,
        primary_kind=places.primary_kind,
        url_is_pinned="TASKD_URL" in process[0].entries,
        user_pointer=board.runtime_pointer or user_pointer_path(places.user_home, environ),
        board=board,
        board_layers=board_layers,
        loop=loop,
        loop_layers=loop_layers,
        kinds={kind: _kind_config((*process, file), primary) for kind, file in files.items()},
        sla=read_sla_config(board_layers),
        environ=dict(environ),
        warnings=tuple(
            warning
            for kind, text in texts.items()
            for warning in kind_file_warnings(kind_file(places.root, kind), text)
        ),
    )


def _unmigrated(state: StateDir, home: Path | None) -> Path | None:
    """The agents' folders under ``home`` count only for a state directory that nothing has named."""
    if holds_node_state(state.path):
        return state.path
    return next(iter(legacy_directories(home)), None) if home and not os.path.exists(state.database) else None


def _shared_layer(file: Path, text: envfile.EnvText) -> Layer:
    if faults := list(shared_file_faults(file, text)):
        raise ConfigError("\n".join(faults))
    layer = Layer.of_file("shared", file, text)
    if "TASKD_TOKEN" in layer.entries and file.exists():
        require_private(file)
    return layer


def _board_settings(layers: tuple[Layer, ...]) -> BoardSettings:
    for layer in layers:
        if {"TASKD_TOKEN", "TASKD_TOKEN_FILE"} <= layer.entries.keys():
            place = layer.place_of("TASKD_TOKEN_FILE")
            raise ConfigError(f"{place}: TASKD_TOKEN_FILE and TASKD_TOKEN are both set. Keep one of the two.")
        if (file := layer.entries.get("TASKD_TOKEN_FILE")) and TOKEN_SHAPE.search(file.value):
            raise layer.bad_value(file.key, "the path of a file. The token itself goes in TASKD_TOKEN")
    board = BoardSettings.from_layers(layers)
    fields = BoardSettings.keys()
    return board.model_copy(
        update={fields[key]: _anchored(getattr(board, fields[key]), layers, key) for key in _PATH_KEYS}
    )


def _kind_config(layers: tuple[Layer, ...], primary: Layer) -> KindConfig:
    key = f"{PREFIX}AGENT_ENV"
    if key not in layers[-1].entries:
        # Only the list and the variables on it are shared: a model or an argument suits one kind alone.
        names = KindSettings.from_layers((*layers[:-1], primary.only(key))).agent_env
        layers = (*layers, primary.only(key, *(name for name in names if not name.startswith(PREFIX))))
    return KindConfig(KindSettings.from_layers(layers), layers)


def _anchored(path: Path | None, layers: tuple[Layer, ...], key: str) -> Path | None:
    """A relative path in a file starts beside that file, so it means the same from every folder."""
    layer = source_of(layers, key)
    if path is None or layer is None:
        return None
    return layer.file.parent / path if layer.file else path.absolute()


def named_path(text: str | None) -> Path | None:
    if not text or not text.strip():
        return None
    try:
        return Path(text.strip()).expanduser().absolute()
    except RuntimeError:
        raise ConfigError(
            f"The path {text.strip()} starts with ~ and no user's name. Write ~/ for your home."
        ) from None
