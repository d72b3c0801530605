"""Tells the board that our claims are alive."""

from supervisor.foundation.transport.actor import Actor
from supervisor.foundation.transport.errors import BoardError
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.runtime import Runtime, Topic, run_forever

LONGEST_INTERVAL = 300  # a board takes a claim for abandoned after ten minutes
BEATS_PER_LEASE = 3


class Heartbeat:
    def __init__(self, runtime: Runtime, connection: BoardConnection) -> None:
        self._runtime, self._connection = runtime, connection
        self._news = runtime.changes.subscribe(Topic.CONNECTED, Topic.CLOCK)

    async def run(self) -> None:
        await run_forever("cannot send a heartbeat", self.run_once, self._rest)

    async def run_once(self) -> None:
        """Renew every claim, and then the lease. A card that turns out not to be ours is left to the next pass."""
        connection, jobs = self._connection, self._runtime.store.jobs
        if connection.client is None:
            return
        began, revoked = self._runtime.clock(), jobs.revoked()
        for job in (job for job in jobs.claimed() if job.id not in revoked):
            try:
                card = await connection.board.heartbeat(job.id, Actor(job.spec.agent.kind, job.spec.claim.actor))
            except BoardError:
                card = None
            if card is None or card.mark != job.spec.claim.mark:
                connection.reread(job.id)
                self._runtime.changes.publish(Topic.PASS_WANTED)
        connection.lease.renew(began)

    async def _rest(self) -> None:
        settings = self._runtime.config.loop
        await self._news.wait(min(settings.ping_interval, settings.cut_off_timeout / BEATS_PER_LEASE, LONGEST_INTERVAL))
