"""A stand-in for claude, codex or pi that writes that CLI's events and plays the steps in its prompt.

    RUN: command    a shell tool call
    SAY: text       a message; the last one is the answer
    TELL: command   a message that is the command's output
    SPEND: usd      a model request of that cost; 0 is one with tokens and no price
    FAIL: how       400, 401, 429, 500, limit or quota; ends the turn
    FAIL: limit N   a usage limit that lifts in N seconds, which may be negative; pi states no time
    RETRY: status   a notice that a request failed with 401, 429 or 500 and will be tried again
    RAW: text       a line that is not JSON
    BIG: n          a valid event of n bytes
    AWAIT: path     wait for a file, with no tool call open
    DIE             exit at once, with no result
    EXIT: n         the exit code                       (these three hold wherever they stand)
    LINGER          never exit after the result or failure
    IGNORE_TERM     ignore SIGTERM

``2> RUN: ...`` belongs to the second start of the conversation, and a line with no prefix to the first. The script
is the one in the conversation's first prompt; a later prompt adds only its prefixed lines. As a reviewer it plays only
the lines that start with ``R>``. If there is none it approves, at every start of that conversation, so that a card
which says nothing of its review gets through it. As the director it plays the lines that start with ``D>``.

RUN and SAY are one request each, of the size that the mock model reports. As with the real CLIs, claude and pi
report each request, and codex reports only tokens, when its turn completes.
"""

import json
import math
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

STEP = re.compile(
    r"^[ \t]*(?:(\d+)> *)?"
    r"(?:(RUN|SAY|TELL|SPEND|FAIL|RETRY|RAW|BIG|AWAIT|EXIT): *(.*?)|(DIE|LINGER|IGNORE_TERM))[ \t\r]*$",
    re.MULTILINE,
)
FOLDER = ".stub-agent"
REVIEW_OPENING = "Meerkat asks you to review"
DIRECTOR_OPENING = "Meerkat asks you to answer"
REQUEST_TOKENS = (1000, 200, 50)  # input, cached, output
REQUEST_USD = 0.00381
USD_PER_INPUT_TOKEN = 3e-6
LIMIT_SECONDS = 3600
PHRASES = {401: "Unauthorized", 429: "Too Many Requests", 500: "Internal Server Error"}
# It starts hundreds of times, so it has few imports, and is itself imported, which keeps its bytecode.
START = "import sys; sys.path.append(sys.argv[1]); import stub_agent; sys.exit(stub_agent.main(*sys.argv[2:]))"


class Stub:
    def __init__(self, home, kind):
        self.home, self.kind = home, kind

    def calls(self):
        """Every start of this kind so far, oldest first, apart from those as a reviewer."""
        return [call for call in self._starts() if not call["is_review"]]

    def reviews(self):
        """Every start of this kind as a reviewer, oldest first."""
        return [call for call in self._starts() if call["is_review"]]

    def _starts(self):
        log = self.home / FOLDER / f"{self.kind}.jsonl"
        return [json.loads(line) for line in log.read_bytes().split(b"\n")[:-1]] if log.exists() else []


def install_stub(home, kind="claude"):
    (home / FOLDER).mkdir(parents=True, exist_ok=True)
    program = home / "bin" / kind
    program.parent.mkdir(exist_ok=True)
    program.unlink(missing_ok=True)  # it may be a link to the real CLI
    command = shlex.join([sys.executable, "-I", "-S", "-c", START, os.path.dirname(__file__), kind, str(home / FOLDER)])
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o755)
    return Stub(home, kind)


def emit(type, **fields):
    print(json.dumps({"type": type, **fields}), flush=True)


def new_id():
    return "{}{}-{}-{}-{}-{}{}{}".format(*os.urandom(16).hex(" ", 2).split())


def add(tokens, more):
    return [a + b for a, b in zip(tokens, more, strict=True)]


class Claude:
    resume_flag = "--resume"
    refusal = "No conversation found with session ID: {}"
    failure_code = 1

    def __init__(self, conversation, memory):
        self.tokens, self.usd, self.answer = [0, 0, 0], 0, ""
        emit("system", subtype="init", session_id=conversation)

    def request(self, tokens, usd, content=()):
        self.tokens, self.usd = add(self.tokens, tokens), self.usd + usd
        usage = {"input_tokens": tokens[0], "cache_read_input_tokens": tokens[1], "output_tokens": min(1, tokens[2])}
        model = "claude-sonnet-4-6" if usd else "unpriced"
        emit("assistant", message={"id": new_id(), "model": model, "content": content, "usage": usage})

    def say(self, text):
        self.answer = text
        self.request(REQUEST_TOKENS, REQUEST_USD, [{"type": "text", "text": text}])

    def start_tool(self, call, command):
        block = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}
        self.request(REQUEST_TOKENS, REQUEST_USD, [block])

    def end_tool(self, call, output, failed):
        block = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
        emit("user", message={"content": [block]})

    def finish(self):
        self._result(is_error=False, result=self.answer)

    def retry(self, status):
        code = {401: "authentication_failed", 429: "rate_limit"}.get(status, "server_error")
        emit("system", subtype="api_retry", attempt=1, max_retries=10, error_status=status, error=code)

    def fail(self, how, resets_at):
        status, text = {
            "400": (400, "API Error: 400 The request is not valid."),
            "401": (401, "Invalid API key · Fix external API key"),
            "429": (429, "API Error: 429 This request would exceed your rate limit."),
            "500": (500, "API Error: 500 Internal server error"),
            "limit": (429, "You've hit your 5-hour limit · resets 4:46am (UTC)"),
            "quota": (400, "Credit balance is too low"),
        }[how]
        if how == "limit":
            limit = {"status": "rejected", "resetsAt": resets_at}
            emit("rate_limit_event", rate_limit_info=limit)
        emit("assistant", message={"model": "<synthetic>", "content": [{"type": "text", "text": text}]})
        self._result(is_error=True, result=text, api_error_status=status)

    def _result(self, **fields):
        used = dict(zip(("inputTokens", "cacheReadInputTokens", "outputTokens"), self.tokens, strict=True))
        by_model = {"claude-sonnet-4-6": {**used, "costUSD": self.usd}}
        emit("result", subtype="success", model_usage_since_last_result=by_model, **fields)


class Codex:
    resume_flag = "resume"
    refusal = "Error: thread/resume: thread/resume failed: no rollout found for thread id {} (code -32600)"
    failure_code = 1

    def __init__(self, conversation, memory):
        self.memory = memory
        emit("thread.started", thread_id=conversation)
        emit("turn.started")

    def request(self, tokens, usd):
        self.memory.save(tokens=add(self.memory.load()["tokens"], tokens))

    def say(self, text):
        self.request(REQUEST_TOKENS, REQUEST_USD)
        emit("item.completed", item={"id": new_id(), "type": "agent_message", "text": text})

    def start_tool(self, call, command):
        self.request(REQUEST_TOKENS, REQUEST_USD)
        emit("item.started", item={"id": call, "type": "command_execution", "command": command})

    def end_tool(self, call, output, failed):
        outcome = {"aggregated_output": output, "status": "failed" if failed else "completed"}
        emit("item.completed", item={"id": call, "type": "command_execution", **outcome})

    def finish(self):
        uncached, cached, output = self.memory.load()["tokens"]
        usage = {"input_tokens": uncached + cached, "cached_input_tokens": cached, "output_tokens": output}
        emit("turn.completed", usage=usage)

    def retry(self, status):
        emit("error", message=f"Reconnecting... 1/5 (unexpected status {status} {PHRASES[status]})")

    def fail(self, how, resets_at):
        # The real one gives no seconds, but a test cannot wait for the next minute.
        when = time.strftime("%b %d, %Y %I:%M:%S %p", time.localtime(resets_at))
        text = {
            "400": '{"error": {"type": "invalid_request_error", "message": "The request is not valid."}}',
            "401": "unexpected status 401 Unauthorized: Incorrect API key provided.",
            "429": "exceeded retry limit, last status: 429 Too Many Requests",
            "500": "We’re currently experiencing high demand, which may cause temporary errors.",
            "limit": f"You’ve hit your usage limit. Upgrade to Pro, purchase more credits or try again at {when}.",
            "quota": "Quota exceeded. Check your plan and billing details.",
        }[how]
        emit("error", message=text)
        emit("turn.failed", error={"message": text})


class Pi:
    resume_flag = "--session"
    refusal = "No session found matching '{}'"
    failure_code = 0

    def __init__(self, conversation, memory):
        emit("session", id=conversation)
        emit("agent_start")

    def request(self, tokens, usd, reason="toolUse", **fields):
        usage = {"input": tokens[0], "cacheRead": tokens[1], "output": tokens[2], "cost": {"total": usd}}
        emit("message_end", message={"role": "assistant", "usage": usage, "stopReason": reason, **fields})

    def say(self, text):
        self.request(REQUEST_TOKENS, REQUEST_USD, "stop", content=[{"type": "text", "text": text}])

    def start_tool(self, call, command):
        self.request(REQUEST_TOKENS, REQUEST_USD)
        emit("tool_execution_start", toolCallId=call, toolName="bash", args={"command": command})

    def end_tool(self, call, output, failed):
        content = [{"type": "text", "text": output}]
        emit("message_end", message={"role": "toolResult", "toolCallId": call, "content": content, "isError": failed})

    def finish(self):
        emit("agent_settled", aborted=False)

    def retry(self, status):
        emit("auto_retry_start", attempt=1, maxAttempts=3, errorMessage=f"{status} {PHRASES[status]}")

    def fail(self, how, resets_at):
        status, text = {
            "400": (400, "The request is not valid."),
            "401": (401, "invalid x-api-key"),
            "429": (429, "This request would exceed your rate limit."),
            "500": (500, "Internal server error"),
            "limit": (429, "The usage limit has been reached"),
            "quota": (400, "Your credit balance is too low to access the API."),
        }[how]
        self.request((0, 0, 0), 0, "error", errorMessage=f"{status} {json.dumps({'error': {'message': text}})}")
        self.finish()


class Memory:
    """What a conversation keeps from one start to the next."""

    def __init__(self, path):
        self.path = path

    def load(self):
        return (
            json.loads(self.path.read_text()) if self.path.exists() else {"starts": 0, "steps": [], "tokens": [0] * 3}
        )

    def save(self, **changes):
        scratch = self.path.with_suffix(f".{os.getpid()}")
        scratch.write_text(json.dumps(self.load() | changes))
        scratch.replace(self.path)

    def is_review(self, prompt):
        return prompt.startswith(REVIEW_OPENING) or self.load().get("is_review", False)

    def next_steps(self, prompt):
        known, is_review = self.load(), self.is_review(prompt)
        start = known["starts"] + 1
        found = [[int(n or 1), verb or bare, value] for n, verb, value, bare in STEP.findall(own_lines(prompt))]
        script = known["steps"] + [step for step in found if step not in known["steps"]]
        self.save(starts=start, steps=script, is_review=is_review)
        if is_review and not script:
            return [("SAY", "VERDICT: APPROVE")]
        return [(verb, value) for n, verb, value in script if n == start]


def own_lines(prompt):
    for opening, prefix, default in ((REVIEW_OPENING, "R>", ""), (DIRECTOR_OPENING, "D>", "SAY: ESCALATE")):
        if prompt.startswith(opening):
            return "\n".join(re.findall(f"^{prefix}(.*)", prompt, re.MULTILINE)) or default
    return prompt


def play(cli, steps, folder):
    """Return the exit code that the real CLI would give."""
    answered = False
    for verb, value in steps:
        match verb:
            case "RUN":
                call, answered = new_id(), False
                cli.start_tool(call, value)
                cli.end_tool(call, *run_command(value, folder))
            case "SAY":
                cli.say(value)
                answered = True
            case "TELL":
                cli.say(run_command(value, folder)[0])
                answered = True
            case "SPEND":
                usd, answered = float(value), False
                cli.request((math.ceil(usd / USD_PER_INPUT_TOKEN), 0, 0) if usd else REQUEST_TOKENS, usd)
            case "FAIL":
                how, _, seconds = value.partition(" ")
                cli.fail(how, math.ceil(time.time() + float(seconds or LIMIT_SECONDS)))
                return cli.failure_code
            case "RETRY":
                cli.retry(int(value))
            case "RAW":
                print(value, flush=True)
            case "BIG":
                emit("padding", text="x" * (int(value) - len('{"type": "padding", "text": ""}')))
            case "AWAIT":
                while not Path(value).expanduser().exists():
                    time.sleep(0.02)
            case "DIE":
                sys.exit(int(dict(steps).get("EXIT", 1)))
    if not answered:
        cli.say("Done.")
    cli.finish()
    return 0


def run_command(command, folder):
    """Like the real CLIs: in a session of its own, and without waiting for what it leaves in the background."""
    with open(Path(folder, new_id()), "w+b") as output:
        os.unlink(output.name)
        code = subprocess.call(command, shell=True, stdout=output, stderr=output, start_new_session=True)
        output.seek(0)
        return output.read().decode(errors="replace"), code != 0


def main(kind, folder, *argv):
    if argv == ("--version",):
        print(f"{kind} 0.0.0 (stub)")
        return 0
    dialect = {"claude": Claude, "codex": Codex, "pi": Pi}[kind]
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    resuming = dialect.resume_flag in argv
    conversation = argv[argv.index(dialect.resume_flag) + 1] if resuming else new_id()
    memory = Memory(Path(folder, f"{kind}-{conversation}.json"))
    refused = resuming and not memory.path.exists()
    steps = [] if refused else memory.next_steps(prompt)
    modes = dict(steps)
    if "IGNORE_TERM" in modes:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    call = {"kind": kind, "pid": os.getpid(), "argv": argv, "cwd": os.getcwd(), "env": dict(os.environ)}
    call |= {"prompt": prompt, "conversation": conversation, "is_review": memory.is_review(prompt)}
    with Path(folder, f"{kind}.jsonl").open("ab", buffering=0) as log:
        log.write(json.dumps(call).encode() + b"\n")

    if refused:
        refusal = dialect.refusal.format(conversation)
        print(refusal, file=sys.stderr)
        if dialect is Claude:
            emit("result", subtype="error_during_execution", is_error=True, errors=[refusal])
        return 1
    code = play(dialect(conversation, memory), steps, folder)
    while "LINGER" in modes:
        signal.pause()
    return int(modes.get("EXIT", code))
