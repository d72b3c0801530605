"""Qwen Code, as ``qwen --acp``."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from supervisor.agents import events, fields
from supervisor.agents.bridges import command_of, records
from supervisor.agents.events import Cause, Event, Failure
from supervisor.agents.kind import Kind, Launch, Metering, OwnFiles, own_folder, resuming_with
from supervisor.foundation.vocabulary import Json

# Otherwise it makes requests after each turn that it does not report, and sits out a usage limit in silence.
# The user's own settings win over these.
DEFAULTS = Path(__file__).with_name("qwen_defaults")


def argv(launch: Launch) -> list[str]:
    return [
        *launch.program,
        *([] if {"--acp", "--experimental-acp"} & {*launch.program, *launch.extra_args} else ["--acp"]),
        # Or a model would judge each tool call, in a request that is not reported.
        *launch.default("--approval-mode=default", unless=["--yolo", "-y"]),
        *launch.default("--exclude-tools=agent"),  # not all that a sub-agent uses is reported
        *(launch.default(f"--model={launch.model}", unless=["-m"]) if launch.model else []),
        *launch.extra_args,
    ]


def parse(record: Json) -> Iterator[Event]:
    if usage := fields.mapping(records.update_in(record).get("_meta")).get("usage"):
        model = fields.name(record.get("model")).rpartition("|")[2].partition("(")[0]  # $runtime|openai|NAME(openai)
        yield events.Used(records.usage_in(usage), model=model)
    if record.get("type") == "error" and record.get("code") == 429:
        # It has tried for over a minute by now, and does not pass on which limit it has met.
        yield events.Failed(Failure(Cause.USAGE_LIMIT, records.failure_in(record).message))
    else:
        yield from records.parse(record)


def own_files(env: Mapping[str, str]) -> OwnFiles:
    folders = ("extensions/", "commands/", "skills/", "agents/", "hooks/", "rules/")
    return OwnFiles(
        own_folder(env, "QWEN_HOME", ".qwen"),
        login=("oauth_creds.*", "*.lock"),
        placeholders={"settings.json": "{}\n", "QWEN.md": "", **dict.fromkeys(folders, "")},
        never_made=(".env", "trustedFolders.json", "system.md"),
        private=("projects", "tmp", "debug", "todos", "history", "memories", "sessions"),
        hidden=("usage_record.jsonl",),
        readable=(own_folder(env, "", ".agents"), DEFAULTS),
    )


QWEN = Kind(
    name="qwen",
    argv=argv,
    env={"QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(DEFAULTS / "settings.json")},
    parse=parse,
    explain=lambda _stderr: None,
    install_hint="npm install -g @qwen-code/qwen-code",
    login_hint="run `qwen` and enter /auth",
    provider_keys=("OPENAI_API_KEY", "DASHSCOPE_API_KEY"),
    own_files=own_files,
    interactive=resuming_with("--resume"),
    hosts=("dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com", "chat.qwen.ai", "portal.qwen.ai"),
    bridge=lambda launch: command_of("acp", launch.conversation),
    metering=Metering.IF_PRICED,
)
