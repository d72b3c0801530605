"""One repository on Gitea or Forgejo."""

import math
from collections.abc import Awaitable
from typing import ClassVar, TypeVar
from urllib.parse import quote

from supervisor.forges import replies
from supervisor.forges.forge import Checks, Pull, Review
from supervisor.forges.http import ServerError, tolerating
from supervisor.forges.rest import STANCES, RestForge, as_checks, as_pull, as_review

T = TypeVar("T")

PULLS_SEARCHED = 500
_CANCELLED = "Has been cancelled"  # the only sign of it, on a status that says "failure"


class Gitea(RestForge):
    """Only an owner's token gets logs. Others may list a repository's tasks, but a task does not name its job."""

    PAGE_SIZE = 50
    PAGE_SIZE_NAME = "limit"
    ONLY_ISSUES: ClassVar = {"type": "issues"}
    BASE_FILTER = "base_branch"

    async def add_comment(self, number: int, body: str) -> int:
        return await self._unless_deleted(number, super().add_comment(number, body))

    async def find_pull(self, head_repository: str, branch: str, marker: str) -> Pull | None:
        """Gitea cannot list by branch, so this looks through the newest ``PULLS_SEARCHED``."""
        source, login, searched = await self._repository(head_repository), await self._login(), 0
        async for page in self._pages("/pulls", replies.Pull, {"state": "all"}):
            for pull in sorted(page, key=lambda each: -each.number):
                was_ours = pull.head.ref.startswith("refs/pull/") and pull.user == login and marker in pull.body
                if pull.head.repo and pull.head.repo.id == source.id and (pull.head.ref == branch or was_ours):
                    return as_pull(pull)
            if (searched := searched + len(page)) >= PULLS_SEARCHED:
                break
        return None

    async def reviews(self, number: int) -> list[Review]:
        path = f"/pulls/{number}/reviews"
        listed = [each for each in await self._all_of_uneven(path, replies.Review) if each.state in STANCES]
        if len(listed) > 1:  # a review's id and time are those of its draft
            places = {each.review_id: each.id for each in await self._timeline(number) if each.kind == "review"}
            listed.sort(key=lambda each: (places.get(each.id, math.inf), each.id))
        reviews = []
        for each in listed:
            where = f"{self._path}{path}/{each.id}/comments"
            comments = await self._http.get(where, list[replies.LineComment]) if each.comments_count else []
            reviews.append(as_review(each, comments))
        return reviews

    async def checks(self, commit: str) -> Checks:
        statuses = await self._statuses(commit)
        return as_checks(
            [s.model_copy(update={"state": "pending"}) if s.description == _CANCELLED else s for s in statuses]
        )

    async def _may_write(self, login: str) -> bool:
        """Only an admin may ask for a permission, and it leaves out a team's. So ask who can be given an issue.

        Those are the writers, and also the members of any team that may read pull requests.
        """
        assignees = await self._http.get(f"{self._path}/assignees", list[replies.User])
        if login.casefold() not in (each.login.casefold() for each in assignees):
            return False
        teams = []
        with tolerating(405):  # a person's repository has none
            teams = await self._http.get(f"{self._path}/teams", list[replies.Team])
        writing = [team for team in teams if team.can_push]
        return writing == teams or await self._is_known_to_write(login, writing)

    async def _is_known_to_write(self, login: str, teams: list[replies.Team]) -> bool:
        """A team's members are hidden from those outside it, so the answer can be no for a writer."""
        with tolerating(403):
            if await self._has_write_permission(login):
                return True
        # Refused, with the name of the scope, if the token may not read organizations.
        path = f"/users/{quote(login)}/orgs/{(await self._repository()).owner}/permissions"
        if (await self._http.get(path, replies.Membership)).is_owner:
            return True
        for team in teams:
            with tolerating(403, 404):
                await self._http.get(f"/teams/{team.id}/members/{quote(login)}", replies.User)
                return True
        return False

    async def _labellings(self, number: int) -> list[replies.Event]:
        return [each for each in await self._timeline(number) if each.kind == "label" and each.body == "1"]

    async def _comments(self, number: int) -> list[replies.Comment]:
        """Gitea sends them all, whatever page is asked for."""
        path = f"{self._path}/issues/{number}/comments"
        return await self._unless_deleted(number, self._http.get(path, list[replies.Comment]))

    async def _merge(self, number: int, head: str) -> None:
        repository = await self._repository()
        style, allowed = repository.default_merge_style, repository.merge_methods
        if not allowed.get(style, True):  # turning a style off leaves it the default
            style = next((name for name in allowed if allowed[name]), style)
        await self._write(
            "POST", f"/pulls/{number}/merge", Do=style, head_commit_id=head, delete_branch_after_merge=False
        )

    async def _timeline(self, number: int) -> list[replies.Event]:
        return await self._unless_deleted(number, self._all_of_uneven(f"/issues/{number}/timeline", replies.Event))

    async def _unless_deleted(self, number: int, call: Awaitable[T]) -> T:
        """Gitea answers some calls about a deleted issue with 500, which would be tried again for ever."""
        try:
            return await call
        except ServerError:
            await self._http.get(f"{self._path}/issues/{number}", replies.Anything)  # refused if it is gone
            raise

    async def _all_of_uneven(self, path: str, item: type[T]) -> list[T]:
        """Gitea cuts these lists into pages first, and then removes what the token may not see."""
        return [each async for page in self._pages(path, item, {}, uneven=True) for each in page]
