"""``open``."""

import os
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace

import anyio
import click

from loopstate.dashboard import Dashboard, dashboard_to_serve
from supervisor.cli.base import Command, load, print_error, remark, result
from supervisor.cli.commands.cards.review import land_here
from supervisor.cli.completion import cards_in
from supervisor.cli.hosting.log_setup import start_logging
from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.loop import control
from supervisor.operations.overview import live_dashboard
from supervisor.web.access import Access
from supervisor.web.hosting import open_port, serve, wake
from supervisor.web.paths import card_path


@click.command("open", cls=Command)
@click.argument("card", required=False, shell_complete=cards_in())
@click.option("--no-browser", is_flag=True, help="Print the link, but do not open a browser.")
async def open_dashboard(card: str | None, no_browser: bool) -> None:
    """Open the dashboard in your browser. If no supervisor is running, serve the dashboard until Ctrl-C.

    \b
      meerkat open
      meerkat open SHOP-0001
      meerkat open --no-browser
    """
    config = load()
    if dashboard := live_dashboard(config):
        wake(dashboard)
        return _open_link(dashboard, card, no_browser)
    with open_port(None, config.loop.dashboard_port or 0) as listener:
        dashboard = replace(dashboard_to_serve(config.state), port=listener.getsockname()[1])
        _open_link(dashboard, card, no_browser)
        remark("No supervisor serves the dashboard, so this command does. Press Ctrl-C to stop.")
        await _serve_alone(config, listener, dashboard.token)
    return None


def _open_link(dashboard: Dashboard, card: str | None, no_browser: bool) -> None:
    """Print a link to the dashboard, and open it in a browser if there is a screen."""

    def link() -> str:
        page = dashboard.url.removesuffix("/") + (card_path(card) if card else "/")
        return f"{page}?ticket={Access(dashboard.token).ticket(time.time())}"

    printed = link()
    result({"url": printed}, printed)
    # With no screen, Python would start a browser inside the terminal, and the page needs JavaScript.
    has_screen = sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    if has_screen and not no_browser:
        # Detach the browser: some return only when they are closed, and Ctrl-C here must not close them.
        command = [sys.executable, "-I", "-m", "webbrowser", link()]  # a new link: each works only once
        nothing = subprocess.DEVNULL
        subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)


async def _serve_alone(config: Config, listener: socket.socket, token: str) -> None:
    """Serve the dashboard without a supervisor, and land the cards that the user accepts in it."""
    start_logging(config, to_terminal=False)
    accepted = threading.Event()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(serve, listener, token, lambda: config, accepted.set)
        try:
            while await anyio.to_thread.run_sync(accepted.wait, abandon_on_cancel=True):
                accepted.clear()
                try:
                    if not control.is_running(config.state):
                        await land_here()
                except MeerkatError as error:
                    print_error(error)
        finally:
            accepted.set()  # release the thread that is blocked in accepted.wait()
