"""Fetches the base of each project that follows its remote. A remote that is slow or down delays no other project."""

from collections.abc import Collection

import anyio

from loopstate.lifecycle.waits import Wait, WaitCode
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.projects import Project, read_projects
from supervisor.loop.host.remotes import fetch_base
from supervisor.loop.log import log
from supervisor.loop.runtime import Backoff, Runtime, Topic, run_forever


class Fetcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._wanted: set[str] = set()  # the projects in which a card would start
        self._under_way: set[str] = set()
        self._fresh: set[str] = set()
        self._heads: dict[str, str] = {}
        self._due_at = 0.0
        self.faults: dict[str, Wait] = {}  # by the project's name
        self._news = runtime.changes.subscribe()
        runtime.changes.on(Topic.USER_ACTED, self._try_again)
        runtime.activity.count_as_busy(lambda: bool(self._wanted or self._under_way))

    def want(self, names: Collection[str]) -> None:
        if new := set(names) - self._wanted - self._fresh:
            self._wanted |= new
            self._news.notify()

    def take_fresh(self) -> set[str]:
        """The projects that were fetched for their cards since the last call."""
        fresh, self._fresh = self._fresh, set()
        return fresh

    def _try_again(self, _: object) -> None:
        if self.faults:
            self._due_at = 0
            self._news.notify()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:

            async def start_fetches() -> None:
                for project in self._due():
                    self._under_way.add(project.name)
                    tasks.start_soon(self._fetch, project)

            await run_forever(
                "cannot fetch", start_fetches, lambda: self._news.wait(self._due_at - anyio.current_time())
            )

    def _due(self) -> list[Project]:
        """With no card open, nothing is fetched."""
        config, jobs, is_time = self._runtime.config, self._runtime.store.jobs, anyio.current_time() >= self._due_at
        if is_time:
            self._due_at = anyio.current_time() + config.loop.forge_interval
        wanted, self._wanted = self._wanted, set()
        projects = [each for each in read_projects(config.projects_file).values() if each.follows_remote]
        self._wanted = wanted.intersection(each.name for each in projects)
        is_time = is_time and bool(projects) and bool(self.faults or jobs.waits() or jobs.active() or jobs.delivered())
        return [each for each in projects if (is_time or each.name in wanted) and each.name not in self._under_way]

    async def _fetch(self, project: Project) -> None:
        runtime, name = self._runtime, project.name
        is_for_card, had_fault = name in self._wanted, name in self.faults
        with runtime.activity.busy():
            async with Backoff("cannot fetch").on_error():
                try:
                    head = await fetch_base(runtime.config, project)
                except MeerkatError as error:
                    if not had_fault:
                        log.warning("cannot fetch", project=name, cause=error.message)
                    self.faults[name] = Wait.of(WaitCode.REMOTE, error.message, remedy=error.remedy)
                else:
                    self.faults.pop(name, None)
                    self._fresh |= {name} if is_for_card else set()
                    if self._heads.get(name) != head:
                        self._heads[name] = head
                        runtime.changes.publish(Topic.REMOTE_MOVED)
            self._under_way.discard(name)
            self._wanted -= {name} if is_for_card else set()
        if is_for_card or had_fault:
            runtime.changes.publish(Topic.PASS_WANTED)
        self._news.notify()
