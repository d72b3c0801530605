"""What to tell a user whose cards have no supervisor to start them."""

from typing import TYPE_CHECKING

from supervisor.cli.frame import remark
from supervisor.foundation.vocabulary import NO_SUPERVISOR

if TYPE_CHECKING:
    from supervisor.foundation.config import Config


def point_out_no_supervisor(config: "Config", *, only_a_service: bool = False) -> None:
    """Without a service it is usual to queue first and run later. With one, the user expects the card to start."""
    from supervisor.loop import control

    if control.is_running(config.state):
        return
    from supervisor.install.description import read_deployment  # here, to spare the usual `add` its imports

    if read_deployment(config.root):
        remark("No supervisor is running. Start the service with: meerkat service start")
    elif not only_a_service:
        remark(NO_SUPERVISOR)
