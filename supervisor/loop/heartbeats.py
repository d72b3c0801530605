"""Telling the board that our claims are alive."""

import time

from supervisor.foundation.transport.actor import Actor
from supervisor.foundation.transport.errors import BoardError
from supervisor.loop.context import Context
from supervisor.loop.trouble import Trouble

LONGEST_INTERVAL = 300  # a board takes a claim for abandoned after ten minutes
BEATS_PER_LEASE = 3


async def send_heartbeats(context: Context) -> None:
    trouble = Trouble("cannot send a heartbeat")
    while True:
        settings = context.config.loop
        interval = min(settings.ping_interval, settings.cut_off_timeout / BEATS_PER_LEASE, LONGEST_INTERVAL)
        await context.heartbeat_bell.wait(interval)
        async with trouble.retrying():
            if context.client:
                await beat(context)


async def beat(context: Context) -> None:
    began, revoked = time.time(), context.store.queue.revoked()
    for job in context.store.queue.claimed():
        if job.id in revoked:
            continue
        try:
            card = await context.board.heartbeat(job.id, Actor(job.order.kind, job.order.actor))
        except BoardError:
            card = None
        if card is None or card.mark != job.order.mark:
            context.reread(job.id)
            context.tick_bell.ring()
    context.lease.renew(began)
