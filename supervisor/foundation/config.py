"""The settings of one installation, as an entry point hands them to everything else."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from loopstate.paths import StateDir
from supervisor.foundation.forge_address import TOKEN_VARIABLES
from supervisor.foundation.installation import Installation
from supervisor.foundation.layers import Layer, value_of
from supervisor.foundation.secrecy import SECRET, longest_first, redact, secrets_among, worth_hiding
from supervisor.foundation.settings import BoardSettings, KindSettings, LoopSettings
from supervisor.foundation.sla import SlaConfig
from supervisor.foundation.transport.embedded import BoardFiles
from supervisor.foundation.transport.token import TOKEN_SHAPE


@dataclass(frozen=True)
class KindConfig:
    settings: KindSettings
    layers: tuple[Layer, ...]

    def named_variables(self) -> dict[str, str]:
        """The values of the variables that AGENT_ENV names."""
        return {name: value for name in self.settings.agent_env if (value := value_of(self.layers, name))}


@dataclass(frozen=True)
class Config:
    root: Path
    user_home: Path
    installation: Installation
    home: Path  # where the agents' folders are; it never selects the state
    state: StateDir
    unmigrated: Path | None  # a TaskPanel loop's state, where we have none yet
    shared_file: Path
    primary_kind: str
    url_is_pinned: bool
    user_pointer: Path
    board: BoardSettings
    board_layers: tuple[Layer, ...]
    loop: LoopSettings
    loop_layers: tuple[Layer, ...]
    kinds: Mapping[str, KindConfig]  # the one list of agents, for all code that has a config
    sla: SlaConfig
    environ: Mapping[str, str] = field(repr=False)
    warnings: tuple[str, ...] = ()
    more_secrets: tuple[str, ...] = field(default=(), repr=False)

    @property
    def projects_file(self) -> Path:
        return self.root / "projects.json"

    @property
    def prices_file(self) -> Path:
        return self.root / "prices.json"

    @property
    def log_file(self) -> Path:
        return self.root / "logs" / "supervisor.log"

    @property
    def board_files(self) -> BoardFiles:
        return BoardFiles(self.board.data_dir or self.root / ".data")

    @property
    def kind_order(self) -> tuple[str, ...]:
        """An order that the user wrote down beats the primary kind."""
        first = () if "agent_kind_order" in self.loop.model_fields_set else (self.primary_kind,)
        return tuple(dict.fromkeys((*first, *self.loop.agent_kind_order)))

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        """Values that a run may print, and that must go no further."""
        named = [pair for kind in self.kinds.values() for pair in kind.named_variables().items()]
        token = [self.board.token.get_secret_value()] if self.board.token else []
        token += worth_hiding(value_of(self.loop_layers, name) or "" for name in TOKEN_VARIABLES)
        return longest_first([*token, *secrets_among(named), *self.more_secrets])

    def redact(self, text: str) -> str:
        """A board's token is known by its shape, whichever file it came from."""
        return TOKEN_SHAPE.sub(SECRET, redact(text, self.secrets))

    def without_autostart(self) -> "Config":
        """These settings, except that connecting never starts a board."""
        return replace(self, board=self.board.model_copy(update={"no_autostart": True}))

    def hiding(self, values: Iterable[str]) -> "Config":
        """These settings, with more values to keep secret, also as an agent's stream of JSON spells them."""
        spellings = {each for value in values for each in (value, json.dumps(value, ensure_ascii=False)[1:-1])}
        return replace(self, more_secrets=(*self.more_secrets, *spellings)) if spellings else self


def kind_file(root: Path, kind: str) -> Path:
    return root / f".env.{kind}"
