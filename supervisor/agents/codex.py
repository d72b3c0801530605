"""OpenAI Codex, as ``codex exec``."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from supervisor.agents import events, fields
from supervisor.agents.causes import diagnose, recognise
from supervisor.agents.events import Cause, Event, Usage
from supervisor.agents.kind import UUID, Kind, Launch, OwnFiles, SessionFile, own_folder, resuming_with, uuid_to_resume
from supervisor.foundation.vocabulary import Json

REFUSALS = {
    Cause.UNKNOWN_CONVERSATION: r"no rollout found",
    Cause.LOGIN: r"^(Error: )?Not logged in|codex login",
}

# Settings rather than flags: codex refuses a flag given twice, but lets a flag or a later setting override these.
SETTINGS = (
    'sandbox_mode="workspace-write"',
    'approval_policy="never"',
    "sandbox_workspace_write.network_access=true",  # the only way to let tests use loopback
    "allow_login_shell=false",  # a login shell would reset PATH
    "agents.enabled=false",  # what a sub-agent uses is in no file or stream that we read
)
# All that a command prints if codex's own sandbox does not start. Codex goes on, and ends as if all were well.
NO_SANDBOX = re.compile(r"\s*(bwrap|sandbox-exec): .*(namespace|Permission denied|not permitted).*\s*")
TOOL_ITEMS = ("command_execution", "file_change", "mcp_tool_call", "web_search")


def argv(launch: Launch) -> list[str]:
    return [
        *launch.program,
        "exec",
        *(arg for setting in SETTINGS for arg in ("-c", setting)),
        # Its own sandbox cannot start inside ours. It would then run no command, and still exit 0.
        *(["-c", 'sandbox_mode="danger-full-access"'] if launch.is_confined else []),
        *(f"--add-dir={folder}" for folder in launch.git_dirs),
        *(launch.default(f"--model={launch.model}", unless=["-m"]) if launch.model else []),
        *launch.extra_args,
        # After the user's arguments, so that a list option among them cannot swallow what follows.
        *launch.default("--json"),
        *launch.default("--skip-git-repo-check"),
        *launch.default(f"--cd={launch.cwd}", unless=["-C"]),  # a resumed thread would stay in its old folder
        *(["resume", uuid_to_resume(launch.conversation)] if launch.conversation else []),
        "-",
    ]


def interactive(launch: Launch) -> list[str]:
    # A shared daemon would go on working after the session. In our sandbox, it could not save that a folder is trusted.
    trusted = f"projects={{{json.dumps(str(launch.cwd), ensure_ascii=False)}={{trust_level='trusted'}}}}"
    confined = ["--sandbox=danger-full-access", "-c", trusted] if launch.is_confined else []
    return [*resuming_with("resume")(launch), f"--cd={launch.cwd}", "--no-daemon", *confined]


def parse(record: Json) -> Iterator[Event]:
    item = fields.mapping(record.get("item"))
    match record.get("type"):
        case "thread.started":
            yield events.Opened(fields.name(record.get("thread_id")))
        case "turn.started":
            yield events.TurnBegan()
        case "item.started" if item.get("type") in TOOL_ITEMS:
            yield events.ToolStarted(fields.name(item.get("id")), item["type"], _summary(item))
        case "item.completed" if item.get("type") in TOOL_ITEMS:
            failed = item.get("status") in ("failed", "declined")
            yield events.ToolEnded(fields.name(item.get("id")), fields.text(item.get("aggregated_output")), failed)
            if failed and NO_SANDBOX.fullmatch(output := fields.text(item.get("aggregated_output"))):
                yield events.CannotRun(events.Failure(Cause.OWN_SANDBOX, output.strip()))
        case "item.completed" if item.get("type") == "agent_message":
            yield events.Said(fields.text(item.get("text")))
        case "error":
            failure = diagnose(fields.text(record.get("message")))
            yield events.Retrying(failure) if failure.message.startswith("Reconnecting") else events.Attempted(failure)
        case "turn.completed":
            yield events.Totalled(_usage(record.get("usage")))
            yield events.Finished("")
        case "turn.failed":
            yield events.Failed(diagnose(fields.text(fields.mapping(record.get("error")).get("message"))))


def codex_home(env: Mapping[str, str]) -> Path:
    return own_folder(env, "CODEX_HOME", ".codex")


def sessions_folder(env: Mapping[str, str]) -> Path:
    return codex_home(env) / "sessions"


def find_session(folder: Path, conversation: str) -> Path | None:
    """Files are sorted by the local day on which they began, and an id starts with its time in milliseconds."""
    if not UUID.fullmatch(conversation):
        return None
    began = datetime.fromtimestamp(min(int(conversation[:13].replace("-", ""), 16) / 1000, fields.MAX_EPOCH), UTC)
    days = (folder / f"{began + timedelta(shift):%Y/%m/%d}" for shift in (0, -1, 1))
    return next((path for day in days for path in day.glob(f"rollout-*-{conversation}.jsonl")), None)


def parse_session(record: Json) -> Iterator[Event]:
    payload = fields.mapping(record.get("payload"))
    match record.get("type"), payload.get("type"):
        # Written as a request ends. `token_count` has figures too, but waits for the tools that the request called.
        case "token_usage_record", _:
            yield events.Totalled(_usage(payload.get("thread_token_usage")), fields.name(payload.get("model")))
        case "event_msg", "token_count":
            limits = fields.mapping(payload.get("rate_limits"))
            yield events.Covered(bool(limits.get("plan_type") or limits.get("primary")))


def _usage(figures: object) -> Usage:
    usage = fields.mapping(figures)
    cached = fields.tokens(usage, "cached_input_tokens")
    return Usage(max(0, fields.tokens(usage, "input_tokens") - cached), cached, fields.tokens(usage, "output_tokens"))


def _summary(item: Json) -> str:
    paths = ", ".join(fields.text(change.get("path")) for change in fields.mappings(item.get("changes")))
    return fields.clip(paths) or fields.name(item.get("tool")) or fields.summary(item)


def own_files(env: Mapping[str, str]) -> OwnFiles:
    folders = ("rules/", "skills/", "plugins/", "prompts/", "agents/")
    return OwnFiles(
        codex_home(env),
        login=("auth.json*", ".credentials.json"),
        placeholders={"config.toml": "", "AGENTS.md": "", ".env": "", **dict.fromkeys(folders, "")},
        never_made=("hooks.json", "AGENTS.override.md", "managed_config.toml"),
        private=(
            "sessions",
            "archived_sessions",
            "log",
            "tmp",
            ".tmp",
            "shell_snapshots",
            "memories",
            "cache",
            "thread-writer-locks",
        ),
        hidden=("history.jsonl", "session_index.jsonl", "*.sqlite*"),
        copied=("installation_id", "models_cache.json"),
        readable=(codex_home(env) / "skills", own_folder(env, "", ".agents")),
        variables={"CODEX_SQLITE_HOME": str(codex_home(env) / "cache")},
    )


CODEX = Kind(
    name="codex",
    argv=argv,
    env={},
    parse=parse,
    explain=partial(recognise, REFUSALS),
    install_hint="npm install -g @openai/codex",
    login_hint="run `codex login`",
    provider_keys=("CODEX_API_KEY", "OPENAI_API_KEY"),
    session_file=SessionFile(sessions_folder, find_session, parse_session),
    own_files=own_files,
    interactive=interactive,
    hosts=("api.openai.com", "auth.openai.com", "chatgpt.com"),
)
