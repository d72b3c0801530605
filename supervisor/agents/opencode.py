"""opencode, as ``opencode run --format json``. It has no sandbox."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from supervisor.agents import events, fields
from supervisor.agents.causes import diagnose, recognise
from supervisor.agents.events import Cause, Event, Failure, Usage
from supervisor.agents.kind import Kind, Launch, OwnFiles, own_folder, resuming_with
from supervisor.foundation.text import printable
from supervisor.foundation.vocabulary import Json

REFUSALS = {
    Cause.UNKNOWN_CONVERSATION: r"^Error: Session not found",
    Cause.DENIED: r"permission requested: .*auto-rejecting",
}


def argv(launch: Launch) -> list[str]:
    return [
        *launch.program,
        *("run", "--format=json"),
        f"--dir={launch.cwd}",  # it trusts $PWD over its working directory
        *launch.default("--title=Meerkat card"),  # or it pays for a title, in a request that it does not report
        *launch.default("--auto", unless=["--no-auto"]),  # or reading a file outside the project ends the run
        *(launch.default(f"--model={launch.model}", unless=["-m"]) if launch.model else []),
        *([f"--session={launch.conversation}"] if launch.conversation else []),
        *launch.extra_args,
    ]


def parse(record: Json) -> Iterator[Event]:
    part, conversation = fields.mapping(record.get("part")), fields.name(record.get("sessionID"))
    step = fields.name(part.get("messageID"))
    match record.get("type"):
        case "step_start":
            yield events.Opened(conversation)
            # A call is reported only once it has ended, so any step may be inside one.
            yield events.ToolStarted(step, "", "")
        case "text" if said := fields.text(part.get("text")):
            yield events.Said(said)
        case "tool_use":
            yield from _call(part)
        case "step_finish":
            yield events.ToolEnded(step, "", False)
            yield events.Used(_usage(part))
            if (reason := fields.name(part.get("reason"))) == "stop":
                yield events.Finished("")
            elif reason != "tool-calls":
                yield events.Attempted(Failure(Cause.OTHER, f"The model stopped: {reason}"))
        case "error":
            yield events.Opened(conversation)
            yield _error(record)


def _call(part: Json) -> Iterator[Event]:
    call_id, state = fields.name(part.get("callID")), fields.mapping(part.get("state"))
    arguments = fields.mapping(state.get("input"))
    summary = fields.clip(fields.text(arguments.get("filePath"))) or fields.summary(arguments)
    failed = state.get("status") == "error" or bool(fields.mapping(state.get("metadata")).get("exit"))
    yield events.ToolStarted(call_id, fields.name(part.get("tool")), summary)
    yield events.ToolEnded(call_id, fields.text(state.get("output") or state.get("error")), failed)


def _usage(part: Json) -> Usage:
    tokens = fields.mapping(part.get("tokens"))
    cache = fields.mapping(tokens.get("cache"))
    return Usage(
        fields.tokens(tokens, "input") + fields.tokens(cache, "write"),
        fields.tokens(cache, "read"),
        fields.tokens(tokens, "output", "reasoning"),
        fields.dollars(part.get("cost")),
    )


def _error(record: Json) -> Event:
    error = fields.mapping(record.get("error"))
    name, data = fields.name(error.get("name")), fields.mapping(error.get("data"))
    message = fields.text(data.get("message")) or name
    if name == "UnknownError" and data.get("ref"):  # a "server error" of its own, and not the provider's
        hint = "opencode says this of a model that it does not know. It names models as provider/model."
        return events.Failed(Failure(Cause.OTHER, f"{fields.clip(message)} {hint}"))
    status = 401 if name == "ProviderAuthError" else fields.http_status(data.get("statusCode"))
    failure = diagnose(message, status, fields.clip(fields.text(data.get("responseBody"))))
    if name == "ContextOverflowError":  # it compacts the conversation and goes on
        return events.Attempted(failure)
    return events.Failed(replace(failure, resets_at=_retry_time(record, data)))


def _retry_time(record: Json, data: Json) -> float | None:
    seconds = fields.name(fields.mapping(data.get("responseHeaders")).get("retry-after"))
    milliseconds = fields.positive(record.get("timestamp"), fields.MAX_EPOCH * 1000)
    return milliseconds / 1000 + int(seconds) if milliseconds and seconds.isdecimal() else None


def own_files(env: Mapping[str, str]) -> OwnFiles:
    folder = own_folder(env, "XDG_DATA_HOME", ".local/share") / "opencode"
    return OwnFiles(
        folder,
        login=("auth.json*", "mcp-auth.json*"),
        placeholders={"bin/": ""},
        private=("storage", "snapshot", "log", "tool-output", "repos"),
        hidden=("*.db", "*.db-*"),
        readable=(own_folder(env, "XDG_CONFIG_HOME", ".config") / "opencode", own_folder(env, "", ".agents")),
        variables={"OPENCODE_DB": str(folder / "storage" / "opencode.db")},
    )


OPENCODE = Kind(
    name="opencode",
    argv=argv,
    # The stream leaves out what sub-agents use, so no cap could stop them.
    env={"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_PERMISSION": '{"task":"deny"}'},
    parse=parse,
    explain=lambda stderr: recognise(REFUSALS, printable(stderr)),
    install_hint="npm install -g opencode-ai",
    login_hint="run `opencode auth login`",
    provider_keys=("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "OPENCODE_API_KEY"),
    own_files=own_files,
    interactive=resuming_with("--session"),
    hosts=(
        "api.anthropic.com",
        "console.anthropic.com",
        "platform.claude.com",
        "api.openai.com",
        "auth.openai.com",
        "chatgpt.com",
        "opencode.ai",
        "models.dev",
    ),
)
