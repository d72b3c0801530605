"""Both ends of the socket on which a running supervisor answers ``meerkat status``.

On its own, the command spends most of its time importing the settings and the HTTP client. The supervisor has already
imported them. It loads the settings with the caller's environment variables, so its answer is the one that the command
would have found. If anything is unusual, the supervisor sends no answer, and the command does the work itself.

The command imports this module, so the imports that only the supervisor's end needs are inside the functions.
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

SOCKET = "status.sock"
ANSWER_TIMEOUT = 2
MAX_QUESTION_BYTES = 1024 * 1024
_VARIABLES = (PREFIX, "TASKD_", "TASKCTL_", "XDG_", "HOME", "USER", "LOGNAME")


def ask_status(environ: Mapping[str, str], **query: object) -> Json | None:
    """Ask the running supervisor for the status. Return None if there is no answer."""
    return dict(json.loads(answer)) if (answer := ask_status_as_text(environ, **query)) else None


def ask_status_as_text(environ: Mapping[str, str], **query: object) -> bytes | None:
    root = environ.get(f"{PREFIX}CONFIG_DIR") or os.path.expanduser(f"~/{DEFAULT_ROOT_NAME}")
    likely_state = environ.get(f"{PREFIX}STATE_DIR") or f"{root}/loop"
    variables = {name: value for name, value in environ.items() if name.startswith(_VARIABLES)}
    question = {"program": _fingerprint(), "environ": variables, "query": query}
    with suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(ANSWER_TIMEOUT)
        connection.connect(f"{likely_state}/{SOCKET}")
        connection.sendall(json.dumps(question).encode() + b"\n")
        with connection.makefile("rb") as answer:
            return text[:-1] if (text := answer.read()).endswith(b"\n") else None  # or it was cut off
    return None


async def answer_status(state: Path) -> None:
    """Answer requests on the socket until cancelled. This is a background task of the supervisor."""
    import anyio
    from anyio.streams.buffered import BufferedByteReceiveStream

    async def answer(connection: "SocketStream") -> None:
        async with connection:
            with suppress(Exception):  # the command will hit the same error by itself, and report it
                question = json.loads(
                    await BufferedByteReceiveStream(connection).receive_until(b"\n", MAX_QUESTION_BYTES)
                )
                # Read the status in a thread, so that a large board does not hold up the loop.
                await connection.send(
                    await anyio.to_thread.run_sync(anyio.run, _build_answer, state, question, abandon_on_cancel=True)
                )

    with suppress(OSError):  # go without the socket if its path is over the limit of about 100 bytes
        async with await anyio.create_unix_listener(state / SOCKET, mode=0o600) as listener:
            await listener.serve(answer)


async def _build_answer(state: Path, question: Json) -> bytes:
    """Return the status as JSON, or nothing if the command should find the status by itself."""
    from loopstate.store import open_store
    from supervisor.cli.base import why_unmigrated
    from supervisor.foundation.loader import Flags, load_config
    from supervisor.operations.overview import status

    # The caller sends only the variables that are settings. Add our other variables, which hold the secrets to hide.
    others = {name: value for name, value in os.environ.items() if not name.startswith(_VARIABLES)}
    config = load_config(Flags(), others | question["environ"])
    if question["program"] != _fingerprint() or config.state.path != state or why_unmigrated(config):
        return b""
    with open_store(config.state, create=False) as store:
        seen = await status(config.without_autostart(), store, **question["query"])
    return json.dumps(seen).encode() + b"\n" if seen["board"]["reachable"] else b""


def _fingerprint() -> list[object]:
    """Identify this program and its time zone, which must be the same at both ends.

    Another version may expect other JSON keys, and another time zone would print other times.
    """
    return [supervisor.__version__, supervisor.__file__, os.environ.get("TZ")]
