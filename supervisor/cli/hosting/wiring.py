"""Give the loop the parts that it needs from higher layers, which the loop itself may not import."""

import sys
from collections.abc import Mapping

from supervisor.cli.base import load
from supervisor.cli.commands.checks.doctor import examiner
from supervisor.cli.hosting.status_socket import answer_status
from supervisor.cli.output.progress import show_run
from supervisor.cli.output.terminal import is_terminal
from supervisor.foundation.config import Config
from supervisor.install.description import host_of
from supervisor.loop.context import Context
from supervisor.loop.hooks import Hooks
from supervisor.loop.watchdog import Watchdog
from supervisor.web.hosting import serve_beside_supervisor


def hooks_for(config: Config, under: str | None, systemd: Mapping[str, str]) -> Hooks:
    def loaded_old_units() -> list[str]:
        from units import taskpanel

        return [unit.name for unit in taskpanel.loaded_old_units(host_of(config))]

    return Hooks(
        reload=load,
        watchdog=Watchdog.under(under, systemd, config.loop.watchdog_timeout),
        loaded_old_units=loaded_old_units if config.installation.from_taskpanel else None,
        examine=examiner(config),
        summarize=_summarize,
        companions=[
            serve_beside_supervisor,
            answer_status,
            *([show_run] if not under and is_terminal(sys.stderr) else []),
        ],
    )


async def _summarize(context: Context) -> str:
    from supervisor.operations.report.summary import summarize

    return await summarize(context.config, context.store, context.client)
