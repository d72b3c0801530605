"""Keeps the briefs of running cards current, so that a comment added in mid-run reaches the agent's file."""

from contextlib import suppress

import anyio

from loopstate.lifecycle.states import Phase
from supervisor.foundation.brief import task_first, write_brief
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.host.agents import RoleCache
from supervisor.loop.host.paths import folder_to_write_in
from supervisor.loop.jobs.questions import copy_boards_question
from supervisor.loop.jobs.types.director import pass_on_question
from supervisor.loop.runtime import Runtime, Topic, run_forever

BRIEF_DELAY = 1.0


class BriefWriter:
    def __init__(self, runtime: Runtime, connection: BoardConnection, roles: RoleCache) -> None:
        self._runtime, self._connection, self._roles = runtime, connection, roles
        self._news = runtime.changes.subscribe(Topic.CARD, Topic.WORKTREE_READY)

    async def run(self) -> None:
        await run_forever("cannot refresh a brief", self.run_once, self._rest)

    async def run_once(self) -> None:
        stale = self._news.take_ids()
        for job in self._runtime.store.jobs.claimed() if stale else ():
            if job.id in stale and job.step != Phase.PREPARE:
                with suppress(MeerkatError):  # the brief that is there already serves until the next change
                    await self._refresh(job.id)

    async def _refresh(self, job_id: str) -> None:
        markdown = task_first(await self._connection.board.brief(job_id))
        job = self._runtime.store.jobs.get(job_id)
        if job and job.is_active and job.step != Phase.PREPARE:
            write_brief(folder_to_write_in(job), job.identifier, markdown)
            # An agent with a role asks through `taskctl`, and waits for the answer inside its run.
            if job.spec.agent.shim and (question := await copy_boards_question(self._connection.board, job)):
                pass_on_question(self._runtime, self._roles.current(), job, question)

    async def _rest(self) -> None:
        await self._news.wait()
        await anyio.sleep(BRIEF_DELAY)
