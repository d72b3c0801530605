"""Hands alerts to NOTIFY. An alert that fails is tried again by itself, so it never holds back the others."""

import json
import re
import socket
import sys
from typing import NamedTuple

import anyio

from loopstate.alerts import Alert
from supervisor.foundation.children import run_briefly
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.extras import require_package
from supervisor.loop.host.environment import is_base_variable
from supervisor.loop.log import log
from supervisor.loop.runtime import Runtime, Topic, run_forever

TIMEOUT = 10
# Times RETRY_BACKOFF, so by default 2 s, 20 s, 3 min and 33 min: the last tries outlast an outage of the network.
RETRY_PAUSES = (1, 10, 100, 1000)
# In a process of its own, so that it can be ended. The URL holds a secret, so it is no argument.
_APPRISE = """
import json, os, sys, apprise
alert, sender = json.load(sys.stdin), apprise.Apprise()
sys.exit(not (sender.add(os.environ["NOTIFY"]) and sender.notify(title="Meerkat", body=alert["message"])))
"""


class _Retry(NamedTuple):
    failures: int
    due_at: float


class Notifier:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._retries: dict[str, _Retry] = {}  # by the alert's key
        self._news = runtime.changes.subscribe(Topic.ALERT)
        runtime.activity.count_as_busy(lambda: self._news.has_news)

    async def run(self) -> None:
        await run_forever("cannot hand over the alerts", self.run_once, self._rest)

    async def run_once(self) -> None:
        """Send every new alert, and then the one retry that is most overdue, so that new alerts always go first."""
        with self._runtime.activity.busy():
            unsent = {alert.key: alert for alert in self._runtime.store.alerts.unsent()}
            self._retries = {key: retry for key, retry in self._retries.items() if key in unsent}
            for alert in [alert for key, alert in unsent.items() if key not in self._retries]:
                await self._try(alert)
        key = min(self._retries, key=lambda key: self._retries[key].due_at, default=None)
        if key and self._retries[key].due_at <= anyio.current_time() and not self._news.has_news:
            await self._try(unsent[key])

    async def _rest(self) -> None:
        due_at = min((retry.due_at for retry in self._retries.values()), default=None)
        await self._news.wait(due_at and max(0, due_at - anyio.current_time()))

    async def _try(self, alert: Alert) -> None:
        config, store = self._runtime.config, self._runtime.store
        failures = self._retries.pop(alert.key, _Retry(0, 0)).failures
        try:
            if target := config.loop.notify:
                await _send(config, target.get_secret_value(), alert)
        except (MeerkatError, OSError) as error:
            if failures < len(RETRY_PAUSES):
                due_at = anyio.current_time() + RETRY_PAUSES[failures] * config.loop.retry_backoff
                self._retries[alert.key] = _Retry(failures + 1, due_at)
                if not failures:
                    log.error("an alert could not be sent, and is tried again", cause=str(error))
                return
            log.error(f"an alert was given up after {failures + 1} tries", cause=str(error), alert=alert.key)
        with store.change():
            store.alerts.mark_sent(alert)


async def _send(config: Config, target: str, alert: Alert) -> None:
    env = {name: value for name, value in config.environ.items() if is_base_variable(name)}
    env |= config.kinds[config.primary_kind].named_variables() | {"NOTIFY": target}
    argv = ["/bin/sh", "-c", 'eval "$NOTIFY"']
    if re.match(r"[a-z][a-z0-9+.-]*://", target, re.IGNORECASE):
        require_package("apprise", "A URL in NOTIFY")
        argv = [sys.executable, "-I", "-c", _APPRISE]
    fields = {**(alert.details or {}), "key": alert.key, "type": alert.type, "card": alert.card}
    fields |= {"message": config.redact(alert.message), "host": socket.gethostname()}
    line = json.dumps(fields).encode() + b"\n"
    ended = await run_briefly(
        argv, timeout=TIMEOUT, cwd=config.root, env=env, stdin=line, grace=0, leave_background=True
    )
    if ended.exit_code != 0:
        how = f"took over {TIMEOUT} s" if ended.exit_code is None else f"exited {ended.exit_code}"
        raise MeerkatError(f"NOTIFY {how}. Try it by hand.")
