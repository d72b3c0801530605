"""Programs that stand between a keeper and an agent that prints no event stream of its own.

    python -m supervisor.agents.bridges.NAME [--conversation=ID] [--model=NAME] -- COMMAND...

A bridge gets the prompt on standard input, runs the agent's command, and prints one JSON record a line, which
``records.py`` reads. It runs under the keeper, so it outlives the supervisor, and outside the sandbox.
"""

import json
import sys

from supervisor.foundation.vocabulary import Json

FORMAT_VERSION = 1
MAX_ANSWER = 200_000  # characters


def command_of(name: str, conversation: str | None = None, model: str | None = None) -> list[str]:
    """The words that go before the agent's own command."""
    options = [f"--{key}={value}" for key, value in (("conversation", conversation), ("model", model)) if value]
    return [sys.executable, "-I", "-m", f"{__name__}.{name}", *options, "--"]


def read_arguments() -> tuple[dict[str, str], list[str]]:
    end = sys.argv.index("--")
    return {key[2:]: value for key, _, value in (each.partition("=") for each in sys.argv[1:end])}, sys.argv[end + 1 :]


def emit(kind: str, **fields: object) -> None:
    record: Json = {"version": FORMAT_VERSION, "type": kind, **fields}
    # Not escaped, so that a secret is masked as it is spelt.
    sys.stdout.buffer.write(f"{json.dumps(record, ensure_ascii=False)}\n".encode(errors="replace"))
    sys.stdout.buffer.flush()


def extended(answer: str, more: str) -> str:
    """A verdict comes first and a summary last, so an answer that grows too long loses its middle."""
    answer += more
    return answer if len(answer) <= MAX_ANSWER else f"{answer[: MAX_ANSWER // 2]}\n…\n{answer[-MAX_ANSWER // 4 :]}"
