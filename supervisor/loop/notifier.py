"""Hands alerts to NOTIFY. One that fails or hangs delays nothing else, and its alert is tried again."""

import importlib.util
import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import anyio

from loopstate.alerts import Alert
from supervisor.foundation.children import start_in_own_session
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.context import Context
from supervisor.loop.environment import is_base_variable
from supervisor.loop.trouble import Trouble

TIMEOUT = 10
LONGEST_PAUSE = 300
# In a process of its own, so that it can be ended. The URL holds a secret, so it is no argument.
_APPRISE = """
import json, os, sys, apprise
alert, sender = json.load(sys.stdin), apprise.Apprise()
sys.exit(not (sender.add(os.environ["NOTIFY"]) and sender.notify(title="Meerkat", body=alert["message"])))
"""


async def run_notifier(context: Context) -> None:
    trouble = Trouble("an alert could not be sent, and is tried again", longest_pause=LONGEST_PAUSE)
    while True:
        async with trouble.retrying():
            context.is_notifying = trouble.cause is None
            try:
                for alert in context.store.alerts.unsent():
                    if target := context.config.loop.notify:
                        await _send(context.config, target.get_secret_value(), alert)
                    with context.store.change():
                        context.store.alerts.mark_sent(alert)
            finally:
                context.is_notifying = False
                context.tick_bell.ring()
            await context.notifier_bell.wait()


async def _send(config: Config, target: str, alert: Alert) -> None:
    env = {name: value for name, value in config.environ.items() if is_base_variable(name)}
    env |= config.kinds[config.primary_kind].named_variables() | {"NOTIFY": target}
    argv = ["/bin/sh", "-c", 'eval "$NOTIFY"']
    if re.match(r"[a-z][a-z0-9+.-]*://", target, re.IGNORECASE):
        if importlib.util.find_spec("apprise") is None:
            has_pip = importlib.util.find_spec("pip")  # an environment that uv made has none
            install = f"{sys.executable} -m pip install" if has_pip else f"uv pip install --python {sys.executable}"
            raise MeerkatError(f"A URL in NOTIFY needs apprise. Run: {install} apprise")
        argv = [sys.executable, "-I", "-c", _APPRISE]
    fields = {**(alert.details or {}), "key": alert.key, "type": alert.type, "card": alert.card}
    fields |= {"message": config.redact(alert.message), "host": socket.gethostname()}
    quiet = subprocess.DEVNULL
    process = await start_in_own_session(argv, cwd=config.root, env=env, stdout=quiet, stderr=quiet)
    try:
        with anyio.move_on_after(TIMEOUT):
            assert process.stdin
            with suppress(anyio.BrokenResourceError, OSError):  # it need not read the alert
                await process.stdin.send(json.dumps(fields).encode() + b"\n")
                await process.stdin.aclose()
            await process.wait()
    finally:
        code = process.returncode
        with anyio.CancelScope(shield=True):
            if code is None:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            await process.aclose()
    if code != 0:
        raise MeerkatError(f"NOTIFY {f'took over {TIMEOUT} s' if code is None else f'exited {code}'}. Try it by hand.")
