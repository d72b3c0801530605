"""A running supervisor answers ``status``, since importing the settings and the HTTP client is most of its time.

It loads the settings with the caller's variables, so the answer is the one that the command would have found. If
anything is unusual, it gives none, and the command does the work itself.
"""

import json
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import supervisor
from supervisor.foundation.vocabulary import DEFAULT_ROOT_NAME, PREFIX, Json

if TYPE_CHECKING:
    from anyio.abc import SocketStream

    from supervisor.loop.context import Context

SOCKET = "status.sock"
PATIENCE = 2
MAX_QUESTION_BYTES = 1024 * 1024
_VARIABLES = (PREFIX, "TASKD_", "TASKCTL_", "XDG_", "HOME", "USER", "LOGNAME")


def ask_status(environ: Mapping[str, str], limit: int | None) -> Json | None:
    root = environ.get(f"{PREFIX}CONFIG_DIR") or os.path.expanduser(f"~/{DEFAULT_ROOT_NAME}")
    likely_state = environ.get(f"{PREFIX}STATE_DIR") or f"{root}/loop"
    variables = {name: value for name, value in environ.items() if name.startswith(_VARIABLES)}
    question = {"program": _program(), "environ": variables, "limit": limit}
    with suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as line:
        line.settimeout(PATIENCE)
        line.connect(f"{likely_state}/{SOCKET}")
        line.sendall(json.dumps(question).encode() + b"\n")
        with line.makefile("rb") as answer:
            return dict(json.load(answer))
    return None


async def answer_status(context: "Context") -> None:
    import anyio
    from anyio.streams.buffered import BufferedByteReceiveStream

    state = context.config.state.path

    async def answer(line: "SocketStream") -> None:
        async with line:
            with suppress(Exception):  # the command meets the same fault, and explains it
                question = json.loads(await BufferedByteReceiveStream(line).receive_until(b"\n", MAX_QUESTION_BYTES))
                # In a thread, so that a large board does not hold up the loop.
                await line.send(
                    await anyio.to_thread.run_sync(anyio.run, _look, state, question, abandon_on_cancel=True)
                )

    with suppress(OSError):  # a socket's path has at most about 100 bytes
        async with await anyio.create_unix_listener(state / SOCKET, mode=0o600) as listener:
            await listener.serve(answer)


async def _look(state: Path, question: Json) -> bytes:
    from loopstate.store import open_store
    from supervisor.cli.base import why_unmigrated, without_autostart
    from supervisor.foundation.loader import Flags, load_config
    from supervisor.operations.overview import status

    # The caller sends only its settings. The secrets that must be hidden are among the other variables.
    others = {name: value for name, value in os.environ.items() if not name.startswith(_VARIABLES)}
    config = load_config(Flags(), others | question["environ"])
    if question["program"] != _program() or config.state.path != state or why_unmigrated(config):
        return b""
    with open_store(config.state, create=False) as store:
        seen = await status(without_autostart(config), store, limit=question["limit"])
    return json.dumps(seen).encode() if seen["board"]["reachable"] else b""


def _program() -> list[object]:
    """Another version may want other keys, and another time zone other words."""
    return [supervisor.__version__, supervisor.__file__, os.environ.get("TZ")]
