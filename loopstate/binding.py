"""The one board that a state directory belongs to."""

import json
from dataclasses import asdict, dataclass

from loopstate.errors import StateError
from loopstate.files import create_once
from loopstate.paths import StateDir

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Binding:
    url: str
    is_ours: bool
    board_id: str | None  # only an embedded board has one


def read_binding(state: StateDir) -> Binding | None:
    try:
        return _parse(state, state.binding.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None


def record_binding(state: StateDir, binding: Binding) -> Binding:
    """Return what is on record, which is another board if someone was quicker."""
    state.create()
    return _parse(state, create_once(state.binding, json.dumps({"version": FORMAT_VERSION, **asdict(binding)}) + "\n"))


def _parse(state: StateDir, text: str | bytes) -> Binding:
    try:
        fields = json.loads(text)
        if fields["version"] <= FORMAT_VERSION:
            return Binding(fields["url"], fields["is_ours"], fields["board_id"])
    except (ValueError, KeyError, TypeError):
        pass
    raise StateError(
        f"{state.binding} is damaged, or from a newer Meerkat. Upgrade, or delete it while the right board is running."
    )
