"""One request to the dashboard, with what its route needs."""

import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl

from starlette.formparsers import MultiPartException
from starlette.requests import Request

from loopstate.lifecycle.states import Delivery
from loopstate.store import Store
from supervisor.foundation.config import Config
from supervisor.foundation.errors import UsageError
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.foundation.transport.runtime import find_board
from supervisor.loop import control
from supervisor.operations import views
from supervisor.operations.deliveries import Deliveries
from supervisor.web.diffs import Diff
from supervisor.web.recent_diffs import Commits, RecentDiffs

MAX_FORM_BYTES = 2 * 1024 * 1024
MAX_UPLOAD_BYTES = 50 * 1024 * 1024
STALE_SECONDS = 10  # what changes with no write, such as the time, is at most this old


class ShownDiff(NamedTuple):
    root: Path
    commits: Commits
    diff: Diff
    config: Config  # which masks the project's secrets too


@dataclass
class Visit:
    request: Request
    config: Config
    store: Store
    on_accept: Callable[[], None]
    recent_diffs: RecentDiffs
    deliveries: Deliveries
    form: dict[str, str] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)

    @property
    def card(self) -> str:
        return str(self.request.path_params["card"])

    def number(self, name: str) -> int:
        text = self.request.query_params.get(name, "0")
        if not (text.isdecimal() and len(text) < 10):
            raise UsageError(f"{name} must be a whole number. Go back to the overview, and follow a link from there.")
        return int(text)

    async def diff(self, since: Delivery | None = None, named: str | None = None) -> ShownDiff:
        """That of the commits that are ``named``, or else of the card's branch as it is now."""
        root, start, tip = await views.diff_range(self.config, self.store, self.card)
        commits = Commits.read(named) if named else Commits(Delivery(start, tip), since)
        config = await views.hiding_secrets_of(self.config, self.store, self.card)
        return ShownDiff(root, commits, await self.recent_diffs.of(config, root, commits), config)

    @asynccontextmanager
    async def reading_form(self) -> AsyncIterator[None]:
        """Its files are kept until this ends."""
        with tempfile.TemporaryDirectory() as folder:
            has_files = self.request.headers.get("content-type", "").startswith("multipart/")
            fields = await (self._fields_with_files(Path(folder)) if has_files else self._fields())
            self.form = {name: value.replace("\r\n", "\n") for name, value in fields if value.strip()}
            yield

    async def _fields(self) -> list[tuple[str, str]]:
        body = bytearray()
        async for chunk in self.request.stream():
            body += chunk
            if len(body) > MAX_FORM_BYTES:
                raise UsageError(f"A form has at most {MAX_FORM_BYTES // 2**20} MiB. Put the rest in the repository.")
        return parse_qsl(body.decode(errors="replace"))

    async def _fields_with_files(self, folder: Path) -> list[tuple[str, str]]:
        if int(self.request.headers.get("content-length", MAX_UPLOAD_BYTES + 1)) > MAX_UPLOAD_BYTES:
            raise UsageError(f"Files of {MAX_UPLOAD_BYTES // 2**20} MiB in all can be attached here. Attach fewer.")
        try:
            async with self.request.form() as form:
                for number, (_, upload) in enumerate(form.multi_items()):
                    if not isinstance(upload, str) and (name := Path(upload.filename or "").name.strip(".\0")[-60:]):
                        (file := folder / str(number) / name).parent.mkdir()
                        with file.open("wb") as copy:
                            shutil.copyfileobj(upload.file, copy)
                        self.files.append(file)
                return [(name, value) for name, value in form.multi_items() if isinstance(value, str)]
        except MultiPartException as fault:
            raise UsageError(f"The form cannot be read: {fault.message}") from None

    async def stamp(self) -> str:
        """It differs whenever a page may. A page sends its own back each second, and is rendered only then."""
        revision = None
        with suppress(BoardUnavailable):
            revision = (await find_board(self.config)).health.get("revision")
        moment = int(time.time() // STALE_SECONDS)
        return f"{revision}.{self.store.revision()}.{control.is_running(self.config.state):d}.{moment}"
