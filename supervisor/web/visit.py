"""One request to the dashboard, with what its route needs."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from starlette.requests import Request

from loopstate.store import Store
from supervisor.foundation.config import Config
from supervisor.foundation.errors import UsageError
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.transport.runtime import find_board
from supervisor.loop import control
from supervisor.web.diffs import Diff
from supervisor.web.recent_diffs import RecentDiffs

MAX_FORM_BYTES = 2 * 1024 * 1024
STALE_SECONDS = 10  # what changes with no write, such as the time, is at most this old


@dataclass
class Visit:
    request: Request
    config: Config
    store: Store
    on_accept: Callable[[], None]
    recent_diffs: RecentDiffs
    form: dict[str, str] = field(default_factory=dict)

    @property
    def card(self) -> str:
        return str(self.request.path_params["card"])

    def number(self, name: str) -> int:
        text = self.request.query_params.get(name, "0")
        if not (text.isdecimal() and len(text) < 10):
            raise UsageError(f"{name} must be a whole number. Go back to the overview, and follow a link from there.")
        return int(text)

    async def diff(self) -> Diff:
        return await self.recent_diffs.of(self.config, self.store, self.card)

    async def read_form(self) -> None:
        body = bytearray()
        async for chunk in self.request.stream():
            body += chunk
            if len(body) > MAX_FORM_BYTES:
                raise UsageError(f"A form has at most {MAX_FORM_BYTES // 2**20} MiB. Put the rest in the repository.")
        fields = parse_qsl(body.decode(errors="replace"))
        self.form = {name: value.replace("\r\n", "\n") for name, value in fields if value.strip()}

    async def stamp(self) -> str:
        """It differs whenever a page may. A page sends its own back each second, and is rendered only then."""
        revision = None
        with suppress(BoardUnavailable):
            revision = (await find_board(self.config)).health.get("revision")
        moment = int(time.time() // STALE_SECONDS)
        return f"{revision}.{self.store.revision()}.{control.is_running(self.config.state):d}.{moment}"
