"""Fetching from a remote and pushing to it, with none of the project's hooks.

A fetched branch goes to a ref of our own. Moving ``origin/main`` behind the user's back would defeat their next
``git push --force-with-lease``.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from supervisor.foundation.secrecy import without_logins
from supervisor.foundation.text import one_line
from supervisor.workspace.git import Answer, GitInterrupted, WorkspaceError, ask_git, git, git_command, try_git
from supervisor.workspace.repository import find_commit

FETCHED = "meerkat/remote"  # git finds refs/meerkat/remote/main by this name
TIMEOUT = 300

_UNATTENDED = {"SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
_WANTS_LOGIN = re.compile(r"could not read (Username|Password)|Authentication failed|credentials for .* not found")
_GLOBS = {"GIT_LITERAL_PATHSPECS": "0"}
_TOKEN = "MEERKAT_FORGE_TOKEN"
_HELPER = f'!f() {{ test "$1" = get && echo username=x-access-token && echo "password=${_TOKEN}"; }}; f'

_fetching: dict[tuple[Path, str], anyio.Lock] = {}


class RemoteError(WorkspaceError):
    code = "REMOTE_FAILED"


class NoLogin(RemoteError):
    pass


def fetched_name(branch: str) -> str:
    return f"{FETCHED}/{branch}"


@dataclass(frozen=True)
class Remote:
    root: Path
    name: str
    # By the web address that each is for. One is used only where git has no login of its own.
    tokens: Mapping[str, str] = field(default_factory=dict, repr=False)

    async def url(self) -> str:
        return await git(self.root, "remote", "get-url", "--", self.name)

    async def head_of(self, branch: str, timeout: float = TIMEOUT) -> str | None:
        """Where the remote's branch stands. This changes nothing here."""
        ref = f"refs/heads/{branch}"
        answer = await self._git(f"read {branch} of", "ls-remote", "--", self.name, ref, timeout=timeout)
        return next((line.split()[0] for line in answer.output.splitlines() if line.split()[1:] == [ref]), None)

    async def fetch(self, branch: str) -> str | None:
        """Return the branch's commit, or None if the remote has no such branch."""
        ours = f"refs/{fetched_name(branch)}"
        async with _fetching.setdefault((self.root, branch), anyio.Lock()):
            if (head := await self.head_of(branch)) in (None, await find_commit(self.root, ours)):
                return head
            alone = ("--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap=")
            # The reflog tells a fetch from a run's own move of the ref.
            fetch = ("-c", "core.logAllRefUpdates=always", "fetch", "--quiet", *alone, "--", self.name)
            try:
                await self._git(f"fetch {branch} from", *fetch, f"+refs/heads/{branch}:{ours}")
            except RemoteError:  # as when git meets a worktree that is half made
                await self._git(f"fetch {branch} from", *fetch, f"+refs/heads/{branch}:{ours}")
            return await find_commit(self.root, ours)

    async def push(self, commit: str, branch: str, *, over: str | None = None) -> None:
        """Move the remote's branch forward. With ``over``, replace exactly that commit, or "" for no branch."""
        ref, what = f"refs/heads/{branch}", f"push {branch} to"
        if (
            await ask_git(self.root, "grep", "-q", "filter=lfs", commit, "--", "*.gitattributes", env=_GLOBS)
            is not None
        ):
            await self._git(what, "lfs", "push", self.name, commit)  # it would otherwise be done by a hook
        lease = [] if over is None else [f"--force-with-lease={ref}:{over}"]
        # Nobody could check out a submodule's commit that was never pushed.
        options = ("--quiet", "--no-follow-tags", "--recurse-submodules=check", *lease)
        await self._git(what, "push", *options, "--", self.name, f"{commit}:{ref}")

    async def try_pushing(self) -> None:
        """A remote that anyone may read asks for a login only now. This changes nothing there."""
        await self._git("push to", "push", "--quiet", "--dry-run", "--", self.name, ":refs/heads/lane/no-such-card")

    async def delete(self, branch: str, at: str) -> None:
        """Delete the remote's branch if it stands at that commit."""
        if await self.head_of(branch) == at:
            lease = f"--force-with-lease=refs/heads/{branch}:{at}"
            await self._git(f"delete {branch} of", "push", "--quiet", lease, "--", self.name, f":refs/heads/{branch}")

    async def forget(self, branch: str) -> None:
        """Drop our fetched copy of the branch."""
        await git(self.root, "update-ref", "-d", f"refs/{fetched_name(branch)}")

    async def _git(self, what: str, *args: str, timeout: float = TIMEOUT) -> Answer:
        try:
            answer = await try_git(self.root, *args, env=_UNATTENDED, timeout=timeout)
            for site, token in self.tokens.items() if not answer.ok and _WANTS_LOGIN.search(answer.complaint) else ():
                # The empty value drops the user's helpers, which would store the token.
                helper = ("-c", f"credential.{site}.helper=", "-c", f"credential.{site}.helper={_HELPER}")
                answer = await try_git(self.root, *helper, *args, env={**_UNATTENDED, _TOKEN: token}, timeout=timeout)
            if answer.ok:
                return answer
            said = answer.complaint
        except (WorkspaceError, GitInterrupted) as error:
            said = error.message
        said = one_line(without_logins(said), 600).rstrip(".")
        if _WANTS_LOGIN.search(said):
            remedy = "meerkat project set --forge-token-file FILE"
            advice = (
                f"Git has no login that works unattended. Give it a credential helper or an SSH key, or run: {remedy}"
            )
            raise NoLogin(f"Cannot {what} {self.name}: {said}. {advice}", remedy=remedy)
        raise RemoteError(f"Cannot {what} {self.name}: {said}.", remedy=git_command(self.root, "ls-remote", self.name))


async def remote_names(root: Path) -> list[str]:
    urls = await ask_git(root, "config", "--get-regexp", r"^remote\..*\.url$")
    return list(dict.fromkeys(re.findall(r"^remote\.(\S+)\.url ", urls or "", re.MULTILINE)))


async def upstream_of(root: Path, branch: str) -> tuple[str, str] | None:
    """The remote and the branch there that a local branch follows."""
    remote, ref = [await ask_git(root, "config", "--get", f"branch.{branch}.{key}") for key in ("remote", "merge")]
    return (remote, ref.removeprefix("refs/heads/")) if remote and ref and remote != "." else None
