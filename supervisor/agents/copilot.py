"""GitHub Copilot CLI, as ``copilot --acp``."""

import re
from collections.abc import Iterator, Mapping

from supervisor.agents import events, fields
from supervisor.agents.bridges import command_of, records
from supervisor.agents.causes import diagnose
from supervisor.agents.events import Event
from supervisor.agents.kind import Kind, Launch, Metering, OwnFiles, own_folder, resuming_with
from supervisor.foundation.vocabulary import Json

_RETRY_NOTICES = re.compile(r"Info: [^\n]{0,200}?Retrying\.\.\.")


def argv(launch: Launch) -> list[str]:
    return [
        *launch.program,
        *([] if "--acp" in (*launch.program, *launch.extra_args) else ["--acp"]),
        *launch.default("--no-auto-update"),
        *(launch.default(f"--model={launch.model}") if launch.model else []),
        *launch.extra_args,
    ]


def parse(record: Json) -> Iterator[Event]:
    """It tells of a failure in the model's voice, and then ends its turn as if all were well."""
    last = fields.text(record.get("last_chunk"))
    record = {**record, "text": _RETRY_NOTICES.sub("", fields.text(record.get("text")))}  # a verdict must come first
    for event in records.parse(record, names_model=False):  # its plans do not charge by the token
        has_failed = isinstance(event, events.Finished) and last.startswith(("Error:", "Info:"))
        yield events.Failed(diagnose(last)) if has_failed else event


def own_files(env: Mapping[str, str]) -> OwnFiles:
    folders = ("hooks/", "agents/", "skills/", "extensions/", "instructions/", "installed-plugins/")
    return OwnFiles(
        own_folder(env, "COPILOT_HOME", ".copilot"),
        login=("*.lock",),
        placeholders={"settings.json": "{}\n", "copilot-instructions.md": "", **dict.fromkeys(folders, "")},
        never_made=("mcp-config.json", "lsp-config.json", "permissions-config.json"),
        private=("session-state", "logs"),
        hidden=("command-history-state.json", "session-store.db*"),
        readable=(own_folder(env, "", ".agents"),),
    )


COPILOT = Kind(
    name="copilot",
    argv=argv,
    env={},
    parse=parse,
    explain=lambda _stderr: None,
    install_hint="npm install -g @github/copilot",
    login_hint="run `copilot login`",
    provider_keys=("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY"),
    own_files=own_files,
    interactive=resuming_with("--resume"),
    hosts=(
        "api.github.com",
        "api.githubcopilot.com",
        *(f"api.{plan}.githubcopilot.com" for plan in ("individual", "business", "enterprise")),
    ),
    bridge=lambda launch: command_of("acp", launch.conversation),
    metering=Metering.AFTER_TURN,
)
