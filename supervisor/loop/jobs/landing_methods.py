"""The ways in which checked work can land: merged into a local branch, or proposed in a pull request."""

import shlex
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from loopstate.lifecycle.record import JobRecord
from supervisor.foundation.config import Config
from supervisor.foundation.text import one_line
from supervisor.loop.host import sandboxing
from supervisor.loop.jobs import commands
from supervisor.loop.runs.spec import RunSpec
from supervisor.workspace import repository
from supervisor.workspace.git import git
from supervisor.workspace.merging import landing
from supervisor.workspace.worktrees import worktree as worktrees
from supervisor.workspace.worktrees.worktree import Worktree


@dataclass(frozen=True)
class Merged:
    note: str = ""


@dataclass(frozen=True)
class Proposed:
    url: str


@dataclass(frozen=True)
class TargetMoved:
    """The merge branch is no longer where it was when the checks began."""


class LandingMethod(Protocol):
    moves_branch: bool

    async def check_out(self, job: JobRecord, scratch: Worktree, target: str) -> str:
        """Put what is to land in ``scratch``, and return its commit. ``target`` is the merge branch's commit."""

    async def land(self, config: Config, job: JobRecord) -> Merged | Proposed | TargetMoved | RunSpec:
        """Land the commit that has passed the checks. A run that it asks for must print a proposal's URL last."""

    async def may_have_landed(self, job: JobRecord) -> bool:
        """Whether a landing that is at its last step is past the point at which a decision could stop it."""


class Merge:
    moves_branch = True

    async def check_out(self, job: JobRecord, scratch: Worktree, target: str) -> str:
        (subject,) = job.spec.subjects
        assert subject.start
        assert subject.tip
        message = f"Merge {one_line(job.identifier)}: {one_line(job.spec.card.title, 60)}"
        env, earlier = await repository.identity_env(scratch.root), subject.earlier_starts
        return await landing.merge_for_landing(
            scratch, target, subject.start, subject.tip, message, env=env, earlier_starts=earlier
        )

    async def land(self, config: Config, job: JobRecord) -> Merged | TargetMoved:
        root, merge_ref, scratch = job.spec.checkout.repository, job.spec.landing.merge_ref, job.worktree
        assert root
        assert merge_ref
        assert scratch
        move = (Path(root), merge_ref, str(scratch.start), str(scratch.head))
        if not await landing.move_target(*move):
            return TargetMoved()
        if scratch.head == scratch.start:
            return Merged(f"merged into {merge_ref}, which it did not change")
        notes = await landing.bring_submodules(*move)
        return Merged(" ".join([f"merged into {merge_ref}.", *notes]) if notes else "")

    async def may_have_landed(self, job: JobRecord) -> bool:
        """The supervisor may have died between moving the branch and storing that."""
        root, scratch = Path(str(job.spec.checkout.repository)), job.worktree
        if not (scratch and scratch.head and scratch.head != scratch.start and root.is_dir()):
            return False
        target = await repository.find_commit(root, f"refs/heads/{job.spec.landing.merge_ref}")
        return target is not None and await repository.is_ancestor(root, scratch.head, target)


class PullRequest:
    moves_branch = False

    async def check_out(self, job: JobRecord, scratch: Worktree, target: str) -> str:
        """Propose the commits as they are, unless they stand on commits that the merge branch has lost."""
        root, start, tip, base = scratch.root, job.subject.start, job.subject.tip, job.spec.checkout.base
        assert start
        assert tip
        await worktrees.create_scratch(scratch, tip)
        # A stacked card stands on its predecessors, which are proposed and not merged.
        below = await repository.fork_point(root, start, base) if job.spec.predecessors and base else start
        if below and await repository.is_ancestor(root, below, target):
            return tip
        # With the clock's dates, a second try would make other commits, which could not be pushed over the first's.
        date = await git(root, "log", "-1", "--no-show-signature", "--format=%cI", tip, "--")
        env = await repository.identity_env(root) | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        return await landing.replay_for_landing(scratch, target, start, tip, env=env)

    async def land(self, config: Config, job: JobRecord) -> RunSpec:
        """A push needs the user's keys, so it is never confined. In place of that, it runs none of the card's hooks."""
        has_hooks = not job.spec.checkout.sandbox_terms and sandboxing.mode_of(config, job, time.time())[0] == "off"
        run = commands.git_run(config, job, "gh pr create", pull_request_script(job, has_hooks=has_hooks), {})
        return replace(run, is_confined=False)

    async def may_have_landed(self, job: JobRecord) -> bool:
        return job.is_running  # a push cannot be called back


def pull_request_script(job: JobRecord, *, has_hooks: bool = True) -> str:
    card, subject, quote = job.spec.card, job.subject, shlex.quote
    branch, body = quote(str(subject.branch)), f"{card.description}\n\n{subject.report}".strip()
    create = ["gh", "pr", "create", f"--head={subject.branch}", f"--base={job.spec.landing.merge_ref}"]
    checked = job.worktree.head if job.worktree else subject.tip
    refspec, users_git = f"{checked}:refs/heads/{branch}", f"git -C {quote(str(job.spec.checkout.repository))}"
    only_checking = "--quiet --dry-run --no-verify --recurse-submodules=check"
    return "\n".join(
        [
            "set -e",
            # Nobody could check out a pin that was never pushed, and only the user's submodules know what was.
            f"! git cat-file -e HEAD:.gitmodules 2>/dev/null || {users_git} push {only_checking} origin {refspec}",
            # Git LFS uploads its files from a hook.
            *(
                []
                if has_hooks
                else [f"! git grep -q filter=lfs HEAD -- '*.gitattributes' || git lfs push origin {checked}"]
            ),
            f"git {'' if has_hooks else '-c core.hooksPath=/dev/null '}push origin {refspec}",
            # Asked first, so that a second try opens no second pull request.
            f"url=$(gh pr list --head={branch} --state=open --json url --jq '.[].url')",
            '[ -n "$url" ] && echo "$url" && exit',
            f"printf '%s\\n' {quote(body)} | {shlex.join([*create, f'--title={one_line(card.title)}'])} --body-file -",
        ]
    )


METHODS: dict[str, LandingMethod] = {"merge": Merge(), "pull-request": PullRequest()}
