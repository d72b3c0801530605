"""Settings that have to agree with the agents' own folders."""

import glob
import os
import re
from collections.abc import Iterator, Sequence

from loopstate.legacy.places import AGENT_DIRS
from supervisor.foundation.config import Config
from supervisor.foundation.layers import Layer, source_of, value_of
from supervisor.foundation.vocabulary import PREFIX
from supervisor.probes.audit.files import read_object
from supervisor.probes.audit.findings import PER_KIND, Conflict, Recommendation, advice, warning

HUMAN = "TASKCTL_HUMAN"


def human_conflicts(config: Config, own: Layer, shared: Layer) -> Iterator[Conflict]:
    """The files are compared, not the environment: inside Claude Code, that comes from its settings."""
    name, file = value_of((own, shared), HUMAN), config.home / AGENT_DIRS["claude"] / "settings.json"
    if config.primary_kind != "claude" or name is None:
        return
    settings = read_object(file)
    if settings is None:
        yield warning(PER_KIND, file, f"This is no readable JSON object, so {HUMAN} was not compared. Correct it.")
    elif isinstance(env := settings.get("env"), dict) and env.get(HUMAN) and str(env[HUMAN]).strip() != name.strip():
        why = f"{HUMAN} differs from env.{HUMAN} in {file}, so the board sees two people. Give both the same name."
        yield warning(PER_KIND, own.file, why, HUMAN)


def kind_order_advice(config: Config) -> Iterator[Recommendation]:
    key = f"{PREFIX}AGENT_KIND_ORDER"
    layer = source_of(config.loop_layers, key)
    if layer is None:
        return
    for kind in dict.fromkeys(re.findall(r"[^,\s\"']+", layer.entries[key].value.partition("#")[0].lower())):
        if kind not in config.kinds:
            named = f" ({kind})" if re.fullmatch(r"[a-z]{1,10}", kind) else ""
            why = f"{key} names an unknown kind{named}, which is passed over."
            yield advice(layer, key, why, f"Choose from {', '.join(config.kinds)}.")
        elif kind in AGENT_DIRS and not os.path.isdir(folder := config.home / AGENT_DIRS[kind]):
            yield advice(layer, key, f"{key} names {kind}, but {folder} is missing.", f"Set {kind} up, or remove it.")


def reviewer_advice(files: Sequence[Layer]) -> Iterator[Recommendation]:
    key = f"{PREFIX}REVIEWER"
    for layer in files:
        if key in layer.entries:
            yield advice(layer, key, f"{key} is retired: the roles decide who reviews.", "Remove it.")


def roles_advice(config: Config) -> Iterator[Recommendation]:
    key = f"{PREFIX}ROLES_DIR"
    layer, folder = source_of(config.loop_layers, key), config.loop.roles_dir
    if layer and folder and not (os.path.isdir(folder) and glob.glob("*/role.json", root_dir=folder)):
        why = f"{key} has no folder with a role.json in it, so there are no roles."
        yield advice(layer, key, why, "Name the folder that holds the roles' folders, or remove the line.")
