"""The chores that go on beside the runs: fresh briefs, and the state that we publish."""

import sys
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import anyio

from loopstate.job import Job, Phase
from loopstate.published import Publisher
from loopstate.timestamps import to_iso
from supervisor import __version__
from supervisor.foundation.brief import write_brief
from supervisor.foundation.errors import MeerkatError
from supervisor.keeper.handle import command_pid
from supervisor.loop.consequences import raise_alert
from supervisor.loop.context import Context
from supervisor.loop.questions import look_for_question
from supervisor.loop.trouble import Trouble
from supervisor.loop.workplace import working_directory

BRIEF_DELAY = 1.0
PUBLISH_INTERVAL = 15
PUBLISH_DELAY = 0.25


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


async def publish_state(context: Context, publisher: Publisher) -> None:
    trouble = Trouble("cannot publish the pool's state")
    while True:
        async with trouble.retrying():
            sessions = {
                f"worker:{quote(job.order.identifier, safe='')}:r{job.order.round}": _session(context, job)
                for job in context.store.queue.claimed()
            }
            publisher.publish(
                sessions,
                last_tick_at=context.last_tick_at,
                turn_timeout=context.config.loop.session_turn_timeout,
                boardError=context.outage,
                boardDenies=context.is_denied,
                python=sys.executable,
                meerkatVersion=__version__,
            )
            await context.publish_bell.wait(PUBLISH_INTERVAL)
            await anyio.sleep(PUBLISH_DELAY)


def _session(context: Context, job: Job) -> dict[str, Any]:
    order, run = job.order, context.store.ledger.open_run(job.id)
    return {
        "kind": "worker-session",
        "actorKind": order.kind,
        "role": job.lane,
        "card": order.identifier,
        "round": order.round,
        "project": order.project,
        "projectDir": order.folder,
        "cwd": str(working_directory(job)),
        "worktree": str(working_directory(job)),
        "agent": order.actor,
        "sessionId": (run and run.conversation) or job.conversation,
        "pid": run and command_pid(context.config.state.run_folder(run.id)),
        "status": "running" if run else "idle",
        "startedAt": run and to_iso(run.started_at),
        "closedAt": None,
    }
