"""One public repository on a forge, and the people around it. ``GiteaHub`` and ``GitHubHub`` have the same methods."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial

from anyio.from_thread import start_blocking_portal

from supervisor.forges.http import ForgeHttp
from tests.support.forges.front import Front

WRITERS = ("owner", "bot", "mate")
USERS = (*WRITERS, "stranger")
LABEL = "meerkat"
JOB = """\
name: CI
on: pull_request
jobs:
  test:
    runs-on: host
    steps:
      - run: make test
"""


@dataclass(frozen=True)
class SeenComment:
    id: int
    author: str
    body: str


@dataclass(frozen=True)
class SeenPull:
    number: int
    title: str
    body: str
    state: str  # "open", "closed" or "merged"
    head: str
    branch: str
    head_repository: str
    base: str


class Reason(str):
    """False, with the reason for ``eventually`` to show."""

    def __bool__(self):
        return False


class Blocking:
    """Makes an async object's methods plain calls, so that ``eventually`` can wait on them."""

    def __init__(self, portal, target):
        self._portal, self._target = portal, target

    def __getattr__(self, name):
        return lambda *args, **named: self._portal.call(partial(getattr(self._target, name), *args, **named))


class Hub:
    """A subclass sets ``kind``, ``url``, ``repository``, ``API``, ``CLIENT`` and ``WORKFLOW``, and plays the people."""

    def __init__(self):
        self._ending = ExitStack()

    def end(self):
        self._ending.close()

    def clone_url(self, user=None, repository=None):
        root = self.url.replace("://", f"://{user}:{self.token(user)}@") if user else self.url
        return f"{root}/{repository or self.repository}.git"

    def forge(self, user="bot", *, url=None, token=None):
        """Our client, with calls that block. ``url`` is another web root, such as a front's."""
        http = ForgeHttp((url or self.url) + self.API, self.token(user) if token is None else token)
        self._ending.callback(self._portal.call, http.aclose)
        return Blocking(self._portal, self.CLIENT(http, self.repository))

    def front(self):
        front = Front(self.url)
        self._ending.callback(front.end)
        return front

    @cached_property
    def _portal(self):
        return self._ending.enter_context(start_blocking_portal())
