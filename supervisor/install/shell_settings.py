"""The service never sees the installing shell, so what was set only there is saved, or else pointed out."""

from collections.abc import Iterator

from supervisor.foundation.allowed_keys import KIND_FILE_KEYS, SHARED_KEYS
from supervisor.foundation.config import Config, kind_file
from supervisor.foundation.layers import is_secret, source_of
from supervisor.foundation.vocabulary import PREFIX
from supervisor.install.description import holds_credentials
from supervisor.loop.host.environment import is_base_variable


def settings_to_save(config: Config) -> dict[str, str]:
    paths = {
        f"{PREFIX}STATE_DIR": config.state.path,
        "TASKD_TOKEN_FILE": config.board.token_file,
        "TASKD_DATA_DIR": config.board.data_dir,
        "TASKD_RUNTIME_POINTER": config.board.runtime_pointer,
    }
    found = {}
    for key in sorted(KIND_FILE_KEYS | SHARED_KEYS):
        layer = source_of(config.board_layers, key)
        if layer and layer.file is None and not is_secret(key):
            found[key] = str(paths.get(key) or layer.entries[key].value)
    return found


def unsaved_secrets(config: Config) -> Iterator[str]:
    """A secret is written to a file only by its owner."""
    lost = "is set only in this shell, so the service will not have it."
    shell, files = config.board_layers[:2], config.board_layers[2:]
    for key in ("TASKD_TOKEN", f"{PREFIX}NOTIFY"):
        if source_of(shell, key) and not source_of((*files, *config.loop_layers[2:]), key):
            yield f"{key} {lost} Save it with: meerkat config set {key} …"
    told = set()
    for kind, own in config.kinds.items():
        for name in own.named_variables():
            if name not in told and not source_of(own.layers[2:], name) and not is_base_variable(name):
                told.add(name)
                yield f"{name} {lost} Put it in {kind_file(config.root, kind)}"
    for name, value in config.environ.items():
        if is_base_variable(name) and holds_credentials(value):
            file = kind_file(config.root, config.primary_kind)
            yield f"{name} may hold a password, so the unit lacks it. Put it in {file}, and name it in AGENT_ENV."
