"""Every setting, with its type, default and meaning."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from supervisor.foundation.hours import Hours
from supervisor.foundation.layers import Layer, source_of
from supervisor.foundation.sla import DEFAULT_SLA_HOURS
from supervisor.foundation.values import (
    Dollars,
    Folders,
    Hosts,
    KindOrder,
    Names,
    Seconds,
    Size,
    Switch,
    Token,
    Tokens,
    Url,
    UserPath,
    Window,
    Words,
    one_of,
    typed,
    whole_number,
)
from supervisor.foundation.vocabulary import AGENT_KINDS, PREFIX, PROTOCOLS, SANDBOX_MODES


class Layered(BaseSettings):
    """Reads only the layers that it is given, never the process's environment or a file."""

    model_config = SettingsConfigDict(frozen=True, extra="ignore", validate_default=False, case_sensitive=True)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        keys = cls.keys()
        return tuple(
            InitSettingsSource(settings_cls, {key: layer.entries[key].value for key in keys if key in layer.entries})
            for layer in init_settings().get("layers", ())
        )

    @classmethod
    def keys(cls) -> dict[str, str]:
        """Each key as it is written in a file, and the field that holds its value."""
        return {str(info.alias): name for name, info in cls.model_fields.items()}

    @classmethod
    def from_layers(cls, layers: Sequence[Layer]) -> Self:
        try:
            return cls(layers=layers)  # type: ignore[call-arg]
        except ValidationError as invalid:
            problem = invalid.errors()[0]
            key = str(problem["loc"][0])
            layer = source_of(layers, key)
            assert layer, "defaults are not validated"
            raise layer.bad_value(key, problem["msg"].removeprefix("Value error, ")) from None


class BoardSettings(Layered):
    """The keys of the shared ``.env``, which taskctl and taskd read too."""

    model_config = SettingsConfigDict(alias_generator=lambda name: f"TASKD_{name.upper()}")

    url: Url | None = Field(None, description="The board. Unset: the running local one, else the embedded one")
    token: Token | None = Field(None, description="The board's token")
    token_file: UserPath | None = Field(None, description="A file (mode 600) that holds the token")
    no_autostart: Switch = Field(False, description="Never start a board")
    host: str = Field("127.0.0.1", description="The address that the embedded board listens on")
    port: Annotated[int, whole_number(0, 65535)] | None = Field(
        None, description="Its port. Unset: 9527, or a free one if that is taken"
    )
    data_dir: UserPath | None = Field(None, description="Its data. Unset: `<config root>/.data`")
    runtime_pointer: UserPath | None = Field(None, description="The file in which a running board says where it is")
    log_level: Annotated[str, one_of("debug", "info", "warn", "error", "off")] = Field(
        "info", description="`debug`, `info`, `warn`, `error` or `off`"
    )
    log_max_bytes: Annotated[int, whole_number(1)] = Field(10_485_760, description="The size at which the log rotates")
    log_keep: Annotated[int, whole_number(1)] = Field(5, description="How many rotated logs are kept")
    agent: str = Field("Worker", alias="TASKCTL_AGENT", description="The name under which cards are claimed")
    human: str | None = Field(None, alias="TASKCTL_HUMAN", description="Your name on the board. Unset: your login")


class LoopSettings(Layered):
    """Keys of the whole supervisor, read from the primary kind's file."""

    model_config = SettingsConfigDict(alias_generator=lambda name: PREFIX + name.upper().rstrip("_"))

    max_concurrency: Annotated[int, whole_number(0, 500)] = Field(3, description="Cards at once. 0 starts none")
    project_concurrency: Annotated[int, whole_number(1, 500)] | None = Field(
        None, description="Cards at once in one project. Unset: no limit in a repository, 1 in a plain folder"
    )
    card_budget_usd: Dollars = Field(10, description="The most that one card may cost, or `off`")
    daily_budget_usd: Dollars = Field(50, description="The most that all cards may cost in a day, or `off`")
    card_budget_tokens: Tokens = Field(None, description="The same in tokens, such as `2M`. Cached ones count too")
    daily_budget_tokens: Tokens = Field(None, description="The same for a day")
    hours: Window = Field(None, description="When agents may start, in local time, such as `22:00-06:00`")
    review_limit: Annotated[int, whole_number(1)] | None = Field(
        None, description="No card starts while this many await review or are on their way there"
    )
    notify: SecretStr | None = Field(None, description="A command, or an apprise URL, that gets each alert")
    dashboard: Switch = Field(True, description="Have the supervisor serve the dashboard, on loopback")
    dashboard_port: Annotated[int, whole_number(1, 65535)] | None = Field(
        None, description="Its port. Unset: the one that it had last, or any that is free"
    )
    workflow: Switch = Field(True, description="Have cards reviewed, and land those in `auto` and `off` mode")
    hold_on_warnings: Switch = Field(
        False, description="Keep an `auto` or `off` card from landing by itself while it has a warning that holds"
    )
    sandbox: Annotated[str, one_of(*SANDBOX_MODES)] = Field(
        "off", description="Confine runs: `on`, `auto` (where a sandbox starts) or `off`"
    )
    rework_max_rounds: Annotated[int, whole_number(1, 100)] = Field(
        4, description="How often a card is sent back by its review or its landing, before it is blocked"
    )
    land_batch: Annotated[int, whole_number(1, 200)] = Field(
        50, description="The most accepted cards that are merged and checked together. 1 lands them one by one"
    )
    roles_dir: UserPath | None = Field(None, description="A folder of role skills, in place of the agents' own")
    sla_hours: Annotated[Hours, typed(Hours.parse)] = Field(
        DEFAULT_SLA_HOURS, description="The working hours that the embedded board's SLA counts, in local time"
    )
    sla_leader: str | None = Field(None, description="Whose action the SLA waits for. Unset: any human's")
    agent_kind_order: KindOrder = Field(AGENT_KINDS, description="The agents to try, first choice first")
    claim_unassigned: Switch = Field(True, description="Take cards that have no assignee")
    recover_stale: Switch = Field(True, description="Take over claims whose holder has stopped sending heartbeats")
    allow_board_commands: Switch = Field(
        False, description="Run `meta.run` and `meta.verify` of cards from a board other than our embedded one"
    )
    workspace: Annotated[str, one_of("worktree", "shared")] = Field(
        "worktree", description="`shared` works in the checkout itself, and commits nothing"
    )
    session_turn_timeout: Seconds = Field(3600, description="The longest that one run of an agent or script may take")
    startup_timeout: Seconds = Field(120, description="Silence allowed before an agent's first output")
    idle_timeout: Seconds = Field(900, description="Silence allowed while an agent thinks")
    tool_timeout: Seconds = Field(1800, description="Silence allowed inside a tool call")
    result_grace: Seconds = Field(5, description="How long an agent may stay alive after its result")
    check_timeout: Seconds = Field(1800, description="The longest that set-up, a commit's hooks or a check may take")
    retry_backoff: Seconds = Field(2, description="The first pause after a failed run. Later pauses are longer")
    continue_: Switch = Field(True, description="`no` admits no new cards")
    event_continue: Switch = Field(True, description="`no` admits cards only on the timer")
    continue_interval: Seconds = Field(60, description="The timer that rereads the whole board")
    forge_interval: Seconds = Field(60, description="How often a project's remote and forge are asked for news")
    ping_interval: Seconds = Field(60, description="How often claims get a heartbeat (5 minutes at most)")
    cut_off_timeout: Seconds = Field(
        900, description="How long runs go on without the board. On a shared board, keep it under 18 minutes"
    )
    min_free_disk: Size = Field(500 * 2**20, description="With less free disk space, such as `2G`, no card starts")
    min_free_memory: Size = Field(200 * 2**20, description="With less free memory, no card starts")
    keep_awake: Switch = Field(True, description="Keep the machine from sleeping while there is work")
    retention: Seconds = Field(7 * 86_400, description="How long runs' output and merged worktrees are kept")
    watchdog_timeout: Seconds = Field(120, description="Under launchd or cron, how long the loop may be wedged")
    state_dir: UserPath | None = Field(None, description="The state directory. Unset: `<config root>/loop`")


class KindSettings(Layered):
    """Keys that each kind of agent reads from its own file."""

    model_config = SettingsConfigDict(alias_generator=lambda name: PREFIX + name.upper())

    model: str | None = Field(None, description="The model, unless the card names one. Unset: the agent's default")
    agent_args: Words = Field((), description="More arguments for the agent's command line")
    agent_command: Words = Field((), description="The command that starts the agent. Unset: its name, found on PATH")
    agent_protocol: Annotated[str, one_of(*PROTOCOLS)] | None = Field(
        None, description="How that command is spoken to: `acp` or `plain`. A built-in agent needs none"
    )
    agent_dirs: Folders = Field(
        (), description="More folders that the agent may write in the sandbox, as for its login"
    )
    agent_hosts: Hosts = Field((), description="More hosts that it may reach where the network is closed")
    agent_env: Names = Field(
        (), description="Variables that runs get beyond the base set. Unset: those that the primary kind names"
    )
