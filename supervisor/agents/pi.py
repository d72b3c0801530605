"""The pi coding agent, as ``pi --mode json``. It has neither approvals nor a sandbox."""

from collections.abc import Iterator, Mapping
from functools import partial

from supervisor.agents import events, fields
from supervisor.agents.causes import diagnose, recognise
from supervisor.agents.events import Cause, Event, Failure, Usage
from supervisor.agents.kind import Kind, Launch, OwnFiles, own_folder, resuming_with, uuid_to_resume
from supervisor.foundation.vocabulary import Json

REFUSALS = {
    Cause.UNKNOWN_CONVERSATION: r"^No session found|^Session found in different project",
    Cause.LOGIN: r"^(Error: )?No API key found",
}


def argv(launch: Launch) -> list[str]:
    return [
        *launch.program,
        *("--mode", "json"),
        # pi knows no --model=NAME, and takes the next argument as the value whatever it looks like.
        *(launch.default("--model", launch.model) if launch.model else []),
        # Not --session-id, which makes an empty session when it finds none.
        *(["--session", uuid_to_resume(launch.conversation)] if launch.conversation else []),
        *launch.extra_args,
    ]


def parse(record: Json) -> Iterator[Event]:
    message = fields.mapping(record.get("message"))
    match record.get("type"), message.get("role"):
        case "session", _:
            yield events.Opened(fields.name(record.get("id")))
        case "agent_start", _:
            yield events.TurnBegan()
        case "message_end", "assistant":
            yield from _answer(message)
        case "tool_execution_start", _:
            call_id, name = fields.name(record.get("toolCallId")), fields.name(record.get("toolName"))
            yield events.ToolStarted(call_id, name, fields.summary(record.get("args")))
        case "message_end", "toolResult":
            output, failed = fields.prose(message.get("content")), message.get("isError") is True
            yield events.ToolEnded(fields.name(message.get("toolCallId")), output, failed)
        case "compaction_end", _:
            yield events.Used(_usage(fields.mapping(record.get("result"))))
        case "auto_retry_start", _:
            yield events.Retrying(diagnose(fields.text(record.get("errorMessage"))))
        case "agent_settled", _ if record.get("aborted") is True:
            yield events.Failed(Failure(Cause.OTHER, "The run was aborted."))
        case "agent_settled", _:
            yield events.Settled()


def _answer(message: Json) -> Iterator[Event]:
    yield events.Used(_usage(message), model=fields.name(message.get("model")))
    if said := fields.prose(message.get("content")):
        yield events.Said(said)
    reason = fields.name(message.get("stopReason"))
    if reason == "stop":
        yield events.Attempted(None)
    elif reason != "toolUse":
        yield events.Attempted(diagnose(fields.text(message.get("errorMessage")) or f"The model stopped: {reason}"))


def _usage(holder: Json) -> Usage:
    usage = fields.mapping(holder.get("usage"))
    return Usage(
        fields.tokens(usage, "input", "cacheWrite"),
        fields.tokens(usage, "cacheRead"),
        fields.tokens(usage, "output"),
        fields.dollars(fields.mapping(usage.get("cost")).get("total")),
    )


def own_files(env: Mapping[str, str]) -> OwnFiles:
    folders = ("extensions/", "skills/", "prompts/", "bin/", "npm/", "git/")
    return OwnFiles(
        own_folder(env, "PI_CODING_AGENT_DIR", ".pi/agent"),
        login=("auth.json*", "*.lock"),
        placeholders={"settings.json": "{}\n", "models.json": '{"providers": {}}\n', **dict.fromkeys(folders, "")},
        never_made=("AGENTS.md", "CLAUDE.md", "SYSTEM.md", "APPEND_SYSTEM.md", "mcp.json", "trust.json"),
        private=("sessions",),
        readable=(own_folder(env, "", ".agents"),),
    )


PI = Kind(
    name="pi",
    argv=argv,
    env={"PI_SKIP_VERSION_CHECK": "1"},
    parse=parse,
    explain=partial(recognise, REFUSALS),
    install_hint="npm install -g @earendil-works/pi-coding-agent",
    login_hint="run `pi` and enter /login",
    provider_keys=("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"),
    own_files=own_files,
    interactive=resuming_with("--session"),
    hosts=(
        "api.anthropic.com",
        "console.anthropic.com",
        "platform.claude.com",
        "api.openai.com",
        "auth.openai.com",
        "chatgpt.com",
    ),
)
