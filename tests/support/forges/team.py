"""A user's Meerkat and clone beside a forge, and a teammate with a clone of their own."""

import re
from collections import Counter
from functools import cached_property

from loopstate.store import open_store
from tests.support.repositories import IDENTITY, commit_files, git
from tests.support.waiting import eventually


class Team:
    def __init__(self, meerkat, hub, folder, user="bot"):
        self.meerkat, self.hub, self.folder, self.user = meerkat, hub, folder, user
        self.repo, self.front = folder / "shop", hub.front()
        meerkat.configure(FORGE_INTERVAL=0.2)

    def join(self, *options, origin=None):
        """Register a clone that has no login of its own, so that the token is the only one."""
        git(self.folder, "clone", "-q", f"{self.front.url}/{origin or self.hub.repository}.git", self.repo)
        for key, value in IDENTITY.items():
            git(self.repo, "config", f"user.{key}", value)
        if origin:
            git(self.repo, "remote", "add", "upstream", f"{self.front.url}/{self.hub.repository}.git")
        (self.folder / "token").write_text(self.hub.token(self.user) + "\n")
        forge = ("--forge", "github") if self.hub.kind == "github" else ()
        said = self.meerkat(
            "project",
            "add",
            self.repo,
            "--land",
            "forge",
            *forge,
            "--forge-token-file",
            self.folder / "token",
            *options,
        )
        assert "Warning" not in said.stderr
        return self

    def add(self, *steps, **fields):
        return self.meerkat.post("shop", description="\n".join(steps), **fields)

    def stored(self, card):
        with open_store(self.meerkat.state, create=False) as store:
            return (job := store.jobs.named(card)) and store.pull_requests.get(job.id)

    def pull_of(self, card, round=1):
        """The card's pull request, once that round's work is in it."""
        stored = eventually(lambda: (now := self.stored(card)) and now.round >= round and now)
        return eventually(lambda: (pull := self.pull(stored.number)).head == self.stored(card).head and pull)

    def pull(self, number):
        return next(each for each in self.hub.pulls() if each.number == number)

    def polls(self, count=3):
        """Wait until the forge has been asked about the pull requests or the issues so many more times."""

        before = len(self.front.requests)

        def asked():
            paths = [each.path for each in self.front.requests[before:] if each.method == "GET"]
            return Counter(path for path in paths if re.search(r"\?state=open|/pulls/\d+$", path))

        eventually(lambda: max(asked().values(), default=0) >= count)

    @cached_property
    def mates(self):
        git(self.folder, "clone", "-q", self.hub.clone_url("mate"), "mates")
        return self.folder / "mates"

    def mate_pushes(self, branch, files):
        git(self.mates, "fetch", "-q")
        git(self.mates, "switch", "-q", "--detach", f"origin/{branch}")
        commit = commit_files(self.mates, files, "From a teammate")
        git(self.mates, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return commit

    def remote_git(self, *arguments):
        git(self.mates, "fetch", "-q", "--prune")
        return git(self.mates, *arguments)

    def files(self, branch="main"):
        return self.remote_git("ls-tree", "--name-only", f"origin/{branch}").split()
