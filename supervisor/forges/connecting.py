"""A project's forge, ready to be asked."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from loopstate.forge_outbox import ForgeErrand, ForgeIntent
from loopstate.issues import TakenIssue
from loopstate.pull_requests import PullRequest
from loopstate.store import Store
from supervisor.forges.forge import Comment, Forge, ForgeUnavailable
from supervisor.forges.gitea import Gitea
from supervisor.forges.github import GitHub
from supervisor.forges.http import ForgeHttp
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.forge_address import ForgeAddress
from supervisor.foundation.projects import Project
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.loop.daemon import Supervisor
from supervisor.loop.host.remotes import ForgeLogin, Remotes, forge_login, remotes_of

KINDS = {"github": GitHub, "gitea": Gitea}


@dataclass
class Visit:
    """One poll of one project's forge, or one sending of its outbox."""

    supervisor: Supervisor
    project: Project
    remotes: Remotes
    address: ForgeAddress
    forge: Forge
    repository_id: int
    token: str = field(repr=False)
    refusals: dict[str, MeerkatError] = field(default_factory=dict)  # by the key of a pull request or an issue
    elsewhere: set[str] = field(default_factory=set)  # the keys of pull requests that are in another repository
    _writers: dict[str, bool] = field(default_factory=dict)

    @cached_property
    def config(self) -> Config:
        return self.supervisor.runtime.config.hiding([self.token])

    @property
    def store(self) -> Store:
        return self.supervisor.runtime.store

    @property
    def board(self) -> BoardClient:
        return self.supervisor.connection.board

    @property
    def now(self) -> float:
        return self.supervisor.runtime.clock()

    @contextmanager
    def alone(self, key: str) -> Iterator[None]:
        """Note a refusal that is about one pull request or issue, so that it holds up no other."""
        try:
            yield
        except (ForgeUnavailable, BoardUnavailable):
            raise
        except MeerkatError as refusal:
            if refusal.code != "VERSION_CONFLICT":  # the card changed meanwhile, and the next poll sees how
                self.refusals[key] = refusal

    async def is_writer(self, login: str) -> bool:
        if login not in self._writers:
            self._writers[login] = await self.forge.is_writer(login)
        return self._writers[login]

    async def by_us(self, comments: Sequence[Comment]) -> list[Comment]:
        """Anyone can copy our marker, so its author counts too."""
        login = (await self.forge.rights()).login if comments else ""
        return [each for each in comments if each.author.casefold() == login.casefold()]

    def update_pull(self, pull: PullRequest, *send: ForgeIntent, **fields: object) -> PullRequest:
        with self.store.change():
            for intent in send:
                self.store.forge_outbox.add(intent)
            return self.store.pull_requests.update(pull, **fields)

    def update_issue(self, issue: TakenIssue, *send: ForgeErrand, **fields: object) -> TakenIssue:
        with self.store.change():
            for errand in send:
                self.store.forge_outbox.add(ForgeIntent(errand, issue.project, issue.key))
            return self.store.issues.update(issue, **fields)


class Connections:
    """Projects with the same token share one connection, and with it their ETags and their rate limit."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, str], ForgeHttp] = {}
        self._forges: dict[tuple[ForgeHttp, str], Forge] = {}

    def to(self, login: ForgeLogin, repository: str) -> Forge:
        if (key := (login.address.api, login.token)) not in self._open:
            self._open[key] = ForgeHttp(*key)
        http = self._open[key]
        return self._forges.setdefault((http, repository), KINDS[login.address.kind](http, repository))

    async def visit(self, supervisor: Supervisor, project: Project) -> Visit:
        config = supervisor.runtime.config
        remotes = await remotes_of(config, project)
        login = await forge_login(config, project, remotes)
        forge = self.to(login, login.address.repository)
        return Visit(supervisor, project, remotes, login.address, forge, await forge.repository_id(), login.token)

    async def aclose(self) -> None:
        for http in self._open.values():
            await http.aclose()
