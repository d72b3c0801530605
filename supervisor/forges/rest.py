"""What GitHub and Gitea have in common, which is most of their API."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any, ClassVar, TypeVar
from urllib.parse import quote

from loopstate.pull_requests import Ci, PullState
from supervisor.forges import replies
from supervisor.forges.forge import (
    Checks,
    Comment,
    Forge,
    ForgeRefused,
    Issue,
    Labelling,
    LineComment,
    MergeRefusal,
    Pull,
    Review,
    Rights,
    Stance,
)
from supervisor.forges.http import ForgeHttp, Refusal, tolerating
from supervisor.foundation.text import one_line

T = TypeVar("T")

MOST_LOGS = 3
# Any other word, such as "cancelled", "stale" or "action_required", is pending: no change to the code would help.
OUTCOMES = {
    "success": Ci.PASSED,
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure"), Ci.FAILED),
    **dict.fromkeys(("neutral", "skipped", "warning"), Ci.NONE),
}
# Drafts and requests for a review are listed too, with other words.
STANCES = {
    "APPROVED": Stance.APPROVES,
    "DISMISSED": Stance.DISMISSED,
    **dict.fromkeys(("CHANGES_REQUESTED", "REQUEST_CHANGES"), Stance.ASKS_FOR_CHANGES),
    **dict.fromkeys(("COMMENTED", "COMMENT"), Stance.COMMENTS),
}


class RestForge(Forge, ABC):
    PAGE_SIZE: ClassVar[int]
    PAGE_SIZE_NAME: ClassVar[str]
    ONLY_ISSUES: ClassVar[dict[str, str]] = {}
    BASE_FILTER: ClassVar[str]

    def __init__(self, http: ForgeHttp, repository: str) -> None:
        self._http = http
        self._name = repository
        self._path = f"/repos/{quote(repository)}"

    @abstractmethod
    async def _may_write(self, login: str) -> bool: ...

    @abstractmethod
    async def _labellings(self, number: int) -> list[replies.Event]:
        """The events in which a label was added."""

    @abstractmethod
    async def _merge(self, number: int, head: str) -> None: ...

    async def rights(self) -> Rights:
        login, repository = await self._login(), await self._repository()
        return Rights(login, repository.permissions.push and not repository.archived, repository.has_issues)

    async def repository_id(self) -> int:
        return (await self._repository()).id

    async def is_writer(self, login: str) -> bool:
        return login.casefold() not in ("", replies.GHOST) and await self._may_write(login)

    async def labelled_issues(self, label: str) -> list[Issue]:
        listed = await self._all("/issues", replies.Issue, state="open", labels=label, **self.ONLY_ISSUES)
        # Asked for a label that it does not know, Gitea lists every issue. One can also slip onto a second page.
        issues = {each.number: _issue(each) for each in listed if each.pull_request is None}
        return [issue for _, issue in sorted(issues.items()) if label.casefold() in map(str.casefold, issue.labels)]

    async def issue(self, number: int) -> Issue | None:
        found = None
        with tolerating(404, 410):
            found = await self._http.get(f"{self._path}/issues/{number}", replies.Issue)
        if found and f"/{self._name}/issues/".casefold() in found.html_url.casefold():
            return _issue(found)
        # Either the issue is gone or has moved, or the whole repository is hidden or has a new name.
        repository = await self._repository()
        if not (found or repository.has_issues):
            raise ForgeRefused(f"Issues are turned off in {self._name}. Turn them on in its settings.")
        return _issue(found) if found and found.html_url.startswith(f"{repository.html_url}/") else None

    async def last_labelling(self, number: int, label: str) -> Labelling | None:
        events = [e for e in await self._labellings(number) if e.label and e.label.name.casefold() == label.casefold()]
        last = max(events, key=lambda event: event.id, default=None)
        return Labelling(last.id, last.user) if last else None

    async def close_issue(self, number: int) -> None:
        await self._write("PATCH", f"/issues/{number}", state="closed")

    async def comments(self, number: int) -> list[Comment]:
        by_id = {each.id: Comment(each.id, each.user, each.body) for each in await self._comments(number)}
        return [by_id[key] for key in sorted(by_id)]

    async def add_comment(self, number: int, body: str) -> int:
        path = f"{self._path}/issues/{number}/comments"
        return (await self._http.write("POST", path, {"body": body}, replies.Identified)).id

    async def edit_comment(self, comment: int, body: str) -> bool:
        return await self._write_if_there("PATCH", f"/issues/comments/{comment}", body=body)

    async def delete_comment(self, comment: int) -> None:
        await self._write_if_there("DELETE", f"/issues/comments/{comment}")

    async def pulls(self, numbers: Sequence[int]) -> list[Pull]:
        """They come in the order asked. One that was deleted is left out, so that it does not hold up the others."""
        if not numbers:
            return []
        query: dict[str, str | int] = {"state": "open", self.PAGE_SIZE_NAME: self.PAGE_SIZE}
        found = {each.number: each for each in await self._http.get(f"{self._path}/pulls", list[replies.Pull], query)}
        for number in numbers:
            with tolerating(404):
                found[number] = found.get(number) or await self._pull(number)
        return [as_pull(found[number]) for number in numbers if number in found]

    async def has_open_pull_into(self, branch: str) -> bool:
        listed = await self._all("/pulls", replies.Pull, state="open", **{self.BASE_FILTER: branch})
        return any(each.base.ref == branch for each in listed)

    async def open_pull(self, head_repository: str, branch: str, base: str, title: str, body: str) -> Pull:
        is_fork = head_repository.casefold() != self._name.casefold()
        head = f"{(await self._repository(head_repository)).owner}:{branch}" if is_fork else branch
        fields = {"head": head, "base": base, "title": title, "body": body}
        return as_pull(await self._http.write("POST", f"{self._path}/pulls", fields, replies.Pull))

    async def edit_pull(self, number: int, *, base: str | None = None, body: str | None = None) -> None:
        if fields := {name: value for name, value in (("base", base), ("body", body)) if value is not None}:
            await self._write("PATCH", f"/pulls/{number}", **fields)

    async def close_pull(self, number: int) -> None:
        try:
            await self._write("PATCH", f"/pulls/{number}", state="closed")
        except Refusal:
            if (await self._pull(number)).state == "open":
                raise

    async def failed_logs(self, commit: str) -> dict[str, str]:
        logs: dict[str, str] = {}
        for job in (await self._failed_jobs(commit))[:MOST_LOGS]:
            if log := await self._http.end_of_log(f"{self._path}/actions/jobs/{job.id}/logs"):
                logs[f"{job.name} ({job.id})" if job.name in logs else job.name] = log
        return logs

    async def merge(self, number: int, head: str) -> MergeRefusal | None:
        try:
            await self._merge(number, head)
        except Refusal as refusal:
            if refusal.status not in (405, 409):
                raise
            now = await self._pull(number)
            if as_pull(now).state is not PullState.MERGED or now.head.sha != head:
                # GitHub says so in the pull request, and Gitea in the refusal.
                return MergeRefusal(refusal.words, now.mergeable_state == "behind" or " is behind " in refusal.words)
        return None

    async def _login(self) -> str:
        return (await self._http.get("/user", replies.User)).login

    async def _repository(self, name: str | None = None) -> replies.Repository:
        return await self._http.get(f"/repos/{quote(name or self._name)}", replies.Repository)

    async def _pull(self, number: int) -> replies.Pull:
        return await self._http.get(f"{self._path}/pulls/{number}", replies.Pull)

    async def _has_write_permission(self, login: str) -> bool:
        """Both forges refuse with 403 unless the token has enough rights to ask."""
        with tolerating(404):
            path = f"{self._path}/collaborators/{quote(login, safe='')}/permission"
            return (await self._http.get(path, replies.Permission)).permission in ("owner", "admin", "write")
        await self._repository()  # raises if the repository is what is missing
        return False

    async def _comments(self, number: int) -> list[replies.Comment]:
        return await self._all(f"/issues/{number}/comments", replies.Comment)

    async def _statuses(self, commit: str) -> list[replies.Status]:
        return await self._all(f"/commits/{commit}/status", replies.Status)

    async def _failed_jobs(self, commit: str) -> list[replies.Run]:
        jobs = []
        with tolerating(403, 404):
            for run in await self._all("/actions/runs", replies.Run, head_sha=commit):
                if OUTCOMES.get(run.conclusion) is not Ci.PASSED:  # a job can fail while its run goes on
                    jobs += await self._all(f"/actions/runs/{run.id}/jobs", replies.Run)
        return [job for job in jobs if OUTCOMES.get(job.conclusion) is Ci.FAILED]

    async def _all(self, path: str, item: type[T], /, **query: str) -> list[T]:
        return [each async for page in self._pages(path, item, query) for each in page]

    def _pages(self, path: str, item: type[T], query: dict[str, str], uneven: bool = False) -> AsyncIterator[list[T]]:
        each: Any = item
        # Gitea writes an empty list as null.
        shape = replies.Wrapped[each] if item in (replies.Status, replies.Run) else list[each] | None
        sized: dict[str, str | int] = {**query, self.PAGE_SIZE_NAME: self.PAGE_SIZE}
        return self._http.pages(self._path + path, shape, sized, size=self.PAGE_SIZE, uneven=uneven)

    async def _write(self, method: str, path: str, /, **fields: object) -> None:
        await self._http.write(method, self._path + path, fields or None, replies.Anything)

    async def _write_if_there(self, method: str, path: str, /, **fields: object) -> bool:
        with tolerating(404):
            await self._write(method, path, **fields)
            return True
        await self._repository()  # raises if the repository is what is missing
        return False


def as_pull(pull: replies.Pull) -> Pull:
    is_merged = pull.merged or pull.merged_at is not None  # GitHub's list has only the time
    state = PullState.MERGED if is_merged else PullState.OPEN if pull.state == "open" else PullState.CLOSED
    branch = pull.head.label if pull.head.ref.startswith("refs/pull/") else pull.head.ref  # Gitea, once it is deleted
    merge_commit = pull.merge_commit_sha if is_merged else None  # before that, GitHub names a trial merge
    return Pull(pull.number, pull.html_url, state, pull.head.sha, branch, pull.base.ref, merge_commit)


def as_review(review: replies.Review, comments: Iterable[replies.LineComment]) -> Review:
    stance = Stance.DISMISSED if review.dismissed else STANCES[review.state]
    ordered = sorted(comments, key=lambda each: each.id)
    lines = tuple(LineComment(each.id, each.user, each.body, each.path, each.diff_hunk) for each in ordered)
    return Review(review.id, review.user, stance, review.body, lines)


def as_checks(statuses: Sequence[replies.Status]) -> Checks:
    """Judge each status, since a forge's own summary does not tell "no CI" from "pending"."""
    outcomes = {OUTCOMES.get(each.state, Ci.PENDING) for each in statuses}
    state = next((each for each in (Ci.FAILED, Ci.PENDING, Ci.PASSED) if each in outcomes), Ci.NONE)
    failed = [each for each in statuses if OUTCOMES.get(each.state) is Ci.FAILED]
    return Checks(state, tuple(one_line(f"{each.context}: {each.description or each.state}") for each in failed))


def _issue(issue: replies.Issue) -> Issue:
    labels = tuple(label.name for label in issue.labels or ())
    return Issue(issue.number, issue.html_url, issue.title, issue.body, issue.user, labels, issue.state == "open")
