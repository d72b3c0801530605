"""Publishes the pool's state, for ``detect``, the service's health check and TaskPanel's probes."""

import sys
from typing import Any
from urllib.parse import quote

import anyio

from loopstate.lifecycle.record import JobRecord
from loopstate.published import Publisher
from loopstate.timestamps import to_iso
from supervisor import __version__
from supervisor.keeper.client import command_pid
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.host.paths import working_directory
from supervisor.loop.runtime import Runtime, Topic, run_forever
from supervisor.loop.scheduling.scheduler import Scheduler

PUBLISH_INTERVAL = 15
PUBLISH_DELAY = 0.25


class StateFileWriter:
    def __init__(
        self, runtime: Runtime, connection: BoardConnection, scheduler: Scheduler, publisher: Publisher
    ) -> None:
        self._runtime, self._connection, self._scheduler, self._publisher = runtime, connection, scheduler, publisher
        # Every start and end of a card's work puts something in the outbox.
        self._news = runtime.changes.subscribe(Topic.OUTBOX, Topic.CONNECTED, Topic.DISCONNECTED, Topic.FIRST_PASS)

    async def run(self) -> None:
        await run_forever("cannot publish the pool's state", self.run_once, self._rest)

    async def run_once(self) -> None:
        sessions = {
            f"worker:{quote(job.identifier, safe='')}:r{job.spec.claim.round}": self._session(job)
            for job in self._runtime.store.jobs.claimed()
        }
        self._publisher.publish(
            sessions,
            last_tick_at=self._scheduler.last_pass_at,
            turn_timeout=self._runtime.config.loop.session_turn_timeout,
            boardError=self._connection.outage,
            boardDenies=self._connection.is_denied,
            python=sys.executable,
            meerkatVersion=__version__,
        )

    async def _rest(self) -> None:
        await self._news.wait(PUBLISH_INTERVAL)
        await anyio.sleep(PUBLISH_DELAY)

    def _session(self, job: JobRecord) -> dict[str, Any]:
        spec, run = job.spec, self._runtime.store.ledger.open_run(job.id)
        return {
            "kind": "worker-session",
            "actorKind": spec.agent.kind,
            "role": job.lane,
            "card": job.identifier,
            "round": spec.claim.round,
            "project": job.project,
            "projectDir": spec.checkout.folder,
            "cwd": str(working_directory(job)),
            "worktree": str(working_directory(job)),
            "agent": spec.claim.actor,
            "sessionId": (run and run.conversation) or job.conversation.id,
            "pid": run and command_pid(self._runtime.config.state.run_folder(run.id)),
            "status": "running" if run else "idle",
            "startedAt": run and to_iso(run.started_at),
            "closedAt": None,
        }
