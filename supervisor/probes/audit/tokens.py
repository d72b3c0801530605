"""The board's token: whether it is given once, and whether its file would serve."""

import os
import shlex
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from loopstate.files import PRIVATE_FILE
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.layers import Layer, Slot, source_of
from supervisor.foundation.transport.token import TOKEN_SHAPE, read_token_file
from supervisor.probes.audit.findings import SHARED, Conflict, Recommendation, advice

TOKEN, TOKEN_FILE = "TASKD_TOKEN", "TASKD_TOKEN_FILE"


def rival_slots(layers: Sequence[Layer]) -> list[Slot]:
    """The token files that the loader refuses, for having a token beside them in one layer."""
    return [layer.slot(TOKEN_FILE) for layer in layers if {TOKEN, TOKEN_FILE} <= layer.entries.keys()]


def token_findings(process: Layer, shared: Layer) -> Iterator[Conflict | Recommendation]:
    layers = (process, shared)
    named = source_of(layers, TOKEN_FILE)
    if named is None:
        return
    if inline := source_of(layers, TOKEN):
        why = f"{TOKEN} ({inline.place_of(TOKEN)}) and {TOKEN_FILE} ({named.place_of(TOKEN_FILE)}) are both set."
        yield Conflict("error", TOKEN, shared.file, SHARED, None, f"{why} Keep one.", bool(rival_slots(layers)))
    text = named.entries[TOKEN_FILE].value
    if TOKEN_SHAPE.search(text):
        return  # the loader has its own words for this
    path = (named.file.parent if named.file else Path()) / os.path.expanduser(text.replace("\0", "\ufffd"))
    mode = _mode_of(path)
    if mode is None or not stat.S_ISREG(mode):
        why = f"{TOKEN_FILE} ({named.place_of(TOKEN_FILE)}) names a file that does not exist. Check the path."
        yield Conflict("error", TOKEN_FILE, shared.file, SHARED, None, why)
        return
    if stat.S_IMODE(mode) != PRIVATE_FILE:
        why = f"The token file has mode {stat.S_IMODE(mode):04o}. Meerkat uses none that other users can read."
        yield advice(named, TOKEN_FILE, why, f"Run: chmod 600 {shlex.quote(str(path))}")
    try:
        read_token_file(path)
    except ConfigError as error:
        if error.code != "CONFIG_FILE_INSECURE":
            yield Conflict("error", TOKEN_FILE, shared.file, SHARED, None, error.message)


def _mode_of(path: Path) -> int | None:
    try:
        return path.stat().st_mode
    except (OSError, ValueError):
        return None
