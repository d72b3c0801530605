"""Claude Code, as ``claude -p``."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from supervisor.agents import events, fields
from supervisor.agents.causes import diagnose, recognise
from supervisor.agents.events import Cause, Event, Failure, Usage
from supervisor.agents.kind import Kind, Launch, OwnFiles, own_folder, resuming_with, uuid_to_resume
from supervisor.foundation.vocabulary import Json

REFUSALS = {
    Cause.UNKNOWN_CONVERSATION: r"^No conversation found|--resume requires a valid session",
    Cause.LOGIN: r"^Not logged in|^Invalid API key",
    Cause.DENIED: r"cannot be used with root",
}
LEAST_BUDGET_USD = 1e-6  # claude refuses a limit of 0


def argv(launch: Launch) -> list[str]:
    budget = launch.budget_usd
    return [
        *launch.program,
        *("-p", "--output-format", "stream-json", "--verbose"),
        # Without these, a request's output tokens come only with the result, which a stopped run never prints.
        *launch.default("--include-partial-messages"),
        # Root may not bypass permissions. This mode also keeps the file tools from writing outside the worktree.
        *launch.default("--permission-mode", "acceptEdits", unless=["--dangerously-skip-permissions"]),
        *launch.default("--allowedTools=Bash,Read", unless=["--allowed-tools"]),
        *(launch.default(f"--model={launch.model}") if launch.model else []),
        *(launch.default(f"--max-budget-usd={max(budget, LEAST_BUDGET_USD):f}") if budget is not None else []),
        *(["--resume", uuid_to_resume(launch.conversation)] if launch.conversation else []),
        *launch.extra_args,
    ]


def parse(record: Json) -> Iterator[Event]:
    message = fields.mapping(record.get("message"))
    match record.get("type"), record.get("subtype"):
        case "system", "init":
            yield events.Opened(fields.name(record.get("session_id")))
            yield events.TurnBegan()
        case "system", "api_retry":
            status, code = fields.http_status(record.get("error_status")), fields.name(record.get("error"))
            yield events.Retrying(diagnose(f"{status or 'No connection:'} {code}", status))
        case "system", "permission_denied":
            yield events.ToolDenied(fields.name(record.get("tool_name")))
        case "rate_limit_event", _:
            limit = fields.mapping(record.get("rate_limit_info"))
            # Only a subscription has usage windows. `apiKeySource` is "none" for a gateway or a cloud account too.
            yield events.Covered(not limit.get("isUsingOverage"))
            if limit.get("status") == "rejected" and not limit.get("isUsingOverage"):
                resets_at = fields.positive(limit.get("resetsAt"), fields.MAX_EPOCH)
                yield events.Retrying(Failure(Cause.USAGE_LIMIT, "The usage limit is reached.", resets_at))
        case "stream_event", _:
            event = fields.mapping(record.get("event"))
            if event.get("type") == "message_start":
                yield _request(fields.mapping(event.get("message")))
            elif event.get("type") == "message_delta" and (message_id := fields.name(record.get("api_message_id"))):
                yield events.Used(_usage(event), message_id)
        # A synthetic message is an error in the model's voice. The result repeats it.
        case "assistant", _ if message.get("model") != "<synthetic>":
            yield from _answer(message)
        case "user", _:
            for block in fields.mappings(message.get("content")):
                if block.get("type") == "tool_result":
                    output, failed = fields.prose(block.get("content")), block.get("is_error") is True
                    yield events.ToolEnded(fields.name(block.get("tool_use_id")), output, failed)
        case "result", _:
            yield from _result(record)


def _request(message: Json) -> events.Used:
    return events.Used(_usage(message), fields.name(message.get("id")), fields.name(message.get("model")))


def _answer(message: Json) -> Iterator[Event]:
    yield _request(message)
    for block in fields.mappings(message.get("content")):
        if block.get("type") == "tool_use":
            call_id, name = fields.name(block.get("id")), fields.name(block.get("name"))
            yield events.ToolStarted(call_id, name, fields.summary(block.get("input")))
        elif said := fields.text(block.get("text")):
            yield events.Said(said)


def _result(record: Json) -> Iterator[Event]:
    if (bill := _bill(record)) != Usage():
        yield events.Billed(bill)
    words = fields.text(record.get("result"))
    if record.get("is_error") is False and record.get("subtype", "success") == "success":
        yield events.Finished(words)
        return
    errors = record.get("errors")
    if not words and isinstance(errors, list):
        words = "\n".join(map(fields.text, errors))
    words = words or fields.text(record.get("subtype"))
    if record.get("subtype") == "error_max_budget_usd":
        yield events.Failed(Failure(Cause.BUDGET, fields.clip(words)))
        return
    status, code = fields.http_status(record.get("api_error_status")), fields.name(record.get("api_error"))
    yield events.Failed(recognise(REFUSALS, words) or diagnose(words, status, code))


def _bill(result: Json) -> Usage:
    by_model = result.get("model_usage_since_last_result")
    if not isinstance(by_model, dict):
        # This cost may include earlier runs of the conversation. For a budget, too much is safer than nothing.
        return replace(_usage(result), cost_usd=fields.dollars(result.get("total_cost_usd")))
    bill = Usage()
    for used in map(fields.mapping, by_model.values()):
        bill += Usage(
            fields.tokens(used, "inputTokens", "cacheCreationInputTokens"),
            fields.tokens(used, "cacheReadInputTokens"),
            fields.tokens(used, "outputTokens"),
            fields.dollars(used.get("costUSD")),
        )
    return bill


def _usage(holder: Json) -> Usage:
    usage = fields.mapping(holder.get("usage"))
    return Usage(
        fields.tokens(usage, "input_tokens", "cache_creation_input_tokens"),
        fields.tokens(usage, "cache_read_input_tokens"),
        fields.tokens(usage, "output_tokens"),
    )


def own_files(env: Mapping[str, str]) -> OwnFiles:
    folders = ("hooks/", "plugins/", "skills/", "agents/", "commands/", "rules/", "output-styles/")
    return OwnFiles(
        own_folder(env, "CLAUDE_CONFIG_DIR", ".claude"),
        login=(".credentials.json*", "*.lock"),
        placeholders={"settings.json": "{}\n", "CLAUDE.md": "", **dict.fromkeys(folders, "")},
        never_made=("settings.local.json", ".config.json", "remote-settings.json"),
        private=("projects", "session-env", "todos", "tasks", "plans", "file-history", "debug", "rm-guard"),
        scratch=("sessions", "shell-snapshots", "statsig", "telemetry", "cache", "backups", "paste-cache", "ide"),
        hidden=("history.jsonl", ".claude.json.backup*"),
        copied=(".claude.json",),
        left_out_keys=("projects", "githubRepoPaths"),
    )


CLAUDE = Kind(
    name="claude",
    argv=argv,
    # A background task would keep the process alive, and spending, after its result.
    env={"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1", "DISABLE_AUTOUPDATER": "1"},
    parse=parse,
    explain=partial(recognise, REFUSALS),
    install_hint="npm install -g @anthropic-ai/claude-code",
    login_hint="run `claude` and enter /login",
    provider_keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    own_files=own_files,
    interactive=resuming_with("--resume"),
    hosts=("api.anthropic.com", "console.anthropic.com", "platform.claude.com", "claude.ai"),
)
