"""An agent that only the settings know: it speaks the Agent Client Protocol, or no protocol at all."""

from functools import partial

from supervisor.agents.bridges import command_of, records
from supervisor.agents.kind import Kind, Launch, Metering

PROMPT_FILE = "{prompt_file}"


def argv(launch: Launch) -> list[str]:
    words = (*launch.program, *launch.extra_args)
    return [word.replace(PROMPT_FILE, str(launch.prompt_file)) if launch.prompt_file else word for word in words]


ACP = Kind(
    name="acp",
    argv=argv,
    env={},
    # What an unknown agent reports may be a part of its use, so no estimate is built on it.
    parse=partial(records.parse, names_model=False),
    explain=lambda _stderr: None,
    install_hint="",
    login_hint="run it yourself",
    provider_keys=(),
    bridge=lambda launch: command_of("acp", launch.conversation, launch.model),
    metering=Metering.UNKNOWN,
)
PLAIN = Kind(
    name="plain",
    argv=argv,
    env={},
    parse=records.parse,
    explain=lambda _stderr: None,
    install_hint="",
    login_hint="run it yourself",
    provider_keys=(),
    bridge=lambda launch: command_of("plain", model=launch.model),
    metering=Metering.NONE,
)
