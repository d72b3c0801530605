"""Keeps the supervisor connected to its board, and turns the board's events into wake-ups."""

import anyio
import structlog

from supervisor.foundation.errors import ConfigError, MeerkatError
from supervisor.foundation.transport.actor import AUTOMATION
from supervisor.foundation.transport.autostart import stop_embedded
from supervisor.foundation.transport.board_url import same_address
from supervisor.foundation.transport.client import open_client
from supervisor.foundation.transport.embedded import build_id
from supervisor.foundation.transport.errors import BoardDenied
from supervisor.foundation.transport.events import BoardEvent, follow
from supervisor.foundation.transport.runtime import find_board
from supervisor.loop.context import Context
from supervisor.loop.trouble import FIRST_PAUSE, Trouble

log = structlog.get_logger()


async def keep_linked(context: Context) -> None:
    trouble = Trouble("the board is out of reach, and is tried again")
    # Only at our start: a supervisor that an upgrade has outdated must not keep restarting the newer board.
    checks_build = True

    def on_open() -> None:
        trouble.clear()
        context.outage, context.is_denied = None, False
        context.publish_bell.ring()
        log.info("connected to the board", url=context.board.address.url)
        context.mirror.forget()
        context.reconsider()
        context.heartbeat_bell.ring()
        context.tick_bell.ring()

    def on_event(event: BoardEvent) -> None:
        if event.card_id and context.mirror.note(event):
            context.stale_briefs.add(event.card_id)
            context.brief_bell.ring()
            context.reconsider(event.card_id)
            if context.config.loop.event_continue:
                context.tick_bell.ring()

    while True:
        async with trouble.retrying():
            config = context.config
            try:
                address = await find_board(config, bind=True)
                may_restart = address.is_ours and not (config.url_is_pinned or config.board.no_autostart)
                if checks_build and may_restart and address.health.get("build") != build_id():
                    await stop_embedded(config.board_files)
                    address = await find_board(config)
                checks_build = False
                if config.board.url and not same_address(config.board.url, address.url):
                    log.warning("nothing answers at TASKD_URL, so the running local board is used", url=address.url)
                async with open_client(address, AUTOMATION) as client:
                    context.client = client
                    context.courier_bell.ring()
                    await follow(client, on_open, on_event)
                context.outage = f"The board at {address.url} closed the connection."
            except MeerkatError as error:
                context.outage, context.is_denied = error.message, isinstance(error, (BoardDenied, ConfigError))
                context.publish_bell.ring()
                raise
            finally:
                context.client = None
                context.tick_bell.ring()
            await anyio.sleep(FIRST_PAUSE)
