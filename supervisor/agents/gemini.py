"""Gemini CLI, as ``gemini --acp``."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from supervisor.agents import events, fields
from supervisor.agents.bridges import command_of, records
from supervisor.agents.causes import diagnose
from supervisor.agents.events import Cause, Event, Usage
from supervisor.agents.kind import Kind, Launch, Metering, OwnFiles, own_folder, resuming_with
from supervisor.foundation.vocabulary import Json

_RETRY = re.compile(r"\s*\[Retry \d+/\d+\]")


def argv(launch: Launch) -> list[str]:
    return [
        *launch.program,
        *([] if {"--acp", "--experimental-acp"} & {*launch.program, *launch.extra_args} else ["--acp"]),
        *launch.default("--skip-trust"),
        *(launch.default(f"--model={launch.model}", unless=["-m"]) if launch.model else []),
        *launch.extra_args,
    ]


def parse(record: Json) -> Iterator[Event]:
    update = records.update_in(record)
    thought = fields.text(fields.mapping(update.get("content")).get("text"))
    if update.get("sessionUpdate") == "usage_update":
        # One request's total, which stands for its use until the reply has the figures.
        yield events.Used(Usage(fields.tokens(update, "used")), model=fields.name(record.get("model")))
    elif update.get("sessionUpdate") == "agent_thought_chunk" and _RETRY.match(thought):
        yield events.Retrying(diagnose(thought))
    for event in records.parse(record):
        # Google words each of its limits as a quota with "billing details", which is no lack of credit.
        is_limit = (
            isinstance(event, events.Failed) and event.failure.cause == Cause.CREDIT and record.get("code") == 429
        )
        yield events.Failed(replace(records.failure_in(record), cause=Cause.USAGE_LIMIT)) if is_limit else event


def own_files(env: Mapping[str, str]) -> OwnFiles:
    folders = ("extensions/", "commands/", "skills/", "agents/", "policies/", "hooks/")
    return OwnFiles(
        own_folder(env, "GEMINI_CLI_HOME", "") / ".gemini",
        login=("oauth_creds.json*", "google_accounts.json*", "gemini-credentials.json*", "projects.json*", "*.lock"),
        placeholders={"settings.json": "{}\n", "GEMINI.md": "", **dict.fromkeys(folders, "")},
        never_made=(".env", "trustedFolders.json", "trusted_hooks.json", "system.md"),
        private=("tmp", "history"),
        readable=(own_folder(env, "", ".agents"),),
    )


GEMINI = Kind(
    name="gemini",
    argv=argv,
    env={},
    parse=parse,
    explain=lambda _stderr: None,
    install_hint="npm install -g @google/gemini-cli",
    login_hint="run `gemini` and enter /auth",
    provider_keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    own_files=own_files,
    interactive=resuming_with("--resume"),
    hosts=("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"),
    bridge=lambda launch: command_of("acp", launch.conversation),
    metering=Metering.ROUGH,
)
