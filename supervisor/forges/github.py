"""One repository on GitHub or GitHub Enterprise Server."""

import re

from supervisor.forges import replies
from supervisor.forges.forge import Checks, Pull, Review
from supervisor.forges.http import Refusal, tolerating
from supervisor.forges.rest import STANCES, RestForge, as_checks, as_pull, as_review

_ABOUT_THE_METHOD = re.compile(r"merge commits|squash|rebase|merge method|linear history", re.IGNORECASE)


class GitHub(RestForge):
    """Keep the object between polls: it remembers a refusal that would otherwise be charged each time."""

    PAGE_SIZE = 100
    PAGE_SIZE_NAME = "per_page"
    BASE_FILTER = "base"

    _may_read_check_runs = True

    async def find_pull(self, head_repository: str, branch: str, marker: str) -> Pull | None:
        source = await self._repository(head_repository)
        listed = await self._all("/pulls", replies.Pull, state="all", head=f"{source.owner}:{branch}")
        ours = [
            each for each in listed if each.head.ref == branch and each.head.repo and each.head.repo.id == source.id
        ]
        return as_pull(max(ours, key=lambda each: each.number)) if ours else None

    async def reviews(self, number: int) -> list[Review]:
        reviews = [
            each for each in await self._all(f"/pulls/{number}/reviews", replies.Review) if each.state in STANCES
        ]
        comments = await self._all(f"/pulls/{number}/comments", replies.LineComment) if reviews else []
        return [
            as_review(review, [each for each in comments if each.pull_request_review_id == review.id])
            for review in sorted(reviews, key=lambda each: (each.submitted_at, each.id))
        ]

    async def checks(self, commit: str) -> Checks:
        runs = await self._runs(commit)
        newest = {run.name: run.id for run in sorted(runs, key=lambda run: run.id)}
        from_runs = [
            replies.Status(context=run.name, state=run.conclusion, description=run.output.title)
            for run in runs
            # A run that was cancelled in favour of a newer one stays listed.
            if run.conclusion not in ("cancelled", "stale") or run.id == newest[run.name]
        ]
        return as_checks(from_runs + await self._statuses(commit))

    async def _runs(self, commit: str) -> list[replies.Run]:
        """A fine-grained token may not read check runs, but may read the runs of Actions."""
        if self._may_read_check_runs:
            with tolerating(403):
                return await self._all(f"/commits/{commit}/check-runs", replies.Run)
        self._may_read_check_runs = True  # if this is refused too, the first refusal was about something else
        runs = await self._all("/actions/runs", replies.Run, head_sha=commit)
        self._may_read_check_runs = False
        return runs

    async def _may_write(self, login: str) -> bool:
        repository = await self._repository()
        if not repository.permissions.push:  # only a writer may ask, so from a fork no one but the owner is known
            return login.casefold() == repository.owner.casefold()
        return await self._has_write_permission(login)

    async def _labellings(self, number: int) -> list[replies.Event]:
        return [each for each in await self._all(f"/issues/{number}/events", replies.Event) if each.kind == "labeled"]

    async def _merge(self, number: int, head: str) -> None:
        allowed = [name for name, is_allowed in (await self._repository()).merge_methods.items() if is_allowed]
        *others, last = allowed or ["merge"]
        for method in others:
            try:
                return await self._write("PUT", f"/pulls/{number}/merge", merge_method=method, sha=head)
            except Refusal as refusal:  # a branch's rules can forbid what the repository allows
                if refusal.status != 405 or not _ABOUT_THE_METHOD.search(refusal.words):
                    raise
        return await self._write("PUT", f"/pulls/{number}/merge", merge_method=last, sha=head)
