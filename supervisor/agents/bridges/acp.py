"""The bridge to an agent that speaks the Agent Client Protocol.

It offers no files and no terminal, and allows each tool call once. Nothing else may import this, since the library
takes over a second to load.
"""

import asyncio
import json
import logging
import os
import signal
import sys
from contextlib import suppress
from typing import Any

import acp
from acp.connection import Connection

from supervisor.agents import fields
from supervisor.agents.bridges import emit, extended, read_arguments
from supervisor.foundation.vocabulary import Json

MAX_LINE_BYTES = 32 * 2**20
MAX_JUNK_LINES = 1000
MAX_NOTED = 3
MARKER = "MEERKAT_RUN"
CANCEL_PATIENCE = 2.5  # the keeper kills us after 5 s
_UNWANTED = ("available_commands_update", "user_message_chunk", "config_option_update", "session_info_update")


def note(words: str) -> None:
    """The end of standard error is part of a failed run's cause."""
    sys.stderr.write(f"{words}\n")


class Pipes:
    """The library's own transport keeps a line of any length, and answers junk for ever."""

    def __init__(self, agent: asyncio.subprocess.Process) -> None:
        assert agent.stdin
        assert agent.stdout
        self._input, self._output, self._junk = agent.stdin, agent.stdout, 0

    async def send(self, message: Json) -> None:
        self._input.write(f"{json.dumps(message)}\n".encode())
        await self._input.drain()

    async def receive(self) -> Json | None:
        while self._junk < MAX_JUNK_LINES:
            try:
                if not (line := await self._output.readline()):
                    return None
            except ValueError:
                note(f"It printed a line of more than {MAX_LINE_BYTES // 2**20} MiB.")
                return None
            with suppress(ValueError, RecursionError):
                message = json.loads(line)
                if isinstance(message, dict) and message.get("error") and message.get("id") is None:
                    note(f"It did not understand a request: {fields.clip(json.dumps(message['error']), 500)}")
                    return None
                if (
                    isinstance(message, dict)
                    and "jsonrpc" in message
                    and not isinstance(message.get("id"), dict | list)
                ):
                    return message
            if (text := line.decode(errors="replace").strip()) and self._junk < MAX_NOTED:
                note(f"It printed something that is no ACP message: {fields.clip(text, 200)}")
            self._junk += 1
        note("It does not speak ACP. See AGENT_COMMAND and AGENT_PROTOCOL.")
        return None

    async def close(self) -> None:
        self._input.close()


class Turn:
    """One prompt in one session."""

    def __init__(self, pipes: Pipes) -> None:
        self._link = Connection(self._answer, pipes, observers=[self._observe])
        self._method = ""  # the request that awaits its reply
        self._session = self._model = self._text = self._last_chunk = ""
        self._unknown: set[str] = set()
        self._described: set[str] = set()  # tool calls
        self._is_cancelled = self.has_lost_agent = False

    async def run(self, prompt: str, conversation: str | None, model: str | None) -> None:
        try:
            about = await self._ask("initialize", protocolVersion=acp.PROTOCOL_VERSION, clientCapabilities={})
            await self._open(conversation, model)
            # With no id, the next turn is a new conversation.
            can_load = fields.mapping(about.get("agentCapabilities")).get("loadSession")
            emit("session", id=self._session if can_load else "")
            if self._is_cancelled:
                return
            reply = await self._ask("session/prompt", prompt=[{"type": "text", "text": prompt}])
        except acp.RequestError as error:
            self._say()
            if self._is_cancelled:
                return
            emit("error", method=self._method, code=error.code, message=str(error), data=error.data)
        except ConnectionError:
            self._say()
            self.has_lost_agent = True
            note(f"It stopped talking before it had answered {self._method}.")
        else:
            text, last_chunk = self._text, self._last_chunk
            self._say()
            stop = "cancelled" if self._is_cancelled else reply.get("stopReason")  # some say that they have finished
            emit("result", stop=stop, usage=reply.get("usage"), model=self._model, text=text, last_chunk=last_chunk)

    async def cancel(self) -> None:
        """Some agents tell what they have used only in their reply, which this brings about."""
        self._is_cancelled = True
        with suppress(ConnectionError):
            if self._method == "session/prompt":
                await self._link.send_notification("session/cancel", {"sessionId": self._session})

    async def _ask(self, method: str, **params: object) -> Json:
        self._method = method
        session = {"sessionId": self._session} if self._session else {}
        return fields.mapping(await self._link.send_request(method, {**session, **params}))

    async def _open(self, conversation: str | None, model: str | None) -> None:
        self._session = conversation or ""
        reply = await self._ask("session/load" if conversation else "session/new", cwd=os.getcwd(), mcpServers=[])
        self._session = conversation or fields.text(reply.get("sessionId"))
        options = fields.mappings(reply.get("configOptions"))
        option = next((each for each in options if "model" in (each.get("category"), each.get("id"))), {})
        self._model = fields.name(
            option.get("currentValue") or fields.mapping(reply.get("models")).get("currentModelId")
        )
        if model and model != self._model and option:
            await self._ask("session/set_config_option", configId=option.get("id"), value=model)
        elif model and model != self._model:
            await self._ask("session/set_model", modelId=model)
        self._model = model or self._model

    async def _answer(self, method: str, params: Any, is_notice: bool) -> Json | None:
        if is_notice:
            return None
        if method != "session/request_permission":
            if method not in self._unknown and len(self._unknown) < MAX_NOTED:
                self._unknown.add(method)
                note(f"It asked for {fields.name(method)}, which Meerkat does not offer.")
            raise acp.RequestError.method_not_found(method)
        self._describe(fields.mapping(fields.mapping(params).get("toolCall")))
        # "Always" could be stored for the project or the user.
        for option in fields.mappings(fields.mapping(params).get("options")):
            if option.get("kind") == "allow_once":
                return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
        emit("denied", name=fields.mapping(fields.mapping(params).get("toolCall")).get("title"))
        return {"outcome": {"outcome": "cancelled"}}

    def _observe(self, event: acp.connection.StreamEvent) -> None:
        """Observers are called in the order of the messages. Before the prompt, a load replays the old ones."""
        if event.message.get("method") != "session/update" or self._method != "session/prompt":
            return
        update = fields.mapping(fields.mapping(event.message.get("params")).get("update"))
        kind, chunk = update.get("sessionUpdate"), fields.text(fields.mapping(update.get("content")).get("text"))
        if kind == "agent_message_chunk" and chunk:
            self._text, self._last_chunk = extended(self._text, chunk), fields.clip(chunk)
        elif kind == "tool_call":
            self._say()
        if "toolCallId" in update and (update.get("rawInput") or update.get("status") not in (None, "pending")):
            self._describe(update)
        if chunk and not chunk.lstrip().startswith("[Retry"):  # a secret that is cut in two could not be masked
            update = {**update, "content": None}
        if kind not in _UNWANTED:
            emit("update", update=_shortened(update), model=self._model)

    def _describe(self, call: Json) -> None:
        """What a call is about may come with its announcement, its request for permission, or an update."""
        if (call_id := fields.name(call.get("toolCallId"))) not in self._described:
            self._described.add(call_id)
            self._say()
            emit("tool", call=_shortened(call))

    def _say(self) -> None:
        if self._text:
            emit("said", text=self._text)
        self._text = self._last_chunk = ""


def _shortened(value: object, depth: int = 8) -> object:
    """An update can hold whole files, and a line that is too long would not be read."""
    if isinstance(value, dict):
        return {key: _shortened(each, depth - 1) for key, each in value.items() if depth}
    if isinstance(value, list):
        return [_shortened(each, depth - 1) for each in value[:20] if depth]
    return fields.clip(value, 20_000) if isinstance(value, str) else value


async def main() -> int:
    options, command = read_arguments()
    prompt, pipe = sys.stdin.buffer.read().decode(errors="replace"), asyncio.subprocess.PIPE
    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    try:
        # In a group of its own, so that a stop reaches us first. It inherits the card's lock.
        agent = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, limit=MAX_LINE_BYTES, process_group=0, close_fds=False
        )
    except OSError as error:
        note(f"Cannot start {command[0]}: {error.strerror}")
        return 127
    turn = Turn(Pipes(agent))
    running = asyncio.create_task(turn.run(prompt, options.get("conversation"), options.get("model")))
    # A tool of a dead agent may keep its pipes open, and `wait` would wait for those too.
    while not (running.done() or stopped.is_set() or agent.returncode is not None):
        await asyncio.wait([running], timeout=0.05)
    if not running.done():
        with suppress(TimeoutError):
            async with asyncio.timeout(CANCEL_PATIENCE):
                if stopped.is_set():
                    await turn.cancel()
                await asyncio.shield(running)
    if turn.has_lost_agent:
        await _exit_of(agent)
    code = agent.returncode or 0
    # Not by closing its input, at which one agent asks its model again.
    for how in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(agent.pid, how)
        if MARKER in os.environ:  # the keeper ends whatever is left, with more patience
            break
        await _exit_of(agent)
    if running.done():
        running.result()
    return code if code >= 0 else 128 - code


async def _exit_of(agent: asyncio.subprocess.Process) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(agent.wait(), 1)


if __name__ == "__main__":
    logging.disable()
    code = asyncio.new_event_loop().run_until_complete(main())
    sys.stderr.flush()
    os._exit(code)  # asyncio would kill the agent, which may be saving its conversation
