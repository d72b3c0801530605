"""Until a TaskPanel loop's state is migrated, commands may look at it but never start a second state beside it."""

from supervisor.foundation.config import Config
from supervisor.foundation.errors import MeerkatError
from supervisor.install.takeover.journal import is_unfinished


def why_unmigrated(config: Config) -> MeerkatError | None:
    if is_unfinished(config.root):
        message = "A migration from TaskPanel's loop was cut short. Run ./install.sh again to finish it."
    elif config.unmigrated:
        message = f"{config.unmigrated} holds the legacy state of TaskPanel's loop. Run ./install.sh to migrate it."
    else:
        return None
    return MeerkatError(message, code="NOT_MIGRATED")
