"""Polls each project's forge, and sends its outbox. Each has a task of its own, so a forge holds only its own cards."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any

import anyio

from loopstate.alerts import Alert
from loopstate.forge_outbox import ForgeErrand, ForgeIntent
from loopstate.lifecycle.waits import Wait, WaitCode
from loopstate.pull_requests import PullRequest
from supervisor.forges import endings, following, issues, publishing
from supervisor.forges.connecting import Connections, Visit
from supervisor.forges.forge import ForgeUnavailable
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.projects import Project, read_projects
from supervisor.foundation.transport.errors import BoardError, BoardUnavailable
from supervisor.foundation.vocabulary import Json
from supervisor.loop.alerts.raising import raise_alert
from supervisor.loop.daemon import Supervisor
from supervisor.loop.log import log
from supervisor.loop.runtime import Backoff, Topic, run_forever

# Each returns whether its intent must wait.
_SENDERS: dict[ForgeErrand, Callable[[Visit, Any, Json], Awaitable[bool | None]]] = {
    ForgeErrand.PUBLISH: publishing.publish,
    ForgeErrand.MERGE: publishing.merge,
    ForgeErrand.REPLY: publishing.reply,
    ForgeErrand.CLOSE: publishing.close,
    ForgeErrand.DELETE_BRANCH: publishing.delete_branch,
    ForgeErrand.STATUS: issues.send_status,
    ForgeErrand.WITHDRAW: issues.withdraw,
    ForgeErrand.CLOSE_ISSUE: issues.close_issue,
}
# Nothing waits for these, so one that the forge refuses is dropped. Any other is tried again at each poll.
_DISPENSABLE = (ForgeErrand.REPLY, ForgeErrand.DELETE_BRANCH, ForgeErrand.WITHDRAW, ForgeErrand.CLOSE_ISSUE)


class ForgeWatch:
    def __init__(self, supervisor: Supervisor, *, takes_issues: bool = True) -> None:
        self._supervisor, self._runtime, self._takes_issues = supervisor, supervisor.runtime, takes_issues
        self._store, self._connections = supervisor.runtime.store, Connections()
        self._polls_at: dict[str, float] = {}  # all by the project's name
        self._has_news: set[str] = set()
        self._under_way: set[str] = set()
        self._faults: dict[str, str] = {}
        self._held: set[int] = set()  # the intents that wait for the next poll
        self._ending: dict[str, str] = {}  # each card that has yet to follow its pull request, with its project
        changes = self._runtime.changes
        self._news = changes.subscribe(Topic.CONNECTED, Topic.FORGE_OUTBOX, Topic.SETTINGS)
        changes.on(Topic.USER_ACTED, self._try_again)
        for topic in (Topic.CARD, Topic.CARD_SENT, Topic.JOB_ENDED):
            changes.on(topic, self._on_card)
        self._news.notify()
        self._runtime.activity.count_as_busy(lambda: self._news.has_news or bool(self._under_way))

    def _try_again(self, _: object) -> None:
        self._held.clear()
        self._polls_at = {name: due for name, due in self._polls_at.items() if name not in self._faults}
        self._news.notify()

    def _on_card(self, card_id: str | None) -> None:
        if card_id in self._ending:
            self._has_news.add(self._ending[card_id])
            self._news.notify()

    async def run(self) -> None:
        async with aclosing(self._connections), anyio.create_task_group() as tasks:

            async def start_visits() -> None:
                with self._runtime.activity.busy():
                    for name, project in self._due() if self._supervisor.connection.client else ():
                        self._under_way.add(name)
                        tasks.start_soon(self._visit, name, project)

            await run_forever("cannot follow the forges", start_visits, self._rest)

    async def _rest(self) -> None:
        now, longest = anyio.current_time(), self._runtime.config.loop.forge_interval
        await self._news.wait(min([longest, *(due - now for due in self._polls_at.values() if due > now)]))

    def _due(self) -> list[tuple[str, Project]]:
        store, projects = self._store, read_projects(self._runtime.config.projects_file)
        names = {each.project for each in (*store.pull_requests.followed(), *store.issues.followed())}
        names |= {name for name, each in projects.items() if each.issues and self._takes_issues}
        intents = store.forge_outbox.intents()
        self._has_news |= {each.project for number, each in intents.items() if number not in self._held}
        names |= {each.project for each in intents.values()}
        due = {name for name in names if self._polls_at.get(name, 0) <= anyio.current_time()} | self._has_news
        return [(name, projects.get(name) or Project(name)) for name in sorted(due - self._under_way)]

    async def _visit(self, name: str, project: Project) -> None:
        is_poll = self._polls_at.get(name, 0) <= anyio.current_time()
        is_through = False
        self._has_news.discard(name)
        with self._runtime.activity.busy():
            if is_poll:
                self._held -= self._intents(name).keys()
            async with Backoff(f"cannot follow the forge of {name}").on_error():
                try:
                    visit = await self._connections.visit(self._supervisor, project)
                    await self._poll_and_send(visit, is_poll=is_poll)
                except (BoardError, BoardUnavailable) as error:  # such as a card that changed meanwhile
                    log.debug("the board did not take the forge's news", project=name, cause=error.message)
                except MeerkatError as error:
                    self._note_fault(name, error)
                else:
                    self._after_visit(visit, is_poll=is_poll)
                    is_through = True
                    self._has_news |= {name} if self._intents(name).keys() - self._held else set()
            if not is_through or name not in self._has_news:
                self._held |= self._intents(name).keys()
            if is_poll:
                self._polls_at[name] = anyio.current_time() + self._runtime.config.loop.forge_interval
            self._under_way.discard(name)
            self._news.notify()

    def _intents(self, name: str) -> dict[int, ForgeIntent]:
        return {number: each for number, each in self._store.forge_outbox.intents().items() if each.project == name}

    def _pulls(self, name: str) -> list[PullRequest]:
        return [each for each in self._store.pull_requests.followed() if each.project == name]

    async def _poll_and_send(self, visit: Visit, *, is_poll: bool) -> None:
        name = visit.project.name
        for pull in self._pulls(name):
            await following.set_aside_if_elsewhere(visit, pull)
        if is_poll:
            await following.poll(visit, [each for each in self._pulls(name) if each.key not in visit.elsewhere])
        await self._send(visit)
        await self._follow_endings(visit)
        if is_poll and self._takes_issues:
            await issues.poll(visit, [each for each in self._store.issues.followed() if each.project == name])
            await self._send(visit)

    async def _follow_endings(self, visit: Visit) -> None:
        ended = [each for each in self._pulls(visit.project.name) if each.has_just_ended]
        others = {card: name for card, name in self._ending.items() if name != visit.project.name}
        self._ending = others | {each.key: each.project for each in ended}
        for pull in ended:
            with visit.alone(pull.key):
                await endings.follow_ending(visit, pull)

    async def _send(self, visit: Visit) -> None:
        store = self._store
        for number, intent in self._intents(visit.project.name).items():
            if number in self._held or intent.key in visit.elsewhere:
                self._held.add(number)
                continue
            pull = store.pull_requests.get(intent.key)
            try:
                must_wait = await _SENDERS[intent.errand](visit, pull or store.issues.get(intent.key), intent.content)
            except (ForgeUnavailable, BoardError, BoardUnavailable):
                raise
            except MeerkatError as error:
                must_wait = intent.errand not in _DISPENSABLE
                self._note_refusal(intent.project, intent.key, error, holds=must_wait)
            else:
                if pull and pull.fault:
                    visit.update_pull(pull, fault=None)
            if must_wait:
                self._held.add(number)
            else:
                with store.change():
                    store.forge_outbox.remove(number)

    def _note_refusal(self, name: str, key: str, error: MeerkatError, *, holds: bool = True) -> None:
        wait = self._wait_for(error)
        with self._store.change():
            if holds and (pull := self._store.pull_requests.get(key)):
                self._store.pull_requests.update(pull, fault=wait)
            raise_alert(self._runtime, Alert(f"forge:{key}:{error.code}", "blocked", f"Project {name}: {wait.reason}"))

    def _wait_for(self, error: MeerkatError) -> Wait:
        code = WaitCode.FORGE_UNAVAILABLE if isinstance(error, ForgeUnavailable) else WaitCode.FORGE_REFUSED
        return Wait.of(code, self._runtime.config.redact(error.message), remedy=error.remedy)

    def _note_fault(self, name: str, error: MeerkatError) -> None:
        wait = self._wait_for(error)
        with self._store.change():
            for pull in self._pulls(name):
                self._store.pull_requests.update(pull, fault=wait)
            if wait.code == WaitCode.FORGE_REFUSED:
                alert = Alert(f"forge:{name}:{wait.reason}", "blocked", f"Project {name}: {wait.reason}")
                raise_alert(self._runtime, alert, is_logged=True)
        if self._faults.get(name) != error.code:
            log.warning("cannot follow its forge", project=name, cause=wait.reason)
        self._faults[name] = error.code

    def _after_visit(self, visit: Visit, *, is_poll: bool) -> None:
        """Clear the faults that are over. One that belongs to a write stays until that write is made."""
        name = visit.project.name
        for key, refusal in visit.refusals.items():
            self._note_refusal(name, key, refusal)
        if is_poll:
            self._faults.pop(name, None)
            waiting = {each.key for each in self._intents(name).values()} | visit.refusals.keys()
            for pull in (each for each in self._pulls(name) if each.fault and each.key not in waiting):
                visit.update_pull(pull, fault=None)
