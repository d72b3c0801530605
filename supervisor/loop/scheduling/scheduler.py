"""The scheduler: it makes a pass over the board whenever something has changed, and knows when all is idle."""

import anyio

from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.loop.alerts.summary import IdleQueue, SummarySender, closings
from supervisor.loop.board_sync.connection import BoardConnection
from supervisor.loop.board_sync.heartbeat import Heartbeat
from supervisor.loop.host.agents import RoleCache
from supervisor.loop.jobs.pool import Pool
from supervisor.loop.log import log
from supervisor.loop.runtime import Backoff, Runtime, Topic
from supervisor.loop.scheduling.board_pass import BoardPass, PassResult
from supervisor.loop.scheduling.fetcher import Fetcher
from supervisor.loop.scheduling.takeover import Takeover

POLL_INTERVAL = 5  # what holds a card, such as a missing folder, can be fixed without any event
IDLE_HORIZON = 30  # a retry that is due sooner than this keeps `--until-idle` waiting
OUTAGE_LIMIT = 5  # for how long `--until-idle` waits for a board that does not answer
LAST_SEND_TIMEOUT = 3

_TOPICS = (
    *(Topic.PASS_WANTED, Topic.JOB_QUEUED, Topic.CARD_SENT, Topic.HOLD, Topic.USER_ACTED),
    *(Topic.CONNECTED, Topic.DISCONNECTED, Topic.SETTINGS, Topic.CLOCK, Topic.REMOTE_MOVED),
)


class Scheduler:
    def __init__(
        self,
        runtime: Runtime,
        connection: BoardConnection,
        heartbeat: Heartbeat,
        roles: RoleCache,
        pool: Pool,
        summary: SummarySender | None,
    ) -> None:
        self._runtime, self._connection, self._heartbeat = runtime, connection, heartbeat
        self._roles, self._pool, self._summary = roles, pool, summary
        self.fetcher = Fetcher(runtime)
        self._takeover = Takeover(runtime, connection, roles)
        self._waiting_alone: set[str] = set()
        self._news = runtime.changes.subscribe(*_TOPICS)
        runtime.changes.on(Topic.CARD, self._on_card)
        self.last_pass_at: float | None = None
        self.pass_began_at: float | None = None  # by anyio's clock; None between passes
        self.next_due: float | None = None  # when a card that waits for a known time may go on

    def _on_card(self, card_id: str | None) -> None:
        """EVENT_CONTINUE delays only admission. A card that is cancelled must have its run stopped at once."""
        if self._runtime.config.loop.event_continue or card_id in self._pool.driving:
            self._news.notify()

    async def run(self, *, until_idle: bool = False) -> BoardUnavailable | None:
        """Make passes until the supervisor is stopped, or with ``until_idle`` until nothing is left to do now.

        Return the outage if that ended it.
        """
        connection, pool, backoff = self._connection, self._pool, Backoff("a pass over the board failed")
        listed_at = reached_at = anyio.current_time()
        while True:
            async with backoff.on_error():
                pool.reconcile()
                if pool.is_stopping and not pool.driving:
                    break
                if anyio.current_time() - listed_at >= self._runtime.config.loop.continue_interval:
                    listed_at = anyio.current_time()
                    connection.cache.relist()
                has_given_up = until_idle and not pool.driving and anyio.current_time() - reached_at > OUTAGE_LIMIT
                if has_given_up and (cause := backoff.cause or connection.outage):
                    return BoardUnavailable(cause)
                timeout = 1.0
                if connection.client and not pool.is_stopping:
                    result, reached_at = await self.run_once(), anyio.current_time()
                    await self._send_summary(result if self._is_idle(result) else None)
                    if until_idle and self._is_idle(result):
                        return None
                    timeout = self._until_next_pass(result, listed_at)
                elif connection.outage:
                    await self._send_summary(None)
                await self._news.wait(timeout)
        with anyio.move_on_after(LAST_SEND_TIMEOUT):
            while connection.client and self._runtime.store.outbox.has_mail():
                await self._news.wait()
        return None

    async def run_once(self) -> PassResult:
        """Make one pass, and give the pool the jobs that it has started."""
        runtime, connection = self._runtime, self._connection
        self.pass_began_at = anyio.current_time()
        try:
            roles = self._roles.current()
            await self._takeover.tidy_up_once()
            if connection.has_lease_lapsed:
                await self._heartbeat.run_once()
            await self._takeover.take_over_claims()
            result = await BoardPass(
                runtime.config,
                runtime.store,
                connection.board,
                connection.cache,
                roles,
                self._pool.types,
                self._waiting_alone,
                self.fetcher.take_fresh(),
                self.fetcher.faults,
            ).make()
        finally:
            self.pass_began_at = None
        plan, is_first = result.plan, self.last_pass_at is None
        log.debug("made a pass", starts=len(plan.starts), waits=len(plan.waits))
        self.last_pass_at, self.next_due, self._waiting_alone = runtime.clock(), plan.next_due, plan.waiting_alone
        self.fetcher.want(plan.fetches)
        if is_first:
            runtime.changes.publish(Topic.FIRST_PASS)
        self._pool.reconcile()
        return result

    async def _send_summary(self, idle: PassResult | None) -> None:
        if self._summary:
            await self._summary.run_once(IdleQueue(bool(idle.plan.waits), idle.plan.next_due) if idle else None)

    def _until_next_pass(self, result: PassResult, listed_at: float) -> float:
        settings, now, plan = self._runtime.config.loop, self._runtime.clock(), result.plan
        hours_end_at = closings(settings.hours, now)[1] if settings.hours else None
        timeouts = [listed_at + settings.continue_interval - anyio.current_time()]
        timeouts += [moment - now for moment in (plan.next_due, hours_end_at) if moment]
        if not result.is_complete:
            timeouts.append(0)
        if settings.event_continue and not all(wait.is_passing for wait in plan.waits.values()):
            timeouts.append(POLL_INTERVAL)
        return max(0, min(timeouts))

    def _is_idle(self, result: PassResult) -> bool:
        due = result.plan.next_due
        has_news = self._news.has_news or not result.is_complete
        has_work = self._pool.driving or (due is not None and due - self._runtime.clock() < IDLE_HORIZON)
        return not (has_news or has_work or self._runtime.store.outbox.has_mail()) and self._runtime.activity.is_idle()
