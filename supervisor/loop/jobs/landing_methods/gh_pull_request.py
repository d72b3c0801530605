"""Landing by pushing the card's branch and running ``gh pr create``. The pull request is not followed."""

import json
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from loopstate.lifecycle.record import JobRecord
from loopstate.lifecycle.states import Succeeded
from supervisor.foundation.forge_address import TOKEN_VARIABLES, Hosted
from supervisor.foundation.layers import value_of
from supervisor.foundation.projects import Project
from supervisor.foundation.text import one_line
from supervisor.loop.host import sandboxing
from supervisor.loop.host.projects import project_of
from supervisor.loop.host.remotes import Remotes, remotes_of
from supervisor.loop.jobs import commands
from supervisor.loop.runs.spec import RunSpec
from supervisor.loop.runtime import Runtime
from supervisor.workspace import repository
from supervisor.workspace.git import git
from supervisor.workspace.merging import landing, stacking
from supervisor.workspace.worktrees import worktree as worktrees
from supervisor.workspace.worktrees.worktree import Worktree


@dataclass(frozen=True)
class Destination:
    remote: str = "origin"
    base: str | None = None  # in place of the merge branch
    upstream: str | None = None  # HOST/OWNER/NAME, if the remote is a fork of that
    owner: str = ""  # of that fork


class PullRequest:
    moves_branch = False

    async def find_target(self, runtime: Runtime, job: JobRecord) -> str | None:
        """The pull request's base as the remote has it, since the user's own branch may have unpushed commits."""
        return (await _base(runtime, job, await _remotes(runtime, job)))[1]

    async def check_out(self, job: JobRecord, scratch: Worktree, target: str) -> str:
        """Propose the commits as they are, unless they stand on commits that the base lacks."""
        root, start, tip, base = scratch.root, job.subject.start, job.subject.tip, job.spec.checkout.base
        assert start
        assert tip
        await worktrees.create_scratch(scratch, tip)
        # Where no pull request can be stacked on those of its predecessors, it shows their commits too.
        is_stacked = bool(await stacking.unlanded(root, job.spec.predecessors, target))
        below = await repository.fork_point(root, start, base) if is_stacked and base else start
        if below and await repository.only_joins(root, below, target):
            return tip
        # With the clock's dates, a second try would make other commits, which could not be pushed over the first's.
        date = await git(root, "log", "-1", "--no-show-signature", "--format=%cI", tip, "--")
        env = await repository.identity_env(root) | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        return await landing.replay_for_landing(scratch, target, start, tip, env=env)

    async def land(self, runtime: Runtime, job: JobRecord) -> RunSpec:
        """A push needs the user's keys, so it is never confined. In place of that, it runs none of the card's hooks."""
        config, remotes = runtime.config, await _remotes(runtime, job)
        has_hooks = not job.spec.checkout.sandbox_terms and sandboxing.mode_of(config, job, runtime.clock())[0] == "off"
        to = Destination(remotes.own.name, (await _base(runtime, job, remotes))[0])
        if remotes.own != remotes.truth:
            upstream, fork = [Hosted.at(await each.url()) for each in (remotes.truth, remotes.own)]
            host = [upstream.site.partition("://")[2]] if upstream.site else []
            to = replace(to, upstream="/".join([*host, upstream.repository]), owner=fork.repository.partition("/")[0])
        login = {name: value for name in (*TOKEN_VARIABLES, "GH_HOST") if (value := value_of(config.loop_layers, name))}
        run = commands.git_run(config, job, "gh pr create", pull_request_script(job, to, has_hooks=has_hooks), login)
        return replace(run, is_confined=False)

    async def may_have_landed(self, job: JobRecord) -> bool:
        return job.is_running  # a push cannot be called back


async def _remotes(runtime: Runtime, job: JobRecord) -> Remotes:
    project = project_of(runtime.config, job) or Project(job.project, job.spec.checkout.folder)
    return await remotes_of(runtime.config, project)


async def _base(runtime: Runtime, job: JobRecord, remotes: Remotes) -> tuple[str, str | None]:
    """The branch to propose the work for, and its commit. That is a predecessor's, until that one is merged."""
    root, branch = Path(str(job.spec.checkout.repository)), str(job.spec.landing.merge_ref)
    target = await remotes.truth.fetch(branch) or await repository.find_commit(root, f"refs/heads/{branch}")
    for before in runtime.store.jobs.landings() if target and remotes.own == remotes.truth else ():
        is_proposed = isinstance(before.state, Succeeded) and before.spec.landing.method == job.spec.landing.method
        if is_proposed and (before.subject.tip,) == job.spec.predecessors:
            head = await remotes.own.fetch(str(before.subject.branch))
            if head and await stacking.unlanded(root, [head], str(target)):
                return str(before.subject.branch), head
    return branch, target


def pull_request_script(job: JobRecord, to: Destination | None = None, *, has_hooks: bool = True) -> str:
    card, subject, quote, to = job.spec.card, job.subject, shlex.quote, to or Destination()
    branch, body = quote(str(subject.branch)), f"{card.description}\n\n{subject.report}".strip()
    place = [f"--repo={to.upstream}"] if to.upstream else []
    head = f"{to.owner}:{subject.branch}" if to.upstream else subject.branch
    create = ["gh", "pr", "create", *place, f"--head={head}", f"--base={to.base or job.spec.landing.merge_ref}"]
    # A stranger's pull request may come from a branch of the same name.
    ours = f".headRepositoryOwner.login == {json.dumps(to.owner)}" if to.upstream else ".isCrossRepository | not"
    fields = ("--json", "url,isCrossRepository,headRepositoryOwner", "--jq", f".[] | select({ours}) | .url")
    find = ["gh", "pr", "list", *place, f"--head={subject.branch}", "--state=open", *fields]
    checked, remote = job.worktree.head if job.worktree else subject.tip, quote(to.remote)
    refspec, users_git = f"{checked}:refs/heads/{branch}", f"git -C {quote(str(job.spec.checkout.repository))}"
    only_checking = "--quiet --dry-run --no-verify --recurse-submodules=check"
    if has_hooks:  # which are the card's code, and so get no token
        push = [f"(unset {' '.join(TOKEN_VARIABLES)}; git push {remote} {refspec})"]
    else:  # Git LFS would upload its files from a hook
        push = [f"! git grep -q filter=lfs HEAD -- '*.gitattributes' || git lfs push {remote} {checked}"]
        push += [f"git -c core.hooksPath=/dev/null push {remote} {refspec}"]
    return "\n".join(
        [
            "set -e",
            # Nobody could check out a pin that was never pushed, and only the user's submodules know what was.
            f"! git cat-file -e HEAD:.gitmodules 2>/dev/null || {users_git} push {only_checking} {remote} {refspec}",
            *push,
            # Asked first, so that a second try opens no second pull request.
            f"url=$({shlex.join(find)})",
            '[ -n "$url" ] && echo "$url" && exit',
            f"printf '%s\\n' {quote(body)} | {shlex.join([*create, f'--title={one_line(card.title)}'])} --body-file -",
        ]
    )
