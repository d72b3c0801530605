"""A project's forge, ready to be asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from loopstate.forge_outbox import ForgeErrand, ForgeIntent
from loopstate.issues import TakenIssue
from loopstate.pull_requests import PullRequest
from loopstate.store import Store
from supervisor.forges.forge import Comment, Forge
from supervisor.forges.gitea import Gitea
from supervisor.forges.github import GitHub
from supervisor.forges.http import ForgeHttp
from supervisor.foundation.config import Config
from supervisor.foundation.forge_address import ForgeAddress
from supervisor.foundation.projects import Project
from supervisor.foundation.transport.client import BoardClient
from supervisor.loop.daemon import Supervisor
from supervisor.loop.host.remotes import ForgeLogin, Remotes, forge_login, remotes_of

KINDS = {"github": GitHub, "gitea": Gitea}


def forge_at(http: ForgeHttp, address: ForgeAddress, repository: str | None = None) -> Forge:
    return KINDS[address.kind](http, repository or address.repository)


@dataclass
class Visit:
    """One poll of one project's forge, or one sending of its outbox."""

    supervisor: Supervisor
    project: Project
    remotes: Remotes
    address: ForgeAddress
    forge: Forge
    _writers: dict[str, bool] = field(default_factory=dict)

    @property
    def config(self) -> Config:
        return self.supervisor.runtime.config

    @property
    def store(self) -> Store:
        return self.supervisor.runtime.store

    @property
    def board(self) -> BoardClient:
        return self.supervisor.connection.board

    @property
    def now(self) -> float:
        return self.supervisor.runtime.clock()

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

    def to(self, login: ForgeLogin) -> ForgeHttp:
        if (key := (login.address.api, login.token)) not in self._open:
            self._open[key] = ForgeHttp(*key)
        return self._open[key]

    async def visit(self, supervisor: Supervisor, project: Project) -> Visit:
        config = supervisor.runtime.config
        remotes = await remotes_of(config, project)
        login = await forge_login(config, project, remotes)
        return Visit(supervisor, project, remotes, login.address, forge_at(self.to(login), login.address))

    async def aclose(self) -> None:
        for http in self._open.values():
            await http.aclose()
