"""Keeps the briefs of running cards current."""

from contextlib import suppress

import anyio

from loopstate.job import Phase
from supervisor.foundation.brief import write_brief
from supervisor.foundation.errors import MeerkatError
from supervisor.loop.consequences import raise_alert
from supervisor.loop.context import Context
from supervisor.loop.questions import look_for_question
from supervisor.loop.trouble import Trouble
from supervisor.loop.workplace import working_directory

BRIEF_DELAY = 1.0


async def refresh_briefs(context: Context) -> None:
    """A comment that is added in mid-run reaches the file that the agent was told to read."""
    trouble = Trouble("cannot refresh a brief")
    while True:
        await context.brief_bell.wait()
        await anyio.sleep(BRIEF_DELAY)
        async with trouble.retrying():
            stale, context.stale_briefs = context.stale_briefs, set()
            for job in context.store.queue.claimed():
                if job.id in stale and job.phase != Phase.PREPARE:
                    # The brief that is there already serves until the next change.
                    with suppress(MeerkatError):
                        markdown = await context.board.brief(job.id)
                        if (now := context.store.queue.job(job.id)) and now.is_active and now.phase != Phase.PREPARE:
                            write_brief(working_directory(now), now.order.identifier, markdown)
                            if now.order.shim and (alert := await look_for_question(context, now)):
                                with context.store.change():
                                    raise_alert(context, alert)
