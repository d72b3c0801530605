"""Reading the script in a request, and the reply that each of its steps stands for. Pure."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

STEP = re.compile(r"^[ \t]*(RUN|CALL|FAIL|SAY):[ \t]*(.+?)[ \t\r]*$", re.MULTILINE)

# Shell tool name -> the argument that holds the command.
SHELL_TOOLS = {"Bash": "command", "bash": "command", "exec_command": "cmd", "run_shell_command": "command"}


@dataclass(frozen=True)
class Reply:
    """A tool call when ``tool`` is set, else a final text."""

    text: str = "Done."
    tool: str | None = None
    arguments: Json = field(default_factory=dict)
    source: str | None = None  # free-form input in place of arguments (Responses only)


def read_script(body: Json, rewrite: Callable[[str], str]) -> tuple[list[tuple[str, str]], int]:
    """Return the newest script and how many tool results have followed it."""
    messages = body.get("messages") or body.get("input") or body.get("contents") or []
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    steps: list[tuple[str, str]] = []
    results = 0
    for message in messages:
        if message.get("role") == "tool" or str(message.get("type")).endswith("_call_output"):
            results += 1
        elif message.get("role") == "user":
            content = message.get("content") or message.get("parts") or []
            for block in [{"text": content}] if isinstance(content, str) else content:
                if block.get("type") == "tool_result" or "functionResponse" in block:
                    results += 1
                elif found := STEP.findall(rewrite(block.get("text", ""))):
                    steps, results = found, 0
    return steps, results


def tool_names(body: Json) -> list[str]:
    """Name the tools on offer. Codex lists them in input items, inside namespaces."""
    names = []
    holders = [body, *(item for item in body.get("input") or [] if isinstance(item, dict))]
    for holder in holders:
        for tool in holder.get("tools") or []:
            inner = tool.get("tools") or tool.get("functionDeclarations") or [tool.get("function", tool)]
            names += [each.get("name", "") for each in inner]
    return names


def tool_call(body: Json, name: str, arguments: Json) -> Reply:
    """Call a tool directly or, in codex's code mode, through its JavaScript ``exec`` tool."""
    names = tool_names(body)
    if name not in names and "exec" in names:
        return Reply(tool="exec", source=f"text(await tools.{name}({json.dumps(arguments)}));")
    return Reply(tool=name, arguments=arguments)


def shell_call(body: Json, command: str) -> Reply:
    for name in tool_names(body):
        if name in SHELL_TOOLS:
            return tool_call(body, name, {SHELL_TOOLS[name]: command})
        if name == "exec":
            return tool_call(body, "exec_command", {"cmd": command})
    return Reply("No shell tool was offered.")
