"""The paths that a project opens to its confined runs."""

import os
from collections.abc import Iterable
from pathlib import Path

from supervisor.foundation.config import Config


def guarded_places(config: Config) -> list[Path]:
    """Whoever can read these has the board's token, and can add a script card, which is not confined."""
    files = [config.shared_file, config.user_pointer, *filter(None, [config.board.token_file])]
    return [config.root, config.state.path, config.board_files.data_dir, *files]


def path_fault(given: str, guarded: Iterable[Path]) -> str | None:
    if not os.path.isabs(path := os.path.expanduser(given)):
        return f"{given} is not an absolute path."
    real = Path(os.path.realpath(path))
    for place in (Path(os.path.realpath(each)) for each in guarded):
        if place.is_relative_to(real) or real.is_relative_to(place):
            return (
                f"{given} would show a run {place}, where Meerkat keeps its settings and tokens. Name a narrower path."
            )
    return None
