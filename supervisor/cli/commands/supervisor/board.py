"""``board serve`` and ``board stop``."""

import click

from supervisor.board.server import serve as serve_board
from supervisor.board.sla_settings import SlaSettings
from supervisor.cli.base import Group, load, remark, result
from supervisor.foundation.config import kind_file
from supervisor.foundation.transport.autostart import configured_token, listen_address, stop_embedded
from supervisor.loop import control


@click.group(cls=Group)
def board() -> None:
    """Run or stop the embedded board. Other commands start it when they need it.

    \b
      meerkat board serve
      meerkat board stop
    """


@board.command("serve")
def serve() -> None:
    """Run the embedded board in the foreground.

    \b
      meerkat board serve
    """
    config = load(writes=False)
    listen, files = listen_address(config), config.board_files

    def announce(url: str) -> None:
        result({"url": url, "token_file": str(files.token)}, url)
        remark(f"The board's token is in {files.token}")

    serve_board(
        files.data_dir,
        listen.host,
        listen.port,
        any_port=listen.any_port,
        user_pointer=config.user_pointer,
        extra_token=configured_token(config),
        sla=SlaSettings(config.environ, config.shared_file, kind_file(config.root, config.primary_kind)),
        on_ready=announce,
    )


@board.command("stop")
async def stop() -> None:
    """Stop the embedded board. Its data is kept.

    \b
      meerkat board stop
    """
    config = load(only_places=True)
    was_running = await stop_embedded(config.board_files)
    result({"was_running": was_running}, "The board has stopped." if was_running else "The board was not running.")
    if was_running and control.is_running(config.state):
        remark("The supervisor is running, and will start the board again. Stop the supervisor with: meerkat stop")
