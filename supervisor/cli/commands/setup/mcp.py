"""``mcp``."""

import os
from contextlib import suppress

import click
import psutil

from supervisor.cli.base import Command, load
from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.extras import require_package
from supervisor.keeper.client import MARKER


@click.command(cls=Command)
async def mcp() -> None:
    """Let your interactive agent add cards and read their results.

    This serves the Model Context Protocol on standard input and output. It cannot accept a card or set a command.

    \b
      meerkat mcp
      claude mcp add meerkat -- meerkat mcp
      codex mcp add meerkat -- meerkat mcp
    """
    if _is_inside_a_run():
        raise MeerkatError(
            f"This is one of Meerkat's own runs ({MARKER}), which may not add cards. Use your own shell."
        )
    require_package("mcp", "This command")
    from supervisor.mcp_server.server import serve
    from supervisor.mcp_server.tools import Tools

    await serve(Tools(lambda: load(warn=False)))


def _is_inside_a_run() -> bool:
    """Some agents give their MCP servers only a few variables, so the agent's own are looked at too."""
    for parent in psutil.Process().parents():
        with suppress(psutil.Error):
            if MARKER in parent.environ():
                return True
    return MARKER in os.environ
