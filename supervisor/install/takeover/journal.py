"""The file that says how far a migration has come. Every command asks, so this module imports little."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Any

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.installation import installation_folder

FORMAT_VERSION = 1
UNFINISHED_REVERT = "A revert to TaskPanel was cut short. Finish it first: ./install.sh --revert"


class Stage(StrEnum):
    MIGRATING = "migrating"
    MIGRATED = "migrated"
    REVERTING = "reverting"
    REVERTED = "reverted"  # all that is left to do is to delete our records


def journal_file(root: Path) -> Path:
    return installation_folder(root) / "migration.json"


def is_unfinished(root: Path) -> bool:
    """A migration or a revert was cut short, so the state directory must not be used."""
    document = read_journal(root)
    return document is not None and document["stage"] in (Stage.MIGRATING, Stage.REVERTING)


def read_journal(root: Path) -> dict[str, Any] | None:
    try:
        document: dict[str, Any] = json.loads(journal_file(root).read_bytes())
        if document["version"] <= FORMAT_VERSION and Stage(document["stage"]):
            return document
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise unreadable(root)


def unreadable(root: Path) -> MeerkatError:
    return MeerkatError(
        f"{journal_file(root)} is unreadable, or from a newer Meerkat. Upgrade, or restore it from a backup."
    )
