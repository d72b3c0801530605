"""Publishes the pool's state, for ``detect``, the service's health check and TaskPanel's probes."""

import sys
from typing import Any
from urllib.parse import quote

import anyio

from loopstate.job import Job
from loopstate.published import Publisher
from loopstate.timestamps import to_iso
from supervisor import __version__
from supervisor.keeper.client import command_pid
from supervisor.loop.context import Context
from supervisor.loop.trouble import Trouble
from supervisor.loop.workplace import working_directory

PUBLISH_INTERVAL = 15
PUBLISH_DELAY = 0.25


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
